"""y′ = f(t, y, p) as a graph. Training, the kernels, the solvers and the checks all come from it."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from pinnpoint.codegen.dual import differentiate, differentiate_along, slope
from pinnpoint.codegen.graph import Graph, Node, depends, evaluate, needed


@dataclass(frozen=True, eq=False)
class Equation:
    """An expression is a node, or a plain number where it is constant."""

    graph: Graph
    t: Node
    state: list[Node]
    parameters: list[Node]
    segment: list[Node]
    """The signals' current segment, as a row of `signals.segments`. Empty if there are none."""
    rates: list[Any]
    """f."""
    initial: list[Any]
    """y at t = 0, from the parameters."""
    outputs: list[Any]
    direction: dict[Node, Node] = field(default_factory=dict)
    """In a sensitivity equation, the derivative of each of the original states and parameters."""
    copies: int = 0
    """How many sensitivities follow the original state."""

    def values(
        self, t: Any, state: Iterable[Any], parameters: Iterable[Any], segment: Iterable[Any] = ()
    ) -> dict[Node, Any]:
        """For `evaluate`. What the expressions do not use may be left empty."""
        values = {self.t: t}
        for symbols, given in ((self.state, state), (self.parameters, parameters), (self.segment, segment)):
            values.update(zip(symbols, given, strict=False))
        return values

    def function(self, expressions: Sequence[Any], library: Any) -> Callable[..., list[Any]]:
        """The expressions in a library's numbers, from the arguments of `values`."""
        return lambda *arguments: evaluate(expressions, self.values(*arguments), library)

    @cached_property
    def jacobian(self) -> list[list[Any]]:
        """∂f/∂y, by rows. Sparse forward mode: each node carries its derivatives by the states in it."""
        order, found = needed(self.rates), {y: {y: 1.0} for y in self.state}
        uses = Counter([*self.rates, *(operand for node in order for operand in node.operands)])
        for node in order:
            parts = [found.get(operand, {}) for operand in node.operands]
            if node.kind != "real" or not any(parts):
                continue
            # A long sum hands its derivatives on, and pays only for its last term's.
            summed = node.op in ("add", "subtract")
            own = {} if not summed else parts[0] if uses[node.operands[0]] == 1 else parts[0].copy()
            for y in dict.fromkeys(chain(*parts[summed:])):
                changes = [part.get(y, 0.0) for part in parts]
                own[y] = slope(self.graph, node.op, node, node.operands, changes)
                if own[y] == 0:
                    del own[y]
            found[node] = own
        return [[found.get(rate, {}).get(y, 0.0) for y in self.state] for rate in self.rates]

    @cached_property
    def sensitivity(self) -> "Equation":
        """Forward sensitivity: y together with s = ∂y/∂p along one direction d, where s′ = f_y s + f_p d.

        Its parameters are p and then d, and its outputs are the derivatives of this one's.
        """
        direction = {x: self.graph.symbol(("along", x.operands)) for x in (*self.state, *self.parameters)}
        return dataclasses.replace(
            self,
            state=self.state + [direction[y] for y in self.state],
            parameters=self.parameters + [direction[p] for p in self.parameters],
            rates=self.rates + differentiate(self.rates, direction),
            initial=self.initial + differentiate(self.initial, direction),
            outputs=differentiate(self.outputs, direction),
            direction=direction,
            copies=1,
        )

    def sensitivities(self, by: Sequence[int]) -> "Equation":
        """The same by each of these parameters at once, for an equation without switches. Its outputs are the
        derivatives of the state by each in turn, and then those of the derived outputs."""
        size, parts = len(self.state), [*self.rates, *self.initial, *self.outputs[len(self.state) :]]
        copies = [[self.graph.symbol(("by", i, y.operands)) for y in self.state] for i in by]
        directions = [
            dict(zip(self.state, s, strict=True)) | {self.parameters[i]: 1.0}
            for i, s in zip(by, copies, strict=True)
        ]
        found, state = differentiate_along(parts, directions), [y for copy in copies for y in copy]
        return dataclasses.replace(
            self,
            state=self.state + state,
            rates=self.rates + [x for line in found for x in line[:size]],
            initial=self.initial + [x for line in found for x in line[size : 2 * size]],
            outputs=state + [x for line in found for x in line[2 * size :]],
            copies=len(by),
        )

    @cached_property
    def is_linear(self) -> bool:
        """Whether f is a matrix times the state. The matrix may vary in time."""
        at_rest = evaluate(self.rates, dict.fromkeys(self.state, 0.0), self.graph)
        return is_affine(self.rates, self.state) and all(rate == 0 for rate in at_rest)

    @property
    def is_autonomous(self) -> bool:
        return not depends(self.rates, [self.t])


def is_affine(expressions: Sequence[Any], symbols: Sequence[Node]) -> bool:
    """Whether they are sums of multiples of these symbols, and of what does not depend on them."""
    moving = set(symbols)
    for node in needed(expressions):
        among = [operand in moving for operand in node.operands]
        if any(among):
            scaled = (node.op == "multiply" and not all(among)) or (node.op == "divide" and not among[1])
            if not (scaled or node.op in ("add", "subtract", "negative", "where")):
                return False
            moving.add(node)
    return True
