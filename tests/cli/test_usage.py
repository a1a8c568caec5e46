"""Help, exit codes and where the output goes."""

import json
import re

from tests.cli.program import SCENARIOS, ScratchCase, shardsim

HEALTHY = SCENARIOS / "imu-transformer.yaml"
FAILING = SCENARIOS / "tied-weights-broadcast-hang.yaml"


class Usage(ScratchCase):
    def test_every_command_has_help(self):
        commands = re.findall(r"^  ([a-z]+)  ", shardsim("--help").stdout, re.MULTILINE)
        self.assertEqual(
            set(commands),
            {"check", "launch", "plan", "run", "replay", "diagnose", "tune", "import"},
        )
        for name in commands:
            done = shardsim(name, "--help")
            self.assertEqual((done.returncode, done.stdout), (0, shardsim("help", name).stdout))
            self.assertIn("--json", done.stdout)

    def test_version(self):
        for arguments in (["--version"], ["check", "--version"]):
            self.assertRegex(shardsim(*arguments).stdout, r"\Ashardsim \d+\.\d+\.\d+\n\Z")

    def test_bad_usage_gets_one_line(self):
        for arguments, advice in [
            ([], "--help"),
            (["chekc"], "did you mean check"),
            (["check", "--jsno"], "did you mean --json"),
            (["check"], "--model"),
            (["check", HEALTHY, "--set"], "KEY=VALUE"),
            (["check", HEALTHY, HEALTHY], "second job"),
            (["plan", HEALTHY, "--ranks=2"], "from 0 to 1"),
            (["run", HEALTHY, "--backend=gloo"], "sim or nccl"),
        ]:
            with self.subTest(arguments):
                done = shardsim(*arguments)
                self.assertEqual(
                    (done.returncode, done.stdout, done.stderr.count("\n")), (2, "", 1)
                )
                self.assertIn(advice, done.stderr)

    def test_exit_code_is_the_verdict(self):
        for name, job, code in [
            ("check", HEALTHY, 0),
            ("check", FAILING, 1),
            ("plan", FAILING, 0),
            ("import", FAILING, 0),
            ("run", HEALTHY, 0),
            ("run", FAILING, 1),
        ]:
            for np in (None, 2):
                with self.subTest(name=name, job=job, np=np):
                    done = shardsim(name, job, "--json", np=np)
                    self.assertEqual(done.returncode, code)
                    self.assertIsInstance(json.loads(done.stdout), dict)

    def test_output_goes_to_the_file_alone(self):
        path = self.folder / "result"
        for name in ("check", "replay"):
            self.assertEqual(shardsim(name, HEALTHY, "--output", path).stdout, "")
            self.assertEqual(path.read_text(), shardsim(name, HEALTHY).stdout)

    def test_failed_write_is_exit_3(self):
        self.assertEqual(shardsim("check", HEALTHY, "--output", self.folder / "no/x").returncode, 3)
        with open("/dev/full", "w") as full:
            self.assertEqual(shardsim("check", HEALTHY, stdout=full).returncode, 3)
