"""Triton's kernels, hand-written or from torch.compile, which go round PyTorch's dispatcher."""

from __future__ import annotations

import functools
import threading
import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import allocations, costs, origins, values, vgpu
from .imports import forward, when_imported
from .regions import AGREED
from .uncompiled import uncompiled


class _Thread(threading.local):
    is_launching = False


_thread = _Thread()


def _forget_outputs(name: str, tensors: dict[str, Tensor]) -> None:
    """Inductor's names say which arguments it writes. Another kernel may write any."""
    inputs = [values.summary(t) for key, t in tensors.items() if not key.startswith("out_ptr")]
    doubt = max([AGREED] + [operand.doubt for operand in inputs])
    seed = hash((zlib.crc32(name.encode()), *[operand.seed for operand in inputs]))
    for i, (key, tensor) in enumerate(tensors.items()):
        if key.startswith(("out_ptr", "in_out_ptr")):
            values.forget(tensor, doubt, hash((seed, i)))
        elif not key.startswith("in_ptr"):
            values.distrust(tensor, doubt)


def _launch(function: Any, args: Any, kwargs: dict[str, Any], run: Callable[[], Any]) -> Any:
    name = getattr(function, "__name__", "kernel")
    named = {**dict(zip(getattr(function, "arg_names", ()), args, strict=False)), **kwargs}
    with torch._C.DisableTorchFunction():
        tensors = {key: t for key, t in named.items() if type(t) in (Tensor, torch.nn.Parameter)}
        tensors = {key: t for key, t in tensors.items() if t.is_cuda and not values.is_freed(t)}
        origin = origins.of_operator(name)
        allocations.catch_up(origin)
        vgpu.begin_operator(origin, costs.ELEMENTWISE, 0, 0, costs.traffic([*tensors.values()]))
        _thread.is_launching = True
        try:
            result = run()
        finally:
            _thread.is_launching = False
            vgpu.end_operator(0)
        _forget_outputs(name, tensors)
    return result


def _hook(owner: Any, function_of: Callable[[Any], Any]) -> None:
    real = owner.run

    @uncompiled
    @functools.wraps(real)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _thread.is_launching or kwargs.get("warmup"):
            return forward(real, self, *args, **kwargs)
        return _launch(
            function_of(self), args, kwargs, lambda: forward(real, self, *args, **kwargs)
        )

    owner.run = run


def install() -> None:
    when_imported("triton.runtime.jit", lambda module: _hook(module.JITFunction, lambda self: self))
    when_imported(
        "torch._inductor.runtime.triton_heuristics",
        lambda module: _hook(module.CachingAutotuner, lambda self: self.fn),
    )
