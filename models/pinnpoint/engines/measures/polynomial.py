"""Roots, bounds and integrals of a polynomial on [0, 1], with a polynomial of its own in each lane."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from pinnpoint.codegen.graph import dot, horner
from pinnpoint.codegen.program import Program

LAST_NEWTON_STEP, _MOST_ITERATIONS = 1e-7, 60


def derivative(coefficients: Sequence[Any]) -> list[Any]:
    return [j * c for j, c in enumerate(coefficients)][1:]


def end_slope(k: Program, coefficients: Sequence[Any]) -> tuple[Any, Any]:
    """The slope at 1, and whether it surely has one sign all along: it keeps near its chord, since |uʲ − u|
    is at most (j − 1)/j^(j/(j − 1))."""
    start, end = coefficients[1], dot(range(1, len(coefficients)), coefficients[1:])
    weights = [(j + 1) * (j - 1) / j ** (j / (j - 1)) for j in range(2, len(coefficients) - 1)]
    return end, (start * end > 0) & (
        k.minimum(abs(start), abs(end)) > dot(weights, map(abs, coefficients[3:]))
    )


def restricted(coefficients: Sequence[Any], a: Any, b: Any) -> list[Any]:
    """The part from a to b, stretched over [0, 1]: Horner's Taylor shift, and then a scaling."""
    c = list(coefficients)
    for i in range(len(c) - 1):
        for j in reversed(range(i, len(c) - 1)):
            c[j] = c[j] + a * c[j + 1]
    return [x * (b - a) ** j for j, x in enumerate(c)]


def means(coefficients: Sequence[Any]) -> tuple[Any, Any]:
    """Of the polynomial and of its square: its first coefficient in the orthonormal Legendre basis, and the
    sum of all their squares."""
    orders = range(len(coefficients))
    legendre = [
        dot(
            [math.sqrt(2 * n + 1) * math.perm(j, n) / math.perm(j + n + 1, n + 1) for j in orders[n:]],
            coefficients[n:],
        )
        for n in orders
    ]
    return legendre[0], dot(legendre, legendre)


def bernstein(coefficients: Sequence[Any]) -> list[Any]:
    """The coefficients in Bernstein's basis. The polynomial stays between the least and the largest."""
    degree = len(coefficients) - 1
    return [
        dot([math.comb(i, j) / math.comb(degree, j) for j in range(i + 1)], coefficients[: i + 1])
        for i in range(degree + 1)
    ]


def most_roots(k: Program, coefficients: Sequence[Any]) -> Any:
    """Descartes' rule: there are no more than the Bernstein coefficients have changes of sign."""
    return sum(k.where(a * b <= 0, 1.0, 0.0) for a, b in itertools.pairwise(bernstein(coefficients)))


def root(
    k: Program,
    coefficients: Sequence[Any],
    ends: Sequence[Any],
    values: Sequence[Any],
    wanted: Any,
    last_step: Any = LAST_NEWTON_STEP,
) -> Any:
    """Between two ends, at which the values differ in sign. Newton's method from the secant's root, with
    bisection wherever it would leave the bracket. A lane stops by itself, whatever the others need."""
    (a, b), (before, after), slopes = ends, values, derivative(coefficients)
    share = k.maximum(k.minimum(before / (before - after), 1.0), 0.0)
    u, low, high = k.variable(a + (b - a) * share), k.variable(a), k.variable(b)
    moving = k.variable(k.where(wanted, 1.0, 0.0))
    for _ in k.range(_MOST_ITERATIONS):
        here, goes = u.value, moving.value > 0
        value = horner(coefficients, here)
        passed = value * after > 0
        low.value, high.value = k.where(passed, low.value, here), k.where(passed, here, high.value)
        newton = here - value / horner(slopes, here)
        inside = (newton >= low.value) & (newton <= high.value)
        new = k.where(inside, newton, (low.value + high.value) * 0.5)
        u.value = k.where(goes, new, here)
        goes &= abs(new - here) > k.where(inside, last_step, 1e-15)
        moving.value = k.where(goes, 1.0, 0.0)
        k.do("proceed", k.any(goes))
    return u.value
