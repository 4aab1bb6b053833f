"""Takes `odeint` through one row in stretches, so that it steps over nothing that the equation says.

An interval is *unresolved* if a switch changes in it, if the tangents at its ends put a switch or a narrow
feature within it, or if the solver fails in it. Such intervals are divided until they are resolved, or as
short as rounding allows, and the solver starts afresh at their ends. What depends on time alone is found
beforehand. What depends on the state is found along the solution, which is then taken through that interval
again.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.codegen.graph import NUMPY, Node, evaluate
from pinnpoint.engines.odeint.lsoda import Lsoda
from pinnpoint.engines.odeint.watch import Watch
from pinnpoint.engines.outcome import Outcome, UnreachedError
from pinnpoint.equations.breakpoints import REACH, Breakpoints, in_state, in_time
from pinnpoint.equations.equation import Equation
from pinnpoint.threads import Stop

_FIRST_DIVISION, _DIVISION, _MOST_INTERVALS = 256, 16, 500_000
_SHARES = np.linspace(0, 1, _DIVISION + 1)
_INSTANT, _FINEST, _COARSEST_JUMP = 2.0**-48, 1e-13, 1e-8
_PATIENCE = 1000
"""Steps from one time to the next. LSODA can be held to tiny steps for ever by one bad estimate of the
equation's stiffness, which it forgets when it starts afresh."""


@functools.lru_cache(maxsize=256)
def _breakpoints(equation: Equation) -> tuple[Breakpoints, Breakpoints, Watch]:
    return in_time(equation), (found := in_state(equation)), Watch(equation, found)


