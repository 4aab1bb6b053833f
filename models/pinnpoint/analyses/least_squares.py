"""The global minimum of a fit's sum of squares.

Over many swings that sum has a minimum for every way to be whole swings out of step, and over the first
few it has few. So candidates are scored on the first few in one batch, the best are polished there by
Levenberg–Marquardt, and the span is lengthened in stages. Until the residuals are
as small as the noise, or small beside the signal, or two rounds agree, further rounds try more
candidates and other spans.
"""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares, leastsq

from pinnpoint.analyses.candidates import Space, unit_points
from pinnpoint.analyses.fields import Varied, lenient
from pinnpoint.analyses.guesses import Guesses
from pinnpoint.analyses.measurements import Measurements
from pinnpoint.analyses.residuals import FAR, Residuals
from pinnpoint.analyses.runs import SEARCH_TOLERANCE, Run
from pinnpoint.arrays import Array, Indices
from pinnpoint.errors import SolveError


class _Round(NamedTuple):
    candidates: int
    """For each parameter."""
    starts: int
    span: float
    """The first stage's, as a multiple of the first swings."""
    growth: float


_ROUNDS = (
    _Round(48, 1, 1, 8),
    _Round(256, 3, 1, 3),
    _Round(512, 4, 1 / 3, 2),
    _Round(1024, 6, 2, 2),
    _Round(1024, 6, 1 / 8, 1.5),
    _Round(2048, 8, math.inf, 2),
    _Round(2048, 8, 1, 1.5),
)
_SCORED_SAMPLES, _SCORED_PERIODS, _STAGED_SAMPLES = 24, 200_000, 400
_AS_GOOD = 1 + 1e-4
_UNEXPLAINED = 0.003
"""A fit that leaves less than this share of the variance is in step with the samples throughout."""


class Minimum(NamedTuple):
    cost: float
    x: Array
    residuals: Array


_cost = operator.attrgetter("cost")


