"""Results that cannot be computed, and for which any number at all will not do.

Indices must be in range and counts must add up, or the script fails where a real one would not.
Checks of large tensors get the answer that a healthy job would.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .calls import Call

CHECKS = {"isnan", "isinf", "isposinf", "isneginf", "eq", "ne"}
_GIVE_INDICES = {"argmax", "argmin", "multinomial"}
_GIVE_VALUES_AND_INDICES = {"max", "min", "median", "nanmedian", "mode", "kthvalue", "topk", "sort"}


def _indices(call: Call, output: Tensor, generator: torch.Generator) -> Tensor:
    """Evenly spread, and distinct along the dimension that they index."""
    source, dim = call["self"], call["dim"]
    if call.operator.name == "multinomial":
        dim = -1
    size = source.numel() if dim is None else source.shape[dim]
    if dim is None or output.dim() < source.dim():
        return torch.randint(size, output.shape, generator=generator, device="cpu")
    rows = output.movedim(dim, -1).shape
    first = torch.randint(size, (*rows[:-1], 1), generator=generator, device="cpu")
    return ((first + torch.arange(rows[-1], device="cpu")) % size).movedim(-1, dim)


def _even_counts(total: int, bins: int) -> Tensor:
    return (total + torch.arange(bins, device="cpu")) // bins


def plausible(call: Call, output: Tensor, seed: int) -> Tensor | None:
    """Values for a small output, where its operator needs particular ones."""
    name = call.operator.name
    is_second = output is not call.outputs[0]
    if name in _GIVE_INDICES or (name in _GIVE_VALUES_AND_INDICES and is_second):
        return _indices(call, output, torch.Generator().manual_seed(seed % (1 << 63)))
    if name in ("bincount", "histc"):
        return _even_counts(call["self"].numel(), output.numel())
    if name in ("any", "all"):
        return torch.tensor(name == "all", device="cpu")
    return None


def finite_check(call: Call) -> bool | None:
    """If one of CHECKS looks for NaN or infinity, its answer for finite numbers."""
    name = call.operator.name
    if name not in ("eq", "ne"):
        return False
    other = call["other"]
    if other is call["self"]:
        return name == "eq"
    return name == "ne" if isinstance(other, float) and math.isinf(other) else None
