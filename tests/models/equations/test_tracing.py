"""What is traced gives the numbers that NumPy gives for the same function, and its derivatives."""

import math  # noqa: F401  (the expressions below use these)
import re

import numpy as np
import pytest
import scipy  # noqa: F401
import torch
from numpy import cos, sin  # noqa: F401
from scipy.interpolate import CubicSpline, interp1d

from pinnpoint import Parameter, State, System
from pinnpoint.codegen.graph import NUMPY, Arrays
from pinnpoint.engines.odeint.callbacks import Callbacks
from pinnpoint.errors import DefinitionError

A = np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 1]])
KNOTS, TABLE = np.linspace(-2, 2, 9), np.linspace(-2, 2, 9) ** 3
SPLINE, LINE = CubicSpline(KNOTS, TABLE), interp1d(KNOTS, TABLE)


def filled(y):
    rates = np.zeros(3)
    rates[0], rates[1:] = y[2], -y[:2]
    rates[1] += 2 * y[0]
    rates *= 0.5
    return rates


def like(y):
    rates = np.zeros_like(y)
    rates[:-1] -= y[1:]
    return rates


def stiffness(y):
    matrix = A.copy()
    matrix[0, 0] = 3
    return matrix @ y


def spring_matrix(y, k):
    matrix = np.eye(3)
    matrix[0, 1] = k
    return matrix.dot(y)


def assembled(y, k):
    matrix, rates = np.zeros((3, 3)), np.zeros(3)
    np.fill_diagonal(matrix, 2.0)
    np.add.at(rates, [0, 0, 2], k * y)
    rates[np.array([1.0, -1.0, 1.0]) > 0] += 1
    return rates + matrix @ y


def masked(y):
    y = np.array(y)
    y[y < 0] = 0
    return y


def accumulated(x):
    total = 0
    for n in range(1, 4):
        total += np.sin(n * x) / n
    return total


def with_default(x, gain=3.0):
    return gain * x


class Spring:
    def force(self, x):
        return -np.abs(x) * x


