"""What each range of device memory holds.

Kernels do not run, so most memory holds nothing. Such a range has a seed instead, from which its
values are made up when somebody looks. An operator's result takes its seed from its operands, so
made-up numbers change from step to step and differ by rank just where real ones would: a loss
does, and the norm of all-reduced gradients does not.
"""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from typing import NamedTuple

# How far values can be trusted. A result is as doubtful as the worst of its operands.
TRUE = 0
AGREED = 1  # made up, and the same on all ranks
MADE_UP = 2


class Contents(NamedTuple):
    doubt: int
    seed: int | None = None  # None where memory holds the values
    base: int = 0  # the address at which the seed's sequence starts
    constant: bytes | None = None  # one element, repeated from `base`


UNWRITTEN = Contents(MADE_UP, 0)
Region = tuple[int, int, Contents]  # start, end


class Regions:
    """Disjoint ranges. A step mostly meets those of the step before, and finds them by address."""

    def __init__(self) -> None:
        self._starts: list[int] = []  # sorted
        self._regions: dict[int, Region] = {}  # by start
        self._lock = threading.RLock()

    def _bounds(self, start: int, end: int) -> tuple[int, int]:
        first = bisect_right(self._starts, start)
        if first and self._regions[self._starts[first - 1]][1] > start:
            first -= 1
        return first, bisect_left(self._starts, end, first)

    def assign(self, start: int, end: int, contents: Contents) -> None:
        with self._lock:
            old = self._regions.get(start)
            if old is not None and old[1] == end:
                self._regions[start] = start, end, contents
            elif start < end:
                self._replace(start, end, contents)

    def _replace(self, start: int, end: int, contents: Contents) -> None:
        first, last = self._bounds(start, end)
        old = [self._regions.pop(at) for at in self._starts[first:last]]
        new = [(start, end, contents)]
        if old and old[0][0] < start:
            new.insert(0, (old[0][0], start, old[0][2]))
        if old and old[-1][1] > end:
            new.append((end, old[-1][1], old[-1][2]))
        self._starts[first:last] = [region[0] for region in new]
        for region in new:
            self._regions[region[0]] = region

    def within(self, start: int, end: int) -> list[Region]:
        """Pieces that tile the range, in order."""
        exact = self._regions.get(start)
        if exact is not None and exact[1] >= end > start:
            return [(start, end, exact[2])]
        with self._lock:
            first, last = self._bounds(start, end)
            found = [self._regions[at] for at in self._starts[first:last]]
        pieces = []
        for begin, stop, contents in found:
            if begin > start:
                pieces.append((start, begin, UNWRITTEN))
                start = begin
            stop = min(stop, end)
            if start < stop:
                pieces.append((start, stop, contents))
            start = stop
        if start < end:
            pieces.append((start, end, UNWRITTEN))
        return pieces
