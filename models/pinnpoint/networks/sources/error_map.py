"""The error estimate: a measured bound for each cell of the domain and each span of time.

These networks are ten times worse at the corners of their domain than in its middle, so one envelope
for all rows would say little about most of them.
"""

import math

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.checkpoint import Checkpoint
from pinnpoint.networks.envelope import relative_error
from pinnpoint.query import Query
from pinnpoint.system import System

TENSOR = "error_map"
"""(bins, state, cells, cells, ...): the bound on each output up to the end of each equal part of
[0, t_max], with an axis of equal cells for each free parameter."""


class ErrorMap:
    def __init__(self, checkpoint: Checkpoint, system: System) -> None:
        bounds, domain = checkpoint.weights[TENSOR], checkpoint.manifest.domain
        self._axes = [
            (name, *domain.ranges[name].bounds, cells)
            for name, cells in zip(domain.free, bounds.shape[2:], strict=True)
        ]
        self._bounds = bounds.reshape(len(bounds), len(system.outputs), -1).astype(np.float64)
        self._t_max = domain.t_max or system.t_end
        self._floor = checkpoint.manifest.scale_floor
        self._system = system

    def estimate(self, query: Query) -> Array:
        cell = np.zeros(query.rows, np.intp)
        for name, low, high, cells in self._axes:
            place = np.minimum((query.parameters[name] - low) * (cells / (high - low)), cells - 1)
            cell = cell * cells + place.astype(np.intp)
        bins = len(self._bounds)
        bounds = self._bounds[min(bins - 1, math.floor(query.t_last / self._t_max * bins))]
        return relative_error(self._system, query, list(bounds.take(cell, axis=1)), None, self._floor)
