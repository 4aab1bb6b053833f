"""Dormand and Prince's explicit Runge–Kutta method of order 8, with a row and a step of its own in each lane.

    Yₛ = y + h Σⱼ aₛⱼ kⱼ,    kₛ = f(t + cₛh, Yₛ),    y ← y + h Σₛ bₛ kₛ

The coefficients are SciPy's. The error estimate of orders 5 and 3, the dense output of order 7 and the test
for stiffness are those of DOP853 (Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations).
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pinnpoint.codegen.compiler import lanes
from pinnpoint.codegen.graph import SMOOTH, horner, needed
from pinnpoint.engines.batch import Block
from pinnpoint.engines.integrator.passes import ABSOLUTE, LOOSER, Passes
from pinnpoint.engines.integrator.switches import Switches
from pinnpoint.engines.integrator.tableau import DENSE, END, FIFTH_ORDER_ERROR, THIRD_ORDER, A, C
from pinnpoint.engines.outcome import Outcome

_SAFETY, _SHRINK, _GROW = 0.8, 32.0, -46.0
"""The last two bound the log₂ of the squared error: a step is a fifth to six times the one before."""
_POWER = [math.sqrt(_SAFETY) * (-math.log(2) / 32) ** n / math.factorial(n) for n in range(5)]
_LAST_TERM = 250.0
"""The most that hG₆ may be, over tolerance^(7/8). Its term is then some twenty times the usual tolerance."""
_INLINE_OPERATIONS, _SMOOTH_OPERATIONS, _PROBE = 300, 16, 1e-7
_INSPECT_EVERY, _PROJECT_EVERY = 8, 4096
_STIFF, _STIFF_INSPECTIONS, _STIFF_STEPS = 4.0, 3, 30_000
"""A row is stiff if hλ is this near the method's limit of stability, this often, with this many steps of a
state to go."""


class RungeKutta(Passes):
    """A subclass has `_finish_step`."""

    stiff_steps: float = _STIFF_STEPS

    def _define(self, block: Block) -> None:
        k, size = self._k, self._size
        self._switches = Switches(k, self._equation, self._span, self._watched())
        self._absolute = k.variable(block.read(self._lines + ABSOLUTE))
        self._stages, self._delay = k.scratch(len(C) * size), k.variable(0.0)
        self._trial, self._new, self._weights, self._per_size = (k.scratch(size) for _ in range(4))
        self._mean, self._last_term = k.scratch(size), k.scratch(size)
        self._at, self._stage = k.variable(), k.variable(kind="integer", varying=False)
        self._h, self._retry, self._longest, self._flips, self._stiffness, self._mark = (
            k.variable() for _ in range(6)
        )
        self._accepted, self._tolerance, self._next_longest = (k.variable() for _ in range(3))
        self._knot, self._marked_knot = k.variable(kind="integer"), k.variable(kind="integer")
        with k.routine("rates"):
            rates = self._switches.rates(self._values(self._at.value, self._load(self._trial)))
            for i, rate in enumerate(rates):
                self._stages[self._stage.value + i] = rate
        operations = sum(_SMOOTH_OPERATIONS if x.op in SMOOTH else 1 for x in needed(self._equation.rates))
        # Written out for each stage, a longer f would outgrow the processor's cache of instructions.
        self._inline = (operations + 15 * size) * math.ceil(k.width / lanes()) <= _INLINE_OPERATIONS
        if self._switches:
            with k.routine("settle"):
                self._settle()

    def _watched(self) -> list[Any]:
        """Expressions besides the rates, at whose switches the steps must end."""
        return []

    def _solve(self, block: Block, tolerance: Any) -> None:
        k = self._k
        self._tolerance.value = tolerance
        self._start(tolerance)
        for count in k.counting(1, 1):
            live = self._going() & (self._t.value < self._span)
            k.do("proceed", k.any(live) & k.equal(self._stop[0], 0))
            self._steps.value = self._steps.value + k.where(live, 1.0, 0.0)
            self._step(live, tolerance, k.real(count))
        self._give_up(self._t.value < self._span, Outcome.TOO_LONG)

    def _start(self, tolerance: Any) -> None:
        k = self._k
        self._knot.value = self._marked_knot.value = 0
        self._load_segment()
        self._flips.value = self._stiffness.value = self._mark.value = 0.0
        self._retry.value = math.inf
        self._switches.hold(self._values(0.0, self._load(self._y)))
        self._rates(0, 0.0, self._y.__getitem__, inline=False)
        for i in self._each(self._size):
            self._peaks[i], self._per_size[i] = abs(self._y[i]), 1 / (self._sizes[i] + 1e-300)
        k.call("look for noise")
        if self._switches:
            k.call("settle")
        # The time in which a state would change by its usual size, and a share of that by the method's order.
        speed = self._largest(
            lambda i: k.where(
                self._sizes[i] > 0, abs(self._stages[i]) / k.maximum(self._sizes[i], abs(self._y[i])), 0.0
            )
        )
        self._h.value = k.sqrt(k.sqrt(k.sqrt(tolerance))) * 0.5 / k.maximum(speed, 8 / self._span)

    def _step(self, live: Any, tolerance: Any, count: Any) -> None:
        k, t, natural = self._k, self._t.value, self._h.value
        # Passes must not take the same steps where their tolerances do not bind.
        h = k.minimum(natural, self._span * k.where(self._pass.value > 0, 0.31, 0.23))
        if self._switches:
            h = k.minimum(k.minimum(h, self._retry.value), self._longest.value)
        t_new = k.where(live, k.minimum(t + h, self._next_stop()), t)
        h = t_new - t
        accepted, factor = self._try(t, t_new, h, tolerance)
        accepted = live & accepted
        # A step that was cut short to land somewhere says little about the next.
        self._h.value = k.where(accepted & (h < 0.9 * natural), k.maximum(natural, h * factor), h * factor)
        if self._switches:
            ends = (
                self._values(t_new, self._load(self._new)),
                self._load(self._stages, start=END * self._size),
            )
            passed, retry, longest = self._switches.overshoot(*ends, h, self._instant(t_new))
            self._retry.value = k.where(accepted & passed, retry, math.inf)
            accepted = accepted & ~passed
            self._next_longest.value = longest
        self._give_up(live & ~(self._h.value > 2.0**-51 * t + 1e-60 * self._span), Outcome.SINGULAR)
        with k.when(k.equal(count, _INSPECT_EVERY * k.floor(count / _INSPECT_EVERY))):
            self._inspect(live, accepted, h, count)
        self._accepted.value = k.where(accepted, 1.0, 0.0)
        self._finish_step(t, t_new, h)

    def _next_stop(self) -> Any:
        return self._k.minimum(self._segment[1], self._span) if self._equation.segment else self._span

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
        looks alike at every scale.
        """
        k = self._k
        progress = self._largest(lambda i: k.maximum(self._peaks[i], abs(self._new[i])) * self._per_size[i])
        absolute = self._absolute.value
        floor, memory = k.minimum(progress + 1e-6, 1.0) * 1e-3, 0.2 * absolute

        def weight(i: Any) -> Any:
            size = 0.8 * k.maximum(abs(self._y[i]), abs(self._new[i])) + memory * self._peaks[i]
            own = k.where(abs(self._y[i]) < self._peaks[i], floor * absolute, floor)
            return 1 / (size + own * self._sizes[i] + 1e-6 * self._noisy[i] + 1e-300)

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

    def _inspect(self, live: Any, accepted: Any, h: Any, count: Any) -> None:
        """What need not be done in every step."""
        k, size, t = self._k, self._size, self._t.value
        k.call("look for noise")
        # The last two stages are at one time, so their difference over that of their states is about λ.
        apart = (np.array(A[END]) - A[END - 1]).tolist()
        rise = self._largest(
            lambda i: (
                abs(self._stages[END * size + i] - self._stages[(END - 1) * size + i]) * self._weights[i]
            )
        )
        run = self._largest(lambda i: abs(self._combination(apart, i)) * self._weights[i])
        near_limit = (
            k.equal(self._pass.value, 0)
            & (rise > _STIFF * run)
            & (self._span - t > self.stiff_steps / (size + 4) * h)
        )
        confirmed = k.variable(0.0)
        with k.when(k.any(near_limit & accepted)):
            rate = self._spectral_radius(t + h, lambda i: self._combination(apart, i))
            confirmed.value = k.where(near_limit & ~(rate * h < 0.7 * _STIFF), 1.0, 0.0)
        change = k.where(accepted, 1.5 * confirmed.value - 0.5, 0.0)
        self._stiffness.value = k.maximum(self._stiffness.value + change, 0.0)
        self._give_up(live & (self._stiffness.value >= _STIFF_INSPECTIONS), Outcome.STIFF)
        self._give_up(live & (count > self._most_steps + self._knot.value), Outcome.TOO_LONG)
        with k.when(k.equal(count, _PROJECT_EVERY * k.floor(count / _PROJECT_EVERY))):
            own = _PROJECT_EVERY - k.real(self._knot.value - self._marked_knot.value) * 2
            hopeless = (self._span - t) * own > 30 * self._most_steps * (t - self._mark.value)
            self._give_up(live & hopeless, Outcome.TOO_LONG)
            self._mark.value, self._marked_knot.value = t, self._knot.value

    def _spectral_radius(self, t: Any, start: Callable[[Any], Any]) -> Any:
        """Of the Jacobian at the step's end, by power iteration on differences of f. One product alone also
        grows where the states' scales are far apart, as an angle's and its rate's are after many turns."""
        k, size, stages = self._k, self._size, self._stages  # Stages 1 and 2 are not needed again.
        last, before = k.variable(0.0), k.variable()
        for i in self._each(size):
            stages[2 * size + i] = start(i)
        for _ in k.range(5):
            length = self._largest(lambda i: abs(stages[2 * size + i]) * self._weights[i])
            before.value, last.value = last.value, length / _PROBE
            for i in self._each(size):
                stages[2 * size + i] = self._new[i] + stages[2 * size + i] * (_PROBE / length)
            self._rates(1, t, lambda i: stages[2 * size + i], inline=False)
            for i in self._each(size):
                stages[2 * size + i] = stages[size + i] - stages[END * size + i]
        return k.sqrt(before.value * last.value)

    def _finish_step(self, t: Any, t_new: Any, h: Any) -> None:
        """Takes what is wanted from the step, and calls `_advance`."""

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

    def _advance(self, t_new: Any, h: Any) -> None:
        k, size, accepted = self._k, self._size, self._accepted.value > 0
        if self._switches:
            self._longest.value = k.where(accepted, self._next_longest.value, self._longest.value)
        self._t.value = t = k.where(accepted, t_new, self._t.value)
        for i in self._each(size):
            self._y[i] = y = k.where(accepted, self._new[i], self._y[i])
            self._stages[i] = k.where(accepted, self._stages[END * size + i], self._stages[i])
            self._peaks[i] = k.maximum(abs(y), self._peaks[i])
        with k.when(self._pass.value > 0):
            self._bracket_lost_states(t)
        for i, value in enumerate(self._evaluate(self._equation.outputs, t, self._load(self._y))):
            if self._equation.outputs[i] not in self._equation.state:
                self._peaks[size + i] = k.maximum(abs(value), self._peaks[size + i])
        if self._equation.segment:
            knot = self._knot.value
            self._knot.value = k.where((t >= self._segment[1]) & (t < self._span), knot + 1, knot)
            self._load_segment()
        if self._switches.count or (self._switches and self._equation.segment):
            self._flips.value = k.where(accepted & (h > 1e4 * self._instant(t)), 0.0, self._flips.value)
            k.call("settle")

    def _bracket_lost_states(self, t: Any) -> None:
        """Below the tolerance's share of its peak, a state has no digits left. Were it to grow back from
        there, as a population can, all passes might be too early or too late alike. So the second makes it 0,
        and the third holds it at that share."""
        k, size, lost = self._k, self._size, self._k.variable(0.0)
        third = k.where(self._pass.value > 1, 1.0, 0.0)
        share = self._tolerance.value * self._absolute.value * (1 + third * (1 / LOOSER - 1))

        def is_lost(i: Any) -> Any:
            """It is not just passing through 0."""
            slow = abs(self._stages[i]) * (100 * self._span) < self._peaks[i]
            # Stability bounds a decay's rate times the step. Held short of a switch, a swing would stall.
            slow &= abs(self._stages[i]) * self._h.value <= 20 * abs(self._y[i])
            return (abs(self._y[i]) < share * self._peaks[i]) & slow

        def kept(i: Any) -> Any:
            y, least = self._y[i], third * share * self._peaks[i]
            return k.where(is_lost(i), k.where(y < 0, -least, k.where(y > 0, least, 0.0)), y)

        for i in self._each(size):
            lost.value = lost.value + k.where(is_lost(i), abs(self._y[i]), 0.0)
        with k.when(k.any(lost.value > 0)):
            self._rates(1, t, kept, inline=False)
            for i in self._each(size):  # The equation may have no value at 0, as x log x has none.
                lost.value = k.where(abs(self._stages[size + i]) < math.inf, lost.value, 0.0)
            for i in self._each(size):
                self._y[i] = k.where(lost.value > 0, self._trial[i], self._y[i])
                self._stages[i] = k.where(lost.value > 0, self._stages[size + i], self._stages[i])

    def _settle(self) -> None:
        """Changes the switches that are due, one at a time, and finds how far the next step may go."""
        k, size, t = self._k, self._size, self._t.value
        instant, delay = self._instant(t), self._delay
        delay.value = 0.0

        def here() -> tuple[Any, Any, Any]:
            return self._values(t, self._load(self._y)), self._load(self._stages), instant

        with k.loop() as proceed:
            flipped, jumped, delay.value = self._switches.flip(
                *here(), self._going() & (t < self._span), delay.value
            )
            proceed(k.any(flipped) if self._switches.count else False)
            self._flips.value = self._flips.value + k.where(flipped, 1.0, 0.0)
            chatters = self._flips.value > 16 + 4 * self._switches.count
            self._give_up(chatters & jumped, Outcome.STICKS)
            # Only a jump can hold the motion. A kink such as √max(x, 0) is infinitely stiff.
            self._give_up(chatters & flipped, Outcome.STIFF)
            if self._equation.direction:
                self._rates(1, t, self._y.__getitem__, inline=False)
                for i in self._each(size // 2):
                    jump = (self._stages[i] - self._stages[size + i]) * delay.value
                    moves = flipped & (t > 0) & (abs(jump) > 0)
                    self._y[size // 2 + i] = self._y[size // 2 + i] + k.where(moves, jump, 0.0)
            self._rates(1, t, self._y.__getitem__, inline=False)
            for i in self._each(size):
                self._stages[i] = k.where(flipped, self._stages[size + i], self._stages[i])
        self._longest.value = self._switches.longest_step(*here())

    def _load_segment(self) -> None:
        for i, value in enumerate(self._segment_at(self._knot.value) if self._equation.segment else ()):
            self._segment[i] = value

    def _instant(self, t: Any) -> Any:
        return 2.0**-49 * (t + 1e-9 * self._span)
