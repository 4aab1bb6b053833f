"""The truth: a closed form or a Taylor solve, both in extended precision. Neither uses `odeint`."""

import functools
from collections.abc import Sequence
from typing import Any

import heyoka
import numpy as np
import sympy

from benchmarks.equations import EQUATIONS
from benchmarks.measure import Truth, fastest_frequency, full_columns, peak_times
from benchmarks.normal_modes import Floats, normal_modes, trajectories
from pinnpoint import System
from pinnpoint.arrays import Array, Columns


def solve(system: System, columns: Columns, t: Array, gradient: Sequence[str] = ()) -> Truth:
    """Every row at the times `t`, in any order, with its sensitivity to each name in `gradient`."""
    full, frequency = full_columns(system, columns), fastest_frequency(system, columns)
    times = np.concatenate([t, peak_times(float(t.max()), float(frequency.max()))]).astype(np.longdouble)
    extended = {name: column.astype(np.longdouble) for name, column in full.items()}
    if system.name == "oscillators" and not gradient:
        values = trajectories(normal_modes(extended), times)[None]
    else:
        values = taylor_solve(system, extended, times, tuple(gradient))
    rounded = values.astype(np.float64)
    return Truth(system, rounded[..., : len(t)], np.abs(rounded).max(axis=-1), frequency)


def taylor_solve(system: System, columns: dict[str, Floats], t: Floats, gradient: tuple[str, ...]) -> Floats:
    """(1 + derivatives, state, rows, times), from heyoka in `longdouble`."""
    integrator = _integrator(system, gradient)
    grid, places = np.unique(np.concatenate([np.zeros(1, t.dtype), t]), return_inverse=True)
    starts = np.transpose([columns[name] for name in system.initial_values])
    seeds = [float(name == by) for by in gradient for name in system.initial_values]
    in_sizes = [True, *(by not in system.initial_values for by in gradient)]
    values = np.empty((1 + len(gradient), len(system.outputs), len(starts), len(t)), np.longdouble)
    for row, parameters in enumerate(np.transpose([columns[name] for name in system.defaults])):
        # heyoka's tolerance is absolute below 1, so a small motion is solved in units of its own size.
        size = min(np.abs(starts[row]).max(), 1) or 1
        integrator.time = np.longdouble(0)
        integrator.pars[:] = np.append(size, parameters)[: len(integrator.pars)]
        integrator.state[:] = np.append(starts[row] / size, seeds)
        outcome, *_, states = integrator.propagate_grid(grid)
        if outcome != heyoka.taylor_outcome.time_limit:
            raise ArithmeticError(f"heyoka stopped with {outcome} at {parameters}.")
        values[:, :, row] = states[places[1:]].T.reshape(*values.shape[:2], -1)
        values[in_sizes, :, row] *= size
    return values


@functools.cache
def _integrator(system: System, gradient: tuple[str, ...]) -> Any:
    """The state over its size, then its sensitivities. The parameters are that size, then the system's."""
    count = len(system.outputs)
    size, *parameters = sympy.symbols([f"par[{i}]" for i in range(1 + len(system.defaults))], real=True)
    scaled = sympy.Matrix(sympy.symbols(f"y:{count}", real=True))
    slopes = sympy.Matrix(_slopes(system, list(size * scaled), parameters)) / size
    unknowns, rates = list(scaled), list(slopes)
    for by, symbol in ((by, parameters[list(system.defaults).index(by)]) for by in gradient):
        change = sympy.Matrix(sympy.symbols(f"d_{by}_:{count}", real=True))
        unknowns += list(change)
        rates += list(slopes.jacobian(scaled) @ change + slopes.diff(symbol))
    # heyoka takes a fraction only once it is rounded to binary.
    fractions = sympy.Matrix(rates).atoms(sympy.Rational)
    rounded = {number: sympy.Float(number, precision=64) for number in fractions if not number.is_Integer}
    equations = [
        (heyoka.from_sympy(unknown), heyoka.from_sympy(rate.xreplace(rounded)))
        for unknown, rate in zip(unknowns, rates, strict=True)
    ]
    return heyoka.taylor_adaptive(
        equations, np.zeros(len(unknowns), np.longdouble), fp_type=np.longdouble, compact_mode=True
    )


def _slopes(system: System, state: list[Any], parameters: list[Any]) -> Sequence[Any]:
    if written := EQUATIONS.get(system.name):
        named = dict(zip(system.defaults, parameters, strict=True))
        return written.slopes(sympy.sin, state, written.coefficients(named))
    equation = system.equation
    symbols = [equation.t, *equation.state, *equation.parameters]
    renamed = dict(zip(symbols, [heyoka.to_sympy(heyoka.time), *state, *parameters], strict=True))
    return [*state[len(state) // 2 :], *(a.xreplace(renamed) for a in equation.accelerations)]
