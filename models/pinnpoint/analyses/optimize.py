"""The design with the least or the largest measure, within bounds and under requirements on other measures.

A batch of Sobol points surveys the bounds. Unless that shows one smooth basin, a larger batch seeds
differential evolution, whose generations are batches too. Sequential quadratic programming (SLSQP) polishes
the best with exact derivatives. In one smooth basin it first takes differences, which are cheaper. All move
in the unit cube of the bounds.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, differential_evolution, minimize
from scipy.spatial import KDTree

from pinnpoint.analyses.candidates import Space, unit_points
from pinnpoint.analyses.fields import (
    Interval,
    Varied,
    fix_parameters,
    lenient,
    measure_unit,
    read_requirements,
    read_varied,
    read_whole,
    split,
)
from pinnpoint.analyses.predictor import Predictor
from pinnpoint.analyses.results import Caveat, Optimum, provenance
from pinnpoint.analyses.runs import SEARCH_TOLERANCE, Run
from pinnpoint.arrays import Array
from pinnpoint.errors import InfeasibleError, RequestError, SolveError
from pinnpoint.requests.measures import read_measure

OPTIONS = ("vary", "minimize", "maximize", "require", "seed")
_SURVEY, _CANDIDATES, _POPULATION = 64, 512, 16
"""For each parameter."""
_GENERATIONS, _AGREEMENT = 200, 1e-3
"""Evolution ends when its members agree to this share of the objective's spread."""
_SMOOTH = ("final", "mean", "rms")
"""The others have kinks or jumps, where one peak overtakes another, and a polish may stall there."""
_MARGIN, _ACTIVE, _NO_ANSWER = 1e-8, 1e-6, 1e6
_STEP, _SAME = 1e-4, 1e-5
"""Where differences over this step are this near the exact derivatives, they have found the same optimum."""


class _Bound(NamedTuple):
    """One end of a requirement: it is met where sign × (measure − level) ≥ 0."""

    name: str
    sign: float
    level: float


class _Local(NamedTuple):
    key: object
    measures: Array
    rows: Array
    """The objective, and then each slack."""
    jacobian: Array
    """Their derivatives by the point."""


def optimize(run: Run, fields: Mapping[str, Any]) -> Optimum:
    model, system = run.model, run.system
    options, shared = split(fields, system, "optimize", OPTIONS)
    fix_parameters(shared, model, "Give one number. To have it chosen, name it in vary.")
    goals = [goal for goal in ("minimize", "maximize") if goal in options]
    if len(goals) != 1:
        hint = f'Give either minimize or maximize, as in "minimize": "{system.outputs[0]}.rms".'
        raise RequestError("minimize", "cannot be combined with maximize" if goals else "is missing", hint)
    objective, requirements = options[goals[0]], read_requirements(options.get("require", {}), model)
    measure_unit(goals[0], objective, model)
    varied = [_bounded(parameter, model) for parameter in read_varied(options.get("vary"), model)]
    seed, names = (
        read_whole("seed", options.get("seed", 0), 0, 2**53),
        list(dict.fromkeys([objective, *requirements])),
    )
    asked = model.untrained.read({"outputs": names} | shared, run.limits)
    model.reader.check.check_time(asked.t_last, "t" if "t" in shared else "t_end")
    fixed = {
        name: value for name, value in shared.items() if name not in ("t", "points", "gradient", "verify")
    }
    fixed |= lenient(system) | {"outputs": names, "t_end": asked.t_last}
    fixed.setdefault("tolerance", model.tolerance)

    problem = _Problem(run, fixed, Space(varied), 1 if goals[0] == "minimize" else -1, requirements, seed)
    best, settled = problem.solve()
    parameters = {name: float(x) for name, x in problem.space.columns(problem.values_at(best)).items()}
    outputs = list(dict.fromkeys([*names, *(measure.name for measure in asked.measures), *asked.outputs]))
    final = (
        {"verify": True} | shared | parameters | {"outputs": outputs} | dict.fromkeys(lenient(system), False)
    )
    found = run.predict(final | {"tolerance": fixed["tolerance"]}, run.covering(final, asked.t_last))

    measures = {name: float(value) for name, value in found.measures.items()}
    units = {p.name: p.unit for p in system.parameters if p.name in parameters}
    units |= {name: measure_unit("outputs", name, model) for name in measures}
    slack = dict(
        zip(problem.bounds, problem.slack(np.array([measures[name] for name in names])), strict=True)
    )
    missed = [bound for bound, left in slack.items() if not left >= -fixed["tolerance"]]
    warnings = list(_warnings(problem, settled))
    if missed:
        refusal = _infeasible(missed, measures, parameters, units)
        if not asked.partial:
            raise refusal
        warnings.append(Caveat(refusal.code, f"{refusal.field} {refusal.rule}."))
    if found.verification and found.verification.max_rel_error > 10 * fixed["tolerance"]:
        message = (
            f"odeint differs by {found.verification.max_rel_error:.1e} at the optimum, over the tolerance."
        )
        warnings.append(Caveat("cross_check", message))
    active = [name for name, u in zip(parameters, best, strict=True) if not _ACTIVE < u < 1 - _ACTIVE]
    return Optimum(
        parameters=parameters,
        outputs=measures,
        feasible=not missed,
        shortfalls={bound.name: abs(measures[bound.name] - bound.level) for bound in missed},
        active=active
        + list(dict.fromkeys(bound.name for bound, left in slack.items() if left < 10 * _ACTIVE)),
        t=found.t if found.trajectories else None,
        trajectories=found.trajectories,
        gradient=found.gradient or None,
        units=units,
        **provenance(run, float(found.error_estimate), found, warnings),
    )


