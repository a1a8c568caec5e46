"""The report of `check` on a terminal, and off one."""

import re

from tests.cli.drawing import JOB, NAMED, OUT_OF_MEMORY
from tests.cli.program import SCENARIOS, ScratchCase, check, command, shardsim
from tests.cli.terminal import COLOUR, on_terminal

BAR = re.compile(r"^  (\S.*?) +\[(#*)(\+*)(\.*)\](.*)$", re.MULTILINE)


def shown_by_check(job, size=(50, 100), settings=None, **environment):
    with on_terminal(command("check", job, settings=settings), size, **environment) as screen:
        screen.read()
    return screen.text


class Terminal(ScratchCase):
    def test_each_action_has_a_bar_to_scale(self):
        settings = {"train.batch": 512, "program": [{"step": {"repeat": 3}}, "eval"]}
        job = self.write(JOB)
        bars = BAR.findall(shardsim("check", job, settings=settings).stdout)
        self.assertEqual([bar[0] for bar in bars], ["0 set-up", "1 step x 3", "2 eval"])
        allocated, cached, free = map(len, bars[1][1:4])
        memory = check(job, settings)["memory"]
        cell = memory["capacity"] / (allocated + cached + free)
        self.assertAlmostEqual(allocated, memory["peak_allocated"] / cell, delta=1)
        self.assertAlmostEqual(allocated + cached, memory["peak_reserved"] / cell, delta=1)

    def test_the_bars_end_where_memory_runs_out(self):
        bars = BAR.findall(shardsim("check", self.write(JOB), settings=OUT_OF_MEMORY).stdout)
        self.assertEqual([bar[4].endswith("OOM") for bar in bars], [False, True])

    def test_a_report_fits_its_screen_and_verbose_has_the_rest(self):
        job = SCENARIOS / "resume-oom.yaml"
        outcome = check(job)
        first = outcome["findings"][0]
        for lines, columns in (24, 80), (40, 80), (50, 100), (70, 60):
            shown = COLOUR.sub("", shown_by_check(job, (lines, columns)))
            self.assertTrue(shown.startswith("FAILS: "))
            self.assertLess(shown.count("\n"), lines)
            for words in first["cause"], first["fixes"][0]["title"], "--verbose adds":
                self.assertIn(words, " ".join(shown.split()))
            for line in shown.splitlines()[1:]:
                self.assertTrue(len(line) <= columns or "--set" in line, line)
        everything = " ".join(shardsim("check", job, "--verbose").stdout.split())
        self.assertNotIn("--verbose", everything)
        for sentence in outcome["assumptions"] + [f["cause"] for f in outcome["findings"]]:
            self.assertIn(sentence, everything)

    def test_what_the_job_would_never_reach_is_marked(self):
        shown = shardsim("check", self.write(JOB), settings={"cluster.host_memory": "1MiB"}).stdout
        self.assertEqual(
            [(bar[0], bar[4][-8:]) for bar in BAR.findall(shown)], [("0 set-up", "host OOM")]
        )
        self.assertRegex(shown, r"GPU +had it gone on: (.|\n)*step +had it gone on: ")

    def test_a_fix_is_not_repeated(self):
        shown = shardsim("check", SCENARIOS / "resume-oom.yaml", "--verbose").stdout
        self.assertEqual((shown.count("--set"), shown.count("the same as for the first")), (1, 1))

    def test_many_actions_share_bars(self):
        shown = shardsim("check", self.write(JOB), settings={"program": ["barrier"] * 500}).stdout
        labels = [bar[0] for bar in BAR.findall(shown)]
        self.assertLessEqual(shown.count("\n"), 48)
        self.assertRegex(f"{labels[0]} {labels[-1]}", r"^actions 0-\d+ actions \d+-500$")

    def test_colour_is_only_for_a_person(self):
        job = self.write(JOB)
        shown = shown_by_check(job)
        self.assertIn("\x1b[1;32mOK", shown)
        piped = shardsim("check", job)
        self.assertEqual((piped.stdout, piped.stderr), (COLOUR.sub("", shown), ""))
        self.assertEqual(shown_by_check(job, NO_COLOR="1"), piped.stdout)
        self.assertEqual(shown_by_check(job, TERM="dumb"), piped.stdout)

    def test_control_characters_from_input_are_not_echoed(self):
        tree = NAMED["model"]["tree"].replace("&x", "\x1b]0;x\x07\u202e")
        shown = shown_by_check(
            self.write(JOB), settings=NAMED | {"model": {"tree": tree}}, NO_COLOR="1"
        )
        self.assertIn("\\x1b]0;x", shown)
        self.assertNotRegex(shown, "[\x1b\x07\u202e]")
