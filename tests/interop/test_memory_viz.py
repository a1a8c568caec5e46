"""Snapshots in PyTorch's torch/cuda/_memory_viz.py, which runs without the rest of PyTorch."""

import pickle
import re
import runpy
import subprocess
import sys

from tests.cli.drawing import OUT_OF_MEMORY, DrawingCase
from tests.cli.made_plans import every_call
from tests.interop.wheels import unpack

VIEWER = "torch/cuda/_memory_viz.py"


def viewer():
    # The file is the same in every wheel, and this one is a tenth of the size of Linux's.
    return unpack("torch==2.7.1", VIEWER, platform="macosx_11_0_arm64") / VIEWER


def view(*arguments):
    return subprocess.check_output([sys.executable, viewer(), *arguments], text=True)


class MemoryViz(DrawingCase):
    def test_its_accounts_of_the_segments_balance(self):
        for settings in {}, {"parallel.api": "ddp"}, {"env.alloc_conf": "expandable_segments:True"}:
            outcome, path = self.draw("--memory-snapshot", settings)
            reserved = outcome["memory"]["peak_reserved"] / 2**20
            self.assertIn(f"total_reserved: {reserved:.1f}MiB", view("stats", path))

    def test_it_replays_the_events_up_to_a_failed_allocation(self):
        outcome, path = self.draw("--memory-snapshot", OUT_OF_MEMORY)
        replay = view("trace", path)
        size = re.search(r"raise OutOfMemoryError # ([\d.]+)GiB requested", replay)
        self.assertAlmostEqual(float(size[1]), outcome["findings"][0]["bytes"] / 2**30, delta=0.06)
        self.assertIn("cudaMalloc", replay)
        self.assertNotIn("= MEM[", replay)  # an allocation outside every segment

    def test_it_shows_a_plans_python_stacks(self):
        _, path = self.draw("--memory-snapshot", job=every_call())
        stacks = runpy.run_path(viewer())["memory"](pickle.loads(path.read_bytes()), str)
        self.assertIn("train.py:40:<module>;train.py:12:main;", stacks)

    def test_its_stacks_name_what_memory_is_for(self):
        _, path = self.draw("--memory-snapshot")
        stacks = runpy.run_path(viewer())["memory"](pickle.loads(path.read_bytes()), str)
        self.assertRegex(stacks, r"action 1 \(step\);.*optimizer state of model\.layers\.2 \d+\n")
