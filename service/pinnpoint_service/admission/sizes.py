"""How large a request is, learned before it has allocated anything large."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pinnpoint import Limits
from pinnpoint.engines.draft import Draft
from pinnpoint.requests.limits import PERIODS_A_SAMPLE


class Size(NamedTuple):
    body_bytes: int
    values: int
    periods: int
    steps: int
    """Of the integrator, in all states. It never runs on the event loop."""


SMALL = Size(body_bytes=32 * 2**10, values=8192, periods=200, steps=0)
"""About half a millisecond."""
MEDIUM = Size(body_bytes=4 * 2**20, values=2_500_000, periods=250_000, steps=10_000_000)
"""About a tenth of a second."""
_SHORT_SOLVE_PERIODS = 200
_SHORT_SOLVE_INTEGRATOR_MS = 2
"""odeint takes some hundred times as long over the same rows."""


class OutgrownError(Exception):
    def __init__(self, values: int = 0) -> None:
        self.values = values


@dataclass(frozen=True)
class LimitsWithRoom(Limits):
    """Interrupts a request, to be started again in another queue: before it allocates a reply of more than
    `room` values, or when the integrator, whose work shows only as it runs, passes `steps`."""

    room: int = 0

    @classmethod
    def of(cls, limits: Limits, size: Size) -> Self:
        return cls(**vars(limits) | {"steps": min(limits.steps, size.steps)}, room=size.values)

    def check_values(self, values: int, field: str) -> None:
        super().check_values(values, field)
        if values > self.room:
            raise OutgrownError(values)

    def check_steps(self, steps: float) -> None:
        if steps > self.steps:
            raise OutgrownError


def needs_long_solve(draft: Draft) -> bool:
    query = draft.query
    # Periods say little of a row that needed the integrator, and nothing if that could not finish it.
    if draft.unreached or draft.timings_ms.get("integrator", 0) > _SHORT_SOLVE_INTEGRATOR_MS:
        return True
    samples = 0 if query.segments is None else len(query.segments)
    spans = 1 + np.broadcast_to(query.periods, query.rows) + PERIODS_A_SAMPLE * samples
    # A row that odeint answers is solved three times for its estimate, and again for derivatives.
    periods = query.verify * spans.sum() + (3 + len(query.gradient)) * spans[draft.untrusted].sum()
    return bool(periods > _SHORT_SOLVE_PERIODS)
