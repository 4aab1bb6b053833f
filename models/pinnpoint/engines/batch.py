"""What every kernel is given, and how it takes rows and times from that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.codegen.compiler import address, integer, lanes
from pinnpoint.codegen.dual import Dual, slope_of, value_of
from pinnpoint.codegen.graph import Node
from pinnpoint.codegen.program import Memory, Program

_IN_ORDER = address(np.arange(2**14))
_SORTED_TOGETHER = 1024


class Batch:
    """A kernel's first arguments. `arguments` makes them."""

    def __init__(self, program: Program) -> None:
        self.program = k = program
        self.table, self._columns = k.array("table"), k.argument("columns")
        self._order, self._count = k.array("order", "integer"), k.argument("count")
        self.times, self.points = k.array("times"), k.argument("points")
        self._wanted = k.array("wanted", "integer")
        self.values, self.estimate = k.array("values"), k.array("estimate")
        self._start, self.rows = k.argument("start"), k.argument("rows")
        self.by = k.argument("by")
        """The parameter to differentiate by."""

    def blocks(self, in_order: bool = False) -> Iterator["Block"]:
        """A loop over the rows, one in each lane."""
        k = self.program
        for first in k.range(self._count, step=k.width):
            used = k.minimum(self._count - first, k.width)
            yield Block(self, first if in_order else self._order[first + k.minimum(k.lanes, used - 1)], used)

    def groups(self, size: int) -> Iterator[Callable[[], Iterator[tuple[Any, "Block"]]]]:
        """A loop over groups of up to `size` blocks. Each gives a loop over its blocks and their numbers."""
        k = self.program
        for start in k.range(self._count, step=size * k.width):

            def blocks(start: Any = start) -> Iterator[tuple[Any, "Block"]]:
                for number in k.range(size):
                    left = self._count - (first := start + number * k.width)
                    k.do("proceed", left > 0)
                    used = k.minimum(left, k.width)
                    yield number, Block(self, self._order[first + k.minimum(k.lanes, used - 1)], used)

            yield blocks

    def outputs(self) -> Iterator[tuple[Any, Any]]:
        """A loop over the outputs asked for: each one's place in the reply, and in the system."""
        for place in self.program.range(self._wanted[0]):
            yield place, self.output(place)

    def output(self, place: Any) -> Any:
        return self._wanted[place + 1]

    def place(self, line: Any, column: Any) -> Any:
        """Where a row is in `values`, if that has no axis of times."""
        return line * self.rows + self._start + column

    def offset(self, place: Any, column: Any) -> Any:
        """Where a row's first time is in `values`."""
        return self.place(place, column) * self.points


class Block:
    """Rows in lanes. Spare lanes repeat a row, or in a block of rows in order hold 0."""

    def __init__(self, batch: Batch, columns: Node, used: Node) -> None:
        self._batch, self.used = batch, used
        self.live = batch.program.lanes < used
        self._columns = self.first = columns
        self.columns = (
            columns if columns.varying else columns + batch.program.minimum(batch.program.lanes, used - 1)
        )
        """Of the table."""

    def read(self, line: Any) -> Any:
        return self._load(self._batch.table, line * self._batch._columns)

    def write(self, line: Any, value: Any) -> None:
        self._store(self._batch.table, line * self._batch._columns, value)

    def parameters(self, count: int, derivative: bool = False) -> list[Any]:
        """For a derivative, as dual numbers."""
        values = [self.read(i) for i in range(count)]
        pairs = zip(values, self.direction(count), strict=True)
        return [Dual(self._batch.program, *pair) for pair in pairs] if derivative else values

    def direction(self, count: int) -> list[Any]:
        k = self._batch.program
        return [k.where(k.equal(self._batch.by, i), 1.0, 0.0) for i in range(count)]

    @property
    def estimate(self) -> Any:
        return self._load(self._batch.estimate, self._batch._start)

    @estimate.setter
    def estimate(self, value: Any) -> None:
        self._store(self._batch.estimate, self._batch._start, value)

    def _load(self, memory: Memory, start: Any) -> Any:
        index = start + self._columns
        return memory[index] if self._columns.varying else memory.load_lanes(index, self.live)

    def _store(self, memory: Memory, start: Any, value: Any) -> None:
        (memory.scatter if self._columns.varying else memory.store_lanes)(
            start + self._columns, value, self.live
        )


def arguments(
    table: Array,
    order: Indices | None,
    t: Array,
    wanted: Any,
    values: Array,
    estimate: Array,
    start: int,
    by: int,
) -> tuple[Any, ...]:
    """`table` has a line for each parameter, and a column for each row of `values`, (outputs, rows, times),
    from `start` on. `order` lists the columns to answer; by default, all."""
    width = table.shape[1]
    columns, count, points, first, rows, along = _integers(
        width, width if order is None else len(order), len(t), start, len(estimate), by
    )
    listed = _IN_ORDER if order is None else address(order)
    return (
        address(table),
        columns,
        listed,
        count,
        address(t),
        points,
        wanted,
        address(values),
        address(estimate),
        first,
        rows,
        along,
    )


