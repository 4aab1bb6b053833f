"""A network that learns one short window of time and is chained along the trajectory.

It serves the general models and users' own systems. `chain` holds the maths, `kernel` runs it on a
CPU and `module` in PyTorch.
"""

import functools
from typing import TYPE_CHECKING

import numpy as np

from pinnpoint.checkpoint import Checkpoint
from pinnpoint.devices import Device
from pinnpoint.networks import Answer
from pinnpoint.networks.windows.kernel import Kernel
from pinnpoint.networks.windows.layout import Layout
from pinnpoint.query import Query
from pinnpoint.system import System

if TYPE_CHECKING:
    from pinnpoint.networks.windows.module import WindowModule

# Below this many periods, a derivative through the time scale is the difference of much larger terms.
_SHORTEST_SPAN = 1e-5
_ACCELERATED_ROWS = 200_000


class WindowNetwork:
    def __init__(self, checkpoint: Checkpoint, system: System, device: Device) -> None:
        self._parts = system, Layout.model_validate(checkpoint.manifest.architecture), checkpoint.weights
        self._system, self._device = system, device
        self._kernel = Kernel(*self._parts)
        self._names = list(system.defaults)
        self._indices = functools.cache(
            lambda names: np.array([system.outputs.index(name) for name in names])
        )

    @functools.cached_property
    def _derivative_kernel(self) -> Kernel:
        return Kernel(*self._parts, derivative=True)

    @functools.cached_property
    def _module(self) -> "WindowModule":
        from pinnpoint.networks.windows.module import WindowModule

        return WindowModule(*self._parts).to(self._device.name)

    def evaluate(self, query: Query) -> Answer:
        rows, t, table, outputs = query.rows, query.t, query.table(), self._indices(query.outputs)
        if rows >= _ACCELERATED_ROWS and not query.gradient and self._device.name != "cpu":
            return Answer(*self._module.answer(table, t, outputs.tolist()), self._device.name)
        if not query.t_sorted:
            order = np.argsort(t)
            t = t[order]
        values, estimate = np.empty((1 + len(query.gradient), len(outputs), rows, len(t))), np.empty(rows)
        self._kernel.run(table, t, outputs, -1, values[0], estimate)
        if query.gradient:
            for i, name in enumerate(query.gradient, 1):
                self._derivative_kernel.run(table, t, outputs, self._names.index(name), values[i], estimate)
            if query.t_last and self._system.scaling:
                estimate[table[-1] < _SHORTEST_SPAN] = np.inf
        if not query.t_sorted:
            values = values.take(np.argsort(order), axis=-1)
        return Answer(values, estimate)


load = WindowNetwork
