"""How time and memory grow with the request, and what a second core gives."""

import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import machine, report, scratch, timing
from benchmarks.race import ours
from benchmarks.report import Target
from benchmarks.sections import Findings, Session


def run(session: Session) -> Findings:
    targets, rows = [], 100_000
    for name in session.chosen(scratch.TUNED):
        model = session.load(name)
        large = session.problem(model, 10 * rows)
        dense = session.problem(model, rows, np.linspace(0, large.t[-1], 10 * len(large.t)))
        calls = [ours(model).prepare(problem, 0) for problem in (large.part(0, rows), large, dense)]
        two_cores = [partial(_on_two_cores, calls[1])] if len(machine.CORES) > 1 else []
        seconds = timing.in_turn([*calls, *two_cores], 1 if session.quick else 3, timing.WALL)
        memory = [_peak_memory(call) for call in calls]
        found = [
            Target(f"{kind} for ten times the {what}", cost[i] / cost[0], report.ratio, at_most=11)
            for i, what in ((1, "rows"), (2, "points"))
            for kind, cost in (("time", seconds), ("memory", memory))
        ]
        if two_cores:
            what = f"{large.rows:,} rows, two cores against one"
            found.append(Target(what, seconds[1] / seconds[3], report.ratio, at_least=1.8))
        targets += [target.of(f"`{name}`") for target in found]
    return Findings([], targets)


def _on_two_cores(call: Callable[[], object]) -> None:
    with machine.on_cores(machine.CORES[:2]):
        call()


def _peak_memory(call: Callable[[], object]) -> float:
    """The most bytes held at once. NumPy and Numba both report their arrays to tracemalloc."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
