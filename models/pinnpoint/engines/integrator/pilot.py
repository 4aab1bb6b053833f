"""What a few rows from across the ranges need. It is only a first guess for others, and changes no
promise."""

import functools
import math
from typing import Any

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.engines.batch import alike_together, output_lists
from pinnpoint.engines.integrator.attempts import Job, Kernels, first_tolerance
from pinnpoint.engines.integrator.exponential import Exponential
from pinnpoint.engines.integrator.passes import ABSOLUTE, LOOSER, OUTCOME, SIZES, STEPS, TOLERANCE, Passes
from pinnpoint.engines.outcome import LOST, Outcome
from pinnpoint.equations.signals import segments
from pinnpoint.equations.system import System
from pinnpoint.threads import Stop

_ROWS, _TOLERANCE, _MOST_STEPS = 32, 1e-9, 10_000
_SURVEYED_ROWS, _MOST_CROSSED, _HALVINGS = 256, 10, 3


def spread_rows(system: System, count: int = _ROWS) -> Array:
    """(parameters, rows), from across the ranges that have two ends."""
    random = np.random.default_rng(0)
    rows = [
        random.uniform(p.low, p.high, count)
        if math.isfinite(p.high - p.low)
        else np.full(count, float(p.default))
        for p in system.parameters
    ]
    return np.array(rows).reshape(-1, count)


class Pilot:
    def __init__(
        self, system: System, kernels: Kernels, method: type[Passes], more: Any, rows: int, span: float
    ) -> None:
        """`more(t, segments, span)` gives the method's own arguments. `rows` choose the kernel."""
        self._system, self._kernels, self._method, self._more = system, kernels, method, more
        self._rows, self.span = rows, span
        self.sizes: Array = np.ones((len(system.layout.state), 1))
        """The states' peaks."""
        job = self._fly(spread_rows(system), (1, 2))  # The first finds the sizes.
        found = job.table[job.lines :]
        self.sizes = np.median(np.nan_to_num(found[SIZES:], posinf=0), axis=1, keepdims=True)
        ratios = np.where(job.estimate < LOST, job.estimate / _TOLERANCE, 10 * LOOSER)
        self.amplification = float(np.clip(np.quantile(ratios, 0.8), LOOSER, 1e4))
        """The estimate over the tolerance."""
        self.steps = float(found[STEPS].mean())
        self.finds_it_stiff = bool(np.isin(found[OUTCOME], [Outcome.STIFF, Outcome.TOO_LONG]).any())
        self.lines = functools.lru_cache(maxsize=8)(self._lines)
        self._over = functools.cache(self._flown_over)
        plain = method is not Exponential and not (self.finds_it_stiff or system.signals)
        self._doublings = (
            (-_HALVINGS, max(0, int(math.log2(_MOST_STEPS / max(self.steps, 1))))) if plain else (0, 0)
        )

    def near(self, span: float) -> "Pilot":
        """Over about this span, since errors grow with it: a guess from another would have each row solved
        again, or too tightly."""
        least, most = self._doublings
        doublings = min(max(round(math.log2(span / self.span + 1e-30)), least), most)
        return self._over(doublings) if doublings else self

    def _flown_over(self, doublings: int) -> "Pilot":
        return Pilot(
            self._system, self._kernels, self._method, self._more, self._rows, self.span * 2**doublings
        )

    def _lines(self, allowed: float) -> list[float]:
        """Those of a row's table that follow its parameters, for the first attempt."""
        tolerance = float(first_tolerance(np, allowed, self.amplification))
        return [tolerance, *[0.0] * (ABSOLUTE - 1), 1.0, *self.sizes.ravel().tolist()]

    def order(self, table: Array) -> Indices | None:
        """Rows that will take about as many steps, side by side."""
        if table.shape[1] < _SURVEYED_ROWS or not len(self._ranged) or self.steps > _MOST_STEPS / 2:
            return None
        return alike_together(np.exp(np.clip(self._weights @ self._features(table), -20, 20)))

    @functools.cached_property
    def _ranged(self) -> Indices:
        return np.flatnonzero([0 < p.high - p.low < math.inf for p in self._system.parameters])

    @functools.cached_property
    def _weights(self) -> Array:
        """A least-squares fit of the logarithm of the steps."""
        job = self._fly(spread_rows(self._system, _SURVEYED_ROWS), (1,))
        weights: Array = np.linalg.lstsq(self._features(job.table).T, np.log1p(job.table[job.lines + STEPS]))[
            0
        ]
        return weights

    def _features(self, table: Array) -> Array:
        """The terms of a quadratic in the parameters."""
        low, high = np.array([(p.low, p.high) for p in self._system.parameters])[self._ranged].T[..., None]
        z = (table[self._ranged] - low) / (high - low) - 0.5
        first, second = np.triu_indices(len(z)) if len(z) <= _MOST_CROSSED else np.diag_indices(len(z))
        return np.concatenate([np.ones_like(z[:1]), z, z[first] * z[second]])

    def _fly(self, rows: Array, passes: tuple[int, ...]) -> Job:
        system, (lines, count) = self._system, rows.shape
        table, t = np.empty((lines + SIZES + len(self.sizes), count)), np.linspace(0, self.span, 25)
        table[:lines], table[lines + TOLERANCE], table[lines + SIZES :] = rows, _TOLERANCE, self.sizes
        table[lines + ABSOLUTE] = 1.0
        signals = segments(list(system.default_signals.values()), self.span)
        wanted, values = (
            output_lists(system.outputs)(system.outputs),
            np.empty((len(system.outputs), count, len(t))),
        )
        job = Job(
            self._kernels,
            table,
            lines,
            t,
            signals,
            self.span,
            wanted,
            values,
            np.empty(count),
            0,
            -1,
            _MOST_STEPS,
            Stop(),
            self._rows,
        )
        for number in passes:
            job.run(self._method, self._more(t, signals, self.span), None, number)
        return job
