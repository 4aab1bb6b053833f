"""An error estimate for a network on a small, bounded domain, where every corner can be measured.

Training records the worst absolute error reached by each time, with a margin. A row's estimate is
that bound at its last time, over the row's own scale.
"""

import math

import numpy as np

from pinnpoint import measure
from pinnpoint.arrays import Array, Column
from pinnpoint.query import Query
from pinnpoint.system import System

TENSOR = "envelope"
"""(state, bins): the bound on each output up to the end of each equal part of [0, t_max]."""


def relative_error(
    system: System, query: Query, bounds: list[Column], peaks: Array | None, floor: float = 0.0
) -> Array:
    """(rows,): absolute `bounds` on the state as one relative error over the outputs asked for.

    A scale that is too small only makes the estimate safer, so the initial state and `peaks` suffice.
    """
    wanted = [system.outputs.index(output) for output in query.outputs]
    reached = np.empty((len(system.outputs), query.rows))
    for i, name in enumerate(system.initial_values):
        reached[i] = query.parameters[name]
    np.abs(reached, out=reached)
    for i, peak in zip(wanted, () if peaks is None else peaks, strict=False):
        np.maximum(reached[i], peak, out=reached[i])
    frequency = query.periods * (math.tau / query.t_last) if query.t_last else 0.0
    scales = measure.scales(reached, frequency, floor)
    estimate: Array = bounds[wanted[0]] / scales[wanted[0]]
    for i in wanted[1:]:
        np.maximum(estimate, bounds[i] / scales[i], out=estimate)
    return estimate


def bounds_at(envelope: Array, share: float) -> Array:
    """(state,): the bounds up to this share of t_max."""
    bins = envelope.shape[1]
    return envelope[:, min(bins - 1, math.floor(share * bins))]