WRITTEN = """
x * abs(x) - 2**x + k**x + x % 0.3 + x // 0.25
sin(x) * cos(k) + np.tan(x) + np.arcsin(x / 2) + np.arccos(x / 3) + np.arctan(x)
np.sinh(x) + np.cosh(x) + np.tanh(x) + np.arcsinh(x) + np.arccosh(2 + x) + np.arctanh(x / 2)
np.exp(x) + np.expm1(x) + np.exp2(x) + np.log(k) + np.log1p(k) + np.log2(k) + np.log10(k)
np.sqrt(k) + np.cbrt(x) + np.square(x) + np.hypot(x, k) + np.power(k, 1.3) + pow(x, 3)
np.arctan2(y[1], y[0]) + np.deg2rad(x) + np.degrees(x) + np.sinc(x)
np.sign(x) + np.heaviside(x, 0.5) + np.copysign(k, x) + np.fabs(x)
np.floor(3 * x) + np.ceil(3 * x) + np.round(x, 1) + np.rint(x) + np.trunc(3 * x) + np.fix(3 * x)
np.round(np.floor(5 * y) + 0.5)
x / (1 - np.exp(-x)) + k / (np.exp(x) - 1)
np.mod(x, 0.7) + np.fmod(x, 0.7) + (3 * x).astype(int) + (3 * y).astype(int)
np.maximum(x, 0) + np.minimum(x, k) + np.clip(x, -0.3, 0.3) + np.clip(x, 0, None)
np.clip(y, -0.2, k) + y.clip(0, 0.5) + np.clip(y, min=0.1)
np.max(y) + y.min() + np.max([x, 0]) + np.amin(np.abs(y)) + np.ptp(y)
x * (x > 0) + (x <= 0.2) * 2.0 + (x != 0) + k * ((x > -0.5) & ~(x > 0.5) | (k < 1))
np.where(x > 0, x, -k) + np.where(np.logical_and(x > 0, k > 1), 1, 0) + np.where(x, 1, 2)
np.where(np.logical_xor(x > 0, k > 1), x, 0) + np.where((x > 0) ^ (k > 1), k, 0)
np.where(y > 0, y, 0.1 * y) + (y > 0).astype(float) + np.where(A[0] > 0, y, k)
np.where(np.any(y > 0.5), x, k) + np.where((y > -0.5).all(), x, k) + np.sum(y > 0)
(x > 0) * (k > 1) * 2 + np.maximum(x > 0, k > 1) + abs(x > 0) + np.where(x > 0, k > 1, x > -0.5)
sum([x > 0, k > 1]) + np.sum([x > 0, k > 1]) + np.cumsum(y > 0) + np.mean(y > 0)
np.array([x > 0, k > 1, x < 0], float) + (y > 0) + ((y > 0).astype(int) + (y > 0))
np.asarray(3 * y, dtype=int)
np.select([x < -0.3, x < 0.3], [k, x], 2.0)
np.piecewise(x, [x < 0, x >= 0], [lambda x: -x, 2.0])
np.interp(x, KNOTS, TABLE) + np.interp(x, [-0.2, 0.4], [k, 1], left=0, right=2) + np.interp(y, KNOTS, TABLE)
np.interp(x, [0, k, 2 * k], [0, 1, 0])
np.polyval([1, k, 3], x) + np.poly1d([1, 2, 3])(x) + np.polynomial.Polynomial([1, 2])(x)
np.polynomial.polynomial.polyval(x, [1, 2, k])
A @ y + y @ A + A.dot(y) + np.dot(A, y) + np.matmul(k * A, y) + A.T @ [x, k, 1]
y @ y + np.inner(y, y) + np.vdot(y, y) + y.sum() + np.mean(y) + np.prod(y) + sum(y) + np.trace(np.outer(y, y))
np.einsum("ij,j->i", A, y) + np.tensordot(A, y, 1) + np.kron([k], y)
np.cross(y, [0, k, 1]) + np.cumsum(y) + np.roll(y, 1) + y[::-1] + np.flip(y) + y[[2, 0, 1]]
np.concatenate([[k], y[:2]]) + np.hstack([k, y[1:]]) + np.r_[0, y[1:]] + np.append(y[1:], k)
np.diff(y, prepend=k) + np.pad(y, 1)[2:] + np.gradient(y) + np.convolve(y, [1, -2, 1], "same")
np.stack([y, k * y]).sum(axis=0) + np.vstack([y, y]).T[:, 0] + y.reshape(3, 1).ravel() + np.tile(k, 3)
np.sin(np.array([x, k, 1])) + np.exp([x, k, 1]) + np.asarray([x, k, 1], dtype=float) + np.full(3, k)
np.linalg.norm(y) + np.linalg.norm([x, k]) + np.linalg.norm(np.outer(y, y), axis=1) + np.std(y)
np.linalg.norm(y, 1) + np.linalg.norm(y, np.inf)
np.linalg.solve(A + np.diag(y * y), y) + np.linalg.inv(A * k) @ y + scipy.linalg.solve(A, y)
np.linalg.solve([[0, k, 0], [x, 0, 0], [0, 1, 1]], y) + np.linalg.solve(A, [1, 0, 0])
np.linalg.matrix_power(k * A, 2) @ y
np.block([[k * np.eye(2), np.zeros((2, 1))], [np.ones((1, 3))]]) @ y + np.diag([k, 1, 2]) @ y
np.linspace(0, k, 3) + np.arange(3) * x + np.ones(3) * k
scipy.special.expit(x) + np.logaddexp(x, 0) + 1 / (1 + np.exp(-x))
x * math.pi + math.sqrt(2) + math.exp(1) + np.sqrt(2) + np.float64(2) * x + np.pi
filled(y) + like(y) + stiffness(y) + spring_matrix(y, k) + assembled(y, k)
accumulated(x) + with_default(x) + Spring().force(x) + len(y) + y.size + np.size(x) + np.ndim(x)
np.real(x) + np.squeeze(np.atleast_1d(x)) + np.nan_to_num(1.0) + x.clip(0, 1)
""".strip().splitlines()


def system_of(expression):
    written = eval(f"lambda y, x, k: np.ones(3) * ({expression})")
    states = [State(name, "") for name in ("x", "x2", "x3")]
    parameters = [Parameter("k", "", 1)]
    derivative = lambda state, k: written(state, state[0], k)  # noqa: E731
    return System("written", parameters, states=states, derivative=derivative, t_end=1), written


