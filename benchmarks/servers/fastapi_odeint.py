"""What a user would write without Pinnpoint: a FastAPI route around `odeint`."""

import math
import os

import numpy as np
from fastapi import FastAPI
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.integrate import odeint


class Pendulum(BaseModel):
    L: float
    g: float
    m: float
    b: float
    theta0: float
    omega0: float


class Trajectory(BaseModel):
    t: list[float]
    theta: list[float]


def _slopes(y: NDArray[np.float64], t: float, gravity: float, drag: float) -> tuple[float, float]:
    theta, omega = y.tolist()
    return omega, -gravity * math.sin(theta) - drag * omega


def create_app() -> FastAPI:
    app, t, tolerance = FastAPI(), np.linspace(0, 1, 100), float(os.environ["TOLERANCE"])

    @app.post("/plain")
    def plain(p: Pendulum) -> Trajectory:
        states = odeint(
            _slopes, [p.theta0, p.omega0], t, (p.g / p.L, p.b / p.m), rtol=tolerance, atol=tolerance
        )
        return Trajectory(t=t.tolist(), theta=states[:, 0].tolist())

    @app.post("/inline")
    async def inline(p: Pendulum) -> Trajectory:
        """Saves the hop to a thread, but one long solve would hold up every other request."""
        return plain(p)

    return app
