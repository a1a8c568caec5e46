"""Findings of plans that have no job behind them."""

from tests.cli.program import SOURCE_DIR, ScratchCase, check, kinds

PLANS = SOURCE_DIR / "tests" / "plans"
STACK = [{"file": "train.py", "line": 40, "function": "main"}]


class PlanCase(ScratchCase):
    def outcome(self, *programs, **tables):
        """Rank N runs the Nth list of operations."""
        plan = {
            "shardsim_plan": 1,
            "cluster": {"gpus_per_node": len(programs)},
            **tables,
            "programs": [{"ranks": rank, "ops": ops} for rank, ops in enumerate(programs)],
        }
        return check(self.write(plan, "plan.json"))

    def finding(self, *programs, **tables):
        return self.outcome(*programs, **tables)["findings"][0]


class Calls(PlanCase):
    def test_a_mismatch_names_the_argument_that_differs(self):
        for op, change, cause in (
            ("all_reduce", {"op": "broadcast"}, "0 calls all_reduce, but rank 1 calls broadcast"),
            ("all_reduce", {"dtype": "bf16"}, "0 passes fp32, but rank 1 passes bf16"),
            ("all_reduce", {"numel": 9}, "0 passes 8 elements, but rank 1 passes 9 elements"),
            ("all_reduce", {"reduction": "max"}, "0 reduces by sum, but rank 1 reduces by max"),
            ("broadcast", {"root": 1}, "rank 0 as the root, but rank 1 names rank 1"),
        ):
            with self.subTest(change):
                call = {"op": op, "numel": 8, "dtype": "fp32"}
                found = self.finding([call], [call | change])
                self.assertEqual((found["kind"], len(found["calls"])), ("collective_mismatch", 2))
                self.assertIn(cause, found["cause"])

    def test_splits_name_the_pair_that_disagrees(self):
        found = check(PLANS / "all-to-all-splits-disagree.yaml")["findings"][0]
        self.assertIn("Rank 0 sends 4 elements to rank 2, which expects 5.", found["cause"])

    def test_a_send_is_compared_with_its_receive(self):
        found = self.finding(
            [{"op": "recv", "peer": 1, "numel": 6, "dtype": "fp32"}],
            [{"op": "send", "peer": 0, "numel": 8, "dtype": "fp32"}],
        )
        self.assertRegex(found["cause"], "Rank 1 sends 8 fp32 .* rank 0 expects 6 fp32")

    def test_crossed_calls_name_what_each_carries(self):
        origins = [{"phase": "forward", "unit": unit} for unit in ("a", "b")]
        call = {"op": "all_gather", "numel": 8}
        found = self.finding(
            [call | {"origin": 0, "signature": "a" * 16}],
            [call | {"origin": 1, "signature": "b" * 16}],
            origins=origins,
        )
        self.assertEqual(found["kind"], "crossed_collective")
        self.assertRegex(found["cause"], "forward of a, but rank 1 .* forward of b")

    def test_a_late_rank_is_named_with_its_host_work(self):
        call = {"op": "all_reduce", "numel": 8}
        naps = [{"op": "loop", "repeat": 7}, {"op": "sleep", "seconds": 100}, "end_loop"]
        found = self.finding([call], [*naps, call])
        self.assertEqual(found["kind"], "timeout")
        self.assertRegex(found["cause"], "Rank 1 makes the call .* after 700 s of host work")


