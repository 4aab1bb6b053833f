"""Networks in which time enters only the last layer: trajectories = features(row) @ shapes(times)."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.codegen.compiler import WIDTH, Kernel, address, integer, lanes, real
from pinnpoint.codegen.dual import Duals, slope_of
from pinnpoint.codegen.graph import dot, largest
from pinnpoint.codegen.program import Memory, Program
from pinnpoint.engines import Answer, Network
from pinnpoint.engines.batch import Batch, Block, arguments, output_lists
from pinnpoint.engines.derivative_check import DerivativeCheck
from pinnpoint.engines.factors import Factors
from pinnpoint.equations.system import System
from pinnpoint.requests.query import Query
from pinnpoint.threads import for_row_ranges

_POINTS_AT_ONCE, _FEW_TERMS = 2048, 8
# Shares of the last time at which to look for a row's scale. No period divides them all, and a scale
# that comes out too small only makes the estimate safer.
PROBES = np.array([0.0, 0.17, 0.41, 0.73, 1.0])


class Separable:
    def __init__(self, system: System, factors: Factors, scale_floor: float) -> None:
        self._system, self._factors, self._floor = system, factors, scale_floor
        self._names, self._wanted = list(system.defaults), output_lists(system.outputs)
        state, self._features, size = factors.mixing.shape
        # The shapes are a product too, with eight features in place of eight rows.
        padded = np.pad(factors.mixing, ((0, 0), (0, -self._features % WIDTH), (0, 0)))
        self._mixing = padded.reshape(state, -1, WIDTH, size).transpose(0, 1, 3, 2).copy()
        self._shapes_kernel, self._kernel = self._compile_shapes(), self._compile(derivative=False)
        self._recent = functools.lru_cache(maxsize=16)(self._for_times)

    @functools.cached_property
    def _derivatives(self) -> tuple[Kernel, DerivativeCheck]:
        inputs = self._factors.inputs(dict(zip(self._names, self._system.equation.parameters, strict=True)))
        return self._compile(derivative=True), DerivativeCheck(self._system, inputs)

    def on(self, device: str) -> Network:
        from pinnpoint.engines.gpu.separable import Products

        return Products(self._system, self._factors, self, device)

    def evaluate(self, query: Query) -> Answer:
        rows, t = query.rows, query.t
        values = np.empty((1 + len(query.gradient), len(query.outputs), rows, len(t)))
        answer = Answer(values, np.empty(rows), np.zeros(rows) if query.gradient else None)
        if rows == 1 and len(t) <= _POINTS_AT_ONCE:
            self._work(query, answer, self._recent(t.tobytes(), 0, query.t_last, query.outputs), True, 0, 1)
            return answer
        for begin in range(0, len(t), _POINTS_AT_ONCE):
            part = t[begin : begin + _POINTS_AT_ONCE]
            shapes = self._recent(part.tobytes(), begin, query.t_last, query.outputs)
            work = functools.partial(self._work, query, answer, shapes, begin + len(part) == len(t))
            for_row_ranges(work, rows, 5e-10 * values.size * len(part) / len(t), query.stop)
        return answer

    def _work(
        self, query: Query, answer: Answer, shapes: tuple[Any, ...], last: bool, start: int, stop: int
    ) -> None:
        table, t, wanted, values, estimate = (
            query.table(start, stop),
            query.t,
            shapes[0],
            answer.values,
            answer.estimate,
        )
        self._kernel.direct(*arguments(table, None, t, wanted, values, estimate, start, -1), *shapes[1])
        for i, name in enumerate(query.gradient, 1):
            kernel, check = self._derivatives
            given = arguments(table, None, t, wanted, values[i], estimate, start, self._names.index(name))
            kernel.direct(*given, *shapes[1])
            if last:
                check(given, answer, query)

    def _for_times(
        self, times: bytes, begin: int, t_last: float, outputs: tuple[str, ...]
    ) -> tuple[Any, Any]:
        """The argument `wanted`, and the last arguments: the shapes, what the estimate needs (the last time,
        and the shapes at the probes), and where these times lie among the query's."""
        shapes = self._shapes(np.frombuffer(times).copy(), self._system.layout.indices(outputs))
        probes = self._shapes(PROBES * t_last, range(len(self._mixing)))
        return self._wanted(outputs), (
            shapes,
            real(t_last),
            probes,
            integer(begin),
            integer(begin + len(times) // 8),
        )

    def _shapes(self, t: Array, outputs: Sequence[int]) -> Any:
        """(outputs, tiles of times, features, lanes), aligned to the cache's lines."""
        memory = np.empty(len(outputs) * -(-len(t) // WIDTH) * self._features * WIDTH + 8)
        shapes, mixing = address(memory[-memory.ctypes.data % 64 // 8 :]), self._mixing[list(outputs)]
        self._shapes_kernel(address(t), len(t), -(-len(t) // WIDTH), address(mixing), len(outputs), shapes)
        return shapes

    def _compile_shapes(self) -> Kernel:
        k, (_, blocks, size, _), features = Program(WIDTH), self._mixing.shape, self._features
        times, points, tiles = k.array("times"), k.argument("points"), k.argument("tiles")
        mixing, outputs, shapes = k.array("mixing"), k.argument("outputs"), k.array("shapes")
        basis = k.scratch(size)
        for tile in k.range(tiles):
            first = _tile_start(k, tile, points)
            for i, value in enumerate(
                self._factors.basis(k, times.load_lanes(first, k.lanes < points - first))
            ):
                basis[i] = value
            for output in k.range(outputs):
                for block in k.range(blocks):
                    start = (output * blocks + block) * size * WIDTH
                    products = _product(functools.partial(_entry, mixing, start), basis.__getitem__, size)
                    target = ((output * tiles + tile) * features + block * WIDTH) * WIDTH
                    _store_rows(k, shapes, target, WIDTH, features - block * WIDTH, products)
        return Kernel(k)

    def _compile(self, derivative: bool) -> Kernel:
        k, size = Program(WIDTH), self._features
        batch, shapes = Batch(k), k.array("shapes")
        bounds, probes = self._factors.bounds(k, k.argument("last time", "real")), k.array("probes")
        begin, library, equation = k.argument("begin"), Duals(k) if derivative else k, self._system.equation
        points = k.argument("end") - begin
        tiles, features = k.to_integer((points + (WIDTH - 1.0)) * (1 / WIDTH)), k.scratch(size)

        def probed(i: int, p: int) -> Any:
            return dot(
                [features[j] for j in range(size)], [probes[(i * size + j) * WIDTH + p] for j in range(size)]
            )

        for block in batch.blocks(in_order=True):
            parameters = block.parameters(len(self._names), derivative)
            initial = equation.function(equation.initial, library)(0.0, (), parameters)
            found = self._factors.features(library, dict(zip(self._names, parameters, strict=True)), initial)
            for i, feature in enumerate(found):
                features[i] = slope_of(feature) if derivative else feature
            if not derivative:
                block.estimate = estimate(batch, self._system, self._floor, parameters, bounds, probed)
            self._write(batch, block, features, shapes, tiles, begin, points)
        return Kernel(k)

    def _write(
        self,
        batch: Batch,
        block: Block,
        features: Memory,
        shapes: Memory,
        tiles: Any,
        begin: Any,
        points: Any,
    ) -> None:
        # A tile's sums stay in registers, so it has half the rows where each of them takes two.
        k, size, rows = batch.program, self._features, lanes()
        for place, _ in batch.outputs():
            for first in k.range(block.used, step=rows):
                left = functools.partial(_feature, features, first)
                for tile in k.range(tiles):
                    source = (place * tiles + tile) * (size * WIDTH)
                    products = _product(left, functools.partial(_vector, shapes, source), size, rows)
                    target = batch.offset(place, block.first + first) + begin + _tile_start(k, tile, points)
                    # A small product mostly waits for memory, as the processor does not foresee writes that
                    # hop between rows. So it is told of the next block's.
                    for row in range(WIDTH, WIDTH + rows) if size <= _FEW_TERMS else ():
                        batch.values.prefetch(target + row * batch.points)
                    for condition, mask in ((points >= WIDTH, True), (points < WIDTH, k.lanes < points)):
                        with k.when(condition):
                            _store_rows(
                                k, batch.values, target, batch.points, block.used - first, products, mask
                            )


def estimate(
    batch: Batch,
    system: System,
    floor: float,
    parameters: list[Any],
    bounds: list[list[Any]],
    probed: Callable[[int, int], Any],
) -> Any:
    """The largest bound over its scale. `probed(i, p)` is a state at one of the `PROBES`."""
    k, layout, equation = batch.program, system.layout, system.equation
    row = equation.function([*system.formula(system.fastest_frequency.function), *equation.initial], k)
    frequency, *initial = row(0.0, (), parameters)
    sizes = [
        1.0,
        *(largest(k, (abs(initial[i]) for i in part)) for part in (layout.positions, layout.velocities)),
    ]
    worst, asked = k.variable(0.0), k.scratch(len(initial), "integer", varying=False)
    for i in range(len(initial)):
        asked[i] = 0
    for _, output in batch.outputs():
        asked[output] = 1
    for group in layout.groups[: layout.group_of[len(initial) - 1] + 1]:
        with k.when(sum(asked[i] for i in group) > 0):
            peaks = [largest(k, (abs(probed(i, p)) for p in range(len(PROBES)))) for i in range(len(initial))]
            error = largest(k, (dot(sizes, bounds[i]) for i in group))
            worst.value = k.maximum(worst.value, error / layout.scales(k, peaks, floor, frequency)[group[0]])
    return worst.value


def _tile_start(k: Program, tile: Any, points: Any) -> Any:
    """The last tile overlaps the one before it, so that none reaches past the end of a row."""
    return k.maximum(k.minimum(tile * WIDTH, points - WIDTH), 0)


def _entry(memory: Memory, start: Any, i: int, lane: int) -> Any:
    return memory[start + (i * WIDTH + lane)]


def _feature(features: Memory, first: Any, i: int, row: int) -> Any:
    return features.peek(i, first + row)


def _vector(memory: Memory, start: Any, i: int) -> Any:
    return memory.load_lanes(start + i * WIDTH)


def _product(
    left: Callable[[int, int], Any], right: Callable[[int], Any], size: int, rows: int = WIDTH
) -> list[Any]:
    """A tile of a matrix product: for each of its rows, Σᵢ left(i, row) · right(i)."""
    totals: list[Any] = [0.0] * rows
    # The first terms are the largest, and adding those last loses the fewest digits.
    for i in reversed(range(size)):
        vector = right(i)
        totals = [total + left(i, row) * vector for row, total in enumerate(totals)]
    return totals


def _store_rows(
    k: Program, memory: Memory, start: Any, stride: Any, count: Any, rows: list[Any], mask: Any = True
) -> None:
    """Rows past `count` land on the last, which is written after them."""
    for row in reversed(range(len(rows))):
        memory.store_lanes(start + (k.minimum(count - 1, row) * stride if row else 0), rows[row], mask)
