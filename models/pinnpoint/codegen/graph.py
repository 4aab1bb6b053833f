"""Expressions as a graph of typed nodes, in which an expression that is asked for twice is one node."""

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from pinnpoint.arrays import Array

Kind = Literal["real", "integer", "truth", "address"]

OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "pow": operator.pow,
    "negative": operator.neg,
    "abs": abs,
    "less": operator.lt,
    "less_equal": operator.le,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "below": lambda x: x < 0,
    "outweighs": lambda a, b: abs(a) > abs(b),
}
"""These need only Python's operators, and a library has the others under NumPy's names. The last two are
comparisons that say more: what `below` chooses is continuous, and what `outweighs` chooses is the same."""
SMOOTH = (
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("exp", "expm1", "log", "log1p", "sqrt", "cbrt"),
)
"""The differentiable functions of one argument."""
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("less", "less_equal", "equal", "any", "below", "outweighs"), "truth"),
    **dict.fromkeys(("to_integer", "count"), "integer"),
    **dict.fromkeys(("to_real", "lookup", "search"), "real"),
}
_ACROSS_LANES = ("any", "count", "largest", "lane")


class Table:
    """Constants that a graph looks up. Equal tables are one operand."""

    def __init__(self, values: Any) -> None:
        self.values: Array = np.array(values, float)
        self._key = self.values.tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self._key == other._key


def _operator(op: str, reflected: bool = False) -> Callable[["Node", Any], Any]:
    def method(self: "Node", other: Any) -> Any:
        if not isinstance(other, Node | float | int):
            return NotImplemented
        return self.graph.apply(op, other, self) if reflected else self.graph.apply(op, self, other)

    return method