@lru_cache(maxsize=256)
def _integers(*numbers: int) -> tuple[Any, ...]:
    return tuple(map(integer, numbers))


def output_lists(names: Sequence[str]) -> Callable[[tuple[str, ...]], Any]:
    """From a query's outputs to the argument `wanted`: their number, then their indices."""
    return cache(lambda outputs: address(np.array([len(outputs), *map(names.index, outputs)])))


def alike_together(lengths: Array) -> Indices | None:
    """An order for rows, since a block takes as long as its longest. Neighbours stay near in memory."""
    if len(lengths) <= 8:
        return None
    # The leading bits of a float are its logarithm: here sixteen classes to each doubling.
    classes = lengths.view(np.int64) >> 48
    keys = np.minimum(classes[classes.argmax()] - classes, 1023) + (
        np.arange(len(lengths)) & -_SORTED_TOGETHER
    )
    order: Indices = keys.astype(np.uint16).argsort(kind="stable")
    return order


class Sweeps:
    """Takes each row of a block through the sorted times. A row's times are computed side by side, a time
    in each lane, so that they are written along the row."""

    def __init__(self, batch: Batch, block: Block) -> None:
        self._batch, self._block, k = batch, block, batch.program
        self._cursors, self._listed = k.scratch(1, "integer"), k.scratch(k.width, "integer", varying=False)
        self.upcoming = k.scratch(1)
        """Each row's next time, or infinity."""
        self.width = min(k.width, lanes())
        """The times in a sweep. More than a register holds would mostly be computed in vain."""

    def rewind(self) -> None:
        self._cursors.value = 0
        self.upcoming.value = self._batch.program.where(self._block.live, self._batch.times[0], np.inf)

    def rows(self, due: Callable[[Any, Any], Any]) -> Iterator["Sweep"]:
        """A loop over the vectors of times that rows have to write. `due(t, lane)` says which they have."""
        batch, k, count = self._batch, self._batch.program, self._block.used - self._block.used
        # Listing the rows first takes no branch, where one for each lane would be guessed wrong half the
        # time.
        for lane in range(k.width):
            self._listed[count] = lane
            count = k.where(due(self.upcoming.peek(0, lane), lane), count + 1, count)
        with k.narrowed(self.width):
            for entry in k.range(count):
                lane = self._listed[entry]
                column = k.lane(self._block.columns, lane)
                for index in k.counting(self._cursors.peek(0, lane), k.width):
                    inside = k.lanes < batch.points - index
                    t = batch.times.load_lanes(index, inside)
                    held = inside & due(t, lane)
                    self._cursors.poke(0, lane, index + k.count(held))
                    yield Sweep(batch, lane, column, index, t, inside, held)
                    k.do("proceed", k.equal(k.count(held), k.width))
                reached = self._cursors.peek(0, lane)
                upcoming = batch.times[k.minimum(reached, batch.points - 1)]
                self.upcoming.poke(0, lane, k.where(reached < batch.points, upcoming, np.inf))


@dataclass
class Sweep:
    """Times of one row from `index` on, of which `held` says which are due."""

    batch: Batch
    lane: Node
    column: Node
    index: Node
    t: Node
    inside: Node
    held: Node

    def write(self, place: Any, value: Any) -> None:
        """Values past those that are due are overwritten by a later sweep."""
        k, values, start = self.batch.program, self.batch.values, self._start(place)
        fits = self.index + k.width <= self.batch.points
        with k.when(fits):
            values.store_lanes(start, value)
        with k.when(~fits):  # a masked store is slow on some processors
            values.store_lanes(start, value, self.inside)

    def written(self, place: Any) -> Node:
        return self.batch.values.load_lanes(self._start(place), self.inside)

    def _start(self, place: Any) -> Any:
        return self.batch.offset(place, self.column) + self.index


class Numbers:
    """Part of the workspace, for dual numbers if there is a `derivative`."""

    def __init__(self, program: Program, size: int, derivative: bool = False) -> None:
        self._program, self._size = program, size
        self._parts = [program.scratch(size) for _ in range(1 + derivative)]

    def load(self, start: Any = 0, count: int | None = None) -> list[Any]:
        return [self._joined([part[start + i] for part in self._parts]) for i in range(count or self._size)]

    def store(self, values: Sequence[Any], start: Any = 0) -> None:
        for i, value in enumerate(values):
            for part, number in zip(self._parts, (value_of(value), slope_of(value)), strict=False):
                part[start + i] = number

    def peek(self, index: Any, lane: Any) -> Any:
        return self._joined([part.peek(index, lane) for part in self._parts])

    def _joined(self, parts: list[Any]) -> Any:
        return Dual(self._program, *parts) if parts[1:] else parts[0]
