"""The ways to answer a row: the networks that a checkpoint can hold, the integrator and `odeint`.

A kind of network is a module here with `load(trained, system) -> Network`. It is imported only when a
checkpoint needs it, so that a model on the tuned path never waits for PyTorch.
"""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pinnpoint.arrays import Array, Tensors
from pinnpoint.equations.system import System
from pinnpoint.requests.domain import Domain
from pinnpoint.requests.query import Query

KINDS = {
    "windows": "windows",
    "box": "box",
    "pieces": "pieces",
    "plane_wave": "plane_wave",
    "sources": "published",
}
"""The module for each `kind` of a manifest."""
NEED_PYTORCH = ("sources",)


@dataclass(slots=True)
class Answer:
    """An engine's own answer. The arrays are new, C-contiguous and the caller's to change."""

    values: Array
    """(1 + derivatives, outputs, rows, times): the trajectories, then their derivatives by each name in
    `Query.gradient`. Times are in the query's order."""
    estimate: Array
    """(rows,): the relative error of the outputs returned. NaN counts as over any tolerance."""
    derivative_estimate: Array | None = None
    """The same for their derivatives."""
    device: str = "cpu"
    measures: Array | None = None
    """(1 + derivatives, measures, rows), if the query has any. The estimates cover them too."""

    def beside(self, trajectories: "Answer") -> "Answer":
        """These measures, with those trajectories of the same rows."""
        self.values, self.estimate = trajectories.values, np.maximum(self.estimate, trajectories.estimate)
        if self.derivative_estimate is not None and trajectories.derivative_estimate is not None:
            self.derivative_estimate = np.maximum(self.derivative_estimate, trajectories.derivative_estimate)
        return self

    @staticmethod
    def of_rows(parts: Sequence["Answer"]) -> "Answer":
        def joined(name: str, axis: int) -> Any:
            arrays = [getattr(part, name) for part in parts]
            return None if arrays[0] is None else np.concatenate(arrays, axis)

        estimates = joined("estimate", 0), joined("derivative_estimate", 0)
        return Answer(joined("values", 2), *estimates, parts[0].device, joined("measures", 2))


@dataclass(frozen=True)
class Trained:
    """What a network needs of its checkpoint."""

    architecture: Mapping[str, Any]
    weights: Tensors
    domain: Domain
    scale_floor: float = 0.0
    tolerance: float = np.inf
    """The model's own. At a looser one a network may do less."""


class Network(Protocol):
    """Safe to call from several threads at once. It answers for the state, and for derived outputs only if it
    has `derives = True`.

    One that can run on a device also has `on(device)`, which gives its like there, or None. One that
    compiles more for some queries says with `is_ready_for(query)` whether it has.
    """

    def evaluate(self, query: Query) -> Answer: ...


def load_network(trained: Trained, system: System) -> Network:
    module = importlib.import_module(f"{__name__}.{KINDS[trained.architecture['kind']]}")
    network: Network = module.load(trained, system)
    return network
