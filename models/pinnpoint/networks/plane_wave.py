"""Plane waves with learned frequencies, and amplitudes that are linear in the initial state.

The tensors are `frequencies`, (waves,), `amplitudes`, (waves, coordinates, coordinates), which add up
to the identity, and `residuals`, (waves,): how far each wave of unit size is from meeting the equation.
"""

from typing import Any

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.checkpoint import Checkpoint
from pinnpoint.devices import Device
from pinnpoint.networks.separable import Separable
from pinnpoint.system import System

_ROUNDING = 2.0**-52


class PlaneWaves:
    """The features are the initial state."""

    def __init__(self, checkpoint: Checkpoint, system: System) -> None:
        self._system = system
        self._frequencies, self._amplitudes, self._residuals = (
            checkpoint.weights[name] for name in ("frequencies", "amplitudes", "residuals")
        )
        self._gains = np.abs(self._amplitudes).sum(2).max(1)

    def features(self, library: Any, parameters: dict[str, Any]) -> list[Any]:
        return [parameters[name] for name in self._system.initial_values]

    def shapes(self, t: Array) -> Array:
        frequencies = self._frequencies[:, None]
        phases = frequencies * t
        # sin(ωt)/ω, which is a steady drift at a frequency of 0.
        swing = t * np.divide(np.sin(phases), phases, out=np.ones_like(phases), where=phases > 0)
        cosine, sine, slope = (
            np.einsum("wij,wt->ijt", self._amplitudes, wave)
            for wave in (np.cos(phases) - 1, swing, -(frequencies**2) * swing)
        )
        cosine += np.eye(len(cosine))[..., None]
        return np.concatenate([np.concatenate([cosine, sine], 1), np.concatenate([slope, cosine], 1)])

    def bounds(self, t_last: float) -> Array:
        """Each wave's residual drives an error in resonance, which grows with t, or t² if it is slow."""
        reach = t_last / np.maximum(self._frequencies * t_last, 1)
        drive = self._residuals * t_last * self._gains.max()
        rounding = _ROUNDING * (4 + self._frequencies * t_last) * self._gains
        position = drive * reach + rounding
        velocity = drive + position * self._frequencies
        return np.array(
            [[0, position.sum(), position @ reach], [0, velocity.sum(), velocity @ reach + rounding.sum()]]
        )


def load(checkpoint: Checkpoint, system: System, device: Device) -> Separable:
    return Separable(system, PlaneWaves(checkpoint, system), checkpoint.manifest.scale_floor)
