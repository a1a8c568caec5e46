"""On GPUs, reports and traces are of what each rank's process measured."""

import pickle
import tempfile
from pathlib import Path

from tests.cli.drawing import read_page, read_traces, spans
from tests.gpu.gpu import GpuTest, on_gpus, simulated


def calls(trace):
    kernels = [k for k in spans(trace, "kernel") if "Seq" in k["args"]]
    return [(k["name"], k["args"]["Seq"], "never ends" in k["args"]) for k in kernels]


class Reports(GpuTest):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def draw(self, status, job, *options, **settings):
        files = [f"--{kind}={self.folder / kind}" for kind in ("html", "trace", "memory-snapshot")]
        launch = self.ends(on_gpus(2, job, "--json", *files, *options, **settings), 2, status)
        self.page = read_page(self.folder / "html")
        self.traces = read_traces(self.folder / "trace")
        self.snapshot = pickle.loads((self.folder / "memory-snapshot").read_bytes())
        return launch.result

    def assert_calls_are_as_predicted(self, job, *options):
        simulated("check", job, "--trace", str(self.folder / "predicted"), *options)
        predicted = read_traces(self.folder / "predicted")
        self.assertEqual(list(self.traces), list(predicted))
        for name, trace in self.traces.items():
            self.assertEqual(trace["shardsim"]["times"], "measured")
            self.assertEqual(calls(trace), calls(predicted[name]))

    def test_another_processs_recording_is_fetched(self):
        result = self.draw(0, "healthy/fsdp2", "--ranks", "1")
        self.assert_calls_are_as_predicted("healthy/fsdp2", "--ranks", "1")
        self.assertIn("as measured", self.page.section("timeline").text)
        self.assertIn("all_gather", self.page.section("measured").text)
        reserved = sum(segment["total_size"] for segment in self.snapshot["segments"])
        self.assertEqual(reserved, result["measured"]["memory"]["peak_reserved"])

    def test_a_hang_never_ends(self):
        self.draw(1, "failing/hang")
        self.assert_calls_are_as_predicted("failing/hang")
        self.assertEqual(len(self.page.section("calls").all("tr", "difference")), 1)

    def test_so_do_calls_that_reach_nccl_unmatched(self):
        result = self.draw(1, "failing/mismatch", "--unchecked", "--timeout", "2")
        for trace in self.traces.values():
            self.assertEqual(calls(trace)[-1][1:], (result["findings"][0]["seq"], True))

    def test_a_gpus_own_refusal_is_drawn(self):
        wide = ("--set", "model.config.vocab_size=40000")
        self.draw(1, "healthy/fsdp2", *wide, MOCK_GPU_MEMORY=48 << 20)
        self.assertIn("capacity 48.00 MiB", self.page.section("memory").text)
        self.assertEqual(len(self.page.section("memory").all("rect", "oom")), 1)
        self.assertEqual(self.snapshot["device_traces"][0][-1]["action"], "oom")
