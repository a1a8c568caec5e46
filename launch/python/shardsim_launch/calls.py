"""An operator's schema, and one call of it."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# These write their first argument without reading it, which a schema cannot say.
_OVERWRITE = {
    *("copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_", "bernoulli_", "cauchy_"),
    *("exponential_", "geometric_", "log_normal_", "normal_", "random_", "uniform_"),
}


def tensors_in(value: Any) -> list[Tensor]:
    found: list[Tensor] = []
    if isinstance(value, (list, tuple)):
        for item in value:
            found += tensors_in(item)
    elif value is not None and isinstance(value, Tensor):
        found.append(value)
    return found


def with_new_tensors(known: list[Tensor], result: Any) -> list[Tensor]:
    if not known:
        return [result] if type(result) is Tensor else tensors_in(result)
    return known + [t for t in tensors_in(result) if not any(t is other for other in known)]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [map_leaves(function, item) for item in value]
    return function(value)


class Operator:
    def __init__(self, overload: Any) -> None:
        schema = overload._schema
        self.overload = overload
        self.name = schema.name.partition("::")[2]
        self.label = schema.name.replace("::", ".")
        self.seed = zlib.crc32(self.name.rstrip("_").encode())
        self.is_random = torch.Tag.nondeterministic_seeded in overload.tags
        self.is_pointwise = torch.Tag.pointwise in overload.tags
        self.is_foreach = self.name.startswith("_foreach_")
        self.names = [argument.name for argument in schema.arguments]
        self.defaults = {a.name: a.default_value for a in schema.arguments if a.has_default_value()}
        self.plain_tensors = [i for i, a in enumerate(schema.arguments) if str(a.type) == "Tensor"]
        tensors = [a for a in schema.arguments if "Tensor" in str(a.type)]
        self.written = [a.name for a in tensors if a.alias_info and a.alias_info.is_write]
        self.overwritten = [a.name for a in tensors if a.is_out]
        self.overwritten += ["self"] if self.name in _OVERWRITE else []
        self.read = [a.name for a in tensors if a.name not in self.overwritten]
        self.updated = [name for name in self.written if name in self.read]


class Call:
    __slots__ = ("args", "inputs", "kwargs", "named", "operator", "outputs", "result", "written")

    def __init__(self, operator: Operator, args: Any, kwargs: dict[str, Any]) -> None:
        self.operator, self.args, self.kwargs = operator, args, kwargs
        self.named = dict(zip(operator.names, args, strict=False), **kwargs)
        self.inputs = self.tensors(operator.read)
        self.written = self.tensors(operator.written) if operator.written else []
        self.outputs = self.written  # and then the tensors that it made
        self.result: Any = None

    def __getitem__(self, name: str) -> Any:
        return self.named[name] if name in self.named else self.operator.defaults.get(name)

    def tensors(self, names: list[str]) -> list[Tensor]:
        found: list[Tensor] = []
        for name in names:
            value = self.named.get(name)
            if type(value) is Tensor:
                found.append(value)
            elif value is not None:
                found += tensors_in(value)
        return found

    def set_result(self, result: Any) -> None:
        self.result = result
        self.outputs = with_new_tensors(self.written, result)

    def part(self, i: int) -> Call:
        """What a foreach operator does at one position of its lists."""
        args = [a[i : i + 1] if isinstance(a, (list, tuple)) else a for a in self.args]
        part = Call(self.operator, args, self.kwargs)
        if self.result:
            part.set_result(self.result[i])
        return part