class Row:
    def __init__(
        self,
        equation: Equation,
        parameters: Sequence[float],
        segments: Array,
        t_last: float,
        stop: Stop | None,
    ) -> None:
        self.equation, self._parameters, self._segments = equation, np.array(parameters), segments
        self._lsoda, self._t_last = Lsoda(equation, parameters, t_last, len(segments), stop), t_last
        self._in_time, self._in_state, self._watch = _breakpoints(equation)
        self.marks = self.find_marks(self._in_time)
        with np.errstate(all="ignore"):
            self.initial = np.array(
                equation.function(equation.initial, NUMPY)(0.0, (), self._parameters), float
            )

    @property
    def steps(self) -> int:
        """Of all its solves."""
        return self._lsoda.steps

    @property
    def was_stiff(self) -> bool:
        """Whether any of them used LSODA's stiff method."""
        return self._lsoda.was_stiff

    def values(self, t: Array, states: Any) -> dict[Node, Any]:
        return self.equation.values(t, states, self._parameters, self._segment_at(t).T)

    def solve(self, t: Array, start: Array, tolerance: float, sizes: Array, longest: float) -> Array:
        """(state, times), for increasing times. No step is longer than `longest`, unless that is 0."""
        self._lsoda.begin(tolerance, sizes)
        self._tolerances = tolerance * sizes
        self._longest, self._patience = longest or self._t_last, _PATIENCE
        found, y, marks = np.empty((len(t), len(start))), start, self.marks.tolist()
        places = t.searchsorted(marks, side="right").tolist()
        found[: places[0]] = start
        for a, b, first, last in zip(marks, marks[1:], places, places[1:], strict=False):
            if self._is_instant(a, b):
                found[first:last] = y = self._jump(self._in_time, np.array([a, b]), np.array([y, y]))
                continue
            inside = min(_INSTANT * b, (b - a) / 2) if self._in_time.switches else 0.0
            self._stretch = a + inside, b - inside, self._segment_at(a)
            edges, asked = np.concatenate([[a], t[first:last], [b]]), t[first:last]
            if self._in_state:
                parts = math.ceil(_FIRST_DIVISION * (b - a) / self._t_last)
                edges = np.union1d(edges, np.linspace(a, b, parts + 1))
            states = self._pass(y, edges[:-1] if edges[-2] == b else edges)
            found[first:last], y = states[edges.searchsorted(asked)], states[-1]
        return found.T

    def _segment_at(self, t: Any) -> Array:
        index = self._segments[:, 0].searchsorted(t, side="right") - 1
        return self._segments[index, : len(self.equation.segment)]

    def _is_instant(self, a: Any, b: Any) -> Any:
        return b - a <= _INSTANT * b + 1e-24 * self._t_last

    def find_marks(self, found: Breakpoints) -> Array:
        marks = [np.append(self._segments[self._segments[:, 0] < self._t_last, 0], self._t_last)]
        if not found:
            return marks[0]
        edges = np.union1d(marks[0], np.linspace(0, self._t_last, _FIRST_DIVISION + 1))[None]
        while edges.size:
            if edges.size > _DIVISION * _MOST_INTERVALS:
                raise UnreachedError(Outcome.TOO_LONG, 0.0)
            switching, narrow = self._unresolved(found, edges)
            a, b = edges[:, :-1], edges[:, 1:]
            instant = self._is_instant(a, b)
            kept = (narrow & ~switching) | (switching & instant)
            marks += a[kept], b[kept]
            divided = (switching | narrow) & ~instant
            edges = np.linspace(a[divided], b[divided], _DIVISION + 1, axis=1)
        return np.unique(np.concatenate(marks))

    def _table(
        self, found: Breakpoints, nodes: Sequence[Any], t: Array, states: Any, more: Any = ()
    ) -> Array:
        """A line for each node, at these times, and these states if there are any."""
        table = np.empty((len(nodes), len(t)))
        with np.errstate(all="ignore"):
            values = self.values(t, states) | dict(more)
            if len(states):
                values.update(zip(found.slopes, evaluate(self.equation.rates, values, NUMPY), strict=True))
            for i, line in enumerate(evaluate(nodes, values, NUMPY)):
                table[i] = line
        return table

    def _unresolved(self, found: Breakpoints, t: Array) -> tuple[Any, Any]:
        """For the intervals along the last axis of `t`: whether a switch is in the way, and a feature."""
        nodes = [found.urgency, found.ahead, *(switch.node for switch in found.switches)]
        table, lengths = self._table(found, nodes, t.ravel(), ()).reshape(-1, *t.shape), np.diff(t)
        before, after = table[..., :-1], table[..., 1:]
        switching = (before[1] < lengths) | (before[2:] != after[2:]).any(axis=0)
        narrow = np.maximum(before[0], after[0]) > REACH / np.maximum(lengths, _FINEST * self._t_last)
        return switching, narrow & (lengths > _FINEST * self._t_last)

    def _pass(self, y: Array, t: Array) -> Array:
        """(times, state), from y at the first."""
        states, done, batch = np.empty((len(t), len(y))), 0, len(t)
        states[0], longest = y, self._longest
        if self._in_time or self._in_state:
            # Steps that are no longer than the intervals see whatever those resolve.
            longest = min(longest, (t[-1] - t[0]) / _DIVISION)
            longest = min(longest, np.diff(t).max()) if self._in_state else longest
        while done < len(t) - 1:
            part = t[done : done + batch + 1]
            self._lsoda.enter(part[0], *self._stretch)
            reached = self._lsoda.reach(states[done], part, longest, self._patience)
            good = solved = len(reached) - 1
            if self._in_state and solved:
                good = self._resolved(part[: solved + 1], reached.T, longest)
            states[done : done + good + 1], done, batch = reached[: good + 1], done + good, 2 * batch
            if good < len(part) - 1:
                states[done + 1] = self._divide(reached[good], part[good], part[good + 1], good == solved)
                done, batch = done + 1, max(_DIVISION, 2 * good)
        return states

    def _resolved(self, t: Array, states: Array, longest: float) -> int:
        """How many of the first intervals are."""

        def table(nodes: Sequence[Any], more: dict[Node, Any]) -> Array:
            return self._table(self._in_state, nodes, t, states, more)

        unresolved = self._watch.unresolved(table, t, self._tolerances, longest, _FINEST * self._t_last)
        return int(np.argmax(np.append(unresolved, True)))

    def _divide(self, y: Array, a: float, b: float, failed: bool) -> Array:
        finest, ahead, found = _FINEST * max(b, 1e-9 * self._t_last), math.inf, self._in_state
        if found.switches and b - a < _COARSEST_JUMP * self._t_last:
            # An argument that is large and slow tells times apart less finely than t does.
            ahead, blur = self._table(found, [found.ahead, found.blur], np.array([a]), y[:, None])[:, 0]
            finest = max(finest, _FINEST * blur)
        if b - a > finest:
            end: Array = self._pass(y, np.append(a + (b - a) * _SHARES[:-1], b))[-1]
            if failed and not found.switches and b - a > 1e-6 * self._t_last:
                self._patience *= 2  # The row is only long.
            return end
        if failed and not ahead < _DIVISION * (b - a):
            raise UnreachedError(Outcome.SINGULAR, a)
        return self._cross(y, a, b, min(max(ahead, 0.0), b - a))

    def _cross(self, y: Array, a: float, b: float, ahead: float) -> Array:
        """An interval too short to divide, by an Euler step to the switch in it and another from there."""
        t, found = np.array([a, b]), self._in_state
        self._lsoda.enter(a, *self._stretch)
        near = self._lsoda.slope(y, 0.0).copy()
        ends = np.array([y, y + (b - a) * near])
        change = self._lsoda.slope(ends[1], b - a) - near
        if not np.isfinite(change).all():
            raise UnreachedError(Outcome.SINGULAR, a)
        nodes = [x for s in found.switches if not s.is_kink for x in (s.node, s.rate)]
        held, rates = self._table(found, nodes, t, ends.T).reshape(-1, 2, 2).swapaxes(0, 1)
        if ((held[:, 0] != held[:, 1]) & (np.sign(rates).prod(axis=1) < 0)).any():
            raise UnreachedError(Outcome.STICKS, a)
        end: Array = self._jump(found, t, ends) + (b - a - ahead) * change
        return end

    def _jump(self, found: Breakpoints, t: Array, ends: Array) -> Array:
        """The state after an instant. Where a switch changes, the sensitivity jumps by (f⁻ − f⁺) dτ/dp."""
        after: Array = ends[1]
        if not self.equation.direction or not found.switches or not t[0]:
            return after
        half, switches = len(after) // 2, zip(found.switches, found.delays, strict=True)
        nodes = [x for s, delay in switches for x in (s.node, s.time_to_edge(s.rate), delay)]
        table = self._table(found, [*self.equation.rates[:half], *nodes], t, ends.T)
        held, distances, delays = table[half:].reshape(-1, 3, 2).swapaxes(0, 1)
        # A switch that another's jump carried over its edge has no delay of its own.
        near = distances[:, 0] < 4 * (t[1] - t[0]) + 1e-12 * self._t_last
        counts = (held[:, 0] != held[:, 1]) & near & [not s.is_kink for s in found.switches]
        if not len(own := delays[counts, 0]):
            return after
        # Switches that coincide and then part leave the solution with no derivative.
        delay = own[0] if np.ptp(own) <= 1e-9 * abs(own[0]) else np.nan
        jump = table[:half, 0] - table[:half, 1]
        return np.append(after[:half], after[half:] + np.where(jump != 0, jump * delay, 0.0))
