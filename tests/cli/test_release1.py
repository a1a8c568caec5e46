"""Release 1's commands, flags, JSON fields, exit codes and stored files keep working."""

import json
import unittest

from tests.cli.program import SHARDSIM, shardsim
from tests.release1 import cases

RECORDED = json.loads(cases.RECORDED.read_text())


class Release1(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.results, cls.types = cases.execute([SHARDSIM], RECORDED["sim"]["results"])

    def test_verdicts_digests_and_exit_codes_are_the_same(self):
        self.assertEqual(sum(line.startswith("run scenarios/") for line in self.results), 29)
        self.assertEqual(self.results, RECORDED["sim"]["results"])

    def test_every_json_field_is_there_with_its_type(self):
        self.assertEqual(cases.lost_fields(RECORDED["sim"]["fields"], self.types), {})

    def test_a_lost_or_changed_field_would_be_noticed(self):
        types = self.types | {"run.memory.capacity": {"string"}}
        del types["plan.units[].numel"]
        lost = cases.lost_fields(RECORDED["sim"]["fields"], types)
        self.assertEqual(lost, {"run.memory.capacity": ["string"], "plan.units[].numel": []})

    def test_every_flag_is_accepted(self):
        for command, flags in RECORDED["flags"].items():
            with self.subTest(command):
                done = shardsim(command, *" ".join(flags).split())
                self.assertEqual((done.returncode, done.stderr), (0, ""))
