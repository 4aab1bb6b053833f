"""How time and memory grow with the request, and what a second core gives."""

import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from benchmarks import machine, report, scratch, timing
from benchmarks.peers import Problem
from benchmarks.race import ours
from benchmarks.report import Table, Target
from benchmarks.sections import Findings, Session
from pinnpoint.arrays import Array
from pinnpoint.threads import for_row_ranges

_ROWS = 100_000


def run(session: Session) -> Findings:
    targets, table = [], []
    for name in session.chosen(scratch.TUNED):
        model = session.load(name)
        large = session.problem(model, 10 * _ROWS)
        dense = session.problem(model, _ROWS, np.linspace(0, large.t[-1], 10 * len(large.t)))
        # All ten tenths are timed together: a call a tenth as long would more often meet only a quick spell.
        tenths = [large.part(start, start + _ROWS) for start in range(0, large.rows, _ROWS)]
        groups = tenths, [large], [dense]
        calls = [partial(timing.each, [ours(model).prepare(part, 0) for part in group]) for group in groups]
        write = partial(_write, large)
        others = [partial(_on_two_cores, calls[1]), write, partial(_on_two_cores, write)]
        times = _in_runs([*calls, *others], 1 if session.quick else 4)
        seconds, memory = times.min(1), [_peak_memory(call) for call in calls]
        seconds[0] /= len(tenths)
        found = [
            Target(f"{kind} for ten times the {what}", cost[i] / cost[0], report.ratio, at_most=11)
            for i, what in ((1, "rows"), (2, "points"))
            for kind, cost in (("time", seconds), ("memory", memory))
        ]
        if len(machine.CORES) > 1:
            what = f"{large.rows:,} rows, two cores against one"
            found.append(Target(what, seconds[1] / seconds[3], report.ratio, at_least=1.8))
        targets += [target.of(f"`{name}`") for target in found]
        for label, one, two in ((f"`{name}`", 1, 3), ("writing its output array", 4, 5)):
            cells = map(report.duration, (seconds[one], times[one].max(), seconds[two]))
            table.append([label, *cells, report.ratio(seconds[one] / seconds[two])])
    header = [f"{10 * _ROWS:,} rows", "One core", "Its slowest call", "Two cores", "Gain"]
    return Findings([Table("scaling", header, table)], targets)


def _in_runs(calls: Sequence[Callable[[], object]], rounds: int) -> Array:
    """(calls, samples). A call is made three times running in each round, since a virtual machine may hand
    idle memory back to its host, and whoever touches it next then waits for the host."""
    turns = [[[timing.once(call, timing.WALL) for _ in range(3)] for call in calls] for _ in range(rounds)]
    return np.hstack(turns)


def _write(problem: Problem) -> None:
    """Only fills a new output array, on the threads that a prediction would have."""
    output = problem.empty_output()
    for_row_ranges(lambda start, stop: output[:, start:stop].fill(1.0), problem.rows, 1.0)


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
