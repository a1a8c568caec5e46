"""`shardsim replay`: the catalogue, and how a result is held against `expect`."""

import json

from tests.cli.program import SCENARIOS, ScratchCase, result, shardsim

THREADS = [
    "tied-weights-broadcast-hang",
    "uneven-optimizer-gather",
    "full-state-dict-oom",
    "submodule-outside-root",
    "imu-transformer",
]
SMALL = "--payload-limit=16MiB"
JOB = {
    "model": {"tree": "Net(\n  (a): Linear(in_features=8, out_features=8, bias=False)\n)\n"},
    "cluster": {"gpu": "T4", "gpus_per_node": 2},
    "program": [{"barrier": {"ranks": 0}}],
}


class Catalogue(ScratchCase):
    def test_every_scenario_reproduces_and_its_fix_runs_clean(self):
        replayed = result("replay", SMALL, np=2)["scenarios"]
        self.assertEqual(len(replayed), len(list(SCENARIOS.glob("*.yaml"))))
        for entry in replayed:
            with self.subTest(entry["file"]):
                self.assertEqual((entry["status"], entry["reasons"]), ("reproduced", []))
                findings = entry["result"]["findings"]
                if findings and "outside the job" not in findings[0].get("no_fix", ""):
                    self.assertEqual(entry["fixed"]["verdict"], "ok")
                    self.assertTrue(entry["fixed"]["payload"]["verified"])

    def test_results_are_the_same_on_any_number_of_processes(self):
        files = [SCENARIOS / f"{name}.yaml" for name in THREADS]
        alone = result("replay", SMALL, *files)
        for np in (1, 2, 4, 8):
            self.assertEqual(result("replay", SMALL, *files, np=np), alone)

    def test_text_gives_symptom_cause_and_proved_fix(self):
        text = shardsim("replay", SMALL, SCENARIOS / f"{THREADS[0]}.yaml").stdout
        for part in (
            "collective_mismatch in action 4 (wrap), on ranks 0-1",
            "SeqNum=22",
            "is tied to",
            "--set model.retie=true",
            "ran to a clean end",
            "1 reproduced",
        ):
            self.assertIn(part, text)


class Expectations(ScratchCase):
    def replay(self, expect, **job):
        done = shardsim("replay", "--json", self.write(JOB | job | {"expect": expect}))
        entry = json.loads(done.stdout)["scenarios"][0]
        self.assertEqual(done.returncode, entry["status"] == "differs")
        return entry

    def test_matching_fields(self):
        for expect in (
            {"verdict": "fails"},
            {"kind": "hang", "seq": "1", "missing": [1]},
            {"findings": [{"kind": "hang", "calls": [{"op": "barrier"}]}]},
            {"kind": "HANG", "parameters": 64, "step_seconds": None},
        ):
            with self.subTest(expect):
                self.assertEqual(self.replay(expect)["status"], "reproduced")

    def test_each_difference_is_named(self):
        for expect, reason in [
            ({"kind": "hang", "seq": 2}, "seq is 1, not 2"),
            ({"kind": "hang", "ranks": [0, 1]}, "ranks is [0], not [0, 1]"),
            ({"kind": "hang", "sequence": 1}, "sequence is absent, not 1"),
            ({"findings": [{"kind": "hang", "action": 2}]}, "findings.1.action is 1, not 2"),
            ({"parameters": 64}, "the error hang is not expected"),
            (None, "the error hang is not expected"),
        ]:
            with self.subTest(expect):
                self.assertEqual(self.replay(expect)["reasons"], [reason])

    def test_error_that_does_not_happen_differs(self):
        self.assertEqual(self.replay({"kind": "hang"}, program=["barrier"])["status"], "differs")

    def test_title_and_expect_change_no_result(self):
        plain = self.replay(None)["result"]
        self.assertEqual(self.replay({"kind": "timeout"}, title="out of memory")["result"], plain)

    def test_bad_scenario_stops_the_replay_before_it_starts(self):
        self.write(JOB, "a.yaml")
        self.write("model: {}\nclutser: {}\n", "b.yaml")
        done = shardsim("replay", self.folder, np=3)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertRegex(done.stderr, r"\A\S*b\.yaml:2:1: [^\n]*cluster[^\n]*\n\Z")

    def test_empty_folder_is_refused(self):
        done = shardsim("replay", self.folder)
        self.assertEqual(done.returncode, 2)
        self.assertIn("holds no .yaml scenario", done.stderr)
