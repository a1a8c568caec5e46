"""Traces in Holistic Trace Analysis."""

import logging
import sys
import warnings

from tests.cli.drawing import HANG, DrawingCase, read_traces, spans
from tests.cli.made_plans import every_call
from tests.interop.wheels import unpack


def analyse(folder):
    # Installed, it would bring JupyterLab. requirements.txt has what it imports.
    sys.path.append(str(unpack("holistictraceanalysis==0.5.0", "hta/")))
    from hta.trace_analysis import TraceAnalysis

    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)  # from pandas, about the analyser's code
    return TraceAnalysis(trace_dir=str(folder), include_last_profiler_step=True)


class TraceAnalysisTest(DrawingCase):
    def test_its_breakdown_of_the_steps_is_the_results(self):
        slow = {"cluster.nodes": 2, "cluster.inter_node": "20Gbit", "train.batch": 64}
        outcome, folder = self.draw("--trace", slow | {"program": [{"step": {"repeat": 9}}]})
        analysis = analyse(folder)
        self.assertEqual(analysis.get_profiler_steps(), [6, 7, 8, 9])
        (times,) = analysis.get_temporal_breakdown(visualize=False).to_dict("records")
        step = times["kernel_time(us)"] / 4e6
        self.assertAlmostEqual(step / outcome["step_seconds"], 1, delta=0.01)

        kernels = spans(read_traces(folder)["rank-0.json"], "kernel")
        _, by_name = analysis.get_gpu_kernel_breakdown(visualize=False)
        self.assertEqual(
            by_name[by_name["kernel_type"] == "COMMUNICATION"]["sum (us)"].sum(),
            sum(kernel["dur"] for kernel in kernels if "Seq" in kernel["args"]),
        )

    def test_prefetching_shows_as_overlap(self):
        def overlap(prefetch):
            settings = {"parallel.backward_prefetch": prefetch, "train.batch": 64}
            analysis = analyse(self.draw("--trace", settings | {"cluster.intra_node": "2GB"})[1])
            return analysis.get_comm_comp_overlap(visualize=False)["comp_comm_overlap_pctg"][0]

        self.assertTrue(0 < overlap("none") < overlap("pre") < 100)

    def test_every_kind_of_call_counts_as_communication(self):
        analysis = analyse(self.draw("--trace", job=every_call())[1])
        _, by_name = analysis.get_gpu_kernel_breakdown(visualize=False)
        names = set(by_name[by_name["kernel_type"] == "COMMUNICATION"]["name"])
        self.assertLessEqual({"ncclDevKernel_SendRecv", "ncclDevKernel_Reduce"}, names)

    def test_each_file_keeps_its_rank(self):
        self.assertEqual(sorted(analyse(self.draw("--trace", HANG)[1]).t.traces), [0, 2])
        analysis = analyse(self.draw("--trace", scenario="profiler-on-driver")[1])
        on_device = {rank: (trace["stream"] > 0).any() for rank, trace in analysis.t.traces.items()}
        self.assertEqual(on_device, {0: True, 4: False})
