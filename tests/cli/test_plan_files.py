"""The hand-written plans of tests/plans, and of the docs, under `check` and `run`."""

import re

from tests.cli.program import SOURCE_DIR, ScratchCase, check, kinds, result, shardsim

PLANS = SOURCE_DIR / "tests/plans"
FINDINGS = {
    "16384-gpus": [],
    "all-to-all-splits-disagree": ["collective_mismatch"],
    "all-to-all-uneven": [],
    "odd-order": [],
    "pipeline": [],
    "reductions-differ": ["collective_mismatch"],
    "ring-blocking": ["hang"],
    "ring-grouped": [],
    "roots-differ": ["collective_mismatch"],
    "two-comms-one-stream": ["hang"],
    "two-comms-same-order": [],
    "two-comms-two-streams": [],
    "two-comms-wait-between": ["hang"],
}


def plan(name):
    return PLANS / f"{name}.yaml"


def errors(outcome):
    return [finding["kind"] for finding in outcome["findings"] if finding["severity"] == "error"]


class HandWrittenPlans(ScratchCase):
    maxDiff = None

    def test_each_has_its_verdict_at_any_number_of_processes(self):
        self.assertCountEqual(FINDINGS, [path.stem for path in PLANS.iterdir()])
        for name, expected in FINDINGS.items():
            with self.subTest(name):
                checked, alone = check(plan(name)), result("run", plan(name), np=1)
                self.assertEqual(errors(checked), expected)
                self.assertEqual(alone["findings"], checked["findings"])
                self.assertEqual(alone["payload"]["verified"], None if expected else True)
                for np in 2, 3, 4:
                    self.assertEqual(result("run", plan(name), np=np), alone, f"-np {np}")

    def test_the_bytes_that_change_ranks_are_counted(self):
        sent_to_others = 7003 + 8 + 1900
        for name, moved in (
            ("ring-grouped", 4 * 100000 * 4),
            ("all-to-all-uneven", 2 * sent_to_others * 2),
            ("pipeline", 3 * 2 * 8 * 65536 * 4),
        ):
            self.assertEqual(result("run", plan(name))["payload"]["bytes_moved"], moved, name)

    def test_a_deadlock_is_shown_as_its_cycle(self):
        round_the_mesh = {(0, 1, "tensor"), (1, 3, "data"), (3, 2, "tensor"), (2, 0, "data")}
        for name, waits in (
            ("ring-blocking", {(rank, (rank - 1) % 4, "world") for rank in range(4)}),
            ("two-comms-one-stream", round_the_mesh),
            ("two-comms-wait-between", round_the_mesh),
        ):
            hang = check(plan(name))["findings"][0]
            shown = {(wait["rank"], wait["awaited"], wait["comm"]) for wait in hang["chain"]}
            self.assertEqual((shown, hang["is_cycle"]), (waits, True), name)

    def test_a_mismatch_sets_the_odd_rank_apart(self):
        for name, rank in ("roots-differ", 3), ("reductions-differ", 1):
            calls = check(plan(name))["findings"][0]["calls"]
            self.assertIn([rank], [call["ranks"] for call in calls], name)
            self.assertEqual(len({call.get("detail") for call in calls}), 2, name)

    def test_a_pipeline_idles_for_its_bubble(self):
        """Three of eleven slots, with four stages and eight micro-batches."""
        outcome = check(plan("pipeline"))
        idle = outcome["exposed_communication_seconds"] / outcome["step_seconds"]
        self.assertAlmostEqual(idle, 3 / 11, delta=0.02)

    def test_a_pipeline_without_its_groups_hangs(self):
        text = re.sub(r".*- group_(start|end)\n", "", plan("pipeline").read_text())
        hang = check(self.write(text))["findings"][0]
        self.assertEqual([wait["op"] for wait in hang["chain"]], ["send", "send"])

    def test_the_example_in_the_docs_hangs_until_it_is_grouped(self):
        page = (SOURCE_DIR / "docs/plans.md").read_text()
        text = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
        self.assertEqual(kinds(check(self.write(text))), ["hang"])
        grouped = re.sub(r"( +- ).*recv.*\n.*\n", r"\1group_start\n\g<0>\1group_end\n", text)
        self.assertEqual(errors(check(self.write(grouped))), [])


class BadPlans(ScratchCase):
    def test_any_encoding_and_line_end_reads_alike(self):
        text, path = plan("odd-order").read_text(), self.folder / "plan.yaml"
        expected = check(self.write(text, path.name))
        for encoding, end in ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\r"):
            path.write_bytes(text.replace("\n", end).encode(encoding))
            self.assertEqual(check(path), expected, encoding)

    def test_a_bad_file_is_refused_by_name_and_place(self):
        saved = self.folder / "plan.json"
        result("plan", plan("ring-grouped"), "--save-plan", saved)
        text = saved.read_text()
        for damaged, says in (
            (text[: len(text) // 2], "ends too early"),
            (text.replace('plan": 1', 'plan": 2'), "format 2"),
            (text.replace('"peer"', '"pear"'), "no key pear"),
            (text.replace('"peer": 3', '"peer": 4'), "peer is 4"),
        ):
            saved.write_text(damaged)
            for name in "check", "plan", "run":
                done = shardsim(name, saved)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, rf"plan\.json:\d+:\d+: .*{says}")