class _Problem:
    """The first of the fields' outputs is the objective."""

    def __init__(
        self,
        run: Run,
        fields: dict[str, Any],
        space: Space,
        sign: int,
        requirements: dict[str, Interval],
        seed: int,
    ) -> None:
        self._run, self._fields, self._sign, self._seed, self.space = run, fields, sign, seed, space
        self.names: list[str] = fields["outputs"]
        self.bounds = [
            _Bound(name, side, level)
            for name, interval in requirements.items()
            for side, level in zip((1.0, -1.0), interval, strict=True)
            if math.isfinite(level)
        ]
        self._lines = [self.names.index(bound.name) for bound in self.bounds]
        self._levels = np.array([bound.level for bound in self.bounds])
        self.tried = self.lost = 0
        self._points = unit_points(len(space.names), _SURVEY * len(space.names), seed)
        self._first = self._measure(self._points, max(SEARCH_TOLERANCE, fields["tolerance"]))
        if np.isnan(self._first).any(axis=1).all():
            self._points = unit_points(len(space.names), _CANDIDATES * len(space.names) - 1, seed)
            self._first = self._measure(self._points)
        known = self._first[np.isfinite(self._first).all(axis=1)]
        if not len(known):
            rule = f"has no design among {self.tried} that has an answer for each of {', '.join(self.names)}"
            raise SolveError(
                "vary", rule, "Ask for later times if a measure does not exist yet, or change the bounds."
            )
        objective = sign * known[:, 0]
        self._least = float(objective.min())
        self._spread = float(np.median(objective) - self._least) or float(np.ptp(objective)) or 1.0
        # A shortfall is relative to its bound, or to the measure's usual size where the bound is 0.
        sizes = np.where(self._levels, np.abs(self._levels), np.abs(known[:, self._lines]).mean(axis=0))
        self._slopes = np.array([bound.sign for bound in self.bounds]) / np.where(sizes > 1e-100, sizes, 1.0)
        self._last = _Local(None, *np.empty((3, 0)))

    def values_at(self, u: Array) -> Array:
        values = self.space.values(self.space.low + u * (self.space.high - self.space.low))
        return np.where(u <= 0, self.space.ends[0], np.where(u >= 1, self.space.ends[1], values))

    def slack(self, measures: Array) -> Array:
        """Of each bound, and negative where it is not met."""
        found: Array = (measures[..., self._lines] - self._levels) * self._slopes
        return found

    def solve(self) -> tuple[Array, bool]:
        """The best point, and whether the search settled on it."""
        merits, dimensions = self._merit(self._first), len(self.space.names)
        smooth = all(read_measure(name, self._run.system.outputs).kind in _SMOOTH for name in self.names)
        if smooth and merits.min() < 2 and _basins(self._points, merits) == 1:
            point, converged = self._polish(self._points[merits.argmin()], nearest=False, exact=False)
            stepped = self._last.jacobian
            if not (converged and np.abs(self._with_slopes(point, True).jacobian - stepped).max() < _SAME):
                point, converged = self._polish(point, nearest=False)
            reached = self._with_slopes(point, True).measures
            if converged and self._merit(reached[None])[0] <= merits.min() + SEARCH_TOLERANCE:
                return point, True
        points = unit_points(dimensions, _CANDIDATES * dimensions, self._seed)
        merits = np.append(merits, self._merit(self._measure(points[len(merits) :])))

        def generation(u: Array, /) -> Any:
            return self._merit(self._measure(u.T))

        try:
            evolved = differential_evolution(
                generation,
                Bounds(np.zeros(dimensions), np.ones(dimensions)),
                strategy="rand1bin",  # The default crowds round its best member, and so loses other basins.
                maxiter=_GENERATIONS,
                tol=0,
                atol=_AGREEMENT if smooth else _AGREEMENT / 100,
                recombination=0.9,
                rng=self._seed,
                callback=lambda intermediate_result: self._run.report(1 - 0.9**intermediate_result.nit),
                polish=False,
                init=points[np.argsort(merits)[: _POPULATION * dimensions]],
                updating="deferred",
                vectorized=True,
            )
        except RuntimeError as error:  # SciPy wraps each ValueError of the objective, and so each refusal.
            raise error.__cause__ if isinstance(error.__cause__, RequestError) else error from None
        found = [evolved.x]
        if evolved.fun > 2:
            found.append(self._polish(found[-1], nearest=True)[0])
        found.append(self._polish(found[-1], nearest=False)[0])
        settled = bool(np.std(evolved.population_energies) <= _AGREEMENT)
        found.reverse()  # The most polished wins a tie.
        return found[int(self._merit(self._measure(np.array(found))).argmin())], settled

    def _measure(self, u: Array, tolerance: float | None = None) -> Array:
        """(designs, measures)."""
        fields = self._fields | ({"tolerance": tolerance} if tolerance else {})
        found = self._run.evaluate(fields, self.space.columns(self.values_at(u)), fields["t_end"]).values
        measures = np.stack([found[name] for name in self.names], axis=1)
        self.tried, self.lost = self.tried + len(u), self.lost + int(np.isnan(measures).any(axis=1).sum())
        return measures

    def _merit(self, measures: Array) -> Array:
        """Deb's rule as one number: a design that meets the requirements, below π/2, beats any that does
        not."""
        shortfall = np.linalg.norm(np.minimum(self.slack(measures), 0), axis=-1)
        objective = np.arctan((self._sign * measures[:, 0] - self._least) / self._spread)
        merit = np.where(shortfall > 0.1 * self._fields["tolerance"], 2 + np.log1p(shortfall), objective)
        return np.where(np.isnan(measures).any(axis=1), _NO_ANSWER, merit)

    def _with_slopes(self, u: Array, exact: bool) -> _Local:
        if (key := (u.tobytes(), exact)) != self._last.key:
            point = np.where(np.isfinite(u), u, 0.0)
            measures, slopes = self._exactly(point) if exact else self._by_steps(point)
            objective = (self._sign * measures[0] - self._least) / self._spread
            rows = np.append(objective, self.slack(measures))
            jacobian = np.vstack(
                [self._sign * slopes[0] / self._spread, slopes[self._lines] * self._slopes[:, None]]
            )
            if np.isnan(rows).any():
                rows = np.append(_NO_ANSWER, np.full(len(self.bounds), -_NO_ANSWER))
            self._last = _Local(key, measures, rows, np.where(np.isfinite(jacobian), jacobian, 0.0))
        return self._last

    def _exactly(self, u: Array) -> tuple[Array, Array]:
        space, values = self.space, self.values_at(u)
        fields = self._fields | {"gradient": space.names}
        found, gradient = self._run.evaluate(fields, space.columns(values), self._fields["t_end"])
        slopes = np.array([list(gradient[name].values()) for name in self.names])
        slopes *= space.slopes(values) * (space.high - space.low)
        return np.array([found[name] for name in self.names]), slopes

    def _by_steps(self, u: Array) -> tuple[Array, Array]:
        """Central differences. The neighbours share the point's vector, where each exact derivative takes a
        solve of its own."""
        steps = _STEP * np.eye(len(u))
        points = np.vstack([u, u + steps, u - steps]).clip(0, 1)
        found, (after, before) = self._measure(points), points[1:].reshape(2, len(u), -1)
        return found[0], (found[1 : 1 + len(u)] - found[1 + len(u) :]).T / np.diag(after - before)

    def _polish(self, start: Array, nearest: bool, exact: bool = True) -> tuple[Array, bool]:
        """The optimum, or the design `nearest` to the requirements, and whether SLSQP converged on it."""

        def objective(u: Array) -> tuple[float, Array]:
            *_, rows, jacobian = self._with_slopes(u, exact)
            short = np.minimum(rows[1:], 0)
            return (
                (float(short @ short), 2 * short @ jacobian[1:])
                if nearest
                else (float(rows[0]), jacobian[0].copy())
            )

        # Just inside each bound, so that it holds as written, unless two bounds leave no room for that.
        margin = _MARGIN * (len({(bound.name, bound.level) for bound in self.bounds}) == len(self.bounds))
        requirements: Any = {
            "type": "ineq",
            "fun": lambda u: self._with_slopes(u, exact).rows[1:] - margin,
            "jac": lambda u: self._with_slopes(u, exact).jacobian[1:],
        }
        found = minimize(
            objective,
            start,
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(start),
            constraints=[requirements] if self.bounds and not nearest else [],
            options={"ftol": 1e-16 if nearest else 1e-10, "maxiter": 40},
        )
        return np.where(np.isfinite(found.x), found.x, start).round(11).clip(0, 1), bool(found.success)


