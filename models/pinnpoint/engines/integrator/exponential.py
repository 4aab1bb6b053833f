"""An exponential integrator, for y′ = Ay + Bu + c with constant coefficients, under signals and sinusoids u.

Between samples a signal is straight, and a sine and its cosine obey a linear equation of their own. So
z = (y, sin, cos, 1, u, u′) obeys z′ = Mz, and z(t + τ) = exp(Mτ) z(t) is exact. Scaling and squaring (Moler
and Van Loan, 2003) gives each row its exp(M·2ʲδ) for a short δ, of which the usual time between samples is
one. Any τ is then the matrices of its binary digits, and a Taylor series for what is left. So an evenly
spaced sample costs one small product.
"""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.codegen.dual import differentiate
from pinnpoint.codegen.graph import NUMPY, depends, evaluate, needed
from pinnpoint.codegen.program import Memory
from pinnpoint.engines.batch import Block
from pinnpoint.engines.integrator.passes import Passes
from pinnpoint.engines.outcome import Outcome
from pinnpoint.equations.equation import Equation, is_affine

LEVELS = 32
"""The most squarings, and one more."""
_MOST_ENTRIES, _MOST_WITHOUT_SIGNALS = 64, 16
"""Past these, products with a full matrix cost more than Runge–Kutta steps on a sparse one."""
_TERMS, _INSPECT_EVERY, _COMPARED_EVERY = 14, 64, 16.0


@functools.lru_cache(maxsize=256)
def autonomous(equation: Equation) -> Equation | None:
    """The equation at a sample, with its sinusoids as further states. None if this method does not suit
    it."""
    g, t = equation.graph, equation.t
    rates = evaluate(equation.rates, dict.fromkeys(equation.segment[3::2], 0.0), g)
    waves = [node for node in needed(rates) if node.op in ("sin", "cos") and depends([node], [t])]
    phases = list(dict.fromkeys(wave.operands[0] for wave in waves))
    if depends(phases, [*equation.state, *equation.segment]) or not is_affine(phases, [t]):
        return None
    state, initial, symbols, turning = (
        list(equation.state),
        list(equation.initial),
        dict[Any, Any](),
        list[Any](),
    )
    for phase, rate in zip(phases, differentiate(phases, {t: 1.0}), strict=True):
        state += (sin := g.symbol(("sin", phase.id))), (cos := g.symbol(("cos", phase.id)))
        symbols |= {g.sin(phase): sin, g.cos(phase): cos}
        initial += evaluate([g.sin(phase), g.cos(phase)], {t: 0.0}, g)
        turning += rate * cos, -rate * sin
    rates = evaluate(rates, symbols, g) + turning
    small = len(state) + len(equation.segment) <= (
        _MOST_ENTRIES if equation.segment else _MOST_WITHOUT_SIGNALS
    )
    if small and not depends(rates, [t]) and is_affine(rates, [*state, *equation.segment[2::2]]):
        return dataclasses.replace(equation, state=state, rates=rates, initial=initial)
    return None


def fastest_rate(equation: Equation, rows: Array) -> float:
    """The largest eigenvalue of an `autonomous` equation's matrix, over (parameters, rows)."""
    with np.errstate(all="ignore"):
        entries = equation.function([x for row in equation.jacobian for x in row], NUMPY)(0.0, (), rows)
    matrices = np.stack(np.broadcast_arrays(*entries, np.zeros(rows.shape[1])), axis=1)[:, :-1]
    square = np.nan_to_num(matrices, posinf=0, neginf=0).reshape(-1, *[len(equation.state)] * 2)
    return float(np.abs(np.linalg.eigvals(square)).max())


