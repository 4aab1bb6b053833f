"""Finds the states that have fallen below the solver's absolute tolerance, and should then have grown.

Error control does not see such a state, and the long steps of a stiff method damp it even where it is
unstable. So solves at any tolerance agree that a population stays extinct, when in truth it comes back. Its
growth is exp ∫ α dt, where α is the spectral abscissa of the Jacobian among the states that are lost.
"""

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.codegen.graph import NUMPY, evaluate
from pinnpoint.engines.odeint.stretches import Row

_UNSEEN, _MOST_TIMES, _HARMLESS = 10.0, 64, 3.0
"""A state is lost below the first times its tolerance, and may grow by the exponential of the last."""


def regrowing(row: Row, t: Array, states: Array, tolerances: Array) -> Indices:
    """Of (state, times)."""
    small = np.abs(states) < _UNSEEN * tolerances[:, None]
    lost = small & np.logical_or.accumulate(~small, axis=1)
    lost = lost[:, 1:] & lost[:, :-1]
    if not len(which := np.flatnonzero(lost.any(axis=1))):
        return which
    # Each interval that is looked at stands for those up to the next.
    intervals = np.flatnonzero(lost.any(axis=0))
    firsts = np.unique(t[intervals].searchsorted(np.linspace(t[intervals[0]], t[intervals[-1]], _MOST_TIMES)))
    lengths, ends = np.add.reduceat(np.diff(t)[intervals], firsts), intervals[firsts] + 1
    jacobian, matrices = row.equation.jacobian, np.zeros((len(ends), len(which), len(which)))
    entries = {
        (a, b): jacobian[i][j]
        for a, i in enumerate(which)
        for b, j in enumerate(which)
        if jacobian[i][j] != 0
    }
    with np.errstate(all="ignore"):
        found = evaluate(list(entries.values()), row.values(t[ends], states[:, ends]), NUMPY)
    for (a, b), entry in zip(entries, found, strict=True):
        matrices[:, a, b] = entry
    kept = lost[which][:, ends - 1].T
    matrices = np.where(np.isfinite(matrices) & kept[:, :, None] & kept[:, None], matrices, 0.0)
    diagonal = np.einsum("tii->ti", matrices)
    gershgorin = (np.abs(matrices).sum(axis=1) + diagonal - np.abs(diagonal)).max(axis=1)
    if np.maximum(gershgorin, 0) @ lengths < _HARMLESS:
        return which[:0]
    growth = np.cumsum(np.append(0, np.linalg.eigvals(matrices).real.max(axis=1) * lengths))
    return which if (growth - np.minimum.accumulate(growth)).max() > _HARMLESS else which[:0]
