"""Keeps true the small integers that a compiled function returns or reads.

A fused kernel's results can only be made up, and a made-up length or count misleads the script. So
Inductor leaves the few small operators that lead to such a number to PyTorch's own kernels, as it
does with those that it cannot compile.
"""

from __future__ import annotations

import weakref
from typing import Any

import torch

from . import values
from .calls import tensors_in
from .imports import forward, when_imported

_READS = ("aten::_local_scalar_dense", "aten::nonzero")

_kept: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()  # names, by graph


def _is_small(node: Any) -> bool:
    for tensor in tensors_in(node.meta.get("val")):
        elements = tensor.numel()
        if isinstance(elements, torch.SymInt):
            elements = elements.node.hint
        if elements is None or elements * tensor.itemsize > values.FLOAT_LIMIT:
            return False
    return True


def _wanted(graph: Any) -> list[Any]:
    reads = [n for n in graph.nodes if getattr(n.target, "_name", None) in _READS]
    (output,) = graph.find_nodes(op="output")
    returned = [output.args[0][i] for i in output.meta.get("user_visible_output_idxs", ())]
    integers = [
        node
        for node in returned
        if isinstance(node, torch.fx.Node)
        and any(not t.is_floating_point() for t in tensors_in(node.meta.get("val")))
    ]
    return integers + [source for node in reads for source in node.all_input_nodes]


def _nodes_to_keep(graph: Any) -> set[str]:
    computable: set[Any] = set()
    for node in graph.nodes:
        if _is_small(node) and computable.issuperset(node.all_input_nodes):
            computable.add(node)
    kept, pending = set(), [node for node in _wanted(graph) if node in computable]
    while pending:
        node = pending.pop()
        if node.name not in kept:
            kept.add(node.name)
            pending += node.all_input_nodes
    return kept


def _hook(module: Any) -> None:
    cannot_compile = module.fallback_node_due_to_unsupported_type

    def falls_back(node: Any, *args: Any, **kwargs: Any) -> bool:
        if node.graph not in _kept:
            _kept[node.graph] = _nodes_to_keep(node.graph)
        has_kernel = isinstance(node.target, torch._ops.OpOverload) and not node.target.is_view
        is_kept = node.name in _kept[node.graph] and isinstance(
            node.meta.get("val"), (torch.Tensor, tuple)
        )
        return (has_kernel and is_kept) or forward(cannot_compile, node, *args, **kwargs)

    module.fallback_node_due_to_unsupported_type = falls_back


def install() -> None:
    when_imported("torch._inductor.graph", _hook)
