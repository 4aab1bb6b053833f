"""The program for a linear equation with constant coefficients, where a window is one matrix for each row.

The ordinary step runs once from each unit state. That gives the window's transition matrix I + G, and the
matrix D of the error that a window adds. Passing a window is then y ← y + Gy and e ← e + Ge + Dy, and the
network's polynomials are formed only where a time is asked for. Squaring passes many windows at once. The
last window takes the ordinary step again, as only a part of it counts.

For evenly spaced times the windows are cut short, so that 2ⁿ of them fill a gap. A time is then one product.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pinnpoint.arrays import Tensors
from pinnpoint.codegen.dual import value_of
from pinnpoint.codegen.graph import dot
from pinnpoint.codegen.program import Memory, Program
from pinnpoint.engines.batch import Block, Numbers
from pinnpoint.engines.windows.architecture import WindowArchitecture
from pinnpoint.engines.windows.estimator import Errors, Estimator
from pinnpoint.engines.windows.kernel import WindowProgram
from pinnpoint.engines.windows.reduction import legendre_weights
from pinnpoint.engines.windows.stepping import Piece, flush, halves
from pinnpoint.equations.system import System

_HELD_TIMES, _LEVELS, _FEWEST_TO_SQUARE = 64, 16, 1000
_FEWEST_LOOKS = 32.0
"""At a row's state, to find its peak. Finding too low a peak only makes the estimate safer."""
_TIMES_FOR_A_SWEEP = 4
"""With fewer than this to a window, it is quicker to take one time for all rows."""
_MOST_EVEN_TIMES = 300
"""More are written as quickly by a sweep, where they also add no rounding."""
_FEWEST_STEPS = 16
"""Along an even grid, since the peak and the worst error are looked for only after each."""
Matrix = list[list[Any]]


def is_linear(system: System, architecture: WindowArchitecture, tensors: Tensors) -> bool:
    """Whether the equation is linear in the state and free of time, and the network is so too."""
    inputs = architecture.state_inputs
    return (
        system.equation.is_linear
        and system.equation.is_autonomous
        and all(not item.angle and item.low == -item.high for item in inputs)
        and bool((tensors["units"][:, : len(inputs)].sum(1) == 1).all())
    )