class Search:
    def __init__(
        self, run: Run, shared: Mapping[str, Any], varied: Sequence[Varied], data: Measurements
    ) -> None:
        self._run, self._data, self.space = run, data, Space(varied)
        self._guesses = Guesses(varied, run.system, data)
        self.sizes = np.where(self.space.logarithmic, 1.0, self._guesses.sizes)
        """A change in each coordinate that would matter."""
        self._exact = {**shared, **lenient(run.system), "outputs": data.names}
        self._rough = self._exact | {"tolerance": max(SEARCH_TOLERANCE, shared["tolerance"])}
        self._given = np.array(
            [shared.get(name, run.model.reader.defaults[name]) for name in self.space.names]
        )
        self._guessed = any(name in shared for name in self.space.names)
        # An answer is some ten thousand times smoother than its tolerance, and a step is the root of that.
        share = min(max(math.sqrt(1e-4 * shared["tolerance"]), 1e-6), 1e-3)
        self._steps = share * np.minimum(self.sizes, self.space.high - self.space.low)
        self._weighted = data.filled * data.weights
        self.rivals: list[Minimum] = []
        """The other minima that were met."""

    def find(self) -> Minimum:
        swings, found = self._data.first_swings(), list[Minimum]()
        for number, (candidates, starts, span, growth) in enumerate(_ROUNDS):
            stages = self._stages(swings * span, growth)
            points = self._best_candidates(stages[0], candidates * len(self.sizes), starts, number)
            polished = [self.polish(x, stages[0]) for x in points]
            earlier = min(found, key=_cost, default=None)
            for start in self._distinct(polished):
                if minimum := self._lengthen(start, stages, min(found, key=_cost, default=None)):
                    if self._is_convincing(minimum) and all(minimum.cost < other.cost for other in found):
                        return self._best([*found, minimum])
                    # Differences stall where the residuals are large, and rounds could then never agree.
                    found.append(minimum := min(minimum, self.polish(minimum.x, exact=True), key=_cost))
                    best = min(found, key=_cost)
                    again = earlier is not None and max(earlier.cost, minimum.cost) < best.cost * _AS_GOOD
                    if self._is_convincing(best, again):
                        return self._best(found)
            self._run.report((number + 1) / (len(_ROUNDS) + 1))
        return self._best(found)

    def polish(self, x: Array, samples: Indices | None = None, exact: bool = False) -> Minimum:
        """Roughly on some `samples`, or closely on all. The Jacobian is by differences unless `exact`."""
        space, rough = self.space, samples is not None
        residuals = Residuals(
            self._run, self._exact, space, self._data, samples, None if exact else self._steps
        )
        precision, calls = (0.05, 25) if rough else (1e-10 if exact else 1e-6, 200)
        if not residuals(x)[0] < FAR:
            return Minimum(math.inf, x, residuals(x))
        # The cosine between the residuals and the Jacobian shows a minimum one step before the sum does.
        cosine = 0.0 if exact else 0.1 if rough else 5e-4 / math.sqrt(self._weighted.size)
        ends: dict[str, Any] = {"ftol": precision, "xtol": precision / 100, "gtol": cosine, "maxfev": calls}
        # MINPACK's steps cost a tenth of those of the method that knows bounds, and few minima are at one.
        start, x = x, leastsq(residuals, x, (), residuals.jacobian, True, True, **ends)[0]
        inside = x.clip(space.low, space.high) if np.isfinite(x).all() else start
        if not (np.abs(x - inside) <= 0.05 * rough * self.sizes).all():
            inside = min(inside, start, key=lambda point: float(np.square(residuals(point)).sum()))

            def tall(point: Array, /) -> Array:
                return residuals.jacobian(point).T

            inside = least_squares(
                residuals,
                inside,
                tall,
                (space.low, space.high),
                "dogbox",
                ftol=precision,
                xtol=precision / 100,
                gtol=None,
                x_scale="jac",
                max_nfev=calls,
            ).x
        left = residuals(inside)
        return Minimum(float(left @ left) if left[0] < FAR else math.inf, inside, left)

    def _lengthen(self, start: Minimum, stages: list[Indices], best: Minimum | None) -> Minimum | None:
        """Gives up once the `best` so far explains a stage's samples far better."""
        for samples in stages:
            start = start if samples is stages[0] else self.polish(start.x, samples)
            rival = best.residuals.reshape(self._data.weights.shape)[:, samples] if best else math.inf
            if start.cost > 2 * np.square(rival).sum() + 1e-6 * np.square(self._weighted[:, samples]).sum():
                return None
        return self.polish(start.x)

    def _stages(self, span: float, growth: float) -> list[Indices]:
        """The samples of each stage. Only the first may reach the end."""
        data, stages = self._data, list[Indices]()
        used = np.flatnonzero(data.weights.any(axis=0))
        t = data.t[used]
        count = max(int(np.searchsorted(t, span, "right")), 2 * len(self.sizes) + 2)
        while not stages or count < len(t):
            stages.append(_thinned(used[:count], _STAGED_SAMPLES))
            count = max(
                int(np.searchsorted(t, growth * t[min(count, len(t)) - 1], "right")), math.ceil(1.2 * count)
            )
        return stages

    def _best_candidates(self, samples: Indices, count: int, starts: int, number: int) -> list[Array]:
        run, space, data = self._run, self.space, self._data
        given = self._given.clip(*space.ends)
        values = np.vstack(
            [given, self._guesses.at(unit_points(len(given), count, number)).clip(*space.ends)]
        )
        t_last = float(data.t[samples[-1]])
        everything = run.model.reader.defaults | self._exact | space.columns(values)
        periods = np.broadcast_to(run.system.fastest_frequency(everything) * t_last / math.tau, len(values))
        if number < 4:
            # Even samples cannot tell a swing from one that is faster by their rate, so slow ones go first.
            slow = 2 * periods < np.searchsorted(data.t, t_last)
            if (likely := slow & run.model.reader.inside(everything, t_last)).sum() > starts:
                values, periods = values[likely], periods[likely]
        values = values[: max(starts, int(periods.cumsum().searchsorted(_SCORED_PERIODS)))]
        samples = _thinned(samples, _SCORED_SAMPLES * (1 + number))
        found = run.evaluate(self._rough | {"t": data.t[samples]}, space.columns(values), t_last).values
        with np.errstate(over="ignore"):
            costs = sum(
                np.square(found[name] - y[samples]) @ np.square(w[samples])
                for name, y, w in zip(data.names, data.filled, data.weights, strict=True)
            )
        best = [values[i] for i in np.argsort(costs)[:starts] if np.isfinite(costs[i])]  # type: ignore[index]
        return [space.coordinates(point) for point in [given] * (self._guessed and not number) + best]

    def _distinct(self, minima: list[Minimum]) -> list[Minimum]:
        """The best first. Those that are as good as a better one, or far worse than the best, are dropped."""
        kept: list[Minimum] = []
        for minimum in sorted(minima, key=_cost):
            same = any((np.abs(minimum.x - other.x) < 0.01 * self.sizes).all() for other in kept)
            if minimum.cost < math.inf and not same and (len(kept) < 2 or minimum.cost < 3 * kept[0].cost):
                kept.append(minimum)
        return kept

    def _is_convincing(self, minimum: Minimum, again: bool = False) -> bool:
        """Less is asked of one that a later round has found `again`."""
        data = self._data
        if minimum.cost == math.inf:
            return False
        rows = minimum.residuals.reshape(data.weights.shape)
        for residuals, weights, (_, y) in zip(rows, data.weights, data.series, strict=True):
            left, w = residuals[weights > 0], weights[weights > 0]
            cost, variance = left @ left, np.square(w * (y - y.mean())).sum()
            # Neighbouring residuals of white noise are uncorrelated, to within 1/√n.
            white = len(y) >= 30 and abs(left[1:] @ left[:-1]) < 2 * cost / math.sqrt(len(y))
            share = 0.5 if white else 0.1 if again else _UNEXPLAINED * (len(y) >= 30)
            if not cost < share * variance:
                return False
        return True

    def _best(self, found: list[Minimum]) -> Minimum:
        least = min((minimum.cost for minimum in found), default=math.inf)
        if least == math.inf:
            hint = "Fit fewer times with t_end, narrow the bounds, or allow a larger tolerance."
            raise SolveError("vary", "has no values that can be answered over the samples' times", hint)
        # Of minima that are as good, the one that was found first is the likeliest.
        best = next(minimum for minimum in found if minimum.cost <= least * _AS_GOOD)
        self.rivals = [minimum for minimum in found if minimum is not best]
        return best


def _thinned(samples: Indices, most: int) -> Indices:
    return samples if len(samples) <= most else samples[_uneven(len(samples), most)]


@functools.lru_cache(maxsize=64)
def _uneven(count: int, most: int) -> Indices:
    """Steps that no frequency keeps time with."""
    return np.unique((np.linspace(0, 1, most) ** 1.2 * (count - 1)).round().astype(np.intp))
