"""What --trace writes. tests/interop opens it with its consumers."""

from itertools import pairwise

from tests.cli.drawing import HANG, NAMED, TAG, DrawingCase, read_traces, spans
from tests.cli.program import result


def end(span):
    return span["ts"] + span["dur"]


def collectives(trace):
    return [kernel for kernel in spans(trace, "kernel") if kernel["name"].startswith("nccl")]


def steps(trace):
    return [s for s in spans(trace, "user_annotation") if s["name"].startswith("ProfilerStep#")]


class Traces(DrawingCase):
    def traces(self, *arguments, **options):
        outcome, folder = self.draw("--trace", *arguments, **options)
        return outcome, read_traces(folder)

    def test_the_collectives_are_the_plans(self):
        for api in "fsdp1", "fsdp2", "ddp":
            settings = {"parallel.api": api}
            (trace,) = self.traces(settings)[1].values()
            planned = result("plan", self.folder / "job.yaml", settings=settings)["ranks"][0]
            traced = [
                (c["args"]["In msg nelems"], c["args"]["Out msg nelems"])
                for c in collectives(trace)
            ]
            sizes = [(c.get("numel_in", 0), c.get("numel_out", 0)) for c in planned["collectives"]]
            self.assertEqual(traced, sizes, api)

    def test_the_last_step_lasts_as_long_as_the_result_says(self):
        outcome, traces = self.traces()
        (trace,) = traces.values()
        launches = spans(trace, "cuda_runtime")
        kernels = {kernel["args"]["correlation"]: kernel for kernel in spans(trace, "kernel")}
        first, second = (
            max(end(kernels[c["args"]["correlation"]]) for c in launches if c["ts"] < end(step))
            for step in steps(trace)
        )
        self.assertAlmostEqual(second - first, outcome["step_seconds"] * 1e6, delta=20)

    def test_kernels_follow_their_launches_and_each_other(self):
        for settings in {}, {"parallel.cpu_offload": True}, {"train.seq_len": 1}, HANG:
            for trace in self.traces(settings)[1].values():
                launches = {c["args"]["correlation"]: c for c in spans(trace, "cuda_runtime")}
                kernels = spans(trace, "kernel", "gpu_memcpy")
                self.assertEqual([k["args"]["correlation"] for k in kernels], list(launches))
                for kernel in kernels:
                    self.assertGreater(kernel["dur"], 0)
                    self.assertLessEqual(
                        launches[kernel["args"]["correlation"]]["ts"], kernel["ts"]
                    )
                for stream in {kernel["tid"] for kernel in kernels}:
                    for one, following in pairwise(k for k in kernels if k["tid"] == stream):
                        self.assertLessEqual(end(one), following["ts"])

    def test_each_class_has_a_file_and_a_hang_never_ends(self):
        outcome, traces = self.traces(HANG)
        self.assertEqual(list(traces), ["rank-0.json", "rank-2.json"])
        self.assertEqual([t["distributedInfo"]["rank"] for t in traces.values()], [0, 2])
        stuck = [
            [c["args"]["Seq"] for c in collectives(t) if "never ends" in c["args"]]
            for t in traces.values()
        ]
        self.assertEqual(stuck, [[outcome["findings"][0]["seq"]], []])

    def test_a_call_that_times_out_never_ends(self):
        for scenario in "slow-load-timeout", "dead-link-timeout":
            for trace in self.traces(scenario=scenario)[1].values():
                stuck = [c for c in collectives(trace) if "never ends" in c["args"]]
                self.assertEqual(len(stuck), 1, scenario)

    def test_a_long_job_keeps_its_last_steps(self):
        (trace,) = self.traces({"program": [{"step": {"repeat": 1500}}, "save_model"]})[1].values()
        self.assertEqual(
            [int(s["name"].split("#")[1]) for s in steps(trace)], [1497, 1498, 1499, 1500]
        )
        self.assertEqual(collectives(trace)[-1]["args"]["phase"], "save")
        self.assertTrue(trace["shardsim"]["lacks_start"])
        for repeat in 4, 5:
            (trace,) = self.traces({"program": [{"step": {"repeat": repeat}}]})[1].values()
            self.assertEqual((len(steps(trace)), trace["shardsim"]["lacks_start"]), (4, repeat > 4))

    def test_a_step_too_long_to_keep_keeps_its_end(self):
        (trace,) = self.traces({"program": [{"step": {"accumulate": 900}}]})[1].values()
        kernels = spans(trace, "kernel")
        # Work that takes no time counts towards the limit, and is then left out.
        self.assertTrue(50_000 < len(kernels) <= 100_000, len(kernels))
        self.assertEqual(kernels[-1]["args"]["phase"], "optimizer")
        self.assertTrue(trace["shardsim"]["lacks_start"])

    def test_ranks_chooses_the_files(self):
        _, traces = self.traces({"cluster.nodes": 4096}, "--ranks", "5,16383")
        self.assertEqual(list(traces), ["rank-16383.json", "rank-5.json"])
        group = collectives(traces["rank-5.json"])[0]["args"]["Process Group Ranks"]
        self.assertTrue(group.endswith("30, ..., 16383]"), group)

    def test_the_driver_sees_no_device(self):
        _, traces = self.traces(scenario="profiler-on-driver")
        driver = traces.pop("driver.json")
        self.assertEqual({e["cat"] for e in driver["traceEvents"] if "cat" in e}, {"cpu_op"})
        (rank,) = traces.values()
        self.assertTrue(collectives(rank))
        self.assertAlmostEqual(
            end(spans(driver, "cpu_op")[-1]), max(map(end, spans(rank, "kernel"))), delta=5
        )
        _, traces = self.traces({"profile.process": "ranks"}, scenario="profiler-on-driver")
        self.assertEqual(list(traces), ["rank-0.json"])

    def test_names_stay_text(self):
        trace = self.traces(NAMED)[1]["rank-0.json"]
        self.assertIn(TAG, {kernel["args"].get("module") for kernel in spans(trace, "kernel")})
