"""heyoka's Taylor integrator in batch mode, which gives each vector lane a row."""

import functools
import math
from typing import Any

import heyoka
import numpy as np

from benchmarks.equations import EQUATIONS
from benchmarks.peers import Peer, Problem, Solve
from pinnpoint.arrays import Array

# The tolerance acts only through the order of the series that it selects, so there is one for each order.
_TOLERANCES = tuple(math.exp(3 - 2 * order) for order in range(6, 21))


@functools.cache
def _integrator(system: str, size: int, tolerance: float, lanes: int) -> Any:
    state = heyoka.make_vars(*(f"y{i}" for i in range(size)))
    slopes = EQUATIONS[system].slopes(heyoka.sin, state, heyoka.par)
    equations = list(zip(state, slopes, strict=True))
    return heyoka.taylor_adaptive_batch(equations, np.zeros((size, lanes)), tol=tolerance, fast_math=True)


def _prepare(vectors: int, problem: Problem, tolerance: float) -> Solve:
    lanes = vectors * heyoka.recommended_simd_size()
    integrator = _integrator(problem.system.name, len(problem.starts), tolerance, lanes)
    state, parameters, points = integrator.state, integrator.pars, len(problem.t)
    # A batch takes as many steps as its fastest row, so like rows go together.
    order = np.argsort(problem.frequency)
    batches = np.pad(order, (0, -len(order) % lanes), "edge").reshape(-1, lanes)
    inputs = [(rows, problem.starts[:, rows], problem.coefficients[:, rows]) for rows in batches]
    grid = np.repeat(problem.grid[:, None], lanes, axis=1)

    def solve() -> Array:
        output = problem.empty_output()
        for rows, starts, coefficients in inputs:
            integrator.set_time(0.0)
            state[:], parameters[:] = starts, coefficients
            output[:, rows] = integrator.propagate_grid(grid)[1][-points:, : len(output)].transpose(1, 2, 0)
        return output

    return solve


def _peer(vectors: int) -> Peer:
    lanes = vectors * heyoka.recommended_simd_size()
    describe = f"tolerance {{:.1e}}, {lanes} lanes".format
    return Peer(
        "heyoka, batch mode", functools.partial(_prepare, vectors), _TOLERANCES, describe, least_rows=lanes
    )


HEYOKA = [_peer(1), _peer(2), _peer(4)]