class LinearWindowProgram(WindowProgram):
    def __init__(
        self,
        program: Program,
        system: System,
        architecture: WindowArchitecture,
        tensors: Tensors,
        **options: Any,
    ) -> None:
        # A window is least accurate inside, so it is cut short only where that error too is mere rounding.
        sizes = np.abs(legendre_weights(tensors)).max(axis=(0, 1))
        self._exact = architecture.resolution < 1e-15 and sizes[-1].item() < 1e-12 * sizes[0].item()
        super().__init__(program, system, architecture, tensors, **options)

    def _march(self, block: Block) -> None:
        k, size = self._k, self._size
        self._transition, self._added = self._numbers(_LEVELS * size**2), Numbers(k, _LEVELS * size**2)
        self._error, self._worst, self._peak = (Numbers(k, size) for _ in range(3))
        self._inside = Numbers(k, size * len(self._load_errors().worst))
        self._until, self._level = k.variable(varying=False), k.variable(0, "integer", varying=False)
        self._longest, self._share = k.variable(), self._numbers(1)
        self._define_step()
        with k.routine("probe"):
            self._probe()
        with k.routine("square"):
            self._square()
        even = self._exact and not self._meter and self._is_even()
        if even is not False:
            with k.when(even):
                self._step_evenly(block)
        with k.when(even is False or ~even):
            self._step_by_windows(block)

    def _is_even(self) -> Any:
        """Whether the times are the multiples of one gap to within rounding, from 0 or from the first."""
        k, batch = self._k, self._batch
        self._first = k.where(batch.times[0] > 0, 1, 0)
        self._gaps = k.real(batch.points - 1 + self._first)
        few = batch.points <= _MOST_EVEN_TIMES
        uneven = k.variable(0, "integer", varying=False)
        for start in k.range(k.where(few, batch.points, 0), step=k.width):
            inside = k.lanes < batch.points - start
            t = batch.times.load_lanes(start, inside)
            off = abs(t - k.real(k.lanes + start + self._first) * (self._t_last / self._gaps))
            uneven.value = uneven.value + k.count(inside & (off > 2.0**-52 * t))
        return few & k.equal(uneven.value, 0) & (self._t_last > 0)

    def _step_evenly(self, block: Block) -> None:
        k = self._k
        steps = k.to_integer(-k.floor(-_FEWEST_STEPS / self._gaps))
        span = self._pace * (self._t_last / (self._gaps * steps))
        self._longest.value = 1.0
        for _ in k.range(_LEVELS - 1):
            k.do("proceed", k.any(short := self._longest.value < value_of(span)))
            self._longest.value = self._longest.value * k.where(short, 2.0, 1.0)
        self._share.store([span / self._longest.value])
        k.call("probe")
        self._rewind()
        k.call("square")
        transition, added = self._matrices(self._level.value)
        for held, point, number in self._held_times(block):
            for _ in k.range(k.where(number + self._first > 0, steps, 0)):
                self._advance(transition, added)
            with k.when(k.equal(point, 1)):  # Now and then is enough to keep subnormal numbers rare.
                for numbers, library in ((self._state, self._library), (self._error, k)):
                    numbers.store([flush(library, x) for x in numbers.load()])
            for i, value in enumerate(self._state.load()):
                held[i * _HELD_TIMES + point] = self._answer(value)
        self._sweeps.upcoming.value = k.where(value_of(span) <= self._longest.value, np.inf, 0.0)
        if self._estimator:
            # These windows are more than the estimate counts, and each adds its rounding.
            rounding = 2.0**-54 * self._gaps * steps * self._longest.value
            self._worst.store(
                [e + rounding * y for e, y in zip(self._worst.load(), self._peak.load(), strict=True)]
            )
            self._collect(self._estimator, True)

    def _step_by_windows(self, block: Block) -> None:
        k, windows = self._k, self._windows_to(self._t_last, -1.0)
        # It is the row's own, so that the row's digits do not depend on the others in its block.
        own = self._t_last * self._paces.value
        leap = own / k.maximum(k.real(self._batch.points), _FEWEST_LOOKS)
        self._longest.value = k.where((own > _FEWEST_TO_SQUARE) & (leap > 4), leap, 1.0)
        self._share.store([1.0])
        with k.when(windows > 1):
            k.call("probe")
        with k.routine("advance"):
            index, level = self._index.value, self._level.value
            self._advance(*self._matrices(level), stays := ~self._can_advance(level))
            self._index.value = k.where(stays, index, index + k.exp2_whole(k.real(level)))
        self._rewind()
        sparse = self._batch.points * k.width < _TIMES_FOR_A_SWEEP * windows * block.used
        if not self._meter:
            with k.when(sparse):
                self._time_by_time(block)
        with k.when(True if self._meter else ~sparse):
            self._until.value = self._t_last
            for _ in k.range(windows):
                self._store_window(self._run_network(self._index.value, self._state.load()))
                self._sweep()
                k.call("advance")
        if self._estimator:
            self._close(self._estimator)

    def _rewind(self) -> None:
        self._index.value = 0.0
        self._state.store(self._initial)
        if self._estimator:
            self._peak.store(list(map(abs, self._initial)))
            for numbers in (self._error, self._worst):
                numbers.store([0.0] * self._size)

    def _probe(self) -> None:
        """G and D, for the first `_share` of a window."""
        k, size, (count, terms) = self._k, self._size, self._shape
        (u,) = self._share.load()
        self._counted.value = value_of(u / self._pace)
        for column in k.range(size):
            self._begin([k.where(k.equal(column, i), k.variable(1.0).value, 0.0) for i in range(size)])
            k.call("step")
            for i, v in enumerate(self._state.load(count, count)):
                c = self._coefficients.load(i * terms, terms)
                self._transition.store([Piece(0.0, v, c, self._pace).position(u)], column * size + i)
                self._transition.store(
                    [Piece(0.0, 0.0, c, self._pace).velocity(u)], column * size + count + i
                )
            if self._estimator:
                k.call("estimate carefully")
                errors = self._load_errors()
                position, velocity = halves(errors.signed)
                self._added.store(position + [value * self._pace for value in velocity], column * size)
                self._inside.store(errors.worst, column * len(errors.worst))

    def _advance(self, transition: Matrix, added: Matrix, stays: Any = None) -> None:
        library, state = self._library, self._state.load()

        def update(numbers: Numbers, largest: Numbers, new: list[Any]) -> None:
            values = [
                a + b if stays is None else library.where(stays, a, flush(library, a + b))
                for a, b in zip(numbers.load(), new, strict=True)
            ]
            numbers.store(values)
            if self._estimator:
                largest.store(list(map(library.maximum, map(abs, values), largest.load())))

        if self._estimator:
            error, rows = self._error.load(), zip(transition, added, strict=True)
            update(self._error, self._worst, [dot(row, error, dot(other, state)) for row, other in rows])
        update(self._state, self._peak, [dot(row, state) for row in transition])

    def _can_advance(self, level: Any) -> Any:
        windows = self._k.exp2_whole(self._k.real(level))
        return (self._until.value * self._paces.value >= self._index.value + windows) & (
            windows <= self._longest.value
        )

    def _square(self) -> None:
        """The matrices of 2, 4, 8, … windows, by G ← 2G + GG and D ← 2D + GD + DG, up to the `_level` that
        it leaves. A row's are repeated past its own `_longest`."""
        k, size = self._k, self._size
        for level in k.range(_LEVELS - 1):
            k.do("proceed", k.any(wanted := k.exp2_whole(k.real(level + 1)) <= self._longest.value))
            transition, added = self._matrices(level)
            for column in k.range(size):
                start = (level * size + column) * size
                own = self._transition.load(start, size)
                squared = [dot(row, own) for row in transition]
                changes = [(self._transition, self._library, own, squared)]
                if self._estimator:
                    error, rows = self._added.load(start, size), zip(transition, added, strict=True)
                    changes.append((self._added, k, error, [dot(g, error, dot(d, own)) for g, d in rows]))
                for numbers, library, old, products in changes:
                    pairs = zip(old, products, strict=True)
                    new = [library.where(wanted, flush(library, b + 2 * a), a) for a, b in pairs]
                    numbers.store(new, start + size**2)
            self._level.value = level + 1

    def _time_by_time(self, block: Block) -> None:
        """Takes each row to the window that holds the next time, and computes that time for all of them."""
        k, batch, count = self._k, self._batch, self._shape[0]
        k.call("square")
        asked, top = k.scratch(2, "integer", varying=False), self._level.value
        asked[0], asked[1] = 0, 0
        for _, output in batch.outputs():
            asked[k.maximum(0, k.minimum(output - count + 1, 1))] = 1
        for held, point, number in self._held_times(block):
            self._until.value = t = batch.times[number]
            for lower in k.range(top):
                self._level.value = top - lower
                with k.loop() as proceed:
                    proceed(k.any(self._can_advance(top - lower)))
                    k.call("advance")
            self._level.value = 0
            for _ in k.range(self._windows_to(t, self._index.value)):
                k.call("advance")
            for half, output in enumerate((Piece.position, Piece.velocity)):
                with k.when(asked[half] > 0):
                    window = self._run_network(self._index.value, self._state.load())
                    for i, piece in enumerate(window.pieces, half * count):
                        held[i * _HELD_TIMES + point] = self._answer(
                            output(piece, t * self._pace - window.index)
                        )
        self._sweeps.upcoming.value = k.where(
            self._t_last * self._paces.value < self._index.value + 1, np.inf, 0.0
        )

    def _held_times(self, block: Block) -> Iterator[tuple[Memory, Any, Any]]:
        """A loop over the times: where to hold the state, the time's place there, and its number. Results are
        held for a while, since memory is far quicker to write along a row."""
        k, batch, held = self._k, self._batch, self._k.scratch(self._size * _HELD_TIMES)
        for first in k.range(batch.points, step=_HELD_TIMES):
            times = k.minimum(batch.points - first, _HELD_TIMES)
            for point in k.range(times):
                yield held, point, first + point
                # The processor does not foresee writes that hop between rows.
                with k.when(k.equal(k.real(point), 8 * k.floor(k.real(point) / 8))):
                    for place, _ in batch.outputs():
                        for column in (k.lane(block.columns, lane) for lane in range(k.width)):
                            batch.values.prefetch(batch.offset(place, column) + first + point)
            for place, output in batch.outputs():
                for lane in k.range(block.used):
                    start = batch.offset(place, k.lane(block.columns, lane)) + first
                    for point in k.range(times):
                        batch.values[start + point] = held.peek(output * _HELD_TIMES + point, lane)

    def _collect(self, estimator: Estimator, moved: Any) -> None:
        """Stores the errors so far as the ordinary step keeps them."""
        k, peak, ends = self._k, self._peak.load(), estimator.largest(self._worst.load())
        # Within a window the error is at most that at an end, plus what the window adds by itself.
        inside = self._inside.load()
        worst = [end + k.where(moved, dot(inside[i :: len(ends)], peak), 0.0) for i, end in enumerate(ends)]
        position, velocity = halves(self._error.load())
        signed = position + [v / self._pace for v in velocity]
        self._store_errors(Errors(signed, worst, estimator.largest(peak), [0.0] * len(position)))

    def _close(self, estimator: Estimator) -> None:
        """Hands the last window, and the errors of those before it, to the ordinary step."""
        k, index = self._k, self._index.value
        self._collect(estimator, index > 0)
        self._next.store(self._state.load())
        self._index.value, self._counted.value = index - 1, self._t_last
        k.call("step")
        k.call("estimate carefully")

    def _matrices(self, level: Any) -> tuple[Matrix, Matrix]:
        """The rows of G and of D."""
        size = self._size
        transition, added = (x.load(level * size**2, size**2) for x in (self._transition, self._added))
        return [transition[i::size] for i in range(size)], [added[i::size] for i in range(size)]
