"""The man page and the completion keep up with --help."""

import re
import subprocess
import unittest

from tests.cli.program import SHARDSIM, SOURCE_DIR, shardsim

COMMANDS = re.findall(r"(?m)^  (\w+) {2,}\w", shardsim("--help").stdout)
OPTIONS = {c: set(re.findall(r"(?m)^ +(--[\w-]+)", shardsim(c, "--help").stdout)) for c in COMMANDS}


def completions(*words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _shardsim "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    line = ["bash", "-c", script, SOURCE_DIR / "cli/completions/shardsim", SHARDSIM, *words]
    return set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.split())


class Manual(unittest.TestCase):
    def test_the_man_page_has_an_entry_for_each_command_and_option_and_no_other(self):
        page = (SOURCE_DIR / "docs/shardsim.1").read_text().split(".SH EXIT STATUS")[0]
        entries = set(re.findall(r"(?m)^\.TP\n\.B[IR]? (\S+)", page.replace("\\-", "-")))
        self.assertEqual(entries, {"--version", *COMMANDS}.union(*OPTIONS.values()))

    def test_commands_are_completed(self):
        self.assertEqual(completions(""), {*COMMANDS, "--help", "--version"})
        self.assertEqual(completions("r"), {"run", "replay"})

    def test_each_commands_own_options_are_completed(self):
        for command in COMMANDS:
            self.assertEqual(completions(command, "job.yaml", "--"), OPTIONS[command])
        self.assertEqual(completions("check", "--gp"), {"--gpu", "--gpus"})

    def test_a_launched_line_is_not_shardsims(self):
        self.assertIn("bash", completions("launch", "--", "bas"))
        self.assertEqual(completions("launch", "--", "python", "--"), set())

    def test_values(self):
        self.assertEqual(completions("run", "--backend", ""), {"sim", "nccl"})
        self.assertEqual(completions("check", "--model", ""), set())
