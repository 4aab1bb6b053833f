"""What Pinnpoint is raced against. Each module offers its solvers as `Peer`s."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.equations import EQUATIONS
from benchmarks.measure import fastest_frequency, full_columns
from pinnpoint import System
from pinnpoint.arrays import Array

Solve = Callable[[], Sequence[Array] | Array]
"""Gives each position as a new NumPy array of rows × times."""
TOLERANCES = tuple(10 ** (-quarters / 4) for quarters in range(12, 53))
TIGHTEST = 1e-12
"""No peer is asked for less error than this, since its cost would only measure its rounding."""


@dataclass(frozen=True)
class Problem:
    """A request. What peers derive from it here is left out of their time."""

    system: System
    columns: dict[str, Array]
    t: Array
    """In ascending order, for the peers' sake."""

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))

    def part(self, start: int, stop: int) -> "Problem":
        return Problem(self.system, {name: c[start:stop] for name, c in self.columns.items()}, self.t)

    @cached_property
    def parameters(self) -> dict[str, Array]:
        return full_columns(self.system, self.columns)

    @cached_property
    def starts(self) -> Array:
        """(state, rows)."""
        return np.array([self.parameters[name] for name in self.system.initial_values])

    @cached_property
    def coefficients(self) -> Array:
        """(coefficients, rows), for a built-in system."""
        return np.array(EQUATIONS[self.system.name].coefficients(self.parameters))

    @cached_property
    def frequency(self) -> Array:
        return fastest_frequency(self.system, self.columns)

    @cached_property
    def grid(self) -> Array:
        """The times, after 0 if they do not start there. Solvers take the first as the initial time."""
        return self.t if self.t[0] == 0 else np.append(0.0, self.t)

    def empty_output(self) -> Array:
        return np.empty((len(self.system.positions), self.rows, len(self.t)))


@dataclass(frozen=True)
class Peer:
    """Peers of one name are variants of one solver, and the fastest of them stands for it."""

    name: str
    prepare: Callable[[Problem, float], Solve]
    settings: Sequence[float] = (0,)
    """From the least accurate to the most."""
    describe: Callable[[float], str] = "tolerance {:.1e}".format
    off_the_shelf: bool = True
    least_rows: int = 16
    """It is never timed on fewer, unless the request has fewer, since they would leave it partly idle."""


def cheapest_setting(settings: Sequence[float], error_at: Callable[[float], float], goal: float) -> float:
    """The first setting that reaches the goal, or else the last."""
    return settings[
        bisect.bisect_left(settings, True, hi=len(settings) - 1, key=lambda s: error_at(s) <= goal)
    ]
