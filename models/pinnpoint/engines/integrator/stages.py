"""One step of Dormand and Prince's explicit Runge–Kutta method of order 8, of its own length in each lane.

    Yₛ = y + h Σⱼ aₛⱼ kⱼ,    kₛ = f(t + cₛh, Yₛ),    y ← y + h Σₛ bₛ kₛ

The coefficients are SciPy's. The error estimate of orders 5 and 3, the dense output of order 7 and the test
for stiffness are those of DOP853 (Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations).
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pinnpoint.codegen.compiler import lanes
from pinnpoint.codegen.dual import differentiate
from pinnpoint.codegen.graph import SMOOTH, Node, Table, horner, needed
from pinnpoint.engines.batch import Block
from pinnpoint.engines.integrator.passes import ABSOLUTE, Passes
from pinnpoint.engines.integrator.switches import Switches
from pinnpoint.engines.integrator.tableau import DENSE, END, FIFTH_ORDER_ERROR, QUADRATURE, THIRD_ORDER, A, C
from pinnpoint.equations.equation import Equation

_SAFETY, _SHRINK, _GROW = 0.8, 32.0, -46.0
"""The last two bound the log₂ of the squared error: a step is a fifth to six times the one before."""
_POWER = [math.sqrt(_SAFETY) * (-math.log(2) / 32) ** n / math.factorial(n) for n in range(5)]
_LAST_TERM = 250.0
"""The most that hG₆ may be, over tolerance^(7/8). Its term is then some twenty times the usual tolerance."""
_INLINE_OPERATIONS, _SMOOTH_OPERATIONS = 300, 16


def _half_turns(equation: Equation) -> list[float]:
    """For each state that is an angle, π in its own unit. Otherwise 0."""
    phases = [node.operands[0] for node in needed(equation.rates) if node.op in ("sin", "cos")]
    slopes = (differentiate(phases, {y: 1.0}) for y in equation.state)
    steepest = (max((abs(x) for x in found if type(x) is not Node), default=0) for found in slopes)
    return [math.pi / slope if slope else 0.0 for slope in steepest]


class Stages(Passes):
    def _define(self, block: Block) -> None:
        k, size = self._k, self._size
        self._switches = Switches(k, self._equation, self._span, self._watched())
        self._absolute, self._stages = (
            k.variable(block.read(self._lines + ABSOLUTE)),
            k.scratch(len(C) * size),
        )
        self._trial, self._new, self._weights, self._per_size = (k.scratch(size) for _ in range(4))
        self._mean, self._last_term, self._floors = (k.scratch(size) for _ in range(3))
        self._at, self._stage = k.variable(), k.variable(kind="integer", varying=False)
        self._h, self._accepted, self._tolerance = (k.variable() for _ in range(3))
        self._turns = _half_turns(self._equation)
        with k.routine("rates"):
            rates = self._switches.rates(self._values(self._at.value, self._load(self._trial)))
            for i, rate in enumerate(rates):
                self._stages[self._stage.value + i] = rate
        operations = sum(_SMOOTH_OPERATIONS if x.op in SMOOTH else 1 for x in needed(self._equation.rates))
        # Written out for each stage, a longer f would outgrow the processor's cache of instructions.
        self._inline = (operations + 15 * size) * math.ceil(k.width / lanes()) <= _INLINE_OPERATIONS

    def _watched(self) -> list[Any]:
        """Expressions besides the rates, at whose switches the steps must end."""
        return []

    def _try(self, t: Any, t_new: Any, h: Any, tolerance: Any) -> tuple[Any, Any]:
        """Sets `_new` and the last stage. Returns whether that is good enough, and the factor for h."""
        k = self._k
        for stage in range(1, END + 1):
            self._rates(stage, t_new if C[stage] == 1 else t + C[stage] * h, self._state_at(stage, h))
        error, allowed = self._error(h, tolerance)
        # The next step is the safety factor over the error's eighth root, which need not be exact.
        excess = k.maximum(k.rough_log2(error) - k.rough_log2(allowed), _GROW)
        factor = horner(_POWER, k.where(error < math.inf, k.minimum(excess, _SHRINK), _SHRINK)) ** 2
        return (error <= allowed) & (error < math.inf), factor

    def _state_at(self, stage: int, h: Any) -> Callable[[Any], Any]:
        """The stage before is the last to be known, so it is added last."""
        weights = A[stage][:stage]

        def state(i: Any) -> Any:
            older = self._y[i] + h * self._combination(weights[:-1], i)
            if stage != END:
                return older + (h * weights[-1]) * self._stages[(stage - 1) * self._size + i]
            self._mean[i] = self._combination(weights, i)
            self._new[i] = new = self._y[i] + h * self._mean[i]
            return new

        return state

    def _combination(self, weights: Sequence[float], i: Any) -> Any:
        return sum(
            (weight * self._stages[s * self._size + i] for s, weight in enumerate(weights) if weight), 0.0
        )

    def _rates(self, stage: int, t: Any, state: Callable[[Any], Any], inline: bool = True) -> None:
        if inline and self._inline:
            rates = self._switches.rates(
                self._values(t, [self._k.rounded(state(i)) for i in range(self._size)])
            )
            for i, rate in enumerate(rates):
                self._stages[stage * self._size + i] = rate
            return
        for i in self._each(self._size):
            self._trial[i] = state(i)
        self._at.value, self._stage.value = t, stage * self._size
        self._k.call("rates")

    def _weigher(self) -> Callable[[Any], Any]:
        """Gives one over what a state's error is relative to: its own magnitude, softened by its peak.

        A state that has only begun to move has no relative accuracy to offer, so it is also allowed a little
        of its usual size, in proportion to how far the others have come, and never none: a start like t^1.5
        looks alike at every scale. An angle of many turns is allowed no more than one of half a turn, but for
        its rounding.
        """
        k = self._k
        progress = self._largest(lambda i: k.maximum(self._peaks[i], abs(self._new[i])) * self._per_size[i])
        absolute = self._absolute.value
        floor, memory = k.minimum(progress + 1e-6, 1.0) * 1e-3, 0.2 * absolute

        def weight(i: Any) -> Any:
            size = 0.8 * k.maximum(abs(self._y[i]), abs(self._new[i])) + memory * self._peaks[i]
            if any(self._turns):
                turn = k.lookup(Table([x or math.inf for x in self._turns]), k.real(i))
                size = k.minimum(size, turn + 1e-14 / self._tolerance.value * size)
            own = k.where(abs(self._y[i]) < self._peaks[i], floor * absolute, floor)
            return 1 / (size + own * self._floors[i] + 1e-6 * self._noisy[i] + 1e-300)

        return weight

    def _error(self, h: Any, tolerance: Any) -> tuple[Any, Any]:
        """The square of the local error over what is allowed, as a numerator and a denominator."""
        k, fifth, third, weigh = self._k, self._k.variable(0.0), self._k.variable(0.0), self._weigher()
        for i in self._each(self._size):
            self._weights[i] = weight = weigh(i)
            low = self._mean[i] - self._combination(THIRD_ORDER, i)
            for total, error in ((fifth, self._combination(FIFTH_ORDER_ERROR, i)), (third, low)):
                total.value = total.value + (error * (weight * h)) ** 2
        # DOP853 discounts the estimate of order 5 by that of order 3, which holds only while that is small.
        return (fifth.value / tolerance) ** 2, fifth.value + k.minimum(0.01 * third.value, tolerance) + 1e-300

    def _extend(self, t: Any, h: Any, used: Any) -> None:
        """The further stages of the dense output, for the lanes where it is `used`.

        The step's own error estimate does not cover it, and near the limit of stability it can be far worse
        than the step's end. So a step is also rejected if the last term, u⁴(1 − u)³ hG₆, is too large.
        """
        k, tolerance = self._k, self._tolerance.value
        for stage in range(END + 1, len(C)):
            self._rates(stage, t + C[stage] * h, self._state_at(stage, h))
        for i in self._each(self._size):
            self._last_term[i] = self._combination(DENSE[-1], i)
        last = self._largest(lambda i: abs(self._last_term[i]) * self._weights[i])
        # That term is of order 7, where the tolerance is for order 8.
        rough = used & ~(last * h * k.sqrt(k.sqrt(k.sqrt(tolerance))) <= _LAST_TERM * tolerance)
        self._accepted.value = k.where(rough, 0.0, self._accepted.value)
        self._h.value = k.where(rough, 0.7 * h, self._h.value)

    def _dense_terms(self, i: Any, h: Any) -> list[Any]:
        """Of one state, for `nested`."""
        mean, first, last = self._mean[i], self._stages[i], self._stages[END * self._size + i]
        higher = [self._combination(weights, i) for weights in DENSE[:-1]]
        return [mean, first - mean, 2 * mean - first - last, *higher, self._last_term[i]]

    def _add_to_path(self, accepted: Any, h: Any) -> None:
        """The method's own quadrature of each state."""
        for i in self._each(self._size):
            area = self._path[i] + h * (self._y[i] + h * self._combination(QUADRATURE, i))
            self._path[i] = self._k.where(accepted, area, self._path[i])
