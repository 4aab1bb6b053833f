"""A query's measures as a kernel's arguments, so that one kernel serves any choice of them."""

import functools
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from pinnpoint.codegen.compiler import address
from pinnpoint.requests.measures import KINDS, Measure


class Gauge(IntEnum):
    """The columns of a plan: whether to follow each of these along the output, then their numbers."""

    HIGHEST = 0
    LOWEST = 1
    AVERAGES = 2
    MAXIMA = 3
    CROSSING = 4
    SETTLING = 5
    TURNS = 6
    TIMES = 7
    SIGNED = 8
    LEVEL = 9
    SHARE = 10


_BOTH = (Gauge.HIGHEST, Gauge.LOWEST)
_NEEDS = {
    **{"max": _BOTH[:1], "min": _BOTH[1:], "peak": _BOTH, "peak_time": _BOTH, "final": ()},
    **{"mean": (Gauge.AVERAGES,), "rms": (Gauge.AVERAGES,), "period": (Gauge.MAXIMA,)},
    **{"crossing": (Gauge.CROSSING,), "settling_time": (Gauge.SETTLING, *_BOTH)},
}
_ARGUMENT = {"crossing": Gauge.LEVEL, "settling_time": Gauge.SHARE}


class Plan:
    """Measures of one output share a channel, unless they need two levels or two shares."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        channels: dict[tuple[str, int], list[float]] = {}
        taken: dict[tuple[str, str], list[float | None]] = {}
        listed = [len(measures)]
        for measure in measures:
            others = taken.setdefault((measure.output, measure.kind), [])
            others += [] if measure.argument in others else [measure.argument]
            line = channels.setdefault(
                key := (measure.output, others.index(measure.argument)), [0.0] * len(Gauge)
            )
            for gauge in _NEEDS[measure.kind]:
                line[gauge] = 1.0
                line[Gauge.TURNS] += gauge is not Gauge.AVERAGES
            line[Gauge.TIMES] += measure.is_time
            line[Gauge.SIGNED] += measure.kind in ("max", "min")
            if measure.argument is not None:
                line[_ARGUMENT[measure.kind]] = measure.argument
            listed += list(channels).index(key), list(KINDS).index(measure.kind)
        self.outputs = tuple(output for output, _ in channels)
        """Of each channel."""
        self.gauges, self.listed = np.array([*channels.values()]), np.array(listed)
        self.arguments: tuple[Any, ...] = address(self.gauges), address(self.listed)
        """A `Meter`'s, before `t_start`."""


plan_of = functools.lru_cache(maxsize=256)(Plan)