def _basins(points: Array, merits: Array) -> int:
    """How many points are better than all their nearest neighbours (Törn's topographical method)."""
    _, neighbours = KDTree(points).query(points, k=2 + 4 * points.shape[1] - 3 * (points.shape[1] == 1))
    return int(np.count_nonzero((merits[:, None] <= merits[neighbours]).all(axis=1) & (merits < _NO_ANSWER)))


def _bounded(varied: Varied, model: Predictor) -> Varied:
    if math.isfinite(varied.high - varied.low) and not 0 < varied.low < 1e-300:
        return varied
    hint = f'Give them, as in "vary": {{"{varied.name}": [low, high]}}.'
    raise RequestError(f"vary.{varied.name}", f"needs bounds, as {model.name} has none for it", hint)


def _warnings(problem: _Problem, settled: bool) -> Iterator[Caveat]:
    if problem.lost:
        message = f"{problem.lost:,} of the {problem.tried:,} designs that were tried were passed over"
        yield Caveat(
            "missing", f"{message}: they could not be answered, or a measure does not exist for them."
        )
    if not settled:
        yield Caveat(
            "unsettled", "The search did not settle on one design. Narrow the bounds, or try another seed."
        )


def _infeasible(
    missed: list[_Bound], measures: dict[str, float], parameters: dict[str, float], units: dict[str, str]
) -> InfeasibleError:
    design = ", ".join(f"{name} = {value:.6g}" for name, value in parameters.items())
    shortfalls = "; ".join(
        f"{name} is {measures[name]:.6g}, which is "
        f"{f'{abs(measures[name] - level):.3g} {units[name]}'.strip()} "
        f"{'under' if sign > 0 else 'over'} {level:g}"
        for name, sign, level in missed
    )
    hint = "Relax that, or widen the bounds. With partial=true the nearest design is the answer."
    return InfeasibleError(
        "require", f"is met by no design that was found. At the nearest, {design}, {shortfalls}", hint
    )
