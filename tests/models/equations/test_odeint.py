"""How `odeint` is driven: its cost in steps, and what it leaves of the process around it."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.linalg import expm

from pinnpoint import Coordinate, State, System
from pinnpoint.engines import odeint
from pinnpoint.engines.odeint.stretches import Row
from pinnpoint.equations.signals import segments
from pinnpoint.errors import SolveError
from tests.models.equations.support import level
from tests.truth import relative_error


@pytest.mark.parametrize("diagonals", [(-2, -1), (-1, 1, 2), (-1, 39)], ids=["lower", "uneven", "dense"])
def test_stiff_system_takes_few_steps_however_its_jacobian_is_stored(diagonals):
    """With a wrong Jacobian it would take millions."""
    matrix = sum(np.eye(40, k=k) for k in diagonals) * 1e5 - np.diag(np.linspace(4e5, 9e5, 40))
    matrix[0] = -np.eye(40)[0]
    states = [State(f"y{i}", "") for i in range(40)]
    system = System(
        "stiff", states=states, derivative=lambda state: matrix @ state, initial={"y0": 1}, t_end=3
    )
    solution = odeint.solve(system, {}, np.array([3.0]), tolerance=1e-8)
    assert relative_error(solution.values[0, :, 0], expm(3 * matrix)[:, 0]) < 1e-6
    assert solution.steps < 20_000


def test_poor_guess_at_the_sizes_does_not_hold_it_to_tiny_steps():
    """An orbit in metres whose other coordinate is guessed in microns looks stiff to LSODA at first."""
    system = System(
        "orbit",
        coordinates=[Coordinate("x", "m", "vx"), Coordinate("y", "m", "vy")],
        acceleration=lambda x, y: -3.986004418e14 * np.array([x, y]) / np.hypot(x, y) ** 3,
        t_end=6000,
    )
    start, t = (
        np.array([6.8e6, 0, 0, 7700]),
        6000 * np.union1d(np.linspace(0, 1, 200), np.geomspace(1e-9, 1, 28)),
    )
    row = Row(system.equation, start.tolist(), segments([], 6000), 6000, None)
    states = row.solve(t, start, 1e-6, 0.1 * np.maximum(start, 1e-6), 0.0)
    assert states[0, -1] == pytest.approx(6_357_916, rel=1e-3)
    assert row.steps < 20_000


def test_failures_on_several_threads_neither_warn_nor_silence_other_warnings():
    system = level(lambda x: x**2, 0.5, x0=1)

    def fail(start):
        with pytest.raises(SolveError, match=f"t = {1 / start:g} s"):
            odeint.solve(system, {"x0": start}, np.array([2.0]))

    with warnings.catch_warnings(action="error"):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fail, [1, 2, 4, 5]))
        with pytest.raises(odeint.lsoda.ODEintWarning):
            odeint.lsoda.odeint(lambda y, t: y**2, [1.0], [0, 2])
