"""Computes an operator's true result, with PyTorch's CPU kernel."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from .calls import Call, map_leaves, with_new_tensors

_HALVES = (torch.float16, torch.bfloat16)


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in _HALVES else x


def _softmax(x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    return _widened(x).softmax(dim)


def _log_softmax(x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    return _widened(x).log_softmax(dim)


def _histc(x: Tensor, *args: Any) -> Tensor:
    return x.double().histc(*args)


def _convolution(x: Tensor, weight: Tensor, padding: Any, stride: Any, *rest: Any) -> Tensor:
    dilation, groups, *_ = rest
    no_padding = [0] * len(stride)
    return torch.convolution(x, weight, None, stride, padding, dilation, False, no_padding, groups)


# Where the CPU has no such kernel, or refuses what CUDA's accepts.
_SUBSTITUTES: dict[str, Callable[..., Any]] = {
    "_softmax": _softmax,
    "_log_softmax": _log_softmax,
    "histc": _histc,
    "cudnn_convolution": _convolution,
}


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """A random operator on the GPU leaves the CPU's generator alone."""
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed % (1 << 63))
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def compute(call: Call, host: dict[int, Tensor], seed: int, widen: bool) -> list[Tensor] | None:
    """The values of `call.outputs`, or None if the CPU cannot tell.

    `host` has a CPU tensor for each tensor argument, by id; those that are written are changed.
    `widen` computes in fp32, for work that a CPU is slow at in 16 bits.
    """
    if widen:
        host = {key: _widened(t) for key, t in host.items()}

    def convert(value: Any) -> Any:
        if isinstance(value, Tensor):
            return host[id(value)]
        if isinstance(value, torch.device):
            return torch.device("cpu")
        return None if isinstance(value, torch.Generator) else value

    operator = call.operator
    function = operator.overload
    if not operator.written:
        function = _SUBSTITUTES.get(operator.name, function)
    args = map_leaves(convert, call.args)
    kwargs = {name: map_leaves(convert, value) for name, value in call.kwargs.items()}
    try:
        with _seeded(seed) if operator.is_random else contextlib.nullcontext():
            result = function(*args, **kwargs)
    except (RuntimeError, IndexError, ValueError, TypeError, Warning):
        return None
    return with_new_tensors([host[id(tensor)] for tensor in call.written], result)
