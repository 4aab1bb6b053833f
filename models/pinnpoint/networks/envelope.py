"""An error estimate for a network on a small, bounded domain, where every corner can be measured.

Training records the worst absolute error reached by each time, with a margin. A row's estimate is
that bound at its last time, over the row's own scale.
"""

import math

from pinnpoint.arrays import Array

TENSOR = "envelope"
"""(state, bins): the bound on each output up to the end of each equal part of [0, t_max]."""


def bounds_at(envelope: Array, share: float) -> Array:
    """(state,): the bounds up to this share of t_max."""
    bins = envelope.shape[1]
    return envelope[:, min(bins - 1, math.floor(share * bins))]
