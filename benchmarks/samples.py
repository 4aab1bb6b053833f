"""The requests that each model's accuracy is measured on, in families of like rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks import rows as draw
from benchmarks.measure import fastest_frequency
from pinnpoint import Model, System
from pinnpoint.arrays import Array

FROM_REST, ANYWHERE, SHORT, LONG = "from rest", "anywhere", "0–10 s", "to 1,000 s"
_BATCH = 100


@dataclass(frozen=True)
class Request:
    family: str
    columns: draw.Rows
    t: Array
    outputs: tuple[str, ...]
    gradient: tuple[str, ...] = ()
    tolerance: float | None = None


@dataclass(frozen=True)
class Family:
    """Rows are followed for `periods` of their fastest mode, or else for `seconds`.

    A pair is a log-uniform range. Rows of one request share their times, so a family that gives each row
    its own horizon sends them one by one, and in a batch the horizon is that of the fastest row.
    """

    name: str
    share: float
    draw: Callable[[Generator, int], draw.Rows]
    periods: tuple[float, float] | None = None
    seconds: tuple[float, float] = (100, 100)
    batch: int = 1
    varied: bool = False
    """Some requests have irregular times, or only the positions or the velocities."""

    def requests(self, system: System, random: Generator, rows: int) -> Iterator[Request]:
        columns = self.draw(random, rows)
        frequency = fastest_frequency(system, columns)
        for start in range(0, rows, self.batch):
            part = slice(start, start + self.batch)
            fastest = frequency[part].max()
            if self.periods and fastest > 0:
                t_last = draw.log_uniform(random, *self.periods, 1).item() * math.tau / fastest
            else:
                t_last = draw.log_uniform(random, *self.seconds, 1).item()
            t, outputs = np.linspace(0, t_last, 257), system.state
            if self.varied:
                velocities = tuple(coordinate.velocity for coordinate in system.coordinates)
                outputs = (system.state, system.positions, velocities)[random.integers(3)]
                if random.random() < 0.5:
                    t = random.permutation(np.append(random.uniform(0, t_last, 256), t_last))
            yield Request(self.name, {name: column[part] for name, column in columns.items()}, t, outputs)


def families(model: Model) -> list[Family]:
    up_to_100 = partial(Family, periods=(0.01, 100), varied=True)
    if model.name == "pendulum":
        return [
            Family(FROM_REST, 0.2, draw.pendulum_from_rest, (5, 5)),
            Family(ANYWHERE, 0.3, draw.pendulum_anywhere, (5, 5)),
            Family("100 periods", 0.05, draw.pendulum_anywhere, (100, 100)),
            up_to_100("edges", 0.1, draw.pendulum_edges),
            up_to_100("tiny", 0.1, draw.pendulum_tiny),
            up_to_100("near the top", 0.05, draw.pendulum_near_top, periods=(1, 100)),
            up_to_100("mixed batches", 0.2, draw.pendulum_anywhere, periods=(1, 100), batch=_BATCH),
        ]
    if model.name == "oscillators":
        return [
            Family(ANYWHERE, 0.4, draw.oscillators_anywhere, (100, 100)),
            Family("edges", 0.15, draw.oscillators_edges, (100, 100)),
            Family("beating", 0.1, draw.oscillators_beating, (100, 100)),
            up_to_100("any horizon", 0.15, draw.oscillators_anywhere),
            up_to_100("mixed batches", 0.2, draw.oscillators_anywhere, periods=(1, 100), batch=_BATCH),
        ]
    box = partial(draw.box, model)
    if model.manifest and model.manifest.architecture["kind"] == "plane_wave":
        states = partial(draw.any_amplitude, model)
        return [
            Family(SHORT, 0.4, states, seconds=(10, 10), batch=_BATCH),
            Family(LONG, 0.4, states, seconds=(1000, 1000), batch=_BATCH),
            up_to_100("any horizon", 0.2, states, periods=(0.01, 750), batch=10),
        ]
    t_max = model.domain.t_max or model.system.t_end
    return [
        Family(ANYWHERE, 0.6, box, seconds=(t_max, t_max), batch=_BATCH),
        Family("edges", 0.2, partial(box, edges=0.5), seconds=(t_max, t_max), batch=_BATCH),
        Family("any horizon", 0.2, partial(box, edges=0.1), None, (t_max / 100, t_max), 10, varied=True),
    ]


def requests(model: Model, random: Generator, rows: int) -> list[Request]:
    return [
        request
        for family in families(model)
        for request in family.requests(model.system, random, math.ceil(family.share * rows))
    ]


def derivative_requests(model: Model, random: Generator, rows: int) -> list[Request]:
    """Rows from rest and from anywhere, with the derivatives by everything that the model leaves free."""
    return [
        Request(request.family, request.columns, request.t, request.outputs, tuple(request.columns))
        for family in families(model)
        if family.name in (FROM_REST, ANYWHERE)
        for request in family.requests(model.system, random, rows)
    ]
