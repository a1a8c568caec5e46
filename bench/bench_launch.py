"""What a rank costs under `launch`, against the bare experiment in ../shared/probe.

PROBE names that experiment's `run`, if it is elsewhere. It needs the CUDA toolkit. The Python
environment is that of `make check-launch`.
"""

from __future__ import annotations

import functools
import os
import re
import statistics
import subprocess
from pathlib import Path

import harness

RANKS = 8
SCRIPT = str(harness.HERE.resolve() / "llama_steps.py")
PROBE = Path(os.environ.get("PROBE", harness.HERE.resolve().parents[1] / "shared/probe/run"))


@functools.cache
def environment() -> Path:
    script = harness.HERE.resolve().parent / "scripts/torch-environment"
    return Path(subprocess.check_output([script], text=True).strip())


def rank_costs(command: list[str]) -> tuple[float, int]:
    """The median CPU seconds of a steady step, and the most resident bytes."""
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "TMPDIR": str(harness.scratch(""))},
        check=False,
    )
    costs = re.findall(r"a step costs (\S+) s and (\d+) bytes", done.stdout)
    if done.returncode != 0 or len(costs) != RANKS:
        raise SystemExit(f"{command[0]} failed:\n{done.stdout[-4000:]}")
    return statistics.median(float(s) for s, _ in costs), max(int(size) for _, size in costs)


def main() -> None:
    torchrun = [str(environment() / "bin/torchrun"), f"--nproc-per-node={RANKS}", SCRIPT]
    launch = [harness.shardsim(), "launch", "--gpu=A100-40GB", f"--gpus={RANKS}", "--"]
    seconds, resident = rank_costs(launch + torchrun)
    work = "`launch`, a rank of Llama-3-8B on 8 GPUs"
    harness.report(
        f"{work}: memory", "at most 1.2 GB", f"{resident / 1e9:.2f} GB", resident <= 1.2e9
    )
    target = "at most twice the CPU time of the probe"
    if not PROBE.exists():
        harness.report(f"{work}: a steady step", target, f"{seconds:.2f} s; no {PROBE}", False)
        return
    theirs, _ = rank_costs([str(PROBE), str(environment()), str(RANKS), SCRIPT])
    harness.report(
        f"{work}: a steady step",
        target,
        f"{seconds / theirs:.2f} times: {seconds:.2f} s against {theirs:.2f}",
        seconds <= 2 * theirs,
    )


if __name__ == "__main__":
    main()
