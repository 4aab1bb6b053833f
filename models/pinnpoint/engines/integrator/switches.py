"""Event location for the Runge–Kutta method. Each switch of the equation is held for a whole step, so that f
is smooth within it, and steps end where one changes.

Newton's method on the step's length finds that place. A step goes no further than the tangents put the
nearest edge, and one that passes an edge all the same is taken again, shorter by the tangent at its end. An
argument that is affine in time costs no extra step. At an edge the sensitivity jumps, by the saltation

    s⁺ = s⁻ + (f⁻ − f⁺) dτ/dp,

where τ is the time of the switch.
"""

from collections.abc import Sequence
from typing import Any

from pinnpoint.codegen.dual import differentiate
from pinnpoint.codegen.graph import Node, evaluate, needed
from pinnpoint.codegen.program import Program
from pinnpoint.equations.breakpoints import REACH, Breakpoints
from pinnpoint.equations.equation import Equation

_APPROACH = 0.6
"""Of the way to a narrow feature, in one step. It leaves the step's end within `REACH`."""
_FINEST = 1e-13
"""Of the span. A denominator may pass through 0 harmlessly, and must not be approached for ever."""
_PARTIAL = {"sqrt", "pow", "log", "log1p", "asin", "acos", "acosh", "atanh"}
Values = dict[Node, Any]


class Switches:
    """Its methods take the equation's `values` at a point, f there, and an `instant`: the few roundings of t
    within which two times count as one."""

    def __init__(self, program: Program, equation: Equation, span: Any, also: Sequence[Any]) -> None:
        self._k, self._equation, self._finest = program, equation, _FINEST * span
        self._found = Breakpoints(equation, also=also)
        self.count = len(self._found.switches)
        self.watched = set(needed(switch.argument for switch in self._found.switches))
        self._held = program.scratch(self.count)

    def __bool__(self) -> bool:
        return bool(self._found)

    def hold(self, values: Values) -> None:
        k = self._k
        for i, value in enumerate(evaluate([switch.node for switch in self._found.switches], values, k)):
            self._held[i] = (
                k.where(value, 1.0, 0.0) if self._found.switches[i].node.kind == "truth" else value
            )

    def rates(self, values: Values) -> list[Any]:
        k, rates = self._k, self._equation.rates
        held = self.held(rates, values)
        if not self.count or not any(node.op in _PARTIAL for node in needed(rates)):
            return held
        # Held a little past its edge, a branch such as x**1.5 may have no value.
        return [k.where(k.equal(a, a), a, b) for a, b in zip(held, evaluate(rates, values, k), strict=True)]

    def along(self, expressions: Sequence[Any], values: Values, f: Sequence[Any]) -> list[Any]:
        """Their rates of change where the state's are f."""
        flow = {self._equation.t: 1.0, **dict(zip(self._equation.state, self._found.slopes, strict=True))}
        return self.held(differentiate(expressions, flow), values, f)

    def held(self, expressions: Sequence[Any], values: Values, f: Sequence[Any] = ()) -> list[Any]:
        return evaluate(expressions, self._holding(values, f), self._k)

    def longest_step(self, values: Values, f: Sequence[Any], instant: Any) -> Any:
        k = self._k
        urgency, ahead = self.held([self._found.urgency, self._found.ahead], values, f)
        to_feature = k.maximum(k.divide(_APPROACH, urgency), self._finest)
        return k.minimum(k.maximum(ahead, 2 * instant), to_feature)

    def overshoot(self, values: Values, f: Sequence[Any], h: Any, instant: Any) -> tuple[Any, ...]:
        """At the end of a step: whether it has passed an edge or a feature, the step to try instead, and how
        long the next may be if no switch changes."""
        longest = self.longest_step(values, f, instant)
        k, values = self._k, self._holding(values, f)
        urgency, ahead = evaluate([self._found.urgency, self._found.ahead], values, k)
        passed = too_long = (h * urgency > REACH * 1.2) & (h > 2 * self._finest)
        for i, (before, now) in enumerate(
            zip(self._at(values, -instant), self._at(values, 0.0), strict=True)
        ):
            passed = passed | _differs(before, self._held[i]) & _differs(now, self._held[i]) & (
                h > 4 * instant
            )
        newton = h + ahead
        return (
            passed,
            k.where((newton < k.where(too_long, 0.4 * h, h)) & (newton > 0.01 * h), newton, 0.4 * h),
            longest,
        )

    def flip(self, values: Values, f: Sequence[Any], instant: Any, live: Any, delay: Any) -> tuple[Any, ...]:
        """Changes the first switch that is due within an instant. Returns where one was, where that was a
        jump and no kink, and its dτ/dp. One that is carried over its edge by another's jump keeps that one's
        `delay`."""
        k, values, switches = self._k, self._holding(values, f), self._found.switches
        distances = evaluate([switch.time_to_edge(switch.rate) for switch in switches], values, k)
        flipped: Any = False
        jumped: Any = False
        found = zip(
            self._at(values, instant), distances, evaluate(self._found.delays, values, k), strict=True
        )
        for i, (wanted, distance, own) in enumerate(found):
            flips = live & _differs(wanted, self._held[i]) & k.logical_not(flipped)
            self._held[i] = k.where(flips, wanted, self._held[i])
            delay, flipped = k.where(flips & (abs(distance) < 64 * instant), own, delay), flipped | flips
            jumped = jumped if switches[i].is_kink else jumped | flips
        return flipped, jumped, delay

    def _at(self, values: Values, later: Any) -> list[Any]:
        """What each switch would be a little later, along its tangent."""
        switches = self._found.switches
        found = evaluate(
            [part for switch in switches for part in (switch.argument, switch.rate)], values, self._k
        )
        return [
            s.value_at(self._k, g + later * rate)
            for s, g, rate in zip(switches, found[::2], found[1::2], strict=True)
        ]

    def _holding(self, values: Values, f: Sequence[Any] = ()) -> Values:
        held = {
            s.node: self._held[i] > 0.5 if s.node.kind == "truth" else self._held[i]
            for i, s in enumerate(self._found.switches)
        }
        return values | held | dict(zip(self._found.slopes, f, strict=False))


def _differs(a: Any, b: Any) -> Any:
    return abs(a - b) > 0.5
