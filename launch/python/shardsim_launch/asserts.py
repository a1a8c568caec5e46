"""The errors that a kernel would end in. A GPU would raise them only at a later call."""

from __future__ import annotations

from torch import Tensor

from . import values
from .calls import Call
from .imports import throw
from .regions import TRUE

TAKE_INDICES = {"index_select", "gather", "nll_loss_forward", "nll_loss2d_forward"}


def _fail(call: Call, what: str) -> None:
    throw(RuntimeError(f"CUDA error: {what}, in {call.operator.label}"))


def _true_values(tensor: Tensor) -> Tensor | None:
    if tensor.numel() == 0 or not values.is_small(tensor):
        return None
    found, doubt = values.read(tensor)
    return found if doubt == TRUE else None


def check_memory(call: Call) -> None:
    """Other operators may take an argument only for its shape."""
    reads_all = call.operator.is_pointwise or call.operator.name == "copy_"
    tensors = [t for t in call.inputs + call.written if t.is_cuda]
    if reads_all and any(map(values.is_freed, tensors)):
        _fail(call, "an illegal memory access was encountered: a tensor's storage has been freed")


def check_indices(call: Call) -> None:
    source = call["self"]
    is_loss = call.operator.name.startswith("nll_loss")
    indices = _true_values(call["target" if is_loss else "index"])
    if indices is None or source.dim() == 0:
        return
    size = source.shape[min(1, source.dim() - 1) if is_loss else call["dim"]]
    is_wrong = (indices < 0) | (indices >= size)
    if is_loss:
        is_wrong &= indices != call["ignore_index"]
    if not is_wrong.any():
        return
    first = int(indices[is_wrong][0])
    what = f"{'target' if is_loss else 'index'} {first}"
    _fail(call, f"device-side assert triggered: {what} is out of range for size {size}")
