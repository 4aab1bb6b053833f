"""What both of the integrator's methods share: each row is solved more than once, for its estimate.

The first pass writes the answer. Each further one is looser, starts from a state nudged by a few roundings,
and is compared with the first at the times asked for and in the whole final state. It is the worse of the
two, so their difference bounds the error of the first, however much the motion amplifies small ones.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from pinnpoint.codegen.graph import Node, Table, evaluate, largest
from pinnpoint.codegen.program import Memory, Program
from pinnpoint.engines.batch import Batch, Block
from pinnpoint.engines.outcome import Outcome
from pinnpoint.equations.noise import Noise
from pinnpoint.equations.outputs import Outputs
from pinnpoint.equations.system import System

TOLERANCE, OUTCOME, REACHED, STEPS, ABSOLUTE, SIZES = range(6)
"""The lines of a row's table after its parameters. `ABSOLUTE` is 1, or the factor for the part of a step's
allowance that does not shrink with the state. `SIZES` has one for each state: a guess at its peak, which the
kernel replaces by the peak that it found."""
LOOSER = 25.0
"""Each pass's tolerance over that of the one before."""
_MARGIN, _FLOOR, NUDGE, _UNROLLED = 2.0, 10.0, 4e-15, 12
_FAR_WORSE = 40 * LOOSER
_PATH = 0.01
"""The weight of the states' means. They tell apart passes that left a balance at different times for one
end."""
Derivative = bool | tuple[int, ...]
"""None; by the one parameter that the batch names; or by all of these parameters at once."""


def caution(library: Any, tolerance: Any) -> Any:
    """A further margin for loose tolerances, at which a pass's error no longer grows in step with them."""
    return library.minimum(library.maximum(library.sqrt(tolerance / 1.5e-8), 1.0), 4.0)


def places(layout: Outputs, copy: int, copies: int) -> list[int]:
    """Where one derivative of each of the system's outputs is among those of `Equation.sensitivities`."""
    states, derived = len(layout.state), len(layout.all) - len(layout.state)
    first = copies * states + copy * derived
    return [*range(copy * states, (copy + 1) * states), *range(first, first + derived)]


