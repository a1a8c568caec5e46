"""Long work shows its progress on a terminal, and nowhere else.

Nothing here is timed. A job that would take days is watched and then ended; or a command is held up
by a named pipe, which it cannot open until the test reads it.
"""

import json
import os
import subprocess
import time

from tests.cli.drawing import JOB
from tests.cli.program import SCENARIOS, ScratchCase, command, shardsim
from tests.cli.terminal import on_terminal

TINY = {"model.config.hidden_size": 8, "model.config.vocab_size": 8}
TINY |= {"model.config.intermediate_size": 8, "model.config.num_hidden_layers": 1}
RISING = r"{0} (\d+)%(?s:.*){0} (?!\1%)(\d+)%"


class Progress(ScratchCase):
    def setUp(self):
        super().setUp()
        self.job, self.pipe = self.write(JOB), self.folder / "pipe"
        os.mkfifo(self.pipe)

    def held_up(self, name, *options, np=None):
        return command(name, self.job, "--html", self.pipe, *options, np=np, settings=TINY)

    def assert_rises(self, line, activity):
        with on_terminal(line) as screen:
            found = screen.read(RISING.format(activity))
        self.assertTrue(found, screen.sent)
        self.assertLess(int(found[1]), int(found[2]))

    def test_a_run_counts_up_alone_and_under_mpirun(self):
        settings = TINY | {"program": [{"step": {"repeat": 200_000}}]}
        for np in None, 2:
            with self.subTest(np=np):
                self.assert_rises(command("run", self.job, np=np, settings=settings), "running")

    def test_replay_counts_its_scenarios(self):
        line = command("replay", *[SCENARIOS] * 3, "--output", self.folder / "out")
        self.assert_rises(line, "replay: scenarios")

    def test_the_line_leaves_nothing_behind(self):
        for name, np in ("check", None), ("run", 2):
            with self.subTest(name), on_terminal(self.held_up(name, np=np), NO_COLOR="1") as screen:
                self.assertTrue(screen.read(rf"\r{name}: writing reports \(\d+ s\)"), screen.sent)
                self.pipe.read_bytes()
                screen.read()
                self.assertEqual(screen.text, shardsim(name, self.job, settings=TINY).stdout)
                self.assertNotIn("\x1b", screen.sent)

    def test_json_in_a_file_stays_whole_while_the_terminal_shows_progress(self):
        for np in None, 2:
            path = self.folder / "result.json"
            line = self.held_up("run", "--json", np=np)
            with path.open("w") as out, on_terminal(line, (24, 20), {"stdout": out}) as screen:
                self.assertTrue(screen.read("run: writing"))
                self.pipe.read_bytes()
                screen.read()
                self.assertEqual(screen.process.wait(), 0)
            self.assertEqual((json.loads(path.read_text())["verdict"], screen.text), ("ok", ""))
            self.assertLess(max(map(len, screen.sent.split("\r"))), 20)

    def test_a_pipe_and_a_dumb_terminal_get_none(self):
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        for np, streams, term in (None, piped, "xterm"), (2, piped, "xterm"), (None, None, "dumb"):
            with on_terminal(self.held_up("run", np=np), streams=streams, TERM=term) as screen:
                if streams:
                    screen.process.stdout.peek()
                else:
                    screen.read("OK")
                time.sleep(1)  # in which the line would be drawn
                self.pipe.read_bytes()
                screen.read()
                written = b"".join(filter(None, screen.process.communicate()))
                self.assertNotIn("run:", screen.sent + written.decode())
                self.assertEqual(screen.process.returncode, 0)
