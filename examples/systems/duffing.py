"""A driven Duffing oscillator: a damped mass on a spring that stiffens as it stretches."""

import numpy as np

from pinnpoint import Coordinate, Parameter, System

DUFFING = System(
    name="duffing",
    summary="A driven Duffing oscillator: x″ + c x′ + k x + β x³ = F cos Ωt",
    parameters=[
        Parameter("k", "1/s²", default=1.0, summary="linear stiffness"),
        Parameter("c", "1/s", default=0.2, summary="damping"),
        Parameter("Omega", "rad/s", default=1.2, summary="driving frequency"),
        Parameter("beta", "1/(m² s²)", default=0.5, low=0.0, high=1.0, summary="cubic stiffness"),
        Parameter("F", "m/s²", default=0.3, low=0.1, high=0.5, summary="driving amplitude"),
        Parameter("x0", "m", default=0.5, low=-1.0, high=1.0, summary="initial position"),
        Parameter("v0", "m/s", default=0.0, low=-0.5, high=0.5, summary="initial velocity"),
    ],
    coordinates=[Coordinate("x", "m", velocity="v")],
    acceleration=lambda t, x, v, k, c, Omega, beta, F: F * np.cos(Omega * t) - c * v - k * x - beta * x**3,
    t_end=20.0,
)
