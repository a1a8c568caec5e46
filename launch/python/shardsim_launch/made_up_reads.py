"""Tells the coordinator when made-up numbers decide what a rank does."""

from __future__ import annotations

import sys

from . import frames, origins, steering, vgpu
from .regions import AGREED

_reported: set[tuple[int, int]] = set()
_user_lines: set[tuple[str, int]] = set()


def steered(doubt: int) -> None:
    origin = origins.of_call()
    if (origin, doubt) not in _reported:
        _reported.add((origin, doubt))
        vgpu.note("steered", origin=origin, agreed=doubt == AGREED)


def read_by_host(doubt: int, is_integer: bool) -> None:
    stack = [
        (frame.f_code.co_filename, frame.f_lineno, frames.traits(frame.f_code))
        for frame in frames.outwards(sys._getframe(1))
        if not frames.traits(frame.f_code) & frames.OURS
    ]
    is_printed = any(path.endswith("torch/_tensor_str.py") for path, _, _ in stack)
    if is_printed or any(traits & frames.SAVE for _, _, traits in stack):
        return
    for path, line, traits in stack:
        if traits & frames.USER:
            _user_lines.add((path, line))
        # Libraries branch on what all ranks agree on, such as a norm, and do so in step.
        matters = traits & frames.USER or (doubt != AGREED and not traits & frames.TORCH)
        outcome = steering.follow(path, line, is_integer) if matters else steering.TO_CALLER
        if outcome == steering.STEERS:
            steered(doubt)
        if outcome != steering.TO_CALLER:
            return


def is_checked_at(path: str, line: int) -> bool:
    """Whether that line of the user's raises on account of a made-up number."""
    return any(file == path and steering.guards(path, read, line) for file, read in _user_lines)
