"""Trains a network of product units by Gauss–Newton on the collocation residual.

The network gives sample s the coefficients cₛ = Φₛ W, where Φₛ holds the units' values at its inputs and
W is the last layer. Preconditioning each sample's residual by its own collocation Jacobian turns it into
Newton's step δcₛ, so a round is one linear least-squares problem, with each sample's importance ρₛ:

    minimise over W    Σₛ ρₛ² |Φₛ W − (cₛ + δcₛ)|².

Each round also chooses the units afresh, from those it had and their neighbours (see `selection`).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pinnpoint.arrays import Array
from pinnpoint.engines.units import Input, unit_matrix
from pinnpoint_training.methods.collocation import Collocation
from pinnpoint_training.methods.selection import Unit, choose, fit, neighbours
from pinnpoint_training.recipes.budget import product_seconds
from pinnpoint_training.recipes.run import Run

_ROUNDS, _NEAREST = 16, 400
_NOISE = 1e-14
# The many units that each fall just short of the threshold leave a few times it between them.
_CLOSE = 5


@dataclass(frozen=True)
class Samples:
    """Stretches of trajectory to learn. Every array has the samples first."""

    inputs: Array
    importance: Array
    """What each sample's error is multiplied by."""
    t: Array
    step: Array
    state: Array
    parameters: Array


class Learner:
    """`weights` is (units, coordinates, coefficients), in the terms of `Collocation`."""

    def __init__(
        self,
        run: Run,
        inputs: Sequence[Input],
        thresholds: Sequence[float],
        losses: list[float],
        allowed: Callable[[Unit], bool] = lambda unit: True,
    ) -> None:
        """A unit must take its `threshold` off a coefficient's error. Each loss is added to `losses`."""
        self._run, self._inputs, self._thresholds = run, inputs, thresholds
        self._losses, self._allowed = losses, allowed
        self._collocation = Collocation(run.system, len(thresholds), run.device)
        self._counts = [1] * len(thresholds)
        self.units: list[Unit] = [(0,) * len(inputs)]
        shape = 1, len(run.system.coordinates), len(thresholds)
        self.weights = torch.zeros(shape, dtype=torch.float64, device=run.device)

    def learn(self, samples: Samples, most_units: int) -> bool:
        """Grows the network until the thresholds are met, and returns whether they nearly were."""
        planned = len(self._losses) + _ROUNDS + 2
        shortfalls: list[float] = []
        rounding = _NOISE / min(self._thresholds)
        for number in range(_ROUNDS):
            shortfalls.append(self.grow(samples, most_units))
            self._run.report(len(self._losses), planned, self._losses[-1])
            stalled = number >= 3 and shortfalls[-1] > 0.6 * shortfalls[-3]
            if shortfalls[-1] < max(_CLOSE, rounding) or stalled or len(self.units) == most_units:
                break
        own = self._own_units(samples)
        for _ in range(2):
            importance, _, change = self._step(samples, len(samples.t))
            design = self._design(samples, self.units, len(samples.t)) * importance
            for i, (columns, counts) in enumerate(own):
                self.weights[columns, i] += fit(design[:, columns], change[:, i : i + 1], counts)[:, 0]
        self._run.report(len(self._losses), len(self._losses), self._losses[-1])
        return len(self.units) < most_units and shortfalls[-1] < max(30, rounding)

    def _own_units(self, samples: Samples) -> list[tuple[list[int], list[int]]]:
        """Leaves each coordinate only the units that it needs, since a row pays for every weight."""
        if self.weights.shape[1] == 1:
            return [(list(range(len(self.units))), self._counts)]
        count = min(len(samples.t), 1000 + 10 * len(self.units))
        importance, now, change = self._step(samples, count)
        design, found = self._design(samples, self.units, count) * importance, []
        self.weights = torch.zeros_like(self.weights)
        for i, targets in enumerate((now + change).split(1, 1)):
            choice = choose(design, targets, self._thresholds)
            found.append((columns := choice.columns or [0], choice.counts))
            self.weights[columns, i] = fit(design[:, columns], targets, choice.counts)[:, 0]
        return found

    def grow(self, samples: Samples, most_units: int) -> float:
        """One round. Returns how many times its threshold the worst coefficient is still out."""
        wanted = _NEAREST + len(self.units)
        count = min(len(samples.t), 1000 + 5 * (wanted + len(self.units)))
        self._run.meter.expect(product_seconds(8 * count * (wanted + len(self.units)) ** 2))
        importance, now, change = self._step(samples, count)
        pool = sorted(
            {*filter(self._allowed, self.units), *self._promising(samples, importance, change, wanted)}
        )
        design = self._design(samples, pool, count) * importance
        choice = choose(design, now + change, self._thresholds)
        columns = choice.columns[:most_units] or [0]
        self.units, self._counts = [pool[column] for column in columns], choice.counts
        self.weights = fit(design[:, columns], now + change, self._counts)
        return choice.shortfall

    def _promising(self, samples: Samples, importance: Tensor, change: Tensor, wanted: int) -> list[Unit]:
        """The nearest neighbours, and those further off that would each take most off the step left."""
        candidates = neighbours(self.units, self._inputs, self._allowed, 4 * wanted)
        nearest, candidates = candidates[:_NEAREST], candidates[_NEAREST:]
        count = min(len(change), 1000 + 3 * len(self.units))
        known = torch.linalg.qr(self._design(samples, self.units, count) * importance[:count]).Q
        lacking = change[:count, :, :2].flatten(1)
        lacking = lacking - known @ (known.T @ lacking)
        promise = torch.zeros(len(candidates), dtype=torch.float64)
        for start in range(0, len(candidates), 500):
            part = self._design(samples, candidates[start : start + 500], count) * importance[:count]
            new = part.square().sum(0) - (known.T @ part).square().sum(0)
            promise[start : start + 500] = (part.T @ lacking).square().sum(1) / new
        best = promise.nan_to_num().argsort(descending=True, stable=True)[: wanted - _NEAREST]
        return nearest + [candidates[i] for i in best]

    def _design(self, samples: Samples, units: list[Unit], count: int) -> Tensor:
        values = self._tensor(samples.inputs[:count].T)
        matrix: Tensor = unit_matrix(torch, self._inputs, values, np.array(units), values.new_ones(count)).T
        return matrix

    def _step(self, samples: Samples, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The samples' importance, and times that, the network's coefficients and their step."""
        now = torch.einsum("su,uck->sck", self._design(samples, self.units, count), self.weights)
        starts = samples.t, samples.step, samples.state, samples.parameters
        residual, change = self._collocation.step(now, *(self._tensor(array[:count]) for array in starts))
        # A sample where the equation has no value, such as past a pole, has nothing to teach.
        usable = change.flatten(1).isfinite().all(1)
        importance = torch.where(usable, self._tensor(samples.importance[:count]), 0)[:, None, None]
        self._losses.append(float((residual * importance).nan_to_num().square().mean()))
        return importance[:, 0], (now * importance).nan_to_num(), (change * importance).nan_to_num()

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.float64, device=self._run.device)
