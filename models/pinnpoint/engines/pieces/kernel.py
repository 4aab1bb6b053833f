"""A head's forward pass and its estimate, written out for a CPU. The weights are data, so one program serves
every head and part.

Each layer is a matrix product in tiles of eight by eight. Time enters through `shapes`, the last layer at the
times asked for, which is made once for a grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pinnpoint.codegen.compiler import lanes
from pinnpoint.codegen.dual import Duals, slope_of, value_of
from pinnpoint.codegen.graph import dot, largest
from pinnpoint.codegen.program import Memory, Program
from pinnpoint.engines.batch import Batch, Block
from pinnpoint.engines.legendre import polynomials
from pinnpoint.engines.pieces.architecture import MOST_DEGREE, SHAPE_DEGREE
from pinnpoint.equations.system import System

_BLOCKS = 16
"""Of rows, which go through one state's weights while those are in the cache."""
LINE = ("state", "place", "width", "probe width")
"""The whole numbers that tell `Forward` what to do for a state. Its place in the reply is −1 if it only
shares a scale with one that is there."""


@dataclass(frozen=True)
class Sizes:
    """The most that a program has room for."""

    units: int
    rank: int
    width: int
    coefficients: int


class Products:
    def __init__(self, k: Program, most_rows: int) -> None:
        self._k, self._totals = k, k.scratch(most_rows)

    def __call__(
        self, left: tuple[Memory, Any], right: tuple[Memory, Any], size: Any, start: Sequence[Any]
    ) -> list[Any]:
        """A tile: for each row, start + Σⱼ left[j, row] · right[j, :], over a multiple of eight terms. Each
        factor is a memory and a place in it."""
        k, totals, rows = self._k, self._totals, len(start)

        def eight(first: Any, sums: dict[int, Any]) -> dict[int, Any]:
            a, b = left[1] + first * rows, right[1] + first * k.width
            for j in range(k.width):
                vector = right[0].load_lanes(b + j * k.width)
                sums = {row: total + left[0][a + (j * rows + row)] * vector for row, total in sums.items()}
            return sums

        # The sums stay in registers, so half as many are taken at once where each needs two.
        together = lanes() if k.width > lanes() else rows
        for some in (range(rows)[i : i + together] for i in range(0, rows, together)):
            for row, total in eight(0, {row: start[row] for row in some}).items():
                totals[row] = total
            for first in k.range(size, k.width, k.width):
                # Sums that start afresh do not wait for the last eight's.
                for row, total in eight(first, dict.fromkeys(some, 0.0)).items():
                    totals[row] = totals[row] + total
        return [totals[row] for row in range(rows)]


class Encoder:
    """A head as far as w, which is all that depends on the row. It takes `Layers.arguments`, and keeps z and
    the initial state, or their derivatives, for several blocks of rows."""

    def __init__(
        self, k: Program, name: str, system: System, inputs: Sequence[str], most: Sizes, blocks: int
    ) -> None:
        self._k, self._system, self._inputs, self._product = k, system, inputs, Products(k, k.width)
        self._maps, self._shape, self._latent, self._mixing = (
            k.array(name + x) for x in ("maps", "shape", "latent", "mixing")
        )
        self._indices = k.array(name + "indices", "integer")
        self._by, self._degree, self._units, self._rank, self.width = (
            k.argument(name + x) for x in ("by", "degree", "units", "rank", "width")
        )
        self._tables, self._initial = (
            k.scratch(len(inputs) * (MOST_DEGREE + 1)),
            k.scratch(blocks * len(system.state)),
        )
        self._hidden, self._z, self.w = (
            k.scratch(size * k.width, varying=False) for size in (most.units, blocks * most.rank, most.width)
        )

    def encode(self, block: Block, slot: Any) -> Any:
        """Returns what multiplies the head's bounds, and the most that this could be."""
        k, system, width, by = self._k, self._system, self._k.width, self._by
        parameters = dict(
            zip(system.defaults, block.parameters(len(system.defaults), derivative=True), strict=True)
        )
        initial = system.equation.function(system.equation.initial, Duals(k))(0.0, (), parameters.values())
        for i, y in enumerate(initial):
            self._initial[slot * len(initial) + i] = k.where(by < 0, value_of(y), slope_of(y))
        gain, exponent, tables = 0.0, 0.0, self._tables
        for j, name in enumerate(self._inputs):
            (middle, stretch, logarithmic), p = (self._maps[3 * j + i] for i in range(3)), parameters[name]
            x = (k.where(logarithmic > 0, k.log(p.value), p.value) - middle) * stretch
            gain += p.slope * stretch / k.where(logarithmic > 0, p.value, 1.0)
            first, terms = j * (MOST_DEGREE + 1), range(SHAPE_DEGREE + 1)
            tables[first], tables[first + 1] = 1.0, x
            for i in k.range(first + self._degree + 1, first + 2):
                tables[i] = 2 * x * tables[i - 1] - tables[i - 2]
            exponent += dot(
                (self._shape[j * len(terms) + i] for i in terms), (tables[first + i] for i in terms)
            )
        gain = k.where(by < 0, 1.0, gain)
        for unit in k.range(self._units):
            product = gain
            for j in range(len(self._inputs)):
                product *= tables[self._indices[unit * len(self._inputs) + j]]
            self._hidden.store_lanes(unit * width, product)
        for first in k.range(self._rank, step=width):
            z = self._product(
                (self._latent, first * self._units), (self._hidden, 0), self._units, [0.0] * width
            )
            self._store(self._z, slot * self._rank + first, z)
        return gain * k.minimum(k.exp(exponent), 1.0), gain

    def mix(self, slot: Any, state: Any, count: Any) -> Any:
        """Sets the first of a state's w, and returns its initial value."""
        k, z = self._k, (self._z, slot * self._rank * self._k.width)
        for first in k.range(count, step=k.width):
            weights = self._mixing, (state * self.width + first) * self._rank
            self._store(self.w, first, self._product(weights, z, self._rank, [0.0] * k.width))
        return self._initial[slot * len(self._system.state) + state]

    def _store(self, memory: Memory, first: Any, vectors: list[Any]) -> None:
        for i, vector in enumerate(vectors):
            memory.store_lanes(first * self._k.width + i * self._k.width, vector)


