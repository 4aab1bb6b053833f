"""A cheaper network for a loose tolerance, cut from the trained one.

The network was trained on the Legendre coefficients of the acceleration in a window. Only the first two
reach the window's end, so the error from dropping the highest ones stays within its window, and may be as
large as the tolerance. The error from dropping a small weight adds up along a row, and must be far less.
Nothing rests on these rules but speed, since a reduction's own residual gives its estimate.
"""

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from pinnpoint.arrays import Array, Tensors
from pinnpoint.engines.windows.architecture import WindowArchitecture

LEVELS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
"""The tolerances that a network may be reduced to. Each costs a compile."""
MOST_PERIODS = 25
"""Over more, the dropped weights add up to the tolerance in most rows that are not damped."""
_WITHIN, _ADDING_UP, _LOOSER = 0.4, 5e-6, 400
_FEWEST = 5
"""With fewer coefficients the estimate would sample the first dropped polynomial at its zeros."""
_UNRESOLVED = 12
"""Times the cut. Fewer Gauss points also mistake some of the dropped terms for the first two."""


def to_powers(size: int) -> Array:
    """From Legendre coefficients of the acceleration to the position's, of u², u³ and so on."""
    matrix = np.zeros((size, size))
    for k in range(size):
        powers = Legendre.basis(k, [0, 1]).convert(kind=Polynomial).coef.astype(float).round()
        matrix[k, : k + 1] = powers / np.arange(1, k + 2) / np.arange(2, k + 3)
    return matrix


def legendre_weights(tensors: Tensors) -> Array:
    weights: Array = tensors["weights"] @ np.linalg.inv(to_powers(tensors["weights"].shape[2]))
    return weights


def reduced(
    architecture: WindowArchitecture, tensors: Tensors, level: float
) -> tuple[WindowArchitecture, Tensors]:
    weights, cut = legendre_weights(tensors), _ADDING_UP * level
    k = np.arange(weights.shape[2])
    # Each coordinate's weights are in its own unit. The integral of Pₖ is at most about 1 / (4k + 2).
    shares = np.abs(weights) / np.maximum(np.abs(weights).max(axis=(0, 2), keepdims=True), 1e-300)
    size = 1 + k[(shares.max(axis=(0, 1)) / (4 * k + 2) > _WITHIN * level) | (k < _FEWEST)].max().item()
    kept = np.where(shares > cut * np.where(k < 2, 1, _LOOSER), weights, 0)[..., :size]
    used = kept.any(axis=(1, 2))
    rule = {
        "nodes": size // 2 + 2 if size < len(k) else architecture.nodes,
        "resolution": max(_UNRESOLVED * cut, architecture.resolution),
    }
    parts = {"units": tensors["units"][used], "weights": kept[used] @ to_powers(size)}
    return architecture.model_copy(update=rule), parts
