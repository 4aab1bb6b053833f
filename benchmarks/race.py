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
SINGLE_ROWS = 16
"""A request of one row is timed on this many different rows."""


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float
    """An off-the-shelf peer is timed on as many of the rows as it solves in this long."""
    sample: int
    """The rows that errors are measured on."""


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
        self.problem, self.effort = problem, effort
        work = problem.frequency[:1000].mean() * problem.t[-1] / math.tau + len(problem.t) / 100
        self.sample = problem.part(0, max(32, effort.sample >> int(work / 20).bit_length()))
        self._truth = truth.solve(problem.system, self.sample.columns, problem.t)
        self._error = functools.cache(self._measure_error)
        self.entries = {OURS: self.entry(ours(model), 0)}
        self.goal = max(self.entries[OURS].error, TIGHTEST)
        for peer in peers:
            entry = self.entry(peer, self.setting_for(peer, self.goal))
            self.entries[peer.name] = min(entry, self.entries.get(peer.name, entry), key=self._rank)

    def setting_for(self, peer: Peer, goal: float) -> float:
        return cheapest_setting(peer.settings, functools.partial(self._error, peer), goal)

    def _measure_error(self, peer: Peer, setting: float) -> float:
        return float(self._truth.error(peer.prepare(self.sample, setting)()).max())

    def _rank(self, entry: Entry) -> tuple[bool, float]:
        return entry.error > self.goal, entry.seconds

    def entry(self, peer: Peer, setting: float) -> Entry:
        """The error, and a first timing on the sample."""
        error, solve = self._error(peer, setting), peer.prepare(self.sample, setting)
        seconds = timing.once(solve)
        if seconds < 0.02:
            seconds = min(timing.once(solve) for _ in range(3))
        return Entry(peer, setting, error, seconds / self.sample.rows, self.sample.rows)

    def run(self, rows: int) -> dict[str, Entry]:
        """Everyone's time on a request of this many rows."""
        return dict(zip(self.entries, self.time(list(self.entries.values()), rows), strict=True))

    def time(self, entries: Sequence[Entry], rows: int, briefly: bool = False) -> list[Entry]:
        counts = [self._affordable(entry, rows, 0.2 if briefly else 1) for entry in entries]
        calls = [self._call(entry, count) for entry, count in zip(entries, counts, strict=True)]
        seconds = timing.in_turn(calls, 2 if briefly or rows >= 10**6 else self.effort.rounds)
        return [
            replace(entry, seconds=total / (count if count > 1 else SINGLE_ROWS), rows=count)
            for entry, count, total in zip(entries, counts, seconds, strict=True)
        ]

    def _affordable(self, entry: Entry, rows: int, patience: float) -> int:
        if entry.peer.name == OURS:
            return rows
        # The limits are close enough to us that the cost of fresh memory matters, so they get more rows.
        seconds = patience * self.effort.seconds * (1 if entry.peer.off_the_shelf else 10)
        fitting = int(seconds / entry.seconds)
        # A power of two fills the lanes and chunks of every peer.
        return rows if fitting >= rows else min(rows, max(self.sample.rows, 1 << fitting.bit_length() >> 1))

    def _call(self, entry: Entry, rows: int) -> Callable[[], object]:
        if rows > 1:
            return entry.peer.prepare(self.problem.part(0, rows), entry.setting)
        solves = [entry.peer.prepare(self.problem.part(i, i + 1), entry.setting) for i in range(SINGLE_ROWS)]
        return lambda: [solve() for solve in solves]


def fastest_off_the_shelf(entries: dict[str, Entry]) -> Entry:
    return min((entry for entry in entries.values() if entry.peer.off_the_shelf), key=lambda e: e.seconds)
