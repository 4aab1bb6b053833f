"""Finds each peer's cheapest setting at our error, and times everyone on the same rows."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from benchmarks import report, timing, truth
from benchmarks.peers import TIGHTEST, Peer, Problem, Solve, cheapest_setting
from benchmarks.peers.closed_form import WRITING
from pinnpoint import Model

OURS = "Pinnpoint"
_SINGLE_ROWS = 16
"""A request of one row is timed on this many different rows."""


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float
    """An off-the-shelf peer is timed on as many of the rows as it solves in this long."""
    sample: int
    """The rows that errors are measured on. Long problems get fewer."""


@dataclass(frozen=True)
class Entry:
    peer: Peer
    setting: float
    error: float
    """The worst over the sample."""
    seconds: float
    """For one row."""
    rows: int
    """How many were timed."""

    def cells(self) -> list[str]:
        return [report.duration(self.seconds), "" if self.peer is WRITING else report.error(self.error)]


def ours(model: Model) -> Peer:
    """`predict` on its default settings: input checks, the estimate and hand-overs included."""

    def prepare(problem: Problem, _: float) -> Solve:
        fields = {name: c.item() if len(c) == 1 else c for name, c in problem.columns.items()}
        return lambda: list(model.predict(problem.t, **fields).trajectories.values())

    return Peer(OURS, prepare, describe="defaults".format, off_the_shelf=False)


class Race:
    """One model and its peers on one problem. Making it does the tuning."""

    def __init__(self, model: Model, problem: Problem, peers: Sequence[Peer], effort: Effort) -> None:
        self._problem, self._effort = problem, effort
        work = problem.frequency[:1000].mean() * problem.t[-1] / math.tau + len(problem.t) / 100
        self._sample = problem.part(0, max(8, effort.sample >> int(work / 25).bit_length()))
        self._truth = truth.solve(problem.system, self._sample.columns, problem.t)
        self._error = functools.cache(self._measure_error)
        self._entries = [self.entry(ours(model), 0)]
        self._goal = max(self._entries[0].error, TIGHTEST)
        self._entries += [self.entry(peer, self.setting_for(peer, self._goal)) for peer in peers]

    def setting_for(self, peer: Peer, goal: float) -> float:
        return cheapest_setting(peer.settings, functools.partial(self._error, peer), goal)

    def entry(self, peer: Peer, setting: float) -> Entry:
        """The error, and a first timing on the sample, which says how many rows can be afforded."""
        error, solve = self._error(peer, setting), peer.prepare(self._sample, setting)
        return Entry(peer, setting, error, timing.once(solve) / self._sample.rows, self._sample.rows)

    def run(self, rows: int) -> dict[str, Entry]:
        """Everyone's time on a request of this many rows. Of a peer's variants, the best is kept."""
        best: dict[str, Entry] = {}
        for entry in self.time(self._entries, rows):
            rivals = entry, best.get(entry.peer.name, entry)
            best[entry.peer.name] = min(rivals, key=lambda e: (e.error > self._goal, e.seconds))
        return best

    def time(self, entries: Sequence[Entry], rows: int, briefly: bool = False) -> list[Entry]:
        counts = [self._affordable(entry, rows, 0.2 if briefly else 1) for entry in entries]
        calls = [self._call(entry, count) for entry, count in zip(entries, counts, strict=True)]
        seconds = timing.in_turn(calls, 1 if briefly else self._effort.rounds)
        return [
            replace(entry, seconds=total / (count if count > 1 else _SINGLE_ROWS), rows=count)
            for entry, count, total in zip(entries, counts, seconds, strict=True)
        ]

    def _measure_error(self, peer: Peer, setting: float) -> float:
        return float(self._truth.error(peer.prepare(self._sample, setting)()).max())

    def _affordable(self, entry: Entry, rows: int, patience: float) -> int:
        if entry.peer.name == OURS:
            return rows
        # The limits are close enough to us that the cost of fresh memory matters, so they get more rows.
        seconds = patience * self._effort.seconds * (1 if entry.peer.off_the_shelf else 10)
        fitting = int(seconds / entry.seconds)
        # A power of two fills the lanes and chunks of every peer.
        return (
            rows if fitting >= rows else min(rows, max(entry.peer.least_rows, 1 << fitting.bit_length() >> 1))
        )

    def _call(self, entry: Entry, rows: int) -> Callable[[], object]:
        if rows > 1:
            return entry.peer.prepare(self._problem.part(0, rows), entry.setting)
        singles = (self._problem.part(row, row + 1) for row in range(_SINGLE_ROWS))
        solves = [entry.peer.prepare(single, entry.setting) for single in singles]
        return lambda: [solve() for solve in solves]


def fastest_off_the_shelf(entries: dict[str, Entry]) -> Entry:
    return min((entry for entry in entries.values() if entry.peer.off_the_shelf), key=lambda e: e.seconds)
