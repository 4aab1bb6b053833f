"""Classical Runge–Kutta in Numba: written plainly, and vectorised by hand across rows.

Steps land on the times asked for. The setting is the least number of steps to a radian of a row's
fastest motion, so a slow row is not held to the step of a fast one.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from benchmarks.peers import Peer, Problem, Solve
from pinnpoint.arrays import Array, Indices

STEPS_PER_RADIAN = tuple(2 ** (eighths / 8) for eighths in range(8, 97))
_LANES, _TILE = 128, 16


def _compiled(function: Callable[..., Any]) -> Any:
    return numba.njit(fastmath=True, error_model="numpy")(function)


def _plain_pendulum(starts: Array, coefficients: Array, density: Array, t: Array, output: Array) -> None:
    for row in range(len(density)):
        x, v = starts[0, row], starts[1, row]
        k, c = coefficients[0, row], coefficients[1, row]
        now = 0.0
        for point in range(len(t)):
            steps = math.ceil((t[point] - now) * density[row])
            h = (t[point] - now) / max(steps, 1)
            for _ in range(steps):
                a1 = k * math.sin(x) + c * v
                v2 = v + h / 2 * a1
                a2 = k * math.sin(x + h / 2 * v) + c * v2
                v3 = v + h / 2 * a2
                a3 = k * math.sin(x + h / 2 * v2) + c * v3
                v4 = v + h * a3
                a4 = k * math.sin(x + h * v3) + c * v4
                x += h / 6 * (v + 2 * v2 + 2 * v3 + v4)
                v += h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
            output[0, row, point], now = x, t[point]


def _plain_oscillators(starts: Array, coefficients: Array, density: Array, t: Array, output: Array) -> None:
    for row in range(len(density)):
        x, y, u, v = starts[:, row]
        a, b, c, d = coefficients[:, row]
        now = 0.0
        for point in range(len(t)):
            steps = math.ceil((t[point] - now) * density[row])
            h = (t[point] - now) / max(steps, 1)
            for _ in range(steps):
                p1, q1 = a * x + b * y, c * x + d * y
                x2, y2, u2, v2 = x + h / 2 * u, y + h / 2 * v, u + h / 2 * p1, v + h / 2 * q1
                p2, q2 = a * x2 + b * y2, c * x2 + d * y2
                x3, y3, u3, v3 = x + h / 2 * u2, y + h / 2 * v2, u + h / 2 * p2, v + h / 2 * q2
                p3, q3 = a * x3 + b * y3, c * x3 + d * y3
                x4, y4, u4, v4 = x + h * u3, y + h * v3, u + h * p3, v + h * q3
                p4, q4 = a * x4 + b * y4, c * x4 + d * y4
                x, y = x + h / 6 * (u + 2 * u2 + 2 * u3 + u4), y + h / 6 * (v + 2 * v2 + 2 * v3 + v4)
                u, v = u + h / 6 * (p1 + 2 * p2 + 2 * p3 + p4), v + h / 6 * (q1 + 2 * q2 + 2 * q3 + q4)
            output[0, row, point], output[1, row, point], now = x, y, t[point]


@functools.cache
def _plain_kernel(system: str) -> Any:
    return _compiled({"pendulum": _plain_pendulum, "oscillators": _plain_oscillators}[system])


def _plain(problem: Problem, steps_per_radian: float) -> Solve:
    return with_steps(problem, _density(problem, steps_per_radian))


def with_steps(problem: Problem, density: Array) -> Solve:
    """The plain loop, with at least `density` steps a second for each row."""
    kernel = _plain_kernel(problem.system.name)

    def solve() -> Array:
        output = problem.empty_output()
        kernel(problem.starts, problem.coefficients, density, problem.t, output)
        return output

    return solve


def _density(problem: Problem, steps_per_radian: float) -> Array:
    """Steps a second for each row. A motion too slow to see still takes a few."""
    return np.maximum(problem.frequency, 1 / problem.t.item(-1)) * steps_per_radian


@functools.cache
def _vector_kernel(terms: int) -> Any:
    """Angles are held in turns, so that reducing one for the polynomial sine is a single rounding."""
    fit = np.polynomial.Chebyshev.interpolate(lambda s: np.sinc(2 * np.sqrt(s)), terms - 1, (0, 0.25))
    highest, *lower = fit.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
    series = tuple(lower)

    def sine_over_tau(turns: float) -> float:
        reduced = turns - np.rint(turns)
        square, total = reduced * reduced, highest
        for coefficient in series:
            total = total * square + coefficient
        return total * reduced  # type: ignore[no-any-return]

    sine = _compiled(sine_over_tau)

    def kernel(
        starts: Array, coefficients: Array, density: Array, order: Indices, t: Array, out: Array
    ) -> None:
        xs, vs, ks, cs = np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES)
        firsts, seconds = np.empty(_LANES), np.empty(_LANES)
        # Results gather here, so that rows are written in whole cache lines. The padding spreads a
        # column over the cache's sets.
        tile = np.empty((_TILE, _LANES + 8))
        for first in range(0, len(order), _LANES):
            lanes, now, most = min(_LANES, len(order) - first), 0.0, 0.0
            for lane in range(lanes):
                row = order[first + lane]
                xs[lane], vs[lane] = starts[0, row] / math.tau, starts[1, row] / math.tau
                ks[lane], cs[lane], most = coefficients[0, row], coefficients[1, row], max(most, density[row])
            for begin in range(0, len(t), _TILE):
                count = min(_TILE, len(t) - begin)
                for point in range(count):
                    span = t[begin + point] - now
                    steps, now = math.ceil(span * most), t[begin + point]
                    h = span / max(steps, 1)
                    half, sixth = h / 2, h / 6
                    for _ in range(steps):
                        for lane in range(lanes):
                            x, v, k, c = xs[lane], vs[lane], ks[lane], cs[lane]
                            a1 = k * sine(x) + c * v
                            firsts[lane], seconds[lane] = a1, k * sine(x + half * v) + c * (v + half * a1)
                        # A second loop halves the chain of dependent operations, so more lanes overlap.
                        for lane in range(lanes):
                            x, v, k, c = xs[lane], vs[lane], ks[lane], cs[lane]
                            a1, a2 = firsts[lane], seconds[lane]
                            v2 = v + half * a1
                            v3 = v + half * a2
                            a3 = k * sine(x + half * v2) + c * v3
                            v4 = v + h * a3
                            a4 = k * sine(x + h * v3) + c * v4
                            xs[lane] = x + sixth * (v + v4 + 2 * (v2 + v3))
                            vs[lane] = v + sixth * (a1 + a4 + 2 * (a2 + a3))
                    for lane in range(lanes):
                        tile[point, lane] = math.tau * xs[lane]
                for lane in range(lanes):
                    line = out[order[first + lane], begin:]
                    if count == _TILE:  # a constant length lets the compiler unroll the loop
                        for point in range(_TILE):
                            line[point] = tile[point, lane]
                    else:
                        for point in range(count):
                            line[point] = tile[point, lane]

    return _compiled(kernel)


def _vectorised(sort: bool, problem: Problem, steps_per_radian: float) -> Solve:
    # The shortest sine whose error, 3e-9, 2e-11 or 2e-13, stays under that of the steps.
    kernel = _vector_kernel(7 + (steps_per_radian > 24) + (steps_per_radian > 80))
    density = _density(problem, steps_per_radian)

    def solve() -> Array:
        output = problem.empty_output()
        order = np.argsort(density) if sort else np.arange(problem.rows)
        kernel(problem.starts, problem.coefficients, density, order, problem.t, output[0])
        return output

    return solve


_STEPS = "{:.3g} steps a radian"
PLAIN = Peer("RK4 in Numba", _plain, STEPS_PER_RADIAN, _STEPS.format)
VECTORISED = [
    Peer(
        "RK4 vectorised by hand",
        functools.partial(_vectorised, sort),
        STEPS_PER_RADIAN,
        text.format,
        False,
        _LANES,
    )
    for sort, text in ((False, _STEPS), (True, f"{_STEPS}, rows sorted"))
]
