"""Seeds the generators that the script leaves unseeded.

In a real job those differ from rank to rank and from run to run. Here they differ by rank alone, so
that two launches give one result.
"""

from __future__ import annotations

import os
import sys

from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_first_states: dict[str, object] = {}


def of_process() -> int:
    import zlib

    multiprocessing = sys.modules.get("multiprocessing.process")
    name = multiprocessing.current_process().name if multiprocessing else "MainProcess"
    rank = next((os.environ[v] for v in ("RANK", "SLURM_PROCID") if v in os.environ), "")
    return zlib.crc32(f"{rank}/{name}".encode())


def _state(module: Any) -> object:
    if module.__name__ == "random":
        return module.getstate()
    _, key, position, *_ = module.get_state()
    return key.tobytes(), position


def _remember(module: Any) -> None:
    _first_states[module.__name__] = _state(module)


def _seed_if_untouched(module: Any) -> None:
    if _first_states.get(module.__name__) == _state(module):
        module.seed(of_process())


def watch_generators() -> None:
    when_imported("random", _remember)
    when_imported("numpy.random", _remember)


def seed_generators(torch: Any) -> None:
    when_imported("random", _seed_if_untouched)
    when_imported("numpy.random", _seed_if_untouched)
    torch.default_generator.manual_seed(of_process())
    torch.cuda.manual_seed_all(of_process())
