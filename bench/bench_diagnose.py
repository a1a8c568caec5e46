"""`shardsim diagnose` beside PyTorch's torchfrtrace on the same dumps, and on a long log.

The dumps are written here in NCCL's form, with stack frames, because torchfrtrace cannot read
gloo's. One rank lacks the last call. Older wheels of PyTorch lack the tool's code, so
FRTRACE_PYTHON may name another Python than the other benchmarks use.
"""

from __future__ import annotations

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import harness

RANKS, ENTRIES, CULPRIT = 128, 2000, 42
TARGET = 20
LOG_MIB, LOG_MEMORY_MIB = 512, 64
PREFIX = "trace_rank_"
LAYER_NUMEL = 218_112_000
FRAMES = [
    {"name": f"call_{depth}", "filename": f"/env/site-packages/torch/{depth}.py", "line": depth}
    for depth in range(20)
] + [{"name": "main", "filename": "/srv/train.py", "line": 88}]


def entry(index: int, state: str) -> dict[str, Any]:
    sizes = [LAYER_NUMEL // RANKS, LAYER_NUMEL // RANKS * RANKS]
    gathers = index % 3 != 2
    return {
        "frames": list(FRAMES),
        "record_id": index,
        "pg_id": 0,
        "process_group": ("0", "default_pg"),
        "collective_seq_id": index + 1,
        "p2p_seq_id": 0,
        "op_id": index + 1,
        "profiling_name": "nccl:_all_gather_base" if gathers else "nccl:_reduce_scatter_base",
        "time_created_ns": 1_700_000_000_000_000_000 + index * 1_000_000,
        "input_sizes": [[sizes[not gathers]]],
        "input_dtypes": ["BFloat16"],
        "output_sizes": [[sizes[gathers]]],
        "output_dtypes": ["BFloat16"],
        "state": state,
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": None,
        "retired": state == "completed",
        "timeout_ms": 600_000,
        "is_p2p": False,
    }


def write_dumps(folder: Path) -> None:
    entries = [entry(i, "completed" if i < ENTRIES - 1 else "started") for i in range(ENTRIES)]
    config = {"0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(RANKS)))}}
    dump = {"version": "2.10", "pg_config": config, "pg_status": {}}
    whole = pickle.dumps({**dump, "entries": entries}, protocol=2)
    short = pickle.dumps({**dump, "entries": entries[:-1]}, protocol=2)
    folder.mkdir()
    for rank in range(RANKS):
        (folder / f"{PREFIX}{rank}").write_bytes(short if rank == CULPRIT else whole)


def write_log(path: Path) -> None:
    lines = "".join(
        f"[rank{i % 64}]: 2025-03-04 09:41:12 INFO step {i} | loss 2.{i} | 5120 tokens/s\n"
        for i in range(10_000)
    )
    with path.open("w") as log:
        while log.tell() < LOG_MIB << 20:
            log.write(lines)
        log.write(f"[rank{CULPRIT}]: OutOfMemoryError: CUDA out of memory.")


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str


def measure(command: list[str]) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        output.seek(0)
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def diagnose(path: Path) -> Run:
    run = measure([harness.shardsim(), "diagnose", "--json", str(path)])
    if json.loads(run.output)["culprits"] != [CULPRIT]:
        sys.exit(f"shardsim missed rank {CULPRIT}:\n{run.output}")
    return run


def bench_dumps() -> None:
    folder = harness.scratch("dumps")
    write_dumps(folder)
    ours = sorted(diagnose(folder) for _ in range(3))[1]  # a short run is easily disturbed
    python = os.environ.get("FRTRACE_PYTHON", harness.torch_python())
    module = "torch.distributed.flight_recorder.fr_trace"
    theirs = measure([python, "-m", module, str(folder), "-p", PREFIX])
    shutil.rmtree(folder)
    if f"{{{CULPRIT}}}" not in theirs.output:
        sys.exit(f"torchfrtrace failed; FRTRACE_PYTHON chooses another:\n{theirs.output[-2000:]}")
    ratio = theirs.seconds / ours.seconds
    harness.report(
        f"`diagnose`, {RANKS} dumps of {ENTRIES:,} entries",
        f"{TARGET} times as fast as `torchfrtrace`",
        f"{ours.seconds:.2f} s against {theirs.seconds:.1f} s: {ratio:.0f} times "
        f"({theirs.cpu_seconds / ours.cpu_seconds:.0f} in CPU time)",
        ratio >= TARGET,
    )


def bench_log() -> None:
    log = harness.scratch("long.log")
    write_log(log)
    run = diagnose(log)
    log.unlink()
    harness.report(
        f"`diagnose`, a log of {LOG_MIB} MiB",
        f"under {LOG_MEMORY_MIB} MiB of memory",
        f"at most {run.peak_mib:.0f} MiB, in {run.cpu_seconds:.1f} s of CPU time",
        run.peak_mib < LOG_MEMORY_MIB,
    )


if __name__ == "__main__":
    bench_log()
    bench_dumps()