class Node:
    """The result of one operation. Its operands are nodes, tables and plain numbers."""

    __slots__ = ("block", "graph", "id", "kind", "op", "operands", "varying")
    __array_ufunc__ = None  # so that NumPy's scalars leave the arithmetic to this class

    def __init__(self, graph: "Graph", op: str, operands: tuple[Any, ...], kind: Kind, varying: int) -> None:
        self.graph, self.op, self.operands, self.kind = graph, op, operands, kind
        self.varying = varying
        """In a program, the number of lanes if each has a value of its own, and otherwise 0."""
        self.id = next(graph.ids)
        """Greater than its operands'."""
        self.block: Any = None
        """In a program, where it is computed."""

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __lt__, __gt__ = _operator("less"), _operator("less", True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", True)
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")

    def __neg__(self) -> Any:
        return self.graph.apply("negative", self)

    def __abs__(self) -> Any:
        return self.graph.apply("abs", self)

    def __invert__(self) -> Any:
        return self.graph.apply("logical_not", self)

    def __bool__(self) -> bool:
        raise TypeError("A node has no value yet. Choose between values with where.")


class Graph:
    """Also the library of its own nodes: `graph.sin(x)` is `graph.apply("sin", x)`."""

    def __init__(self) -> None:
        self.ids = itertools.count()
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op.startswith("_"):
            raise AttributeError(op)
        return partial(self.apply, op)

    def symbol(self, name: Hashable) -> Node:
        return self.node("symbol", (name,))

    def apply(self, op: str, *operands: Any) -> Any:
        """Adding 0 or multiplying by 0 or 1 costs nothing, so sparse sums need no care."""
        first, last = operands[0], operands[-1]
        if type(first) is not Node and not any(type(operand) is Node for operand in operands):
            with np.errstate(all="ignore"):
                return getattr(NUMPY, op)(*operands).item()
        if op == "where":
            if type(first) is not Node:
                return operands[1] if first else last
            if operands[1] == last:
                return last
        elif len(operands) == 2 and (type(first) is not Node or type(last) is not Node):
            if (plain := _without_constant(op, first, last)) is not None:
                return plain
        elif op == "negative" and first.op == "negative":
            return first.operands[0]
        return self.node(op, operands)

    def node(self, op: str, operands: tuple[Any, ...]) -> Node:
        key = (op, *operands)
        if (found := self._nodes.get(key)) is not None:
            return found
        kind: Kind = "real"
        varying, block = 0, None
        for operand in operands:
            if type(operand) is Node:
                varying |= operand.varying
                kind = operand.kind if op != "where" or operand.kind != "truth" else kind
                if block is None or operand.block.depth > block.depth:
                    block = operand.block
        if op == "lane":
            kind = operands[0].kind
        node = Node(self, op, operands, _KINDS.get(op, kind), 0 if op in _ACROSS_LANES else varying)
        node.block = block
        return self._nodes.setdefault(key, node)


def _without_constant(op: str, left: Any, right: Any) -> Any:
    node, constant = (left, right) if type(left) is Node else (right, left)
    match op:
        case "add" if constant == 0:
            return node
        case "subtract" if constant == 0:
            return node if node is left else -node
        case "multiply" if constant in (0, 1, -1):
            return node if constant == 1 else -node if constant else constant
        case "divide" if left == 0 or right == 1:
            return left
        case "pow" if right in (0, 1):
            return left if right else 1.0
        case "logical_and":
            return node if constant else False
        case "logical_or":
            return True if constant else node
    return None


class Arrays:
    """NumPy or PyTorch as a library: every function also takes plain numbers, as float64."""

    def __init__(self, module: Any) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = OPERATORS.get(name) or getattr(self._module, name)
        return lambda *operands: function(*map(self._array, operands))

    def rounded(self, x: Any) -> Any:
        return self._array(x)

    def cbrt(self, x: Any) -> Any:
        x = self._array(x)
        return self._module.sign(x) * abs(x) ** (1 / 3)  # PyTorch has none.

    def equal(self, a: Any, b: Any) -> Any:
        return self._array(a) == b

    def search(self, table: Table, x: Any) -> Any:
        """How many entries of a sorted table are at most x."""
        entries = self._beside(table, x := self._array(x))
        return self._module.asarray(self._module.searchsorted(entries, x, side="right"), dtype=entries.dtype)

    def lookup(self, table: Table, index: Any) -> Any:
        index = self._array(index)
        return self._beside(table, index)[self._module.asarray(index, dtype=self._module.int64)]

    def _beside(self, table: Table, x: Any) -> Any:
        return self._module.asarray(table.values, device=x.device)

    def _array(self, x: Any) -> Any:
        if type(x) is bool:
            return self._module.asarray(x)
        return self._module.asarray(x, dtype=self._module.float64) if isinstance(x, float | int) else x


NUMPY = Arrays(np)


def needed(results: Iterable[Any]) -> list[Node]:
    """The nodes that these depend on, themselves included, each after its operands."""
    pending = [result for result in results if type(result) is Node]
    found = set(pending)
    while pending:
        for operand in pending.pop().operands:
            if type(operand) is Node and operand not in found:
                found.add(operand)
                pending.append(operand)
    return sorted(found, key=lambda node: node.id)


def depends(results: Iterable[Any], on: Iterable[Node]) -> bool:
    return not set(on).isdisjoint(needed(results))


def perform(library: Any, op: str, operands: Sequence[Any]) -> Any:
    if op in OPERATORS and not all(type(operand) in (float, int, bool) for operand in operands):
        return OPERATORS[op](*operands)
    # Python's own division and power raise where the library's give an infinity or NaN.
    return getattr(library, op)(*operands)


def evaluate(results: Sequence[Any], values: Mapping[Node, Any], library: Any) -> list[Any]:
    """The results in the numbers of any library, given values for symbols or other nodes. A symbol
    without one stands for itself."""
    known = dict(values)
    for node in needed(results):
        if node not in known and node.op != "symbol":
            operands = [known.get(x, x) if type(x) is Node else x for x in node.operands]
            known[node] = perform(library, node.op, operands)
    return [known.get(result, result) if type(result) is Node else result for result in results]


def horner(coefficients: Sequence[Any], u: Any) -> Any:
    """The polynomial with these coefficients, the constant first, for numbers of any kind."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * u + coefficient
    return total


def dot(left: Iterable[Any], right: Iterable[Any], total: Any = 0.0) -> Any:
    for a, b in zip(left, right, strict=True):
        total = total + a * b
    return total


def largest(library: Any, values: Iterable[Any]) -> Any:
    """Of magnitudes, pair by pair, so that no comparison waits for more than a few others."""
    items = list(values) or [0.0]
    for _ in range(math.ceil(math.log2(len(items)))):
        pairs = itertools.zip_longest(items[::2], items[1::2])
        items = [a if b is None else library.maximum(a, b) for a, b in pairs]
    return items[0]
