"""What the benchmarks share. `make bench` runs each bench/bench_*.py with these variables:

SHARDSIM      the program
TORCH_PYTHON  a Python that has torch and transformers
BENCH_DIR     an empty folder for this run's files

A benchmark prints a row of the table in docs/performance.md for each of its targets.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Scenario = dict[str, Any]
HERE = Path(__file__).parent

LLAMA_SIZES = {  # width, MLP width, layers, heads
    "8B": (4096, 14336, 32, 32),
    "70B": (8192, 28672, 80, 64),
    "405B": (16384, 53248, 126, 128),
}


def shardsim() -> str:
    return os.environ["SHARDSIM"]


def torch_python() -> str:
    return os.environ["TORCH_PYTHON"]


def scratch(name: str) -> Path:
    return Path(os.environ["BENCH_DIR"], name)


def llama(size: str, gpus: int) -> Scenario:
    """Two steps of Llama 3 under FSDP2, in bf16 and with checkpointing, on nodes of 8 H100s."""
    width, inner, layers, heads = LLAMA_SIZES[size]
    config = {
        "model_type": "llama",
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
        "max_position_embeddings": 8192,
    }
    return {
        "torch": "2.7.1",
        "model": {"config": config, "init": "meta"},
        "cluster": {"gpu": "H100", "nodes": gpus // 8, "gpus_per_node": 8},
        "parallel": {
            "api": "fsdp2",
            "wrap": {"classes": ["LlamaDecoderLayer"]},
            "mixed_precision": {"param": "bf16", "reduce": "fp32"},
        },
        "train": {"batch": 1, "seq_len": 4096, "activation_checkpointing": True},
        "program": [{"step": {"repeat": 2}}],
    }


def write_scenario(name: str, scenario: Scenario) -> str:
    path = scratch(name + ".json")
    path.write_text(json.dumps(scenario))
    return str(path)


def wall_seconds(command: list[str], status: int = 0) -> float:
    """The time of a whole process, which must exit with `status`."""
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    if done.returncode != status:
        raise subprocess.CalledProcessError(done.returncode, command)
    return time.perf_counter() - start


def fake_tensor_seconds() -> float:
    """PyTorch's time for the 8B job on 8 GPUs. It is taken once in a run of `make bench`."""
    record = scratch("fake-tensor-seconds")
    if not record.exists():
        job = write_scenario("fake-tensor-job", llama("8B", 8))
        record.write_text(str(wall_seconds([torch_python(), str(HERE / "fake_tensors.py"), job])))
    return float(record.read_text())


def report(work: str, target: str, measured: str, met: bool) -> None:
    """Print a row. `make bench` fails at its end if any target was missed."""
    sys.stdout.write(f"| {work} | {target} | {measured} | {'yes' if met else 'no'} |\n")
    sys.stdout.flush()
    if not met:
        scratch("missed").touch()
