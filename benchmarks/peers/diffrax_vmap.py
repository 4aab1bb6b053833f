"""Diffrax under `vmap` and `jit`, in float64."""

import functools
from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.equations import EQUATIONS
from benchmarks.peers import TOLERANCES, Peer, Problem, Solve
from pinnpoint.arrays import Array

_CHUNK = 256
"""One shape means one compilation, and this one stays in the cache."""


@functools.cache
def _compiled(system: str, method: str) -> Callable[..., Any]:
    term = diffrax.ODETerm(lambda t, y, c: jnp.stack(EQUATIONS[system].slopes(jnp.sin, y, c)))

    def one_row(start: Any, coefficients: Any, t: Any, tolerance: Any) -> Any:
        solution = diffrax.diffeqsolve(
            *(term, getattr(diffrax, method)(), 0.0, t[-1], None, start, coefficients),
            saveat=diffrax.SaveAt(ts=t, fn=lambda t, y, c: y[: len(y) // 2]),
            stepsize_controller=diffrax.PIDController(rtol=tolerance, atol=tolerance),
            adjoint=diffrax.ForwardMode(),
            max_steps=None,
            throw=False,
        )
        return jnp.transpose(solution.ys)

    return jax.jit(jax.vmap(one_row, in_axes=(1, 1, None, None), out_axes=1))


def _prepare(method: str, problem: Problem, tolerance: float) -> Solve:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", "cpu")
    compiled, padding = _compiled(problem.system.name, method), ((0, 0), (0, -problem.rows % _CHUNK))
    starts, coefficients = (np.pad(part, padding, "edge") for part in (problem.starts, problem.coefficients))

    def solve() -> Array:
        output = problem.empty_output()
        for start in range(0, problem.rows, _CHUNK):
            part = slice(start, start + _CHUNK)
            positions = compiled(starts[:, part], coefficients[:, part], problem.t, tolerance)
            output[:, part] = np.asarray(positions)[:, : problem.rows - start]
        return output

    return solve


DIFFRAX = [
    Peer(
        "Diffrax",
        functools.partial(_prepare, method),
        TOLERANCES,
        f"{method}, tolerance {{:.1e}}".format,
        least_rows=_CHUNK,
    )
    for method in ("Tsit5", "Dopri8")
]
