"""Runge–Kutta steps that write the outputs at the times asked for, from their dense output."""

from collections.abc import Iterator
from typing import Any

from pinnpoint.codegen.graph import evaluate, needed
from pinnpoint.engines.batch import Block, Sweep, Sweeps
from pinnpoint.engines.integrator.runge_kutta import RungeKutta
from pinnpoint.engines.integrator.tableau import DEGREE, nested


class Trajectories(RungeKutta):
    def _define(self, block: Block) -> None:
        super()._define(block)
        k, self._sweeps = self._k, Sweeps(self._batch, block)
        self._dense, self._rows = k.scratch((DEGREE + 1) * self._size), k.width
        with k.narrowed(self._sweeps.width):
            self._spread = k.scratch(len(self._equation.outputs) * self._rows)
        self._first = len(self._layout.state) if self._equation.copies else 0
        """The state that is the first output."""
        self._plain = self._size - self._first
        """How many outputs are states."""

    def _solve(self, block: Block, tolerance: Any) -> None:
        k = self._k
        self._sweeps.rewind()
        with k.narrowed(self._sweeps.width):
            for place, _ in self._batch.outputs():
                for lane in range(self._rows):
                    self._spread[place * self._rows + lane] = 0.0
        super()._solve(block, tolerance)
        with k.when(k.equal(self._pass.value, 1)), k.narrowed(self._sweeps.width):
            for place, _ in self._batch.outputs():
                for lane in k.range(block.used):
                    self._differences.poke(place, lane, k.largest(self._spread[place * self._rows + lane]))

    def _finish_step(self, t: Any, t_new: Any, h: Any) -> None:
        k = self._k
        due = (self._accepted.value > 0) & (self._sweeps.upcoming.value <= t_new)
        with k.when(k.any(due) & (self._pass.value < 2)):
            self._extend(t, h, due)
            reach = k.where(self._accepted.value > 0, t_new, -1.0)
            for i in self._interpolated():
                for j, term in enumerate([self._y[i], *self._dense_terms(i, h)]):
                    self._dense[i * (DEGREE + 1) + j] = term
            for sweep in self._sweeps.rows(lambda time, lane: time <= k.lane(reach, lane)):
                elapsed = sweep.t - k.lane(t, sweep.lane)
                part = elapsed, elapsed * k.lane(1 / h, sweep.lane)
                for place, output in self._batch.outputs():
                    with k.when(self._plain == len(self._equation.outputs) or output < self._plain):
                        self._deliver(sweep, place, self._state_in(sweep, output + self._first, part))
                    for i in range(self._plain, len(self._equation.outputs)):
                        with k.when(k.equal(output, i)):
                            self._deliver(sweep, place, self._derived(sweep, self._equation.outputs[i], part))
        self._advance(t_new, h)

    def _interpolated(self) -> Iterator[Any]:
        """The states that the outputs asked for need."""
        k, states = self._k, self._plain
        used = set(needed(self._equation.outputs[states:]))
        for _, output in self._batch.outputs():
            with k.when(output < states):
                yield output + self._first
            with k.when(output >= states):
                yield from self._among([i for i, y in enumerate(self._equation.state) if y in used])

    def _state_in(self, sweep: Sweep, i: Any, part: tuple[Any, Any]) -> Any:
        """`part` of the step is the time since its start, and that over its length."""
        start, *terms = (self._dense.peek(i * (DEGREE + 1) + j, sweep.lane) for j in range(DEGREE + 1))
        return start + part[0] * nested(terms, part[1])

    def _derived(self, sweep: Sweep, expression: Any, part: tuple[Any, Any]) -> Any:
        k, equation, used = self._k, self._equation, set(needed([expression]))
        state = [self._state_in(sweep, i, part) if y in used else 0.0 for i, y in enumerate(equation.state)]
        values = {
            x: value if x is equation.t or x in equation.state else k.lane(value, sweep.lane)
            for x, value in self._values(sweep.t, state).items()
            if x in used
        }
        return evaluate([expression], values, k)[0]

    def _deliver(self, sweep: Sweep, place: Any, value: Any) -> None:
        k = self._k
        with k.when(k.equal(self._pass.value, 0)):
            sweep.write(place, value)
        with k.when(self._pass.value > 0):
            distance, at = self._distance(value, sweep.written(place)), place * self._rows + sweep.lane
            self._spread[at] = k.maximum(k.where(sweep.held, distance, 0.0), self._spread[at])
