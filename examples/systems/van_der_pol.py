"""Van der Pol's oscillator, which settles on one cycle from wherever it starts."""

from pinnpoint import Coordinate, Parameter, System

VAN_DER_POL = System(
    name="van-der-pol",
    summary="Van der Pol's oscillator: x″ = μ (1 − x²) x′ − x",
    parameters=[
        Parameter("mu", "1/s", default=1.0, low=0.2, high=1.5, summary="nonlinear damping"),
        Parameter("x0", "V", default=1.0, low=-2.0, high=2.0, summary="initial voltage"),
        Parameter("v0", "V/s", default=0.0, low=-1.0, high=1.0, summary="initial rate"),
    ],
    coordinates=[Coordinate("x", "V", velocity="v", summary="voltage")],
    acceleration=lambda x, v, mu: mu * (1 - x**2) * v - x,
    t_end=22.0,
    points=200,
)
