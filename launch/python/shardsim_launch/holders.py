"""What holds a GPU's memory when an allocation fails, by kind and by line."""

from __future__ import annotations

import bisect
import collections
import gc
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from . import allocations, failures, frames, origins, vgpu
from .calls import tensors_in
from .uncompiled import uncompiled


def _live_blocks(device: int) -> list[tuple[int, int]]:
    blocks = []
    for segment in torch.cuda.memory_snapshot():
        address = segment["address"]
        for block in segment["blocks"]:
            if segment["device"] == device and block["state"] == "active_allocated":
                blocks.append((address, block["size"]))
            address += block["size"]
    return sorted(blocks)


def _named_tensors() -> Iterator[tuple[str, Any]]:
    for thing in gc.get_objects():
        kind = type(thing)
        if issubclass(kind, torch.optim.Optimizer):
            for state in vars(thing).get("state", {}).values():
                if isinstance(state, dict):
                    yield from (("optimizer state", t) for t in tensors_in([*state.values()]))
        elif issubclass(kind, Tensor) and isinstance(thing, torch.nn.Parameter) and thing.is_leaf:
            yield "parameters", thing
            yield "gradients", thing.grad
            # FSDP1 keeps these aside while the unit is gathered.
            yield "parameters", getattr(thing, "_local_shard", None)
            yield "gradients", getattr(thing, "_saved_grad_shard", None)


def _kinds(blocks: list[tuple[int, int]]) -> dict[int, str]:
    kinds: dict[int, str] = {}
    for kind, tensor in _named_tensors():
        local = getattr(tensor, "_local_tensor", tensor)
        if local is not None and local.is_cuda and local.layout == torch.strided:
            at = local.data_ptr()
            address, size = blocks[bisect.bisect(blocks, (at + 1, 0)) - 1]
            if address <= at < address + size:
                kinds.setdefault(address, kind)
    return kinds


def _holders(blocks: list[tuple[int, int]]) -> list[dict[str, Any]]:
    kinds = _kinds(blocks) if blocks else {}
    totals: collections.Counter[tuple[str, int]] = collections.Counter()
    for address, size in blocks:
        origin = allocations.origin_of.get(address, 0)
        totals[kinds.get(address) or origins.use(origin), origins.same_line(origin)] += size
    return [{"kind": k, "origin": o, "bytes": size} for (k, o), size in totals.most_common()]


def _corrupts_checkpoint() -> bool:
    """FSDP1 answers a failed clone with a warning, and an entry that points into freed memory."""
    return any(
        frame.f_code.co_name == "param_hook"
        and frame.f_code.co_filename.endswith("fsdp/_state_dict_utils.py")
        for frame in frames.outwards(sys._getframe(1))
    )


def _record(device: int, requested: int, capacity: int) -> None:
    allocations.catch_up(origins.of_operator("c10d"))
    failures.out_of_memory = {
        "device": device,
        "requested": requested,
        "allocated": torch.cuda.memory_allocated(device),
        "reserved": torch.cuda.memory_reserved(device),
        "capacity": capacity,
        "holders": _holders(_live_blocks(device)),
    }
    if _corrupts_checkpoint():
        vgpu.ask(
            "exception",
            type="OutOfMemoryError",
            message="Failed to clone() tensor: CUDA out of memory. FSDP only warns, and the "
            "state_dict then points to freed memory.",
            origin=origins.of_call(),
            oom=failures.out_of_memory,
            caught=True,
        )


@uncompiled
def _observe(device: int, requested: int, capacity: int, _free: int) -> None:
    try:
        with torch._C.DisableTorchFunction():
            _record(device, requested, capacity)
    except Exception as error:
        failures.report_our_own(error)


def install() -> None:
    torch._C._cuda_attach_out_of_memory_observer(_observe)
