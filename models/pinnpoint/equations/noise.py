"""Tells an output that is only rounding noise, as one that is 0 by symmetry is, from one that is small.

It has no digits of its own, so its error is taken relative to the terms that cancel in it. Their size is
Wilkinson's running bound: the expression again, with every sum a sum of magnitudes.
"""

from collections.abc import Sequence
from typing import Any

from pinnpoint.codegen.dual import differentiate
from pinnpoint.codegen.graph import Node, evaluate, needed
from pinnpoint.equations.equation import Equation

_NOISE = 1e-12
"""A peak below this share of the terms is noise."""


class Noise:
    """Its lists hold the states, and then the equation's outputs."""

    def __init__(self, equation: Equation) -> None:
        g, rates = equation.graph, equation.rates
        self._span = g.symbol("span")
        self._noise = {y: g.symbol(("noise", y.operands)) for y in equation.state}
        # A state gathers its rate's noise over the span, or until it forgets.
        decays = (differentiate([rate], {y: 1.0})[0] for rate, y in zip(rates, equation.state, strict=True))
        memories = [1 / (1 / self._span + abs(decay)) for decay in decays]
        weights = [*memories, *[1.0] * len(equation.outputs)]
        expressions = [*rates, *equation.outputs]
        self._terms = [size * weight for size, weight in zip(term_sizes(expressions), weights, strict=True)]
        passed_on = differentiate(expressions, self._noise)
        self._inherited = [abs(size) * weight for size, weight in zip(passed_on, weights, strict=True)]
        self._states = {y: i for i, y in enumerate(equation.state)}
        self._outputs = equation.outputs

    def terms(self, library: Any, values: dict[Node, Any], span: Any) -> list[Any]:
        """At one point. Callers keep the largest that they meet."""
        return evaluate(self._terms, values | {self._span: span}, library)

    def scales(
        self, library: Any, values: dict[Node, Any], span: Any, terms: Sequence[Any], peaks: Sequence[Any]
    ) -> list[Any]:
        """The size of its terms for each one that is noise, or is fed by nothing but noise. Otherwise 0."""

        def if_noise(sizes: Sequence[Any]) -> list[Any]:
            return [
                library.where(peak < _NOISE * size, size, 0.0)
                for size, peak in zip(sizes, peaks, strict=True)
            ]

        given = dict(zip(self._noise.values(), if_noise(terms), strict=False))
        inherited = evaluate(self._inherited, values | given | {self._span: span}, library)
        scales = if_noise([library.maximum(*sizes) for sizes in zip(inherited, terms, strict=True)])
        outputs = zip(self._outputs, scales[len(given) :], strict=True)
        return scales[: len(given)] + [
            scales[self._states[y]] if y in self._states else s for y, s in outputs
        ]


def term_sizes(expressions: Sequence[Any]) -> list[Any]:
    """Each expression with every sum a sum of magnitudes."""
    sizes: dict[Any, Any] = {}

    def size(x: Any) -> Any:
        return sizes[x] if x in sizes else abs(x)

    for node in needed(expressions):
        first, last = node.operands[0], node.operands[-1]
        if node.op in ("add", "subtract"):
            sizes[node] = size(first) + size(last)
        elif node.op == "multiply" and not (first in sizes and last in sizes):
            # |a| |x| is one step of a sum, where |a x| would be three.
            if first in sizes or last in sizes or type(first) is not type(last):
                sizes[node] = size(first) * size(last)
        elif node.op == "multiply":
            sizes[node] = node.graph.maximum(size(first) * abs(last), abs(first) * size(last))
        elif node.op == "divide" and first in sizes:
            sizes[node] = size(first) / abs(last)
        elif node.op == "negative":
            sizes[node] = size(first)
        elif node.op == "where":
            sizes[node] = node.graph.where(first, *map(size, node.operands[1:]))
    return [size(expression) for expression in expressions]
