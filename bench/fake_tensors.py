"""Run an FSDP2 scenario in PyTorch on fake tensors, and print the peak that its tracker finds.

Usage: fake_tensors.py SCENARIO.json. This is the estimator that shardsim is timed against.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.fsdp2_mem_tracker import FSDPMemTracker
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.testing._internal.distributed.fake_pg import FakeStore

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def build(job: dict[str, Any], mesh: DeviceMesh) -> torch.nn.Module:
    config = transformers.AutoConfig.for_model(**job["model"]["config"], use_cache=False)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="sdpa")
    if job["train"]["activation_checkpointing"]:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    precision = job["parallel"]["mixed_precision"]
    policy = MixedPrecisionPolicy(DTYPES[precision["param"]], DTYPES[precision["reduce"]])
    classes = job["parallel"]["wrap"]["classes"]
    for unit in [*(m for m in model.modules() if type(m).__name__ in classes), model]:
        fully_shard(unit, mesh=mesh, mp_policy=policy)
    return model.train()


def peak_bytes(job: dict[str, Any], model: torch.nn.Module) -> int:
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    tokens = torch.zeros(job["train"]["batch"], job["train"]["seq_len"], dtype=torch.long)
    tracker = FSDPMemTracker(model, optimizer)
    tracker.track_inputs((tokens,))
    with tracker:
        for _ in range(job["program"][0]["step"]["repeat"]):
            tracker.reset_mod_stats()
            model(input_ids=tokens, labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    return int(tracker.get_tracker_snapshot("peak")[tokens.device]["Total"])


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    world = job["cluster"]["nodes"] * job["cluster"]["gpus_per_node"]
    dist.init_process_group("fake", rank=0, world_size=world, store=FakeStore())
    mesh = init_device_mesh("cpu", (world,))
    with FakeTensorMode(allow_non_fake_inputs=True):
        print(peak_bytes(job, build(job, mesh)))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
