"""NumPy's functions in the operations of a graph. Each takes the graph, then nodes or plain numbers.

Whatever is not smooth is written with `less`, `below`, `floor` or `search`, so that it can be found.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from pinnpoint.codegen.graph import SMOOTH, Graph, Node, Table, dot, needed
from pinnpoint.errors import DefinitionError

_GROWING = ("exp", "expm1", "cosh", "sinh")
_HUGE = 1e280


def _direct(op: str) -> Callable[..., Any]:
    return lambda g, *operands: g.apply(op, *operands)


def _abs(g: Graph, x: Any) -> Any:
    return g.where(g.below(x), -x, x)


def _maximum(g: Graph, a: Any, b: Any) -> Any:
    return g.where(g.below(a - b), b, a)


def _minimum(g: Graph, a: Any, b: Any) -> Any:
    return g.where(g.below(a - b), a, b)


def _sign(g: Graph, x: Any) -> Any:
    return g.where(g.less(x, 0.0), -1.0, g.where(g.less(0.0, x), 1.0, 0.0))


def _differs(g: Graph, a: Any, b: Any) -> Any:
    return g.logical_or(g.less(a, b), g.less(b, a))


def _either(g: Graph, a: Any, b: Any) -> Any:
    return g.logical_and(g.logical_or(a, b), g.logical_not(g.logical_and(a, b)))


def _trunc(g: Graph, x: Any) -> Any:
    return g.where(g.less(x, 0.0), -g.floor(-x), g.floor(x))


def _divide(g: Graph, a: Any, b: Any) -> Any:
    """Far from its middle, 1/(1 + exp(x)) or 1/cosh(x)² overflows below the line, and its slope would be
    ∞/∞."""
    if _may_overflow(b) and not any(node.op in _GROWING for node in needed([a])):
        b = g.minimum(g.maximum(_uncancelled(g, b), -_HUGE), _HUGE)
    return g.divide(a, b)


def _uncancelled(g: Graph, x: Node) -> Any:
    """1 − exp(u) by expm1. Under a numerator that also passes 0, its rounding would be all of the slope."""
    if x.op == "subtract" and 1 in x.operands:
        first, last = x.operands
        if (other := last if first == 1 else first).op == "exp":
            return g.expm1(*other.operands) * (-1.0 if first == 1 else 1.0)
    return x


def _may_overflow(x: Any, depth: int = 4) -> bool:
    if type(x) is not Node or not depth:
        return False
    return x.op in _GROWING or any(_may_overflow(operand, depth - 1) for operand in x.operands)


def _arctan2(g: Graph, y: Any, x: Any) -> Any:
    """Its jump by 2π is written out, and what is left is smooth in each half plane."""
    behind = g.atan2(-y, -x) + g.where(g.less(y, 0.0), -math.pi, math.pi)
    return g.where(g.less(x, 0.0), behind, g.atan2(y, x))


def _clipped(g: Graph, x: Any, low: Any, high: Any) -> Any:
    return g.logical_and(g.logical_or(x, low), high)


UFUNCS: dict[str, Callable[..., Any]] = {
    **{getattr(np, op).__name__: _direct(op) for op in (*SMOOTH, "add", "subtract", "multiply")},
    **{op: _direct(op) for op in ("negative", "floor", "less")},
    **dict.fromkeys(("power", "float_power"), _direct("pow")),
    **dict.fromkeys(("positive", "conjugate"), lambda g, x: x),
    **dict.fromkeys(("absolute", "fabs"), _abs),
    **dict.fromkeys(("maximum", "fmax"), _maximum),
    **dict.fromkeys(("minimum", "fmin"), _minimum),
    **dict.fromkeys(("deg2rad", "radians"), lambda g, x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda g, x: x * (180 / math.pi)),
    "divide": _divide,
    "square": lambda g, x: x * x,
    "reciprocal": lambda g, x: g.divide(1.0, x),
    "hypot": lambda g, a, b: g.sqrt(a * a + b * b),
    "exp2": lambda g, x: g.exp(x * math.log(2)),
    "log2": lambda g, x: g.log(x) / math.log(2),
    "log10": lambda g, x: g.log(x) / math.log(10),
    "expit": lambda g, x: 0.5 + 0.5 * g.tanh(x / 2),
    "logaddexp": lambda g, a, b: _maximum(g, a, b) + g.log1p(g.exp(-_abs(g, a - b))),
    "arctan2": _arctan2,
    "clip": lambda g, x, low, high: _minimum(g, _maximum(g, x, low), high),
    "sign": _sign,
    "copysign": lambda g, a, b: _abs(g, a) * g.where(g.less(b, 0.0), -1.0, 1.0),
    "heaviside": lambda g, x, middle: g.where(g.less(x, 0.0), 0.0, g.where(g.less(0.0, x), 1.0, middle)),
    "ceil": lambda g, x: -g.floor(-x),
    "rint": lambda g, x: g.floor((x + 0.5) / 2) - g.floor((0.5 - x) / 2),  # A tie goes to the even side.
    "trunc": _trunc,
    "floor_divide": lambda g, a, b: g.floor(g.divide(a, b)),
    "remainder": lambda g, a, b: a - b * g.floor(g.divide(a, b)),
    "fmod": lambda g, a, b: a - b * _trunc(g, g.divide(a, b)),
    "greater": lambda g, a, b: g.less(b, a),
    "less_equal": lambda g, a, b: g.logical_not(g.less(b, a)),
    "greater_equal": lambda g, a, b: g.logical_not(g.less(a, b)),
    "not_equal": _differs,
    "equal": lambda g, a, b: g.logical_not(_differs(g, a, b)),
}
"""By NumPy's name. They take numbers, so a truth counts as 0 or 1."""
LOGIC: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("logical_and", "bitwise_and"), _direct("logical_and")),
    **dict.fromkeys(("logical_or", "bitwise_or"), _direct("logical_or")),
    **dict.fromkeys(("logical_not", "invert"), _direct("logical_not")),
    **dict.fromkeys(("logical_xor", "bitwise_xor"), _either),
}
ON_TRUTHS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("multiply", "minimum", "fmin"), _direct("logical_and")),
    **dict.fromkeys(("maximum", "fmax"), _direct("logical_or")),
    **dict.fromkeys(("absolute", "floor", "ceil", "trunc"), UFUNCS["positive"]),
    "clip": _clipped,
}
"""Those of `UFUNCS` that give a truth if they are given nothing else."""


