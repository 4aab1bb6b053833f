"""Finds the states that have come to rest within the solver's tolerance, and should then have left.

Error control does not see how far such a state is from its equilibrium, and the long steps of a stiff method
damp that distance even where it is unstable. So solves at any tolerance agree that a population stays
extinct, when in truth it comes back. The distance grows by exp ∫ α dt, where α is the Jacobian's spectral
abscissa.
"""

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.codegen.graph import NUMPY, evaluate
from pinnpoint.engines.odeint.stretches import Row

_UNSEEN, _MOST_TIMES, _HARMLESS = 10.0, 64, 3.0
"""A state rests within the first times its tolerance, and may grow by the exponential of the last."""


def regrowing(row: Row, t: Array, states: Array, tolerance: float, sizes: Array) -> Indices:
    """Of (state, times)."""
    unseen = _UNSEEN * tolerance * (sizes[:, None] + np.abs(states[:, 1:]))
    moves = np.abs(np.diff(states)) >= unseen
    rests = ~moves & np.logical_or.accumulate(moves, axis=1) & (np.diff(t) > 1e-6 * t[-1])
    if not len(which := np.flatnonzero(rests.any(axis=1))):
        return which
    # Each interval that is looked at stands for those up to the next.
    intervals = np.flatnonzero(rests.any(axis=0))
    firsts = np.unique(t[intervals].searchsorted(np.linspace(t[intervals[0]], t[intervals[-1]], _MOST_TIMES)))
    lengths, ends = np.add.reduceat(np.diff(t)[intervals], firsts), intervals[firsts] + 1
    kept = rests[which][:, ends - 1].T
    matrices = _jacobians(row, which, t[ends], states[:, ends]) * (kept[:, :, None] & kept[:, None])
    diagonal = np.einsum("tii->ti", matrices)
    gershgorin = (np.abs(matrices).sum(axis=1) + diagonal - np.abs(diagonal)).max(axis=1)
    if _growth(gershgorin, lengths) < _HARMLESS or _growth(own := _abscissa(matrices), lengths) < _HARMLESS:
        return which[:0]
    # The other states may hold them, as a controller does.
    whole = _abscissa(_jacobians(row, np.arange(len(states)), t[ends], states[:, ends]))
    return which[:0] if _growth(np.minimum(own, whole), lengths) < _HARMLESS else which


def _jacobians(row: Row, which: Indices, t: Array, states: Array) -> Array:
    """(times, which, which)"""
    jacobian, matrices = row.equation.jacobian, np.zeros((len(t), len(which), len(which)))
    entries = {
        (a, b): jacobian[i][j]
        for a, i in enumerate(which)
        for b, j in enumerate(which)
        if jacobian[i][j] != 0
    }
    with np.errstate(all="ignore"):
        found = evaluate(list(entries.values()), row.values(t, states), NUMPY)
    for (a, b), entry in zip(entries, found, strict=True):
        matrices[:, a, b] = entry
    return np.where(np.isfinite(matrices), matrices, 0.0)


def _abscissa(matrices: Array) -> Array:
    found: Array = np.linalg.eigvals(matrices).real.max(axis=1)
    return found


def _growth(rates: Array, lengths: Array) -> float:
    """The largest integral of the rate, over any stretch."""
    total = np.cumsum(np.append(0, rates * lengths))
    return float((total - np.minimum.accumulate(total)).max())
