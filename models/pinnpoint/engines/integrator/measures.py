"""Runge–Kutta steps that hand their dense output to a meter, and write no trajectory.

A derived output is no polynomial. Its rate is interpolated at Gauss points and integrated, which keeps its
slope accurate over the very short steps that end at a switch. It may vary faster than the state, so how
far that polynomial misses the output also sets the steps, and counts towards the estimate.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.codegen.dual import Dual
from pinnpoint.codegen.graph import Table, dot, horner, needed
from pinnpoint.engines.batch import Block
from pinnpoint.engines.integrator.passes import LOOSER, TOLERANCE
from pinnpoint.engines.integrator.runge_kutta import RungeKutta
from pinnpoint.engines.integrator.tableau import DEGREE, nested
from pinnpoint.engines.legendre import gauss_points
from pinnpoint.engines.measures.meter import Meter
from pinnpoint.engines.measures.polynomial import derivative
from pinnpoint.requests.measures import MOST_MEASURES

_TERMS = DEGREE + 1
_MISS, _SHORTEST = 10.0, 1e-9
"""A derived output may be off by this many tolerances, or by any amount over this share of the span."""
_NODES = gauss_points(DEGREE)
_INTEGRAL = (np.linalg.inv(np.vander(_NODES, increasing=True)) / np.arange(1, _TERMS)[:, None]).tolist()
_WHOLE: Array = np.arange(-3, DEGREE - 3, dtype=np.float64)
_POWERS = np.rint(
    np.linalg.inv(np.vander(_WHOLE, increasing=True)) @ nested(list(np.eye(DEGREE)), _WHOLE[:, None])
).tolist()
"""From the dense output's nested form to powers of u. They are whole numbers."""


