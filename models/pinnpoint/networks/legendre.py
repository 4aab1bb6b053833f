"""The basis in time that accelerations are learned in."""

import numpy as np
from numpy.polynomial import legendre

from pinnpoint.arrays import Array


def gauss_points(count: int) -> Array:
    """On [0, 1]."""
    return (legendre.leggauss(count)[0] + 1) / 2


def integration_matrices(count: int, u: Array) -> list[Array]:
    """(points, count) each: the Legendre polynomials on [0, 1] at `u`, and their two integrals from 0."""
    values = legendre.legvander(2 * u - 1, count + 1)
    series = [legendre.legint(np.eye(count), times, lbnd=-1, scl=0.5) for times in range(3)]
    return [values[:, : len(coefficients)] @ coefficients for coefficients in series]
