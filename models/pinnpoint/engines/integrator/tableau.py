"""The coefficients of DOP853, and the form of its dense output."""

from collections.abc import Sequence
from typing import Any

from pinnpoint.codegen.compiler import remembered


def _from_scipy() -> list[Any]:
    from scipy.integrate import DOP853  # This takes as long as all the rest of a command.

    nodes = [*DOP853.C.tolist(), 1.0, *DOP853.C_EXTRA.tolist()]
    weights = [*DOP853.A.tolist(), DOP853.B.tolist(), *DOP853.A_EXTRA.tolist()]
    third = DOP853.B - DOP853.E3[: DOP853.n_stages]
    return [DOP853.n_stages, nodes, weights, DOP853.E5.tolist(), third.tolist(), DOP853.D.tolist()]


END, C, A, FIFTH_ORDER_ERROR, THIRD_ORDER, DENSE = remembered("dop853", _from_scipy)
"""`END` is the stage at the new state, which is also the next step's first. `DENSE` gives G₃ to G₆."""
QUADRATURE = [b * (1 - c) for b, c in zip(A[END], C, strict=False)]
"""∫ y dt over a step is h (y + h Σ qₛ kₛ)."""
DEGREE = 7
"""Of the dense output."""


def nested(terms: Sequence[Any], u: Any) -> Any:
    """The dense output's mean slope over the share u of a step, G₀ + (1 − u)(G₁ + u (G₂ + …))."""
    total = terms[-1]
    for j in reversed(range(len(terms) - 1)):
        total = total * (u if j % 2 else 1 - u) + terms[j]
    return total
