"""An error estimate for a network on a small, bounded domain, where every corner can be measured.

Training records the worst absolute error reached by each time, with a margin. A row's estimate is
that bound at its last time, over the row's own scale.
"""

import math

import numpy as np

from pinnpoint import measure
from pinnpoint.arrays import Array, Column
from pinnpoint.checkpoint import Checkpoint
from pinnpoint.query import Query
from pinnpoint.system import System

TENSOR = "envelope"
"""(state, bins): the bound on each output up to the end of each equal part of [0, t_max]."""


class Envelope:
    def __init__(self, checkpoint: Checkpoint, system: System) -> None:
        self._bounds = checkpoint.weights[TENSOR]
        self._t_max = checkpoint.manifest.domain.t_max or system.t_end
        self._floor = checkpoint.manifest.scale_floor
        self._system = system

    def estimate(self, query: Query, peaks: Array | None = None) -> Array:
        """`peaks` is (outputs, rows): magnitudes that the outputs are known to reach."""
        bins = self._bounds.shape[1]
        bounds = self._bounds[:, min(bins - 1, math.floor(query.t_last / self._t_max * bins))]
        return relative_error(self._system, query, bounds.tolist(), peaks, self._floor)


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
