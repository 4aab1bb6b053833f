"""A graph with memory, loops and named routines: one kernel, for any printer.

A program runs on `width` lanes in step, as in ISPC's model. A value is uniform, or varying: one for each
lane. Control flow is uniform, and lanes differ through `where`. A width of 1 is plain scalar code. A part
of a program may be `narrowed` to fewer lanes, and then takes only uniform values from the rest.

An expression is computed in the innermost block that one of its operands belongs to, so whatever is
constant in a loop or a routine is computed once, ahead of it. Only loads and stores keep their order.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pinnpoint.codegen.elementary import EXPANSIONS
from pinnpoint.codegen.graph import OPERATORS, Graph, Kind, Node

_MIXED = {"add", "subtract", "multiply", "divide", "less", "less_equal", "maximum", "minimum"}


@dataclass(eq=False)
class Block:
    depth: int
    statements: list["Statement"] = field(default_factory=list)


@dataclass(eq=False)
class Statement:
    """`store`, `store_lanes`, `when`, `loop`, `proceed` (leaves its loop unless true), `routine` or
    `call`."""

    id: int
    op: str
    operands: tuple[Any, ...]
    body: Block | None = None
    width: int = 1


class Program(Graph):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = self._line = width
        self.main = self._block = Block(0)
        self.arguments: dict[str, Node] = {}
        self.workspace_size = 0
        """In numbers of 8 bytes, like every index."""
        self.stored: dict[tuple[Memory, int], Any] = {}
        """What the workspace is known to hold here, which saves loading it."""
        self.lanes = self.pinned("lanes", (), "integer", varying=True)
        """0, 1, 2, ..."""

    def apply(self, op: str, *operands: Any) -> Any:
        first, last = operands[0], operands[-1]
        if type(first) is not Node and type(last) is not Node:
            return super().apply(op, *operands)
        if op in ("below", "outweighs"):
            return OPERATORS[op](*operands)
        if op in _MIXED and _is_whole(first) != _is_whole(last):
            first, last = operands = self.real(first), self.real(last)
        if op in ("add", "multiply") and _is_whole(first) and _is_whole(last):
            return self._index(op, *(operands if type(first) is Node else operands[::-1]))
        if op in ("add", "subtract") and type(first) is type(last) is Node and first.kind == "real":
            return self._sum(op, first, last)
        if op == "add" and (product := first if type(first) is Node else last).op == "multiply":
            if product.kind == "real" and (constant := last if product is first else first):
                return self.node("multiply_add", (*product.operands, constant))
        elif op == "divide" and type(first) is Node and last != 1:
            if type(last) is not Node or last.block.depth < first.block.depth:
                return first * self.apply("divide", 1.0, last)
        elif (op == "lane" and not (type(first) is Node and first.varying)) or (
            op == "rounded" and first.op != "multiply"
        ):
            return first
        elif op in EXPANSIONS and (last not in (0, 1) if op in ("pow", "search") else first.varying):
            expanded = EXPANSIONS[op](self, *operands)
            return self.node(op, operands) if expanded is None else expanded
        return super().apply(op, *operands)

    def _index(self, op: str, left: Node, right: Any) -> Any:
        """Keeps a constant term outermost, where it becomes part of an address and costs nothing."""
        (a, m), (b, n) = _split(left), _split(right)
        if op == "add":
            return super().apply(op, super().apply(op, a, b), m + n)
        if type(right) is Node or not right:
            return super().apply(op, left, right)
        return super().apply("add", super().apply(op, a, n), m * n)

    def _sum(self, op: str, left: Node, right: Node) -> Node:
        """Products are fused into sums here and not by a compiler, so that one formula of the same
        `rounded` numbers gives the same digits wherever it stands."""
        if right.op == "multiply":
            a, b = right.operands
            return self.node("multiply_add", (a if op == "add" else -a, b, left))
        if left.op == "multiply":
            return self.node("multiply_add", (*left.operands, right if op == "add" else -right))
        return self.node(op, (left, right))

    def real(self, x: Any) -> Any:
        return self.node("to_real", (x,)) if type(x) is Node and x.kind == "integer" else x

    def pinned(self, op: str, operands: tuple[Any, ...], kind: Kind, varying: int) -> Node:
        """A node that is computed here and now, as a load must be."""
        node = Node(self, op, operands, kind, self.width if varying else 0)
        node.block = self._block
        return node

    def argument(self, name: str, kind: Kind = "integer") -> Node:
        node = self.arguments[name] = self.pinned("argument", (name,), kind, varying=False)
        node.block = self.main
        return node

    def array(self, name: str, kind: Kind = "real") -> "Memory":
        """An argument that is an array of the caller's."""
        return Memory(self, self.argument(name, "address"), kind, varying=False)

    def scratch(self, size: int, kind: Kind = "real", varying: bool = True) -> "Memory":
        """Part of the workspace. It holds anything until it is written."""
        memory = Memory(self, self.workspace_size, kind, varying)
        self.workspace_size += -(-size * (self.width if varying else 1) // self._line) * self._line
        return memory

    def variable(self, value: Any = None, kind: Kind = "real", varying: bool = True) -> "Memory":
        memory = self.scratch(1, kind, varying)
        if value is not None:
            memory.value = value
        return memory

    def do(self, op: str, *operands: Any, body: Block | None = None) -> None:
        self._block.statements.append(Statement(next(self.ids), op, operands, body, self.width))

    @contextmanager
    def _nested(self, op: str, operands: list[Any]) -> Iterator[None]:
        outer = self._block
        self._block = body = Block(outer.depth + 1)
        self.stored.clear()
        yield
        self._block = outer
        self.stored.clear()
        if op != "when" or operands[0] is not False:
            self.do(op, *operands, body=body)

    @contextmanager
    def narrowed(self, width: int) -> Iterator[None]:
        whole = self.width, self.lanes
        self.width = width
        self.lanes = self.pinned("lanes", (), "integer", varying=True)
        yield
        self.width, self.lanes = whole

    def when(self, condition: Any) -> Any:
        """`with program.when(uniform condition):`"""
        return self._nested("when", [condition])

    @contextmanager
    def loop(self) -> Iterator[Callable[[Any], None]]:
        """Repeats its body. That is given `proceed(condition)`, which leaves the loop unless it holds."""
        with self._nested("loop", []):
            yield lambda condition: self.do("proceed", condition)

    def counting(self, start: Any, step: Any) -> Iterator[Node]:
        """`for i in program.counting(0, 1):` is a loop that only `proceed` ends."""
        operands: list[Any] = []
        with self._nested("loop", operands):
            operands += self.pinned("counter", (), "integer", varying=False), start, step
            yield operands[0]

    def range(self, stop: Any, start: Any = 0, step: int = 1) -> Iterator[Any]:
        for index in self.counting(start, step):
            self.do("proceed", index < stop)
            yield index

    def routine(self, name: str) -> Any:
        """`with program.routine(name):` defines one. It sees the values around its definition."""
        return self._nested("routine", [name])

    def call(self, name: str) -> None:
        self.stored.clear()
        self.do("call", name)


def _split(index: Any) -> tuple[Any, int]:
    """Into the rest and a constant term."""
    if type(index) is int:
        return 0, index
    return index.operands if index.op == "add" and type(index.operands[1]) is int else (index, 0)


def _is_whole(x: Any) -> bool:
    return x.kind == "integer" if type(x) is Node else type(x) is int


class Memory:
    """Numbers at an address, or at a place in the workspace. If `varying`, each element is a whole vector.
    Otherwise a varying index gathers or scatters."""

    def __init__(self, program: Program, base: Node | int, kind: Kind, varying: bool) -> None:
        self._program, self._base, self._kind, self._varying = program, base, kind, varying
        self._width = program.width

    def __getitem__(self, index: Any) -> Any:
        program = self._program
        if type(index) is int and (self, index) in program.stored:
            return program.stored[self, index]
        if self._varying:
            return self.load_lanes(index * program.width)
        loaded = program.pinned(
            "load", (self._base, index), self._kind, type(index) is Node and index.varying
        )
        if type(index) is int and type(self._base) is int:
            program.stored[self, index] = loaded
        return loaded

    def __setitem__(self, index: Any, value: Any) -> None:
        if self._varying:
            self.store_lanes(index * self._program.width, value)
        else:
            self._store("store", index, value, True)
        same = type(value) is Node and (value.kind, bool(value.varying)) == (self._kind, self._varying)
        if same and type(index) is int and type(self._base) is int:
            self._program.stored[self, index] = self._program.rounded(value)

    @property
    def value(self) -> Any:
        return self[0]

    @value.setter
    def value(self, value: Any) -> None:
        self[0] = value

    def load_lanes(self, start: Any, mask: Any = True) -> Node:
        """A number in each lane, from `start` on. Lanes outside the mask are not read, and hold 0."""
        return self._program.pinned("load_lanes", (self._base, start, mask), self._kind, varying=True)

    def store_lanes(self, start: Any, value: Any, mask: Any = True) -> None:
        self._store("store_lanes", start, value, mask)

    def scatter(self, index: Any, value: Any, mask: Any) -> None:
        self._store("store", index, value, mask)

    def peek(self, index: Any, lane: Any) -> Node:
        """One lane of an element."""
        place = index * self._width + lane
        return self._program.pinned("load", (self._base, place), self._kind, varying=False)

    def poke(self, index: Any, lane: Any, value: Any) -> None:
        self._store("store", index * self._width + lane, value, True)

    def prefetch(self, index: Any) -> None:
        self._program.do("prefetch", self._base, index)

    def _store(self, op: str, index: Any, value: Any, mask: Any) -> None:
        program = self._program
        if op == "store_lanes" and type(index) is int:
            program.stored.pop((self, index // program.width), None)
        else:
            for key in [key for key in program.stored if key[0] is self]:
                del program.stored[key]
        program.do(
            op, self._base, index, program.real(value) if self._kind == "real" else value, mask, self._kind
        )
