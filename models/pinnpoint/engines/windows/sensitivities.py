"""The derivatives of a window network's trajectories by several parameters at once.

The Jacobian of a window's coefficients by the network's inputs is taken once, and a parameter then costs only
the chain rule. Its sensitivity s = ∂x/∂p at a fixed time is a polynomial like x, and is written as x is.
"""

from collections.abc import Iterator
from typing import Any

from pinnpoint.arrays import Tensors
from pinnpoint.codegen.dual import Dual, Duals, slope_of
from pinnpoint.codegen.graph import dot
from pinnpoint.codegen.program import Program
from pinnpoint.engines.batch import Block, Numbers
from pinnpoint.engines.windows.architecture import WindowArchitecture
from pinnpoint.engines.windows.kernel import WindowProgram
from pinnpoint.engines.windows.stepping import Stepping, Window, flush
from pinnpoint.equations.system import System


class SensitivityProgram(WindowProgram):
    """Its last argument lists the parameters: their number, then their indices. `_state` and `_coefficients`
    hold each one's sensitivity in turn."""

    def __init__(
        self, program: Program, system: System, architecture: WindowArchitecture, tensors: Tensors
    ) -> None:
        self._tensors, self._duals = tensors, Duals(program)
        self._varied = Stepping(system, architecture, self._duals)
        super().__init__(program, system, architecture, tensors, estimate=False)

    def _march(self, block: Block) -> None:
        k, size, most = self._k, self._size, len(self._parameters)
        self._by = k.array("parameters", "integer")
        self._state, self._coefficients = Numbers(k, most * size), Numbers(k, most * self._terms)
        self._slopes, inputs = Numbers(k, most * size), len(self._architecture.row_inputs)
        self._row_slopes, self._moves = Numbers(k, most * inputs), k.scratch(inputs, "integer", varying=False)
        for j in range(inputs):
            self._moves[j] = -1
        for d, parameters in self._directions():
            _, initial = self._varied.start(parameters)
            self._slopes.store(list(map(slope_of, initial)), d * size)
            for j, value in enumerate(self._varied.row_inputs(0.0, initial, parameters)):
                slope = k.variable(slope_of(value)).value
                self._row_slopes.store([slope], d * inputs + j)
                self._moves[j] = k.where(k.any(~k.equal(slope, 0.0)), j, self._moves[j])
        self._sum_slopes = k.scratch(inputs * len(self._sums))
        self._by_row_input = Numbers(k, inputs * self._terms)
        values = self._stepping.row_inputs(0.0, self._initial, self._parameters)
        for j in k.range(inputs):
            self._by_row_input.store([0.0] * self._terms, j * self._terms)
        for j in self._moving_inputs():
            moved = [Dual(k, x, k.where(k.equal(j, i), 1.0, 0.0)) for i, x in enumerate(values)]
            for i, (_, weight) in enumerate(self._sum_row_units(self._tensors, self._duals, moved)):
                self._sum_slopes[j * len(self._sums) + i] = slope_of(weight)
        self._begin(self._initial)
        for _ in k.range(self._windows_to(self._t_last, -1.0)):
            self._step()
            self._sweep()

    def _directions(self) -> Iterator[tuple[Any, list[Any]]]:
        k = self._k
        for d in k.range(self._by[0]):
            by = self._by[d + 1]
            yield d, [Dual(k, x, k.where(k.equal(by, i), 1.0, 0.0)) for i, x in enumerate(self._parameters)]

    def _moving_inputs(self) -> Iterator[Any]:
        """A loop over the row's inputs that any of the parameters moves. `_moves` is −1 for the others."""
        k = self._k
        for j in k.range(len(self._architecture.row_inputs)):
            with k.when(self._moves[j] >= 0):
                yield self._moves[j]  # Read here, so that addresses are computed where they are used.

    def _step(self) -> None:
        k, size, terms, inputs = self._k, self._size, self._terms, len(self._architecture.row_inputs)
        self._index.value = index = self._index.value + 1
        state = self._next.load()
        values = self._stepping.state_inputs(index / self._pace, state, self._parameters)
        coefficients, *jacobian = self._layer(values, self._sums.items(), slopes=True)
        window = self._window(index, self._pace, state, coefficients)
        self._next.store([flush(k, value) for value in window.state(1.0)])
        for j in self._moving_inputs():
            sums = ((key, self._sum_slopes[j * len(self._sums) + i]) for i, key in enumerate(self._sums))
            self._by_row_input.store(self._layer(values, sums)[0], j * terms)
        jacobian += [self._by_row_input.load(j * terms, terms) for j in range(inputs)]
        for d, parameters in self._directions():
            pace, start = self._varied.start(parameters)[0], self._slopes.load(d * size, size)
            start = [Dual(k, *pair) for pair in zip(state, start, strict=True)]
            changes = list(map(slope_of, self._varied.state_inputs(index / pace, start, parameters)))
            changes += [self._row_slopes.load(d * inputs + j, 1)[0] for j in range(inputs)]
            slopes = (k.rounded(dot(column, changes)) for column in zip(*jacobian, strict=True))
            varied = self._window(
                index, pace, start, [Dual(k, *x) for x in zip(coefficients, slopes, strict=True)]
            )
            self._slopes.store([flush(k, slope_of(value)) for value in varied.state(1.0)], d * size)
            self._store_sensitivity(d, varied)

    def _store_sensitivity(self, d: Any, window: Window) -> None:
        positions, velocities, coefficients = [], [], []
        for piece in window.pieces:
            x, _, *c = map(slope_of, self._at_fixed_time(piece.powers, window.pace, window.index))
            positions.append(x)
            velocities.append(slope_of(piece.v) + 2 * window.index * slope_of(window.pace) * piece.c[0].value)
            coefficients += c
        self._state.store(positions + velocities, d * self._size)
        self._coefficients.store(coefficients, d * self._terms)

    def _places(self) -> Iterator[tuple[Any, Any, Any]]:
        for place, output in self._batch.outputs():
            for d in self._k.range(self._by[0]):
                yield place + d * self._batch.output(-1), output, d
