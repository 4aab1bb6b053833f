"""The parts of `python -m benchmarks`. Each module has a function `run(session) -> Findings`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks import scratch
from benchmarks.peers import Peer, Problem, closed_form, heyoka_batch, rk4, scipy_odeint
from benchmarks.race import Effort
from benchmarks.report import Table, Target
from benchmarks.rows import speed_rows
from pinnpoint import Model
from pinnpoint.arrays import Array

GENERAL = ("pendulum", "oscillators")


@dataclass(frozen=True)
class Session:
    random: Generator
    quick: bool
    models: Path
    """Models that outrank the shipped ones."""
    folder: Path
    """Scratch space, removed at the end."""
    images: Path
    only: Sequence[str] = ()
    """The models to measure, or nothing for all."""

    @property
    def effort(self) -> Effort:
        return Effort(2, 0.03, 64) if self.quick else Effort(5, 0.08, 256)

    def chosen(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not self.only or name in self.only]

    def load(self, name: str) -> Model:
        return scratch.find_or_train(name, self.models, self.folder).load()

    def problem(self, model: Model, rows: int, t: Array | None = None) -> Problem:
        """Newly drawn speed rows, by default on the model's default times."""
        t = np.array(model.read({}).t) if t is None else t
        return Problem(model.system, speed_rows(model, self.random, rows), t)


@dataclass
class Findings:
    tables: list[Table] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)


def peers_of(model: Model) -> list[Peer]:
    """Every peer but Diffrax, which compiles anew for each shape of request."""
    shared = [scipy_odeint.ODEINT, scipy_odeint.STACKED, *heyoka_batch.HEYOKA, rk4.PLAIN]
    limits = {
        "pendulum": rk4.VECTORISED,
        "pendulum-length": rk4.VECTORISED,
        "oscillators": [closed_form.MODES],
        "oscillators-plane-wave": [closed_form.SHARED_MODES],
    }
    return [*shared, *limits[model.name], closed_form.WRITING]
