"""The built-in equations written out a second time, as a user of any solver would write them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Written:
    coefficients: Callable[[Mapping[str, Any]], list[Any]]
    """What stays constant along a row, from its parameters."""
    slopes: Callable[[Callable[[Any], Any], Sequence[Any], Sequence[Any]], tuple[Any, ...]]
    """The state's rate of change, from a sine to use, the state and the coefficients."""


def _springs(p: Mapping[str, Any]) -> list[Any]:
    m1, m2, k1, k2, k3 = (p[name] for name in ("m1", "m2", "k1", "k2", "k3"))
    return [-(k1 + k2) / m1, k2 / m1, k2 / m2, -(k2 + k3) / m2]


EQUATIONS = {
    "pendulum": Written(
        lambda p: [-p["g"] / p["L"], -p["b"] / p["m"]],
        lambda sin, y, c: (y[1], c[0] * sin(y[0]) + c[1] * y[1]),
    ),
    "oscillators": Written(
        _springs,
        lambda sin, y, c: (y[2], y[3], c[0] * y[0] + c[1] * y[1], c[2] * y[0] + c[3] * y[1]),
    ),
}