@pytest.mark.parametrize("expression", WRITTEN, ids=lambda text: text[:40])
def test_traced_function_and_its_jacobian_are_numpys(expression):
    system, written = system_of(expression)
    equation, random = system.equation, np.random.default_rng(0)
    entries = [*equation.rates, *(x for row in equation.jacobian for x in row)]
    for y, k in zip(random.uniform(-0.9, 0.9, (6, 3)), random.uniform(0.5, 1.5, 6), strict=True):
        rates = written(y, y[0], k)
        moved = np.array([[written(z, z[0], k) for z in y + h * np.eye(3)] for h in (1e-6, -1e-6)])
        right = np.append(rates, (moved[0] - moved[1]).T / 2e-6)
        for library, module in ((NUMPY, np), (Arrays(torch), torch)):
            found = equation.function(entries, library)(0.0, module.asarray(y), module.asarray(np.array([k])))
            np.testing.assert_allclose(list(map(float, found)), right, rtol=1e-6, atol=1e-8)
        compiled = Callbacks(equation, [k, 0, 0, 0], print).slope(y, 0.0)
        np.testing.assert_allclose(compiled, rates, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("expression", "named", "advice", "mended"),
    [
        ("math.sin(x)", "math.sin", "np.sin", "np.sin(x)"),
        ("math.atan2(x, k)", "math.atan2", "np.atan2", "np.atan2(x, k)"),
        ("math.pow(k, x)", "math.pow", "np.pow", "np.pow(k, x)"),
        ("SPLINE(x)", "scipy.interpolate.CubicSpline", "np.interp", "np.interp(x, KNOTS, SPLINE(KNOTS))"),
        ("LINE(x)", "scipy.interpolate.interp1d", "np.interp", "np.interp(x, KNOTS, LINE(KNOTS))"),
        ("scipy.special.j0(x)", "j0", "np.interp", "np.interp(x, KNOTS, scipy.special.j0(KNOTS))"),
        ("scipy.signal.square(x)", "scipy.signal.square", "np.interp", "np.sign(np.sin(x))"),
        ("x if x > 0 else k", "if", "np.where(condition, a, b)", "np.where(x > 0, x, k)"),
        ("max(x, 0)", "max", "np.maximum", "np.maximum(x, 0)"),
        ("np.where(0 < x < k, 1, 0)", "a < t < b", "with & and |", "np.where((0 < x) & (x < k), 1, 0)"),
        ("float(x)", "float", "NumPy's functions", "x"),
        ("TABLE[int(x)]", "int", "np.interp for a table", "np.interp(np.floor(x), range(9), TABLE)"),
        ("TABLE[x]", "an index that varies", "np.interp", "np.interp(x, range(9), TABLE)"),
        ("masked(y)", "an index that varies", "np.where", "np.where(y < 0, 0, y)"),
        ("np.sort(y)", "numpy.sort", "arithmetic", "np.min(y)"),
        ("np.linalg.eigvals(k * A)", "numpy.linalg.eigvals", "arithmetic", "k * np.linalg.eigvals(A)"),
        ("scipy.linalg.expm(k * A) @ y", "scipy.linalg.expm", "Write", "scipy.linalg.expm(A) @ y"),
        ("np.exp(1j * x).real", "complex numbers", "real and imaginary parts", "np.cos(x)"),
        ("x + np.random.normal()", "random numbers", "Signal", "x"),
        ("x + np.random.default_rng().normal()", "random numbers", "Signal", "x"),
        ("np.where((x > 0) & x < 1, 1, 0)", "&", "brackets", "np.where((x > 0) & (x < 1), 1, 0)"),
        ("np.interp(x, KNOTS, TABLE, period=4)", "period", "% period", "np.interp(x % 4, KNOTS, TABLE)"),
        ("np.linalg.norm(k * A, 2)", "norm of order 2", "arithmetic", "k * np.linalg.norm(A, 2)"),
        ("(x > 0) + (k > 1)", "a sum of comparisons", "1.0 * (x > 0) +", "1.0 * (x > 0) + (k > 1)"),
        ("(y > 0) + (A[0] > 0)", "a sum of comparisons", "(x > 0) |", "(y > 0) | (A[0] > 0)"),
        ("(x > 0) * (k > 1) + abs(x < 1)", "a sum of comp", "1.0 *", "1.0 * (x > 0) * (k > 1) + abs(x < 1)"),
        ("np.where(x, k > 1, False) + (x > 0)", "a sum of comp", "1.0 *", "np.where(x, k > 1, 0) + (x > 0)"),
        ("np.max(y > 0) + np.any(y > 0)", "a sum of comp", "1.0 *", "1.0 * np.max(y > 0) + np.any(y > 0)"),
        ("(y > 0) @ (y > -1)", "a sum of comparisons", "1.0 *", "1.0 * (y > 0) @ (y > -1)"),
        ("np.diff(y > 0)[0]", "a difference of comparisons", "1.0 *", "np.diff(1.0 * (y > 0))[0]"),
        ("x ^ 2", "^", "**", "x**2"),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_traced_is_named_with_advice_that_works(expression, named, advice, mended):
    with pytest.raises(DefinitionError, match=f"cannot use .*{re.escape(named)}.*{re.escape(advice)}"):
        system_of(f"k * ({expression})")[0].check()
    system, written = system_of(mended)
    y = np.array([0.3, -0.4, 0.5])
    found = system.equation.function(system.equation.rates, NUMPY)(0.0, y, [1.2])
    np.testing.assert_allclose(found, written(y, y[0], 1.2))


def test_a_difference_of_two_comparisons_is_pythons_since_numpy_has_none():
    equation = system_of("(x > 0) - (x < k - 2)")[0].equation
    rates = equation.function(equation.rates[:1], NUMPY)(0.0, [np.array([-3, -0.5, 3])], [1.0])
    np.testing.assert_equal(rates, [[-1, 0, 1]])


def test_tracing_leaves_the_users_names_as_they_were():
    before = dict(globals())
    system_of("k * sin(x)")[0].check()
    with pytest.raises(DefinitionError):
        system_of("math.sin(x)")[0].check()
    assert all(globals()[name] is value for name, value in before.items())