def write_shapes(k: Program, size: int) -> None:
    """From a head's `series`, of `size` coefficients, to (tiles, width, lanes). Each lane of a tile has its
    own state and piece, `places`, and its share of the way through that piece, or −1 at t = 0."""
    series, places, shares = k.array("series"), k.array("places", "integer"), k.array("shares")
    shapes, tiles, width = k.array("shapes"), k.argument("tiles"), k.argument("width")
    for tile in k.range(tiles):
        for lane in k.range(k.width):
            share, first = shares[tile * k.width + lane], places[tile * k.width + lane] * (size * width)
            # The series vanish at 0 only to rounding, and the initial state is to hold exactly.
            basis = [k.where(share < 0, 0.0, value) for value in polynomials(size, share)]
            for j in k.range(width, step=k.width):
                terms = (series.load_lanes(first + i * width + j) for i in range(size))
                shapes.scatter((tile * width + j + k.lanes) * k.width + lane, dot(basis, terms), True)


class Forward:
    """Takes a `Batch`'s arguments, an `Encoder`'s, those of `Layers.grid`, and an array for each row's
    multiple of the bounds. The batch's outputs are the states' `LINE`s. It raises the estimates that it
    finds."""

    def __init__(self, k: Program, system: System, inputs: Sequence[str], most: Sizes) -> None:
        self._k, self._batch, self._product = k, Batch(k), Products(k, k.width)
        self._encoder = Encoder(k, "head's ", system, inputs, most, _BLOCKS)
        self._shapes, self._widths, self._probes = (
            k.array("shapes"),
            k.array("widths", "integer"),
            k.array("probes"),
        )
        self._limits, self._tiles = k.array("limits"), k.argument("tiles")
        self._begin, self._points, spreads = (
            k.argument("begin"),
            k.argument("count of times"),
            k.array("spreads"),
        )
        self._spreads, self._gains, self._peaks, self._worst = (k.scratch(_BLOCKS) for _ in range(4))
        self._columns, self._lanes = k.scratch(_BLOCKS, "integer"), k.scratch(1)
        for blocks in self._batch.groups(_BLOCKS):
            for slot, block in blocks():
                self._spreads[slot], self._gains[slot] = self._encoder.encode(block, slot)
                self._peaks[slot], self._worst[slot], self._columns[slot] = 0.0, block.estimate, block.columns
            for line, _ in self._batch.outputs():
                state, place, width, probe_width = (
                    self._batch.output(len(LINE) * line + i) for i in range(len(LINE))
                )
                for slot, _ in blocks():
                    initial = self._encoder.mix(slot, state, width)
                    with k.when(probe_width > 0):
                        self._judge(slot, line, initial, probe_width)
                    with k.when(place >= 0):
                        self._write(slot, line, place, initial)
            for slot, block in blocks():
                block.estimate = self._worst[slot]
                spreads.scatter(block.columns, self._spreads[slot], True)

    def _judge(self, slot: Any, line: Any, initial: Any, width: Any) -> None:
        """A group's bound over its scale. That is looked for at a few probes, with the first few of w and
        less what the rest could add, so it is never too large. The bound comes with a group's last member;
        others have −1."""
        k, encoder = self._k, self._encoder
        bound, slack, floor = (self._limits[3 * line + i] for i in range(3))
        found = self._product(
            (self._probes, line * encoder.width * k.width), (encoder.w, 0), width, [initial] * k.width
        )
        peak = k.maximum(largest(k, map(abs, found)) - slack * self._gains[slot], abs(initial))
        peak, error = k.maximum(peak, self._peaks[slot]), bound * self._spreads[slot]
        error = k.where(bound > 0, error / k.maximum(peak - error, floor), 0.0)
        finite = k.equal(found[0] - found[0], 0.0)
        self._worst[slot] = k.maximum(self._worst[slot], k.where(finite & (error >= 0), error, float("inf")))
        self._peaks[slot] = k.where(bound < 0, peak, 0.0)

    def _write(self, slot: Any, line: Any, place: Any, initial: Any) -> None:
        k, batch, encoder, points = self._k, self._batch, self._encoder, self._points
        self._lanes.value = initial
        starts = [self._lanes.peek(0, row) for row in range(k.width)]
        rows = [batch.offset(place, self._columns.peek(slot, row)) + self._begin for row in range(k.width)]
        for condition, mask in ((points >= k.width, True), (points < k.width, k.lanes < points)):
            with k.when(condition):
                for tile in k.range(self._tiles):
                    index = line * self._tiles + tile
                    shapes = self._shapes, index * encoder.width * k.width
                    found = self._product((encoder.w, 0), shapes, self._widths[index], starts)
                    # The last tile overlaps the one before it, so that none reaches past the end of a row.
                    first = k.maximum(k.minimum(tile * k.width, points - k.width), 0)
                    for row, value in zip(rows, found, strict=True):
                        batch.values.store_lanes(row + first, value, mask)
                    # The processor does not foresee writes that hop between rows. These are the next block's.
                    for row in rows:
                        batch.values.prefetch(row + first + k.width * batch.points)
