"""Finds where a solve has stayed on an unstable equilibrium that the true solution leaves.

Error control does not see a distance from it that is below the tolerance, and the long steps of a stiff
method damp that distance. So solves at any tolerance agree that a population stays extinct, when in truth it
comes back. The distance grows by exp ∫ α dt, where α is the Jacobian's spectral abscissa.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.codegen.graph import NUMPY, evaluate
from pinnpoint.engines.odeint.stretches import Row

_UNSEEN, _SAMPLES, _HARMLESS = 10.0, 24, 5.0
"""A state rests within the first times its tolerance. Errors may grow by the exponential of the last."""


class Instability(NamedTuple):
    longest: float = math.inf
    """The step that would follow it."""
    resting: Indices = np.empty(0, np.intp)
    """The states that should not have stayed at 0."""
    growth: float = 0.0
    """Of the distance from any equilibrium that was kept."""


def instability(row: Row, t: Array, states: Array, tolerance: float, sizes: Array) -> Instability:
    """Of (state, times)."""
    ends = np.unique(t.searchsorted(np.linspace(0, t[-1], _SAMPLES + 1)).clip(max=len(t) - 1))
    lengths, sampled = np.diff(t[ends]), states[:, ends[1:]]
    if not len(lengths):
        return Instability()
    unseen = _UNSEEN * tolerance * (sizes[:, None] + np.abs(sampled))
    # A state that has never been other than 0 is exactly at its equilibrium.
    begun = np.logical_or.accumulate(states != 0, axis=1)[:, ends[1:]]
    rests = (np.abs(np.diff(states[:, ends])) < unseen) & begun
    if not (row.was_stiff or rests.any()):
        return Instability()
    # What is left of a state that has died away may have the wrong sign, and look unstable.
    matrices = _jacobians(row, t[ends[1:]], np.where(np.abs(sampled) < unseen, 0.0, sampled))
    diagonal = np.einsum("tii->ti", matrices)
    gershgorin = (np.abs(matrices).sum(axis=1) + diagonal - np.abs(diagonal)).max(axis=1)
    if _growth(gershgorin, lengths) < _HARMLESS or _growth(rates := _abscissa(matrices), lengths) < _HARMLESS:
        return Instability()
    # One sample alone may have fallen within a quick jump.
    lasting = np.minimum(rates[1:], rates[:-1])
    longest = 1 / lasting.max() if row.was_stiff and _growth(lasting, lengths[1:]) > _HARMLESS else math.inf

    def among(chosen: Any) -> Array:
        """The others may hold them, as a controller does."""
        found: Array = np.minimum(rates, _abscissa(matrices * (chosen.T[:, :, None] & chosen.T[:, None])))
        return found

    if (growth := _growth(among(rests), lengths)) < _HARMLESS:
        return Instability(longest)
    # A tighter absolute tolerance finds the distance from 0, but from elsewhere it is lost in rounding.
    own = among(at_zero := rests & (np.abs(sampled) < unseen))
    resting = at_zero[:, own > 0].any(axis=1) & (_growth(own, lengths) > 0.5 * growth)
    return Instability(longest, np.flatnonzero(resting), math.exp(min(growth, 700)))


def _jacobians(row: Row, t: Array, states: Array) -> Array:
    """(times, state, state)"""
    matrices = np.zeros((len(t), len(states), len(states)))
    entries = {
        (i, j): x for i, line in enumerate(row.equation.jacobian) for j, x in enumerate(line) if x != 0
    }
    with np.errstate(all="ignore"):
        found = evaluate(list(entries.values()), row.values(t, states), NUMPY)
    for (i, j), entry in zip(entries, found, strict=True):
        matrices[:, i, j] = entry
    return np.where(np.isfinite(matrices), matrices, 0.0)


def _abscissa(matrices: Array) -> Array:
    """Less its rounding, which a conserved quantity's eigenvalue of 0 would gather over a long span."""
    found: Array = np.linalg.eigvals(matrices).real.max(axis=1) - 1e-14 * np.abs(matrices).max(axis=(1, 2))
    return found


def _growth(rates: Array, lengths: Array) -> float:
    """The largest integral of the rate, over any stretch."""
    total = np.cumsum(np.append(0, rates * lengths))
    return float((total - np.minimum.accumulate(total)).max())