def squarings(lengths: Array, rate: float) -> tuple[float, int]:
    """δ, a power of two below the usual one of these lengths, and the matrices to reach the longest."""
    middle = np.sort(lengths[:4096])[min(len(lengths), 4096) // 2]
    usual = float(lengths[np.abs(lengths - middle) <= 1e-9 * middle].mean())
    below = max(1, math.ceil(math.log2(max(4 * rate * usual, 1))))
    levels = below + 1 + math.floor(math.log2(lengths.max() / usual) + 1e-6)
    return usual / 2**below * 2 ** max(0, levels - LEVELS), min(levels, LEVELS)


class Exponential(Passes):
    """It also takes δ, and the number of matrices. Its second pass has twice the δ."""

    def _define(self, block: Block) -> None:
        k, linear = self._k, autonomous(self._equation)
        assert linear
        self._linear, size = linear, len(linear.state)
        self._shortest, self._levels = k.argument("shortest", "real"), k.argument("levels")
        self._entries = entries = size + 1 + len(linear.segment[2:])
        self._matrices, self._z, self._start = (
            k.scratch(LEVELS * entries**2),
            k.scratch(entries),
            k.scratch(entries),
        )
        self._tau, self._level = k.variable(varying=False), k.variable(kind="integer", varying=False)
        with k.routine("series"):
            self._series()
        with k.routine("product"):
            z, matrix = self._load(self._z, entries), self._level.value * entries**2
            for i in k.range(size):
                self._z[i] = sum(
                    (self._matrices[matrix + i * entries + j] * z[j] for j in range(entries)), 0.0
                )
            length = self._tau.value
            for i in range(size + 1, entries, 2):
                self._z[i] = z[i] + length * z[i + 1]

    def _series(self) -> None:
        """z ← exp(Mτ) z, by Horner's scheme on the equation's own graph, which knows M's zeros."""
        k, equation, size = self._k, self._linear, len(self._linear.state)
        moving, rates = [*equation.state, *equation.segment[2::2]], equation.rates
        constant = evaluate(rates, dict.fromkeys(moving, 0.0), equation.graph)
        linear, start = differentiate(rates, {x: x for x in moving}), self._load(self._z, self._entries)
        for term in k.range(_TERMS):
            z, share = self._load(self._z, self._entries), self._tau.value / k.real(_TERMS - term)
            found = evaluate(
                [*linear, *constant], equation.values(0.0, z, self._parameters, [0.0, 0.0, *z[size + 1 :]]), k
            )
            for i in range(size):
                self._z[i] = start[i] + share * (found[i] + found[size + i] * start[size])
            for i in range(size + 1, self._entries, 2):
                self._z[i] = start[i] + share * start[i + 1]

    def _solve(self, block: Block, tolerance: Any) -> None:
        k, size, batch, signals = self._k, len(self._linear.state), self._batch, len(self._equation.segment)
        shortest = self._shortest * k.where(self._pass.value > 0, 2.0, 1.0)
        self._square(shortest)
        with k.routine("pass the time"):
            self._pass_the_time(shortest)
        for i in self._each(self._size):
            self._z[i], self._peaks[i] = self._y[i], abs(self._y[i])
        for i, value in enumerate(self._evaluate(self._linear.initial[self._size :], 0.0, ()), self._size):
            self._z[i] = value
        self._z[size], point = 1.0, k.variable(0, "integer", varying=False)
        stride = self._stride()
        for knot in k.counting(0, 1):
            segment = self._segment_at(knot)
            since = k.variable(segment[0], varying=False)
            for i, value in enumerate(segment[:signals]):
                self._segment[i] = value
            for i, value in enumerate(segment[2:], size + 1):
                self._z[i] = value
            last = segment[1] >= self._span
            with k.loop() as proceed:
                t = batch.times[k.minimum(point.value, batch.points - 1)]
                proceed((point.value < batch.points) & (last | (t < segment[1])))
                with k.when(k.equal(k.real(point.value), stride * k.floor(k.real(point.value) / stride))):
                    # Under a signal it goes on from the last sample, so that samples stay evenly spaced.
                    with k.when(later := t > since.value):
                        self._copy(self._z, self._start, self._entries if signals else 0)
                        self._go(since.value, t)
                    self._deliver(block, t, point.value)
                    with k.when(later):
                        self._copy(self._start, self._z, self._entries if signals else 0)
                    since.value = since.value if signals else t
                point.value = point.value + 1
            self._go(since.value, k.minimum(segment[1], self._span))
            self._steps.value = self._steps.value + 1 / 16
            with k.when(k.equal(k.real(knot), _INSPECT_EVERY * k.floor(k.real(knot) / _INSPECT_EVERY))):
                k.call("look for noise")
            k.do("proceed", ~last & k.equal(self._stop[0], 0))
        self._give_up(self._t.value < self._span, Outcome.TOO_LONG)

    def _stride(self) -> Any:
        """The state's error is smooth, so the second pass looks at few of the times. Not so a derived
        output's."""
        k = self._k
        stride = k.variable(k.where(self._pass.value > 0, _COMPARED_EVERY, 1.0), varying=False)
        for _, output in self._batch.outputs():
            stride.value = k.where(output < len(self._layout.state), stride.value, 1.0)
        return stride.value

    def _estimate(self, block: Block, found: Any) -> Any:
        """Both passes round the equation's coefficients alike, and that adds up from product to product."""
        return found + 1e-13 * self._steps.value

    def _square(self, shortest: Any) -> None:
        k, entries, length = self._k, self._entries, self._k.variable(shortest, varying=False)
        for level in k.range(self._levels):
            for column in k.range(entries):
                for i in range(entries):
                    self._z[i] = k.where(k.equal(column, i), 1.0, 0.0)
                self._tau.value, self._level.value = length.value, level - 1
                with k.when(k.equal(level, 0)):
                    k.call("series")
                for _ in k.range(2 * k.minimum(level, 1)):
                    k.call("product")
                for i in k.range(len(self._linear.state)):
                    self._matrices[(level * entries + i) * entries + column] = self._z[i]
            length.value = length.value * k.where(level > 0, 2.0, 1.0)

    def _pass_the_time(self, shortest: Any) -> None:
        """Advances z by τ. Times a rounding apart count as one, as those of evenly spaced samples must."""
        k = self._k
        left, slack = k.variable(self._tau.value, varying=False), 2.0**-48 * self._t.peek(0, 0)
        level, length = k.variable(self._levels - 1, "integer", False), k.variable(varying=False)
        length.value = shortest * k.exp2_whole(k.real(self._levels - 1))
        with k.loop() as proceed:
            proceed((left.value + slack >= shortest) & (left.value > slack))
            with k.when(length.value <= left.value + slack):
                self._tau.value, self._level.value = length.value, level.value
                left.value = left.value - length.value
                k.call("product")
            with k.when(length.value > left.value + slack):
                level.value, length.value = level.value - 1, length.value / 2
        with k.when(abs(left.value) > slack):
            self._tau.value = left.value
            k.call("series")

    def _go(self, start: Any, end: Any) -> None:
        self._tau.value, self._t.value = end - start, end
        self._k.call("pass the time")
        for i in self._each(self._size):
            self._y[i] = y = self._z[i]
            self._peaks[i] = self._k.maximum(abs(y), self._peaks[i])

    def _deliver(self, block: Block, t: Any, point: Any) -> None:
        k, batch, outputs = self._k, self._batch, self._k.scratch(len(self._equation.outputs))
        for i, value in enumerate(self._evaluate(self._equation.outputs, t, self._load(self._y))):
            outputs[i], self._peaks[self._size + i] = (
                value,
                k.maximum(abs(value), self._peaks[self._size + i]),
            )
        self._steps.value = self._steps.value + 1 / 16
        for place, output in batch.outputs():
            with k.when(k.equal(self._pass.value, 0)):
                # This is several times as quick as a scatter. Spare lanes repeat a row, and write it again.
                places = [batch.offset(place, k.lane(block.columns, lane)) + point for lane in range(k.width)]
                for lane, where in enumerate(places):
                    batch.values[where] = outputs.peek(output, lane)
                # These are more streams than the processor follows by itself.
                with k.when(k.equal(k.real(point), 8 * k.floor(k.real(point) / 8))):
                    for where in places:
                        batch.values.prefetch(where + 16)
            with k.when(self._pass.value > 0):
                where = batch.offset(place, block.columns) + point
                distance = self._distance(outputs[output], batch.values[where])
                self._differences[place] = k.maximum(distance, self._differences[place])

    def _copy(self, source: Memory, target: Memory, count: int) -> None:
        for i in self._each(count):
            target[i] = source[i]
