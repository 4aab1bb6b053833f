"""A structure that sways at 1 Hz, calmed by a small mass on a spring and a damper."""

from pinnpoint import Coordinate, Parameter, System


def acceleration(x1: float, x2: float, v1: float, v2: float, m: float, k: float, c: float) -> list[float]:
    pull = k * (x2 - x1) + c * (v2 - v1)
    return [(pull - 39_500 * x1 - 120 * v1) / 1000, -pull / m]


TUNED_MASS_DAMPER = System(
    name="tuned-mass-damper",
    summary="A 1,000 kg structure with a tuned mass damper",
    parameters=[
        Parameter("m", "kg", default=50.0, low=40.0, high=60.0, summary="damper's mass"),
        Parameter("k", "N/m", default=1800.0, low=1200.0, high=2400.0, summary="damper's spring"),
        Parameter("c", "N s/m", default=80.0, low=20.0, high=150.0, summary="damper's damping"),
        Parameter("x1_0", "m", default=0.05, low=-0.1, high=0.1, summary="initial sway"),
    ],
    coordinates=[
        Coordinate("x1", "m", velocity="v1", summary="structure"),
        Coordinate("x2", "m", velocity="v2", summary="damper"),
    ],
    acceleration=acceleration,
    t_end=5.0,
    points=200,
)