class Passes:
    """Takes a `Batch`, then the signals' segments, the time to end at, the number of passes, the most steps
    that one may take, and the flag that stops it. A subclass has `_define` and `_solve`.

    With `derivative` it gives the outputs' derivatives in place of their values.
    """

    def __init__(self, program: Program, system: System, derivative: Derivative) -> None:
        self._k = k = program
        self._system, equation = system, system.equation
        if derivative:
            equation = equation.sensitivity if derivative is True else equation.sensitivities(derivative)
        self._equation, self._layout, self._size = equation, system.layout, len(equation.state)
        self._batch, self._segments = Batch(k), k.array("segments")
        self._span, self._passes = k.argument("span", "real"), k.argument("passes")
        self._most_steps, self._stop = k.argument("most steps", "real"), k.array("stop", "integer")
        self._noise, outputs = Noise(equation), len(equation.outputs)
        self._y, self._sizes, self._final = (k.scratch(self._size) for _ in range(3))
        self._path, self._first_path = k.scratch(self._size), k.scratch(self._size)
        """Each state's integral over time, if the method keeps it."""
        # These hold the states, and then the outputs.
        self._peaks, self._terms, self._noisy, self._scales = (
            k.scratch(self._size + outputs) for _ in range(4)
        )
        self._differences, self._segment = k.scratch(outputs), k.scratch(len(equation.segment))
        self._t, self._outcome, self._steps = (k.variable() for _ in range(3))
        self._pass = k.variable(kind="integer", varying=False)
        self._lines = count = len(equation.parameters) // (2 if equation.direction else 1)
        for block in self._batch.blocks():
            self._parameters = block.parameters(count) + (
                block.direction(count) if equation.direction else []
            )
            self._run(block)

    def _define(self, block: Block) -> None:
        """The method's routines."""

    def _solve(self, block: Block, tolerance: Any) -> None:
        """From `_y` at time 0 to `_span`, in the lanes whose `_outcome` is `DONE`."""

    def _run(self, block: Block) -> None:
        k, size, lines = self._k, self._size, self._lines
        with k.routine("look for noise"):
            self._look_for_noise()
        self._define(block)
        for i in self._each(size):
            self._sizes[i] = block.read(lines + SIZES + i)
        self._initial = self._evaluate(self._equation.initial, 0.0, ())
        self._outcome.value = self._steps.value = 0.0
        tolerance, worst = k.variable(block.read(lines + TOLERANCE)), k.variable(0.0)
        for number in k.range(self._passes):
            self._pass.value = number
            self._rewind()
            for i in self._each(size + len(self._equation.outputs)):
                self._peaks[i] = self._terms[i] = 0.0
            for i in self._each(len(self._equation.outputs)):
                self._differences[i] = 0.0
            self._solve(block, tolerance.value)
            with k.when(k.equal(number, 0)):
                self._keep_first(block)
            with k.when(number > 0):
                # The third pass counts in full only where it is far worse than the second foretold: those two
                # agreed by chance, or both missed something.
                found = self._difference(block)
                usual = (number > 1) & (found < k.maximum(_FAR_WORSE * worst.value, tolerance.value))
                worst.value = k.maximum(worst.value, k.where(usual, found / LOOSER, found))
            tolerance.value = tolerance.value * LOOSER
        floor = _FLOOR * block.read(lines + TOLERANCE) + 1e-15 * k.sqrt(self._steps.value)
        margin = _MARGIN * caution(k, block.read(lines + TOLERANCE))
        block.estimate = k.where(self._going(), self._estimate(block, margin * worst.value + floor), math.inf)
        block.write(lines + STEPS, self._steps.value)

    def _estimate(self, block: Block, found: Any) -> Any:
        return found

    def _rewind(self) -> None:
        self._t.value = self._k.where(self._going(), 0.0, self._t.value)
        for i, value in enumerate(self._initial):
            self._y[i], self._path[i] = value * (1 - NUDGE * self._k.real(self._pass.value)), 0.0

    def _keep_first(self, block: Block) -> None:
        k, size = self._k, self._size
        k.call("look for noise")
        block.write(self._lines + OUTCOME, self._outcome.value)
        block.write(self._lines + REACHED, self._t.value)
        found = [k.maximum(self._peaks[i], self._noisy[i]) for i in range(size + len(self._equation.outputs))]
        states, copies = len(self._layout.state), range(max(1, self._equation.copies))
        parts = [list(range(start, start + states)) for start in range(0, size, states)]
        for part in parts + [[size + i for i in places(self._layout, copy, len(copies))] for copy in copies]:
            for i, scale in zip(part, self._layout.scales(k, [found[i] for i in part]), strict=True):
                self._scales[i] = scale
        for i in self._each(size):
            self._final[i], self._sizes[i] = self._y[i], self._peaks[i]
            self._first_path[i] = self._path[i]
            block.write(self._lines + SIZES + i, self._peaks[i])

    def _difference(self, block: Block) -> Any:
        k, worst = self._k, self._k.variable(0.0)
        weight = k.where(self._pass.value > 1, 0.0, _PATH / self._span)
        for i in self._each(self._size):
            apart = k.maximum(
                weight * abs(self._path[i] - self._first_path[i]), self._distance(self._y[i], self._final[i])
            )
            worst.value = k.maximum(worst.value, apart / self._scales[i])
        for difference in self._output_differences(block):
            worst.value = k.maximum(worst.value, difference)
        return worst.value

    def _output_differences(self, block: Block) -> Iterator[Any]:
        for place, output in self._batch.outputs():
            yield self._differences[place] / self._scales[self._size + output]

    def _distance(self, a: Any, b: Any) -> Any:
        """Infinite where either is NaN, which a maximum could drop."""
        return self._k.minimum(abs(a - b), math.inf)

    def _look_for_noise(self) -> None:
        """Also raises the outputs' peaks, which the methods do only for the state."""
        k, size, outputs = self._k, self._size, self._equation.outputs
        values = self._values(self._t.value, self._load(self._y))
        for i, (symbol, value) in enumerate(zip(outputs, evaluate(outputs, values, k), strict=True), size):
            own = (
                self._peaks[self._equation.state.index(symbol)]
                if symbol in self._equation.state
                else abs(value)
            )
            self._peaks[i] = k.maximum(own, self._peaks[i])
        terms = [
            k.maximum(new, self._terms[i]) for i, new in enumerate(self._noise.terms(k, values, self._span))
        ]
        scales = self._noise.scales(k, values, self._span, terms, self._load(self._peaks, len(terms)))
        for i, (term, scale) in enumerate(zip(terms, scales, strict=True)):
            self._terms[i], self._noisy[i] = term, scale

    def _segment_at(self, knot: Any) -> list[Any]:
        columns = len(self._equation.segment)
        return [self._segments[knot * columns + i] for i in range(columns or 2)]

    def _going(self) -> Any:
        return self._k.equal(self._outcome.value, float(Outcome.DONE))

    def _give_up(self, where: Any, outcome: Outcome) -> None:
        self._outcome.value = self._k.where(where & self._going(), float(outcome), self._outcome.value)

    def _values(self, t: Any, state: Sequence[Any]) -> dict[Node, Any]:
        return self._equation.values(
            t, state, self._parameters, self._load(self._segment, len(self._equation.segment))
        )

    def _evaluate(self, expressions: Sequence[Any], t: Any, state: Sequence[Any]) -> list[Any]:
        return evaluate(expressions, self._values(t, state), self._k)

    def _load(self, memory: Memory, count: int | None = None, start: Any = 0) -> list[Any]:
        return [memory[start + i] for i in range(self._size if count is None else count)]

    def _each(self, count: int) -> Iterator[Any]:
        """A loop, which is written out if it is short."""
        return iter(range(count)) if count <= _UNROLLED else self._k.range(count)

    def _among(self, indices: Sequence[int]) -> Iterator[Any]:
        """A loop over these, which is never written out."""
        k = self._k
        for i in k.range(len(indices)) if indices else ():
            yield k.to_integer(k.lookup(Table(indices), k.real(i)))

    def _largest(self, term: Any) -> Any:
        """Of `term(i)` over the states."""
        if self._size <= _UNROLLED:
            return largest(self._k, map(term, range(self._size)))
        found = self._k.variable(0.0)
        for i in self._k.range(self._size):
            found.value = self._k.maximum(term(i), found.value)
        return found.value
