"""A method for stiff equations, which exported code has in place of `odeint`.

Extrapolation of the linearly implicit Euler method (Deuflhard, 1985). A step H is taken n times over, in n
substeps of h = H/n, with J = ∂f/∂y at its start:

    (I − hJ) (yₘ₊₁ − yₘ) = h f(tₘ₊₁, yₘ).

The error has an expansion in powers of h, so the polynomial through the results, at h = 0, is of the order of
their number. That through one fewer gives the local error. There is no dense output: steps end at the times.
"""

import math
from collections.abc import Sequence
from typing import Any

from pinnpoint.codegen.graph import Table
from pinnpoint.engines.batch import Block
from pinnpoint.engines.integrator.passes import LOOSER
from pinnpoint.engines.integrator.tableau import DEGREE, END
from pinnpoint.export.integrator import Stepped

_SUBSTEPS = (2, 3, 4, 5, 6, 7, 8)
_TIGHTEST = 3e-12
"""The extrapolation magnifies roundings some thousand times."""


def _weights(substeps: Sequence[int]) -> list[float]:
    """Lagrange's, at h = 0."""
    return [math.prod(n / (n - other) for other in substeps if other != n) for n in substeps]


_ANSWER = _weights(_SUBSTEPS)
_ERROR = [a - b for a, b in zip(_ANSWER, [0.0, *_weights(_SUBSTEPS[1:])], strict=True)]


class Implicit(Stepped):
    """The passes, the switches and the signals are those of the Runge–Kutta method."""

    def _define(self, block: Block) -> None:
        super()._define(block)
        k, size = self._k, self._size
        self._jacobian, self._matrix = (k.scratch(size * size) for _ in range(2))
        self._change, self._slope, self._local = (k.scratch(size) for _ in range(3))
        self._pivots, self._point = k.scratch(size, "integer"), k.variable(kind="integer")

    def _start(self, tolerance: Any) -> None:
        super()._start(tolerance)
        self._point.value = 0

    def _next_stop(self) -> Any:
        """The first pass also stops half way between times, so that it never takes the others' steps."""
        k, times, t = self._k, self._batch.times, self._t.value
        with k.loop() as proceed:
            proceed((self._point.value < self._batch.points - 1) & (times[self._point.value] <= t))
            self._point.value = self._point.value + 1
        end, before = times[self._point.value], times[k.maximum(self._point.value - 1, 0)]
        middle = (end + k.where(self._point.value > 0, before, 0.0)) / 2
        end = k.where(k.equal(self._pass.value, 0) & (t < middle), middle, end)
        return k.minimum(k.where(end > t, end, math.inf), super()._next_stop())

    def _try(self, t: Any, t_new: Any, h: Any, tolerance: Any) -> tuple[Any, Any]:
        k, size = self._k, self._size
        entries = [
            (i * size + j, x)
            for i, row in enumerate(self._equation.jacobian)
            for j, x in enumerate(row)
            if x != 0
        ]
        found = self._switches.held([x for _, x in entries], self._values(t, self._load(self._y)))
        for i in k.range(size * size):
            self._jacobian[i] = 0.0
        for (place, _), value in zip(entries, found, strict=True):
            self._jacobian[place] = k.where(abs(value) < math.inf, value, 0.0)  # Any J gives the order.
        for i in k.range(size):
            self._new[i] = self._local[i] = 0.0
        for stage in k.range(len(_SUBSTEPS)):
            count, answer, error = (k.lookup(Table(x), k.real(stage)) for x in (_SUBSTEPS, _ANSWER, _ERROR))
            self._euler(t, h / count, count)
            for i in k.range(size):
                self._new[i] = self._new[i] + answer * self._change[i]
                self._local[i] = self._local[i] + error * self._change[i]
        for i in k.range(size):
            self._new[i] = self._y[i] + self._new[i]
        self._rates(END, t_new, self._new.__getitem__, inline=False)
        weight, worst = self._weigher(), k.variable(0.0)
        for i in k.range(size):
            finite = k.equal(self._stages[END * size + i] - self._stages[END * size + i], 0.0)
            local = k.where(finite, self._distance(self._local[i] * weight(i), 0.0), math.inf)
            worst.value = k.maximum(worst.value, local)
        excess = worst.value / k.maximum(tolerance, _TIGHTEST * LOOSER ** k.real(self._pass.value))
        return excess <= 1, k.minimum(k.maximum(0.8 * excess ** (-1 / len(_SUBSTEPS)), 0.2), 6.0)

    def _euler(self, t: Any, h: Any, count: Any) -> None:
        """Leaves the change of the state in `_change`."""
        k, size = self._k, self._size
        for i in k.range(size * size):
            self._matrix[i] = -h * self._jacobian[i]
        for i in k.range(size):
            self._matrix[i * (size + 1)] = self._matrix[i * (size + 1)] + 1
            self._change[i] = 0.0
        self._factor()
        for substep in k.range(count):
            self._rates(
                1, t + (k.real(substep) + 1) * h, lambda i: self._y[i] + self._change[i], inline=False
            )
            for i in k.range(size):
                self._slope[i] = self._stages[size + i]
            self._substitute()
            for i in k.range(size):
                self._change[i] = self._change[i] + h * self._slope[i]

    def _factor(self) -> None:
        """LU in place, by Gaussian elimination with partial pivoting."""
        k, n, a, pivots = self._k, self._size, self._matrix, self._pivots
        for j in k.range(n):
            pivots[j] = j
            for i in k.range(n, j + 1):
                pivots[j] = k.where(abs(a[i * n + j]) > abs(a[pivots[j] * n + j]), i, pivots[j])
            pivot = pivots[j]
            for column in k.range(n, j):
                a[j * n + column], a[pivot * n + column] = a[pivot * n + column], a[j * n + column]
            diagonal = a[j * n + j]
            for i in k.range(n, j + 1):
                a[i * n + j] = multiple = a[i * n + j] / diagonal
                with k.when(~k.equal(multiple, 0.0)):
                    for column in k.range(n, j + 1):
                        a[i * n + column] = a[i * n + column] - multiple * a[j * n + column]

    def _substitute(self) -> None:
        """Solves for `_slope` in place."""
        k, n, a, x = self._k, self._size, self._matrix, self._slope
        for j in k.range(n):
            pivot = self._pivots[j]
            x[j], x[pivot] = x[pivot], x[j]
            known = x[j]
            for i in k.range(n, j + 1):
                x[i] = x[i] - a[i * n + j] * known
        for back in k.range(n):
            j = n - 1 - back
            x[j] = known = x[j] / a[j * n + j]
            for i in k.range(j):
                x[i] = x[i] - a[i * n + j] * known

    def _add_to_path(self, accepted: Any, h: Any) -> None:
        pass

    def _extend(self, t: Any, h: Any, used: Any) -> None:
        pass

    def _dense_terms(self, i: Any, h: Any) -> list[Any]:
        return [(self._new[i] - self._y[i]) / h, *[0.0] * (DEGREE - 1)]