class Hangs(PlanCase):
    def test_a_ring_of_receives_is_a_cycle(self):
        found = check(PLANS / "ring-blocking.yaml")["findings"][0]
        chain = found["chain"]
        self.assertTrue(found["is_cycle"])
        self.assertEqual([w["awaited"] for w in chain], [w["rank"] for w in chain[1:] + chain[:1]])
        self.assertIn("batch_isend_irecv", found["cause"])

    def test_opposite_orders_name_both_communicators(self):
        found = check(PLANS / "two-comms-one-stream.yaml")["findings"][0]
        waits = [(wait["rank"], wait["awaited"], wait["comm"]) for wait in found["chain"]]
        self.assertEqual(
            waits, [(0, 1, "tensor"), (1, 3, "data"), (3, 2, "tensor"), (2, 0, "data")]
        )
        self.assertRegex(found["cause"], "(tensor and data|data and tensor) groups")

    def test_a_cycle_through_classes_of_ranks_has_no_gap(self):
        settings = {
            "cluster": {"gpu": "H100", "nodes": 2, "gpus_per_node": 8},
            "parallel.strategy": "hybrid_shard",
            "parallel.shard_size": 4,
        }
        for steppers in ("0-14", "1-15", "0-5,7-9,11-15"):
            program = ["step", {"step": {"ranks": steppers}}, "barrier"]
            found = check("uneven-micro-batches", settings | {"program": program})["findings"][0]
            ranks, awaited = ([wait[key] for wait in found["chain"]] for key in ("rank", "awaited"))
            self.assertTrue(found["is_cycle"])
            self.assertEqual(awaited[:-1], ranks[1:])
            self.assertIn(awaited[-1], ranks)

    def test_a_dead_end_names_the_rank_that_ends(self):
        found = self.finding(
            [{"op": "recv", "peer": 1, "numel": 8}],
            [],
            origins=[{"phase": "script", "stack": STACK}],
        )
        self.assertEqual((found["kind"], found["missing"], found["is_cycle"]), ("hang", [1], False))
        self.assertRegex(found["cause"], "Rank 1 has no send left for rank 0")
        self.assertEqual(found["chain"][0]["stack"][0]["line"], 40)


class Failures(PlanCase):
    def test_an_exception_leads_the_hang_that_it_causes(self):
        outcome = self.outcome(
            [{"op": "all_reduce", "numel": 8}],
            [{"op": "raise", "exception": 0}],
            exceptions=[{"kind": "other", "message": "ValueError: no data\nmore"}],
            origins=[{"phase": "script", "stack": STACK}],
        )
        found = outcome["findings"][0]
        self.assertEqual((kinds(outcome), found["ranks"]), (["exception"], [1]))
        self.assertEqual(found["summary"], "rank 1 raises ValueError: no data")
        self.assertIn("train.py:40", found["cause"])

    def test_a_failed_allocation_is_named_by_its_line(self):
        found = self.finding(
            [{"op": "alloc", "buffer": 0, "bytes": "1TiB", "use": "activations"}],
            origins=[{"phase": "forward", "stack": STACK}],
        )
        self.assertRegex(found["summary"], "cannot allocate .* for activations at train.py:40")

    def test_a_profile_is_empty_where_no_kernel_runs(self):
        busy = [{"op": "compute", "bytes": 100}]
        for profiled, expected in (("0", []), ("1", ["empty_profile"])):
            runtime = {"profiler": True, "profiled": profiled}
            self.assertEqual(kinds(self.outcome(busy, [], runtime=runtime)), expected)


def alloc(name, use):
    return {"op": "alloc", "buffer": name, "bytes": 64, "use": use, "dtype": "fp32"}


class Replicas(PlanCase):
    def test_placeholders_need_a_broadcast_from_a_rank_with_values(self):
        def program(is_placeholder, root):
            fill = {"op": "fill", "output": "w", "bytes": 64, "placeholder": is_placeholder}
            send = {"op": "broadcast", "output": "w", "input": "w", "numel": 16, "root": root}
            use = {"op": "compute", "input": "w", "bytes": 64}
            return [alloc("w", "parameters"), fill, *([] if root is None else [send]), use]

        for holder in (0, 1):
            with self.subTest(holder=holder):
                ranks = [rank != holder for rank in range(3)]
                self.assertEqual(kinds(self.outcome(*(program(r, holder) for r in ranks))), [])
                found = self.finding(*(program(r, None) for r in ranks))
                self.assertEqual(found["kind"], "diverged_replicas")
                self.assertEqual(found["ranks"], [1 - holder, 2])

    def test_a_gradient_must_be_reduced_over_all_replicas(self):
        comms = [
            {"name": "all", "members": "0-3", "joins_replicas": True},
            {"name": "pair", "members": "0-1", "offsets": [0, 2]},
        ]
        for comm, expected in (("all", []), ("pair", ["diverged_replicas"])):
            program = [
                alloc("w", "parameters"),
                alloc("g", "gradients"),
                {"op": "gradient", "output": "g", "input": "w", "bytes": 64},
                {"op": "all_reduce", "comm": comm, "output": "g", "input": "g", "numel": 16},
                {"op": "update", "output": "w", "input": "g", "bytes": 64},
            ]
            self.assertEqual(kinds(self.outcome(*[program] * 4, comms=comms)), expected)
