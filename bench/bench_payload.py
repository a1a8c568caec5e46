"""The simulator's collectives against memcpy, and its full-payload step against PyTorch's."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

import harness

MPIRUN = ["mpirun", "-np", "2"]
TRIES = 2
EXTRA_STEPS = 8


def output_of(command: list[str]) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def collectives() -> None:
    program = Path(os.environ["SHARDSIM_BUILD_DIR"], "bench/collectives")
    copy, *others = map(float, output_of([*MPIRUN, str(program)]).split())
    for name, seconds in zip(("all-gather", "reduce-scatter"), others, strict=True):
        harness.report(
            f"64 MiB {name}, 2 MPI processes",
            "within twice one `memcpy`",
            f"{seconds / copy:.2f} times ({seconds * 1e3:.1f} ms, {copy * 1e3:.1f} ms)",
            seconds <= 2 * copy,
        )


def gpt2(steps: int) -> str:
    scenario = {
        "model": {"config": {"model_type": "gpt2"}},
        "cluster": {"gpu": "H100", "gpus_per_node": 2},
        "parallel": {"wrap": {"classes": ["GPT2Block"]}},
        "program": [{"step": {"repeat": steps}}],
    }
    return harness.write_scenario(f"gpt2-{steps}", scenario)


def run_seconds(steps: int) -> float:
    command = [*MPIRUN, harness.shardsim(), "run", gpt2(steps), "--no-verify"]
    return min(harness.wall_seconds([*command, "--payload-limit", "64GiB"]) for _ in range(TRIES))


def gloo_step_seconds() -> float:
    plan = json.loads(output_of([harness.shardsim(), "plan", gpt2(1), "--json", "--ranks", "0"]))
    calls = harness.scratch("gpt2-calls.json")
    calls.write_text(json.dumps(plan["ranks"][0]["collectives"]))
    script = [harness.torch_python(), str(harness.HERE / "gloo_step.py")]
    return float(output_of([*MPIRUN, *script, str(calls), str(harness.scratch("rendezvous"))]))


def step() -> None:
    # The first two steps touch their memory for the first time, on PyTorch's side too.
    ours = (run_seconds(2 + EXTRA_STEPS) - run_seconds(2)) / EXTRA_STEPS
    theirs = gloo_step_seconds()
    harness.report(
        "a full-payload step of GPT-2, 2 processes, checks off",
        "twice as fast as PyTorch over gloo",
        f"{theirs / ours:.1f} times ({ours:.2f} s, {theirs:.2f} s)",
        theirs >= 2 * ours,
    )


if __name__ == "__main__":
    collectives()
    step()
