"""Step times that others measured on real GPUs, as scenarios. docs/step-time.md credits them."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GPUS_PER_NODE = 8
# For each family: the model type with its shape, its block, and its config's names for the columns.
FAMILIES = {
    "mpt": (
        "gpt2",
        "GPT2Block",
        {
            "n_embd": "hidden",
            "n_inner": "intermediate",
            "n_layer": "layers",
            "n_head": "heads",
            "n_positions": "seq_len",
        },
    ),
    "llama": (
        "llama",
        "LlamaDecoderLayer",
        {
            "hidden_size": "hidden",
            "intermediate_size": "intermediate",
            "num_hidden_layers": "layers",
            "num_attention_heads": "heads",
            "num_key_value_heads": "kv_heads",
        },
    ),
}


@dataclass(frozen=True)
class Run:
    name: str
    source: str
    model: str
    scenario: dict[str, Any]
    step_seconds: float


def describe(row: dict[str, str]) -> dict[str, Any]:
    """Memory is made ample: each project has its own layers, so only times compare."""
    model_type, block, columns = FAMILIES[row["family"]]
    sizes = {key: int(row[column]) for key, column in {**columns, "vocab_size": "vocab"}.items()}
    network, recomputed = row["inter_node_gbit_per_node"], row["activation_checkpointing"]
    return {
        "torch": "2.7.1",
        "model": {"config": {"model_type": model_type, **sizes}, "init": "meta"},
        "cluster": {
            "gpu": row["gpu"],
            "gpu_memory": "1TiB",
            "nodes": int(row["gpus"]) // GPUS_PER_NODE,
            "gpus_per_node": GPUS_PER_NODE,
            "inter_node": network + "Gbit" if network else None,
        },
        "parallel": {
            "api": row["api"],
            "strategy": row["strategy"],
            "wrap": {"classes": [block]},
            "mixed_precision": {
                "param": row["compute_dtype"],
                "reduce": row["reduce_dtype"] or None,
            },
        },
        "train": {
            "batch": int(row["micro_batch"]),
            "seq_len": int(row["seq_len"]),
            "accumulate": int(row["accumulate"]),
            "activation_checkpointing": {"none": False, "full": True}.get(recomputed, recomputed),
            "compile": row["compile"] == "true",
            "kernels": "tuned",
        },
    }


def as_run(row: dict[str, str]) -> Run:
    tokens = int(row["seq_len"]) * int(row["micro_batch"]) * int(row["accumulate"])
    seconds = tokens / float(row["tokens_per_s_per_gpu"])
    return Run(row["id"], row["source_repo"], row["model"], describe(row), seconds)


def runs() -> list[Run]:
    lines = Path(__file__).with_name("runs.csv").read_text().splitlines()
    return [as_run(row) for row in csv.DictReader(lines)]
