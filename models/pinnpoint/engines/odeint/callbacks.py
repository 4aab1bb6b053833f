"""An equation's right-hand side and Jacobian, compiled, in the form that `odeint` calls."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinnpoint.arrays import Array
from pinnpoint.codegen.callback import callback
from pinnpoint.codegen.compiler import Kernel
from pinnpoint.codegen.program import Program
from pinnpoint.equations.equation import Equation

_TIMES = 3
"""Of a stretch: its start, and the earliest and the latest that f may see."""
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
        code, size, inputs = compiled(equation), len(equation.state), sum(_layout(equation))
        self._settings: list[Array] = []

        def function(kernel: Kernel, *shape: int) -> Callable[[Array, float], Array]:
            workspace = kernel.workspace()
            self._settings.append(settings := workspace[1 + size : inputs])
            settings[_TIMES : _TIMES + len(parameters)] = parameters
            result = workspace[inputs : inputs + math.prod(shape)].reshape(shape)
            return callback(kernel, workspace, size, result, lambda t: check(settings.item(0) + t))

        self.slope = function(code.rates, size)
        self.options = {"Dfun": function(code.matrix, *code.shape), **code.layout}

    def enter(self, start: float, earliest: float, latest: float, segment: Array) -> None:
        """f is to see no time outside these two, so that a jump at an end has no say."""
        for settings in self._settings:
            settings[:_TIMES], settings[len(settings) - len(segment) :] = (start, earliest, latest), segment


@functools.lru_cache(maxsize=256)
def compiled(equation: Equation) -> Compiled:
    size = len(equation.state)
    rates = _compile(equation, dict(enumerate(equation.rates)), size)
    entries = {(i, j): x for i, row in enumerate(equation.jacobian) for j, x in enumerate(row) if x != 0}
    below, above = (max([0, *(sign * (i - j) for i, j in entries)]) for sign in (1, -1))
    if 2 * (2 * below + above + 1) < size:
        lines, layout = below + above + 1, {"ml": below, "mu": above}
        places = {(i - j + above) * size + j: x for (i, j), x in entries.items()}
    else:
        lines, layout, places = size, {"col_deriv": True}, {j * size + i: x for (i, j), x in entries.items()}
    return Compiled(rates, _compile(equation, places, lines * size), (lines, size), layout)


def _layout(equation: Equation) -> tuple[int, ...]:
    """How many of a kernel's inputs are t, y, the stretch's times, the parameters and the segment."""
    return 1, len(equation.state), _TIMES, len(equation.parameters), len(equation.segment)


def _compile(equation: Equation, expressions: dict[int, Any], size: int) -> Kernel:
    """It writes each expression to its place in a result of this size, which follows the inputs."""
    k = Program(1)
    point, result = k.scratch(sum(_layout(equation)), varying=False), k.scratch(size, varying=False)
    numbers = (point[i] for i in itertools.count())
    (t,), state, (start, earliest, latest), *given = (
        list(itertools.islice(numbers, count)) for count in _layout(equation)
    )
    t = k.minimum(k.maximum(start + t, earliest), latest)
    values = equation.function(list(expressions.values()), k)(t, state, *given)
    for place, value in zip(expressions, values, strict=True):
        result[place] = value
    return Kernel(k, len(expressions) <= _MOST_OPTIMISED)
