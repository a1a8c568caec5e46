"""Fit common/machine/constants.def to the published runs, and cross-validate the fit.

Usage: fit.py STEP_TIMES, the program built from step_times.c. `make fit` runs it.

The fit minimises the absolute error of the logarithm of the step time, so that a noisy run does not
pull it far, plus each constant's squared distance from a usual value. That keeps a constant
plausible where the runs say little of it.
"""

from __future__ import annotations

import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests/published"))
import published  # noqa: E402

Vector = list[float]
Errors = Callable[[Vector], Vector]  # from the constants' logarithms to each run's error

PRIORS = {  # the usual value, and the spread of its logarithm
    "gemm_share": (0.9, 0.1),
    "capped_share": (0.95, 0.1),
    "attention_share": (0.5, 0.3),
    "hopper_attention_share": (0.3, 0.3),
    "eager_passes": (2.0, 0.7),
    "network_share": (0.75, 0.2),
    "hop_seconds": (5e-6, 0.7),
    "kernel_slowdown": (0.15, 0.7),
    "staging_passes": (4.0, 0.7),
}
NAMES = re.findall(
    r"^CONSTANT\((\w+),", (ROOT / "common/machine/constants.def").read_text(), re.MULTILINE
)
USUAL = [math.log(PRIORS[name][0]) for name in NAMES]
STIFFNESS = [PRIORS[name][1] ** -2 for name in NAMES]
NOISE = 0.04  # of a measurement; errors well below it count by their square
NUDGE = 0.02
ROUNDS = 5
REWEIGHTINGS = 20


def dot(a: Iterable[float], b: Iterable[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def solve(rows: list[Vector]) -> Vector:
    """Positive definite equations, each with its right side last."""
    for i in range(len(rows)):
        pivot = [value / rows[i][i] for value in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def best_move(point: Vector, errors: Vector, slopes: list[Vector]) -> Vector:
    """Iteratively reweighted least squares on the linearised errors. `slopes` is by constant."""
    move = [0.0] * len(point)
    by_run = list(zip(*slopes, strict=True))
    for _ in range(REWEIGHTINGS):
        left = [error + dot(run, move) for error, run in zip(errors, by_run, strict=True)]
        weights = [1 / (NOISE * math.hypot(error, NOISE)) for error in left]
        rows = []
        for i, slope in enumerate(slopes):
            weighted = [a * b for a, b in zip(slope, weights, strict=True)]
            row = [dot(weighted, other) for other in slopes]
            row[i] += STIFFNESS[i]
            rows.append([*row, STIFFNESS[i] * (USUAL[i] - point[i]) - dot(weighted, errors)])
        move = solve(rows)
    return move


def fit(errors_at: Errors, runs: Sequence[int]) -> Vector:
    """Gauss-Newton from the usual values, seeing only `runs`."""
    point = USUAL
    for _ in range(ROUNDS):
        errors = errors_at(point)
        slopes = []
        for i in range(len(point)):
            nudged = errors_at([value + NUDGE * (i == j) for j, value in enumerate(point)])
            slopes.append([(nudged[run] - errors[run]) / NUDGE for run in runs])
        move = best_move(point, [errors[run] for run in runs], slopes)
        point = [a + b for a, b in zip(point, move, strict=True)]
    return point


def held_out_errors(errors_at: Errors, groups: list[str]) -> Vector:
    """Each run's error under a fit that saw no run of its group."""
    errors = {
        held: errors_at(fit(errors_at, [i for i, group in enumerate(groups) if group != held]))
        for held in set(groups)
    }
    return [errors[group][i] for i, group in enumerate(groups)]


def print_row(title: str, errors: Vector) -> None:
    sizes = [abs(math.expm1(error)) for error in errors]
    print(f"| {title} | {statistics.mean(sizes):.1%} | {max(sizes):.1%} |", flush=True)


def report(errors_at: Errors, runs: list[published.Run]) -> None:
    point = fit(errors_at, range(len(runs)))
    for name, value in zip(NAMES, point, strict=True):
        print(f"CONSTANT({name}, {math.exp(value):.3g})")
    print("\n| Fitted to | Mean error | Worst |\n| --- | --: | --: |")
    print_row("all runs", errors_at(point))
    print_row("all but the run predicted", held_out_errors(errors_at, [r.name for r in runs]))
    print_row("all but its model", held_out_errors(errors_at, [r.model for r in runs]))
    print_row("all but its source", held_out_errors(errors_at, [r.source for r in runs]))
    print_row("nothing: the usual values", errors_at(USUAL))


def ask(clock: subprocess.Popen[str], runs: list[published.Run], point: Vector) -> Vector:
    assert clock.stdin and clock.stdout
    print(*map(math.exp, point), file=clock.stdin, flush=True)
    times = map(float, clock.stdout.readline().split())
    return [math.log(time / run.step_seconds) for time, run in zip(times, runs, strict=True)]


def main() -> None:
    runs = published.runs()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, run.name + ".json") for run in runs]
        for path, run in zip(paths, runs, strict=True):
            path.write_text(json.dumps(run.scenario))
        pipe = subprocess.PIPE
        with subprocess.Popen([sys.argv[1], *paths], stdin=pipe, stdout=pipe, text=True) as clock:
            report(lambda point: ask(clock, runs, point), runs)


if __name__ == "__main__":
    main()
