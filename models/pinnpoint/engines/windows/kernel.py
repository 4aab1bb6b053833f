"""A window network's weights, stepping and estimate, written out as a program."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pinnpoint.arrays import Tensors
from pinnpoint.codegen.dual import Dual, Duals, slope_of, value_of
from pinnpoint.codegen.program import Memory, Program
from pinnpoint.engines.batch import Batch, Block, Numbers, Sweeps
from pinnpoint.engines.measures.meter import Meter
from pinnpoint.engines.measures.polynomial import derivative
from pinnpoint.engines.units import unit_values
from pinnpoint.engines.windows.architecture import LONG_ROW, WindowArchitecture
from pinnpoint.engines.windows.estimator import Errors, Estimator
from pinnpoint.engines.windows.stepping import Piece, Stepping, Window, flush
from pinnpoint.equations.system import System

_MOST_WINDOWS = 1e12
_TOGETHER = 4
"""Coefficients that are summed side by side, so that none waits for itself and all stay in registers."""
_TIMES_FOR_A_SWEEP = 2.5
"""With fewer than this to a window, it is quicker to take one time of every row."""
Term = tuple[tuple[tuple[int, ...], int], Any]
"""A state unit and a place among the coefficients, with their weight."""


class WindowProgram:
    """Takes a `Batch` and then `careful`. With `derivative`, it gives the outputs' derivative by one
    parameter in place of their values. `estimate=False` leaves the error estimate out, which shows what it
    costs. With channels for `measures`, it also takes a `Meter`'s arguments, and writes those in place of
    trajectories. `careful=False` leaves that rule out.

    `_index` counts the window that `_state` and `_coefficients` hold, and `_next` is the state at its end.
    Errors count up to the time `_counted`.
    """

    def __init__(
        self,
        program: Program,
        system: System,
        architecture: WindowArchitecture,
        tensors: Tensors,
        derivative: bool = False,
        estimate: bool = True,
        measures: int = 0,
        careful: bool = True,
    ) -> None:
        self._k = k = program
        self._architecture, self._derivative, self._has_careful = architecture, derivative, careful
        self._library: Any = Duals(k) if derivative else k
        self._stepping = Stepping(system, architecture, self._library)
        self._estimator = Estimator(system, architecture, k) if estimate and not derivative else None
        self._size, self._shape = len(system.layout.state), tensors["weights"].shape[1:]
        self._batch, self._careful = Batch(k), k.argument("careful")
        self._t_last = self._batch.times[self._batch.points - 1]
        self._layout = system.layout
        self._meter = (
            Meter(self._batch, self._shape[1] + 1, derivative, channels=measures) if measures else None
        )
        self._index, self._state, self._next = (
            k.variable(),
            self._numbers(self._size),
            self._numbers(self._size),
        )
        self._terms = self._shape[0] * self._shape[1]
        self._coefficients, self._counted = self._numbers(self._terms), k.variable()
        scales = len(system.layout.by_group(k, [0.0] * self._size))
        self._errors = [Numbers(k, size) for size in (self._size, scales, scales, self._shape[0])]
        for block in self._batch.blocks():
            self._parameters = block.parameters(len(system.defaults), derivative)
            self._pace, self._initial = self._stepping.start(self._parameters)
            self._paces = k.variable(value_of(self._pace))
            values = self._stepping.row_inputs(0.0, self._initial, self._parameters)
            self._sums = dict(self._sum_row_units(tensors, self._library, values))
            self._sweeps = Sweeps(self._batch, block)
            self._sweeps.rewind()
            self._block, self._points = block, k.variable(0, "integer")
            windows = block.used * self._windows_to(self._t_last, -1.0)
            self._sparse = k.width > 1 and self._batch.points * k.width < _TIMES_FOR_A_SWEEP * windows
            for _ in self._meter.rounds() if self._meter else [None]:
                self._march(block)
            if self._meter:
                self._write_measures(block, self._meter)
            elif self._estimator:
                self._finish(block, self._estimator)

    def _march(self, block: Block) -> None:
        k, windows = self._k, self._windows_to(self._t_last, -1.0)
        self._define_step()
        self._begin(self._initial)
        careful = (self._careful > 0) | (self._t_last * self._paces.value > LONG_ROW)
        rules = {"estimate quickly": ~careful, "estimate carefully": careful}
        if self._estimator:
            self._define_estimate("estimate quickly", careful=False)
        for _ in k.range(windows):
            k.call("step")
            for rule, rows in rules.items() if self._has_careful else [("estimate quickly", True)]:
                if self._estimator:
                    with k.when(rows is True or k.any(rows)):
                        self._counted.value = k.where(rows, self._t_last, 0.0)
                        k.call(rule)
            self._sweep()

    def _define_step(self) -> None:
        with self._k.routine("step"):
            self._index.value = index = self._index.value + 1
            window = self._run_network(index, self._next.load())
            self._store_window(window)
            self._next.store([flush(self._library, value) for value in window.state(1.0)])
        if self._estimator and self._has_careful:
            self._define_estimate("estimate carefully", careful=True)

    def _define_estimate(self, name: str, careful: bool) -> None:
        assert self._estimator
        with self._k.routine(name):
            window = self._window(
                self._index.value, self._pace, self._state.load(), self._coefficients.load()
            )
            errors = self._estimator.propagate(
                self._load_errors(), window, self._parameters, self._counted.value, careful
            )
            self._store_errors(errors)

    def _sum_row_units(self, tensors: Tensors, library: Any, values: list[Any]) -> Iterator[Term]:
        """Each state unit's weights for this row, so that a window pays only for the state units."""
        inputs, split = self._architecture.row_inputs, len(self._architecture.state_inputs)
        units, weights = tensors["units"].tolist(), tensors["weights"]
        row_units = unit_values(library, inputs, values, [unit[split:] for unit in units])
        # The high orders are the small terms, and adding those first loses the fewest digits.
        terms = [
            ((c, k // _TOGETHER, units[i][:split]), units[i], k, i)
            for i, c, k in np.argwhere(weights).tolist()
        ]
        for (c, _, state_unit), some in itertools.groupby(sorted(terms, reverse=True), lambda term: term[0]):
            sums: dict[int, Any] = {}
            for *_, k, i in some:
                sums[k] = sums.get(k, 0.0) + row_units[i] * weights.item(i, c, k)
            yield from (
                ((tuple(state_unit), c * self._shape[1] + k), library.rounded(x)) for k, x in sums.items()
            )

    def _layer(self, values: list[Any], terms: Iterable[Term], slopes: bool = False) -> list[list[Any]]:
        """The coefficients, and with `slopes` then their derivatives by each input. The inputs are summed out
        one at a time from the last, since short sums do not wait for each other as one long one does."""

        def summed(terms: Iterable[Term], i: int) -> Iterator[Term]:
            item, last = self._architecture.state_inputs[i], max((u[i] for u, _ in self._sums), default=0)
            basis = item.basis(self._library, values[i], last)
            changes = item.basis(Duals(self._k), Dual(self._k, values[i], 1.0), last) if slopes else []
            for unit, some in itertools.groupby(terms, lambda term: term[0][0][:i]):
                sums: dict[int, Any] = {}
                for (whole, at), weight in some:
                    sums[at] = sums.get(at, 0.0) + weight * basis[whole[i]]
                    if slopes and at < self._terms:
                        other = at + (1 + i) * self._terms
                        sums[other] = sums.get(other, 0.0) + weight * slope_of(changes[whole[i]])
                yield from (((unit, at), x) for at, x in sums.items())

        found = dict(functools.reduce(summed, reversed(range(len(values))), terms))
        return [
            [self._library.rounded(found.get(((), i * self._terms + at), 0.0)) for at in range(self._terms)]
            for i in range(1 + slopes * len(values))
        ]

    def _window(self, index: Any, pace: Any, state: list[Any], coefficients: list[Any]) -> Window:
        size = self._shape[1]
        return Window(index, pace, state, [coefficients[i : i + size] for i in range(0, self._terms, size)])

    def _run_network(self, index: Any, state: list[Any]) -> Window:
        values = self._stepping.state_inputs(index / self._pace, state, self._parameters)
        return self._window(index, self._pace, state, self._layer(values, self._sums.items())[0])

    def _begin(self, state: Sequence[Any], index: float = -1.0) -> None:
        self._index.value = index
        self._next.store(state)
        if self._estimator:
            self._store_errors(self._estimator.none(state))

    def _sweep(self) -> None:
        """Writes the times within the window."""
        k, batch, upcoming = self._k, self._batch, self._sweeps.upcoming
        if self._meter:
            return self._measure(self._meter)

        def due(t: Any, lane: Any) -> Any:
            return t * self._paces.peek(0, lane) < self._index.peek(0, lane) + 1

        def any_due() -> Any:
            return k.any(upcoming.value * self._paces.value < self._index.value + 1)

        with k.when(self._sparse), k.loop() as proceed:  # Each row's next time, for all rows at once.
            proceed(any_due())
            t, point = upcoming.value, self._points.value
            held = t * self._paces.value < self._index.value + 1
            for place, value in self._outputs(t):
                batch.values.scatter(batch.offset(place, self._block.columns) + point, value, held)
            self._points.value = point = k.where(held, point + 1, point)
            following = k.where(point < batch.points, batch.times[k.minimum(point, batch.points - 1)], np.inf)
            upcoming.value = k.where(held, following, t)
        with k.when(any_due()):
            for sweep in self._sweeps.rows(due):
                for place, value in self._outputs(sweep.t, sweep.lane):
                    sweep.write(place, value)
        return None

    def _outputs(self, t: Any, lane: Any = None) -> Iterator[tuple[Any, Any]]:
        """A loop over the places in the reply, with their values: of every row, or of the one in `lane`."""
        k, (count, size) = self._k, self._shape
        pace = self._pace if lane is None else self._library.lane(self._pace, lane)
        u = t * pace - (self._index.value if lane is None else self._index.peek(0, lane))

        def read(numbers: Numbers, index: Any) -> Any:
            return numbers.load(index, 1)[0] if lane is None else numbers.peek(index, lane)

        for place, output, d in self._places():
            for part, coordinate in ((Piece.position, output), (Piece.velocity, output - count)):
                with k.when((coordinate >= 0) & (coordinate < count)):
                    c = [read(self._coefficients, (d * count + coordinate) * size + i) for i in range(size)]
                    x, v = (read(self._state, d * self._size + coordinate + half) for half in (0, count))
                    yield place, self._answer(part(Piece(x, v, c, pace), u))

    def _places(self) -> Iterator[tuple[Any, Any, Any]]:
        """A loop over the reply: each place, its output, and which of the stored windows gives it."""
        for place, output in self._batch.outputs():
            yield place, output, 0

    def _measure(self, meter: Meter) -> None:
        """Hands the window's polynomials to the meter."""
        k, (count, size), pace = self._k, self._shape, value_of(self._pace)
        for channel, output in self._batch.outputs():
            for velocity in (False, True):
                coordinate = output - count * velocity
                with k.when((coordinate >= 0) & (coordinate < count)):
                    x, v = (self._state.load(coordinate + half, 1)[0] for half in (0, count))
                    c = Piece(x, v, self._coefficients.load(coordinate * size, size), self._pace).powers
                    c = [v, *(self._pace * x for x in derivative(c)[1:]), 0.0] if velocity else c
                    index = self._index.value
                    meter.take(
                        channel, self._at_fixed_time(c, self._pace, index), index / pace, 1 / pace, True
                    )

    def _at_fixed_time(self, c: list[Any], pace: Any, index: Any) -> list[Any]:
        """A polynomial in u = t·pace − index, with what its derivative gains as u moves with the pace."""
        rates, stretch = [*derivative(list(map(value_of, c))), 0.0], slope_of(pace) / value_of(pace)
        return [
            x + Dual(self._k, 0.0, (index * rate + j * value_of(x)) * stretch)
            for j, (x, rate) in enumerate(zip(c, rates, strict=True))
        ]

    def _write_measures(self, block: Block, meter: Meter) -> None:
        k, scales = self._k, self._k.scratch(self._size)
        estimates = self._estimates(self._estimator) if self._estimator else scales
        peaks = [self._load_errors().peak[group] for group in self._layout.group_of[: self._size]]
        for i, scale in enumerate(self._layout.scales(k, peaks)):
            scales[i] = scale
        # A row whose windows are too many to count has not been marched.
        missed = k.where(self._t_last * self._paces.value < _MOST_WINDOWS, 0.0, np.nan)
        meter.write(block, lambda output: estimates[output] + missed, scales.__getitem__)

    def _estimates(self, estimator: Estimator) -> Memory:
        estimates = self._k.scratch(self._size)
        found = estimator.estimates(self._load_errors(), self._parameters, self._pace, self._t_last)
        for i, estimate in enumerate(found):
            estimates[i] = estimate
        return estimates

    def _finish(self, block: Block, estimator: Estimator) -> None:
        k, estimates, worst = self._k, self._estimates(estimator), self._k.variable(0.0)
        for _, output in self._batch.outputs():
            worst.value = k.maximum(worst.value, estimates[output])
        block.estimate = k.where(self._sweeps.upcoming.value < np.inf, np.nan, worst.value)

    def _windows_to(self, t: Any, index: Any) -> Any:
        """The most windows that a row must still begin in order to hold this time."""
        k = self._k
        more = k.floor(t * self._paces.value) - index
        return k.to_integer(k.largest(k.where(more < _MOST_WINDOWS, more, 0.0)))

    def _answer(self, value: Any) -> Any:
        return slope_of(value) if self._derivative else value

    def _numbers(self, size: int) -> Numbers:
        return Numbers(self._k, size, self._derivative)

    def _store_window(self, window: Window) -> None:
        self._state.store(window.start)
        self._coefficients.store([c for piece in window.pieces for c in piece.c])

    def _store_errors(self, errors: Errors) -> None:
        for numbers, values in zip(self._errors, vars(errors).values(), strict=True):
            numbers.store(values)

    def _load_errors(self) -> Errors:
        return Errors(*(numbers.load() for numbers in self._errors))
