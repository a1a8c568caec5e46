"""Follows the blocks that PyTorch's allocator gives out."""

from __future__ import annotations

import itertools

from . import seeds, values, vgpu
from .regions import MADE_UP, Contents

origin_of: dict[int, int] = {}  # by address
_seeds = itertools.count()
_process_seed = 0


def start() -> None:
    global _process_seed
    _process_seed = seeds.of_process()
    vgpu.take_allocations()


def fresh_seed() -> int:
    """One that differs by rank and by call."""
    return hash((_process_seed, next(_seeds)))


def catch_up(origin: int) -> None:
    """New blocks hold nothing, whatever was there before."""
    taken = vgpu.take_allocations()
    for i in range(0, len(taken), 2):
        address = taken[i]
        origin_of[address] = origin
        values.memory.assign(
            address, address + taken[i + 1], Contents(MADE_UP, fresh_seed(), address)
        )
