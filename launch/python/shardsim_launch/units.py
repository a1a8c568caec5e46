"""Names the FSDP unit and the parameters that a collective is for, from PyTorch's own frames."""

from __future__ import annotations

import re
import sys
import weakref
from types import FrameType
from typing import Any

from . import frames

_WRAPPERS = re.compile(r"(_fsdp_wrapped_module|_checkpoint_wrapped_module|_orig_mod)(\.|$)")
_ROOT = "the root"

# Backward's stack does not hold the model, so names are kept from forward.
_module_names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def _clean(name: str) -> str:
    return _WRAPPERS.sub("", name).rstrip(".")


def _is_in(frame: FrameType, file: str) -> bool:
    return frame.f_code.co_filename.endswith(file)


def _module_name(module: Any, stack: list[FrameType]) -> str | None:
    """Its name in the outermost FSDP1 module that is being built or run."""
    if module is None:
        return None
    if module in _module_names:
        return _module_names[module]
    for frame in reversed(stack):
        if _is_in(frame, "fully_sharded_data_parallel.py"):
            is_new = frame.f_code.co_name == "__init__"
            root = frames.local(frame, "module" if is_new else "self")
            if hasattr(root, "named_modules"):
                names = {inner: _clean(name) for name, inner in root.named_modules()}
                if not is_new:  # a new one may yet be wrapped in another
                    _module_names.update(names)
                return names.get(module)
    return None


def _bucket(module: Any, prefix: str, stack: list[FrameType], elements: int) -> str | None:
    """The tensors of a broadcast that syncs a module's states, if only one has that size."""
    (sync,) = (frame for frame in stack if frame.f_code.co_name == "_sync_params_and_buffers")
    tensors, limit = (frames.local(sync, v) for v in ("module_states", "broadcast_bucket_size"))
    buckets, _ = sys.modules["torch.distributed"]._compute_bucket_assignment_by_size(
        tensors, [limit]
    )
    sized = [b for b in buckets if sum(tensors[i].numel() for i in b) == elements]
    if len(sized) != 1:
        return None
    named = [*module.named_buffers(prefix), *module.named_parameters(prefix)]
    names = {(t.data_ptr(), t.shape): name for name, t in named}
    first, *rest = (names[tensors[i].data_ptr(), tensors[i].shape] for i in sized[0])
    return f"{first} and {len(rest)} more" if len(rest) > 1 else " and ".join([first, *rest])


def _of_frame(frame: FrameType, stack: list[FrameType], elements: int) -> dict[str, str | None]:
    function = frame.f_code.co_name
    if _is_in(frame, "_fsdp_param_group.py"):
        group = frames.local(frame, "self")
        return {"unit": group._module_fqn or _ROOT} if hasattr(group, "_module_fqn") else {}
    if function in ("_sync_module_params_and_buffers", "_sync_module_states"):
        module = frames.local(frame, "module")
        unit = _module_name(module, stack)
        parameter = _bucket(module, unit or "", stack, elements)
        label = f"the first values of {parameter or unit or 'the model'}"
        return {"label": label, "unit": _ROOT if unit == "" else unit, "parameter": parameter}
    if _is_in(frame, "fsdp/_flat_param.py") or _is_in(frame, "fsdp/_runtime_utils.py"):
        handle = frames.local(frame, "handle") or frames.local(frame, "self")
        unit = _module_name(getattr(handle, "_fully_sharded_module", None), stack)
        return {} if unit is None else {"unit": unit or _ROOT}
    if _is_in(frame, "distributed/_state_dict_utils.py"):
        key = frames.local(frame, "key")
        return {"parameter": key} if isinstance(key, str) else {}
    return {}


def name(stack: list[FrameType], elements: int) -> dict[str, str]:
    """An origin's `label`, `unit` and `parameter`, where known. `stack` is innermost first."""
    for frame in stack:
        if frames.traits(frame.f_code) & frames.TORCH:
            try:
                found = _of_frame(frame, stack, elements)
            except (AttributeError, KeyError, TypeError, ValueError, RuntimeError):
                return {}  # these are PyTorch's private variables, and a name is only a courtesy
            if found:
                return {field: _clean(text) for field, text in found.items() if text}
    return {}