def as_number(g: Graph, x: Any) -> Any:
    if type(x) is Node:
        return g.where(x, 1.0, 0.0) if x.kind == "truth" else x
    return float(x)


def as_truth(g: Graph, x: Any) -> Any:
    if type(x) is Node:
        return x if x.kind == "truth" else _differs(g, x, 0.0)
    return bool(x)


def interp(g: Graph, x: Any, knots: Sequence[Any], values: Sequence[Any], left: Any, right: Any) -> Any:
    """Piecewise-linear interpolation. Constant points are a table, whatever their number."""
    if len(knots) != len(values) or not knots:
        raise DefinitionError("np.interp needs as many values as points, and at least one.")
    gaps = [b - a for a, b in pairwise(knots)]
    if any(type(gap) is not Node and not gap >= 0 for gap in gaps):
        raise DefinitionError("np.interp needs its points in increasing order.")
    rises = (b - a for a, b in pairwise(values))
    slopes = [0.0, *(0.0 if gap == 0 else rise / gap for rise, gap in zip(rises, gaps, strict=True)), 0.0]
    origins, levels = [knots[0], *knots], [left, *values[:-1], right]
    if not any(type(item) is Node for item in (*origins, *levels, *slopes)):
        index = g.search(Table(knots), x)
        origin, level, slope = (g.lookup(Table(column), index) for column in (origins, levels, slopes))
        return level + slope * (x - origin)
    result = left
    for origin, level, slope in zip(origins[1:], levels[1:], slopes[1:], strict=True):
        result = g.where(g.less(x, origin), result, level + slope * (x - origin))
    return result


def solve(g: Graph, rows: list[list[Any]]) -> list[list[Any]]:
    """X for the rows of [A B], with AX = B: Gaussian elimination with pairwise pivoting (Sorensen, 1985)."""
    size = len(rows)
    for k in range(size):
        for i in range(k + 1, size):
            if rows[i][k] == 0:
                continue
            choose = partial(g.where, rows[k][k] == 0 or g.outweighs(rows[i][k], rows[k][k]))
            rows[k], rows[i] = list(map(choose, rows[i], rows[k])), list(map(choose, rows[k], rows[i]))
            factor = g.where(g.outweighs(rows[k][k], 0.0), g.divide(rows[i][k], rows[k][k]), 0.0)
            rows[i] = [below - factor * above for above, below in zip(rows[k], rows[i], strict=True)]
    found: list[list[Any]] = []
    for k in reversed(range(size)):
        rest = (b - dot(rows[k][k + 1 : size], [x[j] for x in found]) for j, b in enumerate(rows[k][size:]))
        found.insert(0, [g.divide(value, rows[k][k]) for value in rest])
    return found
