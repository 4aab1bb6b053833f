"""The truth: a closed form, a Taylor solve or a tight solve between breakpoints. None uses `odeint`."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import heyoka
import numpy as np
from scipy.integrate import ode

from benchmarks import cache, variational
from benchmarks.measure import Truth, full_columns, peak_times
from benchmarks.normal_modes import Floats, normal_modes, trajectories
from benchmarks.problem import STIFF, Problem
from pinnpoint import System
from pinnpoint.arrays import Array, Columns
from pinnpoint.equations.loading import BUILT_IN

_TOLERANCE, _DIFFERENCE = 1e-13, 1e-5


def solve(system: System, columns: Columns, t: Array, gradient: Sequence[str] = ()) -> Truth:
    """Every row at the times `t`, in any order, with its sensitivity to each name in `gradient`."""
    problem = Problem(system, full_columns(system, columns), t, tuple(gradient))
    return Truth(system, *_values_and_peaks(problem), problem.frequency)


def remembered(problem: Problem) -> Truth:
    found = cache.remembered(("truth", problem.digest), lambda: _values_and_peaks(problem))
    return Truth(problem.system, *found, problem.frequency)


def _values_and_peaks(problem: Problem) -> tuple[Array, Array]:
    name, looks = problem.system.name, peak_times(float(problem.t.max()), float(problem.frequency.max()))
    times, places = np.unique(np.concatenate([problem.t, looks]), return_inverse=True)
    dense = replace(problem, t=times)
    if name == "oscillators" and not problem.gradient:
        extended = {key: column.astype(np.longdouble) for key, column in problem.parameters.items()}
        values = trajectories(normal_modes(extended), times.astype(np.longdouble))[None]
    elif problem.written.smooth and not name.startswith(STIFF):
        # The shipped networks come close to the rounding of float64, which their truth must stay well under.
        values = taylor_solve(dense, np.longdouble if name in BUILT_IN else np.float64)
    else:
        values = np.array(
            [stepped_solve(dense), *(_central_difference(dense, by) for by in problem.gradient)]
        )
    rounded = values.astype(np.float64)
    return rounded[..., places[: len(problem.t)]], np.abs(rounded).max(axis=-1)


def taylor_solve(problem: Problem, precision: Any) -> Floats:
    """(1 + derivatives, state, rows, times), from heyoka at the rounding of that precision."""
    integrator, grid = (
        _integrator(problem.system, problem.gradient, precision),
        problem.grid.astype(precision),
    )
    parameters = {name: column.astype(precision) for name, column in problem.parameters.items()}
    starts, coefficients = variational.inputs(problem, parameters)
    values = np.empty((len(starts), problem.rows, len(problem.t)), precision)
    for row in range(problem.rows):
        # heyoka's tolerance is absolute below 1, so a small motion is solved in units of its own size.
        unit = min(np.abs(starts[: len(problem.starts), row]).max(), 1) or 1
        integrator.time = precision(0)
        integrator.pars[:] = np.append(coefficients[:, row], unit)
        integrator.state[:] = starts[:, row] / unit
        outcome, *_, states = integrator.propagate_grid(grid)
        if outcome != heyoka.taylor_outcome.time_limit:
            raise ArithmeticError(f"heyoka stopped with {outcome} at {problem.part(row, row + 1).columns}.")
        values[:, row] = unit * states[-len(problem.t) :].T
    return values.reshape(1 + len(problem.gradient), -1, *values.shape[1:])


@functools.cache
def _integrator(system: System, gradient: tuple[str, ...], precision: Any) -> Any:
    equations = variational.equations(system, gradient, unit=True)
    kind = float if precision is np.float64 else precision
    return heyoka.taylor_adaptive(equations, np.zeros(len(equations), kind), fp_type=kind, compact_mode=True)


def stepped_solve(problem: Problem) -> Array:
    """(state, rows, times), from Hairer's DOP853, or VODE's BDF if stiff, begun anew at each breakpoint."""
    rates, values = problem.written.rates(math), np.empty((*problem.starts.shape, len(problem.t)))
    stiff = problem.system.name.startswith(STIFF)  # or a variant, as `pollution-six` is
    options = {"method": "bdf", "with_jacobian": True, "atol": 1e-26} if stiff else {"atol": 1e-16}
    for row, y in enumerate(problem.starts.T):
        for piece in problem.pieces(row):
            solver = ode(functools.partial(_call, rates, piece.coefficients))
            solver.set_integrator("vode" if stiff else "dop853", rtol=_TOLERANCE, nsteps=10**7, **options)
            solver.set_initial_value(y, piece.t[0])
            states = []
            for t in piece.t[1:]:
                states.append(y := solver.integrate(t).copy() if t - solver.t > 1e-14 * t else y)
                if not solver.successful():
                    raise ArithmeticError(f"The truth failed at {problem.part(row, row + 1).columns}.")
            values[:, row, piece.asked] = np.transpose(states)[:, :-1]
    return values


def _call(rates: Any, coefficients: tuple[float, ...], t: float, y: Array) -> list[float]:
    return list(rates(y, t, *coefficients))


def _central_difference(problem: Problem, by: str) -> Array:
    """A switch time moves with its parameter, and the solves are split where it has moved to."""
    column = problem.parameters[by]
    step = _DIFFERENCE * np.abs(column).mean()
    above, below = (
        stepped_solve(replace(problem, columns=problem.columns | {by: column + h})) for h in (step, -step)
    )
    difference: Array = (above - below) / (2 * step)
    return difference
