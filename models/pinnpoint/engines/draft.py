"""The best answer so far for each row of a query, as it passes from engine to engine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from pinnpoint.arrays import Array, Indices, highest
from pinnpoint.engines import Answer
from pinnpoint.engines.outcome import UnreachedError
from pinnpoint.requests.limits import Limits
from pinnpoint.requests.query import Query

NO_ROWS: Indices = np.empty(0, np.intp)


@dataclass(slots=True)
class Draft:
    """The best answer so far for each row."""

    query: Query
    limits: Limits
    answer: Answer | None
    timings_ms: dict[str, float]
    untrusted: Indices
    """The rows whose estimate is over the tolerance, and which a further engine is still to try."""
    integrated: bool = False
    solved_by_integrator: list[int] = field(default_factory=list)
    solved_by_odeint: list[int] = field(default_factory=list)
    unanswered: list[int] = field(default_factory=list)
    unreached: dict[int, UnreachedError] = field(default_factory=dict)
    """Why the integrator did not finish a row."""

    @property
    def needs_solver(self) -> bool:
        return self.query.verify or bool(len(self.untrusted) or self.unanswered)

    @contextmanager
    def timed(self, name: str, started: float | None = None) -> Iterator[None]:
        started = started or time.perf_counter()
        yield
        self.timings_ms[name] = (time.perf_counter() - started) * 1e3


def excess(query: Query, answer: Answer) -> Array:
    """Each row's estimates over what they may be, and infinite where there is none."""
    with np.errstate(over="ignore"):
        ratio = answer.estimate / query.tolerance
    if answer.derivative_estimate is not None:
        ratio = np.maximum(ratio, answer.derivative_estimate / query.derivative_tolerance)
    return np.where(ratio >= 0, ratio, np.inf)


def untrusted_rows(query: Query, answer: Answer) -> Indices:
    estimate, slopes = answer.estimate, answer.derivative_estimate
    if highest(estimate) <= query.tolerance and (
        slopes is None or highest(slopes) <= query.derivative_tolerance
    ):
        return NO_ROWS
    return np.flatnonzero(excess(query, answer) > 1)


def keep_better(query: Query, answer: Answer, rows: Indices, other: Answer) -> None:
    """Of two answers for these rows, the one that is nearer to its tolerances stands."""
    derivatives = None if answer.derivative_estimate is None else answer.derivative_estimate[rows]
    old, new = excess(query, Answer(answer.values, answer.estimate[rows], derivatives)), excess(query, other)
    better = (new < old) | ((new == old) & ~(answer.estimate[rows] <= other.estimate))
    answer.values[:, :, rows[better]], answer.estimate[rows[better]] = (
        other.values[:, :, better],
        other.estimate[better],
    )
    if answer.measures is not None and other.measures is not None:
        answer.measures[:, :, rows[better]] = other.measures[:, :, better]
    if answer.derivative_estimate is not None and other.derivative_estimate is not None:
        answer.derivative_estimate[rows[better]] = other.derivative_estimate[better]