class Measures(RungeKutta):
    """It also takes a `Meter`'s arguments. Every pass takes the measures, and they are compared."""

    channels = MOST_MEASURES

    def _watched(self) -> list[Any]:
        return self._system.equation.outputs[len(self._layout.state) :]

    def _define(self, block: Block) -> None:
        super()._define(block)
        k, self._derivative = self._k, bool(self._equation.direction)
        self._meter = Meter(self._batch, DEGREE, self._derivative, bool(self._switches.count), self.channels)
        self._halves = 1 + self._derivative
        self._states = k.scratch(_TERMS * self._size)
        self._outputs = k.scratch(_TERMS * len(self._equation.outputs) * self._halves)
        self._earlier_delay, self._margin, self._misfit = (k.variable() for _ in range(3))

    def _solve(self, block: Block, tolerance: Any) -> None:
        for _ in self._meter.rounds():
            self._rewind()
            self._earlier_delay.value = 0.0
            super()._solve(block, tolerance)

    def _finish_step(self, t: Any, t_new: Any, h: Any) -> None:
        k, states = self._k, len(self._layout.state)
        counts = k.any(due := (self._accepted.value > 0) & (t_new > self._meter.t_start))
        with k.when(counts):
            self._extend(t, h, due)
            for _, output in self._batch.outputs():
                with k.when(output < states):
                    for half in range(self._halves):
                        self._keep(output, half, self._powers(output + half * states, h))
                for i in range(states, len(self._equation.outputs)):
                    with k.when(k.equal(output, i)):
                        self._interpolate(i, t, h)
        self._advance(t_new, h)
        accepted = self._accepted.value > 0
        delays = self._earlier_delay.value, self._delay.value
        self._earlier_delay.value = k.where(accepted, *delays[::-1])
        with k.when(counts):
            for channel, output in self._batch.outputs():
                halves = [
                    self._load(self._outputs, _TERMS, (output * self._halves + half) * _TERMS)
                    for half in range(self._halves)
                ]
                powers = (
                    [Dual(k, *pair) for pair in zip(*halves, strict=True)] if self._derivative else halves[0]
                )
                self._meter.take(channel, powers, t, h, accepted, delays)

    def _powers(self, i: Any, h: Any) -> list[Any]:
        """The dense output of one state, in powers of the share of the step."""
        terms = self._dense_terms(i, h)
        return [self._y[i], *(h * dot(row, terms) for row in _POWERS)]

    def _keep(self, output: Any, half: int, powers: list[Any]) -> None:
        for j, power in enumerate(powers):
            self._outputs[(output * self._halves + half) * _TERMS + j] = power

    def _interpolate(self, output: int, t: Any, h: Any) -> None:
        k = self._k
        expressions = [self._system.equation.outputs[output], self._equation.outputs[output]][: self._halves]
        used, rates = set(needed(expressions)), k.scratch(DEGREE * self._halves)
        for i in self._among([i for i, y in enumerate(self._equation.state) if y in used]):
            for j, power in enumerate(self._powers(i, h)):
                self._states[i * _TERMS + j] = power

        def at(u: Any) -> tuple[list[list[Any]], dict[Any, Any]]:
            powers = [self._load(self._states, _TERMS, i * _TERMS) for i in range(self._size)]
            return powers, self._values(t + u * h, [horner(c, u) for c in powers])

        for node in k.range(DEGREE):
            powers, values = at(u := k.lookup(Table(_NODES), k.real(node)))
            slopes = [horner(derivative(c), u) / h for c in powers]
            for half, rate in enumerate(self._switches.along(expressions, values, slopes)):
                rates[half * DEGREE + node] = rate * h
        for half, start in enumerate(self._switches.held(expressions, self._values(t, self._load(self._y)))):
            self._keep(
                output,
                half,
                [start, *(dot(row, self._load(rates, DEGREE, half * DEGREE)) for row in _INTEGRAL)],
            )
        miss, size = k.variable(0.0), k.variable(self._peaks[self._size + output])
        kept = self._load(self._outputs, _TERMS, ((output + 1) * self._halves - 1) * _TERMS)
        for half in k.range(3, 1):  # The error is largest in the middle, unless the nodes see an alias.
            (true,) = self._switches.held(expressions[-1:], at(u := 0.5 * k.real(half))[1])
            miss.value = k.maximum(self._distance(horner(kept, u), true), miss.value)
            size.value = k.maximum(abs(true), size.value)
        rounding = 1e-14 * (self._terms[self._size + output] + abs(kept[1]) * t / h) + 1e-12 * size.value
        self._control(
            output, miss.value, _MISS * self._tolerance.value * size.value + rounding + 1e-300, t, h
        )

    def _control(self, output: int, miss: Any, allowed: Any, t: Any, h: Any) -> None:
        """Rejects a step in which a derived output's polynomial is too far off. What stands is counted."""
        k = self._k
        counts = (self._accepted.value > 0) & (t + h > self._meter.t_start)
        near = counts & (miss > allowed / 256) & (h > _SHORTEST * self._span)
        factor = k.maximum(0.8 * k.sqrt(k.sqrt(k.sqrt(allowed / miss))), 0.2)
        self._h.value = k.where(near, k.minimum(factor * h, self._h.value), self._h.value)
        self._accepted.value = k.where(near & (miss > allowed), 0.0, self._accepted.value)
        miss = k.where(counts & (self._accepted.value > 0), miss, 0.0)
        self._differences[output] = k.maximum(miss, self._differences[output])

    def _keep_first(self, block: Block) -> None:
        super()._keep_first(block)
        k, self._margin.value, self._misfit.value = self._k, math.inf, 0.0
        for index, output, _, reading in self._meter.readings():
            self._batch.values.scatter(self._batch.place(index, block.columns), reading.value, block.live)
            scale = self._meter.peak() if self._derivative else self._scales[self._size + output]
            self._margin.value = k.minimum(reading.margin / scale, self._margin.value)
            misfit = self._differences[output] / self._scales[self._size + output]
            self._misfit.value = k.maximum(misfit, self._misfit.value)

    def _output_differences(self, block: Block) -> Iterator[Any]:
        k, meter = self._k, self._meter
        for index, output, is_time, reading in meter.readings():
            first, other = self._batch.values[self._batch.place(index, block.columns)], reading.value
            time_scale = meter.usual_delay(reading) if self._derivative else meter.span
            distance = self._distance(first, other) / k.where(
                is_time, time_scale, self._scales[self._size + output]
            )
            absent = is_time & ~(k.equal(first, first) | k.equal(other, other) | (reading.gain > 0))
            yield k.where(absent, 0.0, k.minimum(distance, math.inf))

    def _estimate(self, block: Block, found: Any) -> Any:
        """One number may agree between passes by chance, so the dense output's own error is the least."""
        found = found + 2 * self._misfit.value + LOOSER * block.read(self._lines + TOLERANCE)
        return self._k.where(self._margin.value > found, found, math.inf)
