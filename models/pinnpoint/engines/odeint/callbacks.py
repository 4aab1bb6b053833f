"""An equation's right-hand side and Jacobian, compiled, in the form that `odeint` calls."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.codegen.compiler import Kernel
from pinnpoint.codegen.program import Program
from pinnpoint.equations.equation import Equation

CALLS_BETWEEN_CHECKS = 1024
_TIME, _START, _EARLIEST, _LATEST, _STATE = range(5)
_MOST_OPTIMISED = 600
"""Entries of a Jacobian. Past this, optimising its code takes seconds, and factoring it is most of the
work."""


class Compiled(NamedTuple):
    rates: Kernel
    matrix: Kernel
    shape: tuple[int, int]
    layout: dict[str, int]
    """What tells `odeint` how the matrix is stored: by columns, or by diagonals if it is banded."""


class Callbacks:
    """For one row, on one thread. Their time counts from the start of a stretch, where steps can be shorter
    than t itself can tell apart. `check` is called now and then with t, and may raise."""

    def __init__(
        self, equation: Equation, parameters: Sequence[float], check: Callable[[float], None]
    ) -> None:
        size, code = len(equation.state), compiled(equation)
        self._point = point = np.zeros(_STATE + size + len(parameters) + len(equation.segment))
        point[_STATE + size : _STATE + size + len(parameters)] = parameters
        rates, matrix = np.zeros(size), np.zeros(code.shape)
        compute_rates, compute_matrix = code.rates.bound(point, rates), code.matrix.bound(point, matrix)
        times: Any = point.data
        state: Any = point[_STATE : _STATE + size].data
        left = CALLS_BETWEEN_CHECKS

        # Half of a stiff row's time is spent here, so it calls no other Python function and no NumPy.
        def slope(y: Array, t: float) -> Array:
            nonlocal left
            times[_TIME] = t
            state[:] = y
            compute_rates()
            if not (left := left - 1):
                left = CALLS_BETWEEN_CHECKS
                check(times[_START] + t)
            return rates

        def jacobian(y: Array, t: float) -> Array:
            times[_TIME] = t
            state[:] = y
            compute_matrix()
            return matrix

        self.slope, self.options = slope, {"Dfun": jacobian, **code.layout}

    def enter(self, start: float, earliest: float, latest: float, segment: Array) -> None:
        """f is to see no time outside these two, so that a jump at an end has no say."""
        self._point[_START:_STATE] = start, earliest, latest
        self._point[len(self._point) - len(segment) :] = segment


@functools.lru_cache(maxsize=256)
def compiled(equation: Equation) -> Compiled:
    size, rates = len(equation.state), _compile(equation, dict(enumerate(equation.rates)))
    entries = {(i, j): x for i, row in enumerate(equation.jacobian) for j, x in enumerate(row) if x != 0}
    below, above = (max([0, *(sign * (i - j) for i, j in entries)]) for sign in (1, -1))
    if 2 * (2 * below + above + 1) < size:
        matrix = _compile(equation, {(i - j + above) * size + j: x for (i, j), x in entries.items()})
        return Compiled(rates, matrix, (below + above + 1, size), {"ml": below, "mu": above})
    matrix = _compile(equation, {j * size + i: x for (i, j), x in entries.items()})
    return Compiled(rates, matrix, (size, size), {"col_deriv": True})


def _compile(equation: Equation, expressions: dict[int, Any]) -> Kernel:
    """It writes each expression to its place in the result."""
    k = Program(1)
    point, result = k.array("point"), k.array("result")
    t = k.minimum(k.maximum(point[_START] + point[_TIME], point[_EARLIEST]), point[_LATEST])
    numbers = (point[i] for i in range(_STATE, 2**31))
    given = (
        [next(numbers) for _ in part] for part in (equation.state, equation.parameters, equation.segment)
    )
    values = equation.function(list(expressions.values()), k)(t, *given)
    for place, value in zip(expressions, values, strict=True):
        result[place] = value
    return Kernel(k, len(expressions) <= _MOST_OPTIMISED)
