"""Takes Runge–Kutta steps from 0 to the end: their lengths, the switches between them, and giving up."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pinnpoint.codegen.graph import Table
from pinnpoint.engines.batch import Block
from pinnpoint.engines.integrator.passes import LOOSER
from pinnpoint.engines.integrator.stages import Stages
from pinnpoint.engines.integrator.tableau import END, A
from pinnpoint.engines.outcome import Outcome

_PROBE = 1e-7
_INSPECT_EVERY, _PROJECT_EVERY = 8, 4096
_STIFF, _STIFF_INSPECTIONS, _STIFF_STEPS = 4.0, 3, 30_000
"""A row is stiff if hλ is this near the method's limit of stability, this often, with this many steps of a
state to go."""


class RungeKutta(Stages):
    """A subclass has `_finish_step`."""

    stiff_steps: float = _STIFF_STEPS

    def _define(self, block: Block) -> None:
        super()._define(block)
        k = self._k
        self._delay, self._next_longest = k.variable(0.0), k.variable()
        self._retry, self._longest, self._flips, self._stiffness, self._mark = (
            k.variable() for _ in range(5)
        )
        self._knot, self._marked_knot = k.variable(kind="integer"), k.variable(kind="integer")
        if self._switches:
            with k.routine("settle"):
                self._settle()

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
            self._floors[i] = self._sizes[i] * k.where(self._peaks[i] > 0, self._absolute.value, 1.0)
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

    def _advance(self, t_new: Any, h: Any) -> None:
        k, size, accepted = self._k, self._size, self._accepted.value > 0
        if self._switches:
            self._longest.value = k.where(accepted, self._next_longest.value, self._longest.value)
        self._t.value = t = k.where(accepted, t_new, self._t.value)
        with k.when(self._pass.value < 2):
            self._add_to_path(accepted, h)
        for i in self._each(size):
            self._y[i] = y = k.where(accepted, self._new[i], self._y[i])
            self._stages[i] = k.where(accepted, self._stages[END * size + i], self._stages[i])
            self._peaks[i] = k.maximum(abs(y), self._peaks[i])
        with k.when(self._pass.value > 0):
            self._disturb_rest(t)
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

    def _disturb_rest(self, t: Any) -> None:
        """Within the tolerance of an equilibrium, a state's distance from it has no digits left. Were that to
        grow back, as a population can, all passes might be too early or too late alike. So at 0 the second
        pass makes the state 0, and the third holds it at that distance. Elsewhere the third shakes it."""
        k, size, moved = self._k, self._size, self._k.variable(0.0)
        third = k.where(self._pass.value > 1, 1.0, 0.0)
        tolerance = self._tolerance.value * (1 + third * (1 / LOOSER - 1))
        side = 4 * (self._steps.value / 2 - k.floor(self._steps.value / 2)) - 1
        shake = third * (side * tolerance + 2.0**-51)  # Two roundings are not undone.
        # A state that rests at a switch's edge would be shaken across it, and a constant is no equilibrium.
        states = zip(self._equation.state, self._equation.rates, strict=True)
        free = Table([y not in self._switches.watched and rate != 0 for y, rate in states])

        def rests(i: Any) -> Any:
            return (self._accepted.value > 0) & (abs(self._stages[i]) * (100 * self._span) < self._peaks[i])

        def kept(i: Any) -> Any:
            y, speed = self._y[i], abs(self._stages[i])
            least = tolerance * self._absolute.value * self._peaks[i]
            held = third * k.where(y < 0, -least, k.where(y > 0, least, 0.0))
            # Stability bounds a decay's rate times the step. Held short of a switch, a swing would stall.
            lost = (abs(y) < least) & (speed * self._h.value <= 20 * abs(y))
            unseen = speed * k.minimum(self._span / tolerance, 2.0**50 * self._h.value) < abs(y)
            shaken = k.where(unseen, y + y * (shake * k.lookup(free, k.real(i))), y)
            return k.where(rests(i), k.where(lost, held, shaken), y)

        for i in self._each(size):
            moved.value = k.where(rests(i), 1.0, moved.value)
        with k.when(k.any(moved.value > 0)):
            moved.value = 0.0
            for i in self._each(size):
                moved.value = moved.value + abs(kept(i) - self._y[i])
        with k.when(k.any(moved.value > 0)):
            self._rates(1, t, kept, inline=False)
            for i in self._each(size):  # The equation may have no value at 0, as x log x has none.
                moved.value = k.where(abs(self._stages[size + i]) < math.inf, moved.value, 0.0)
            for i in self._each(size):
                self._y[i] = k.where(moved.value > 0, self._trial[i], self._y[i])
                self._stages[i] = k.where(moved.value > 0, self._stages[size + i], self._stages[i])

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
