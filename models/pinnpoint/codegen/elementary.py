"""Functions written out as arithmetic. The C library would take one lane at a time, at thirty times the cost.

sin, cos, exp and log use Cody and Waite's argument reduction, and a Chebyshev-economised Taylor series.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from pinnpoint.codegen.graph import Table, horner

_PI_TAIL = 1.2246467991473532e-16  # π − math.pi
_ROUNDER = 1.5 * 2**52
"""A sum with it has no bits left for a fraction."""
_LOG_2, _LOG_2_TAIL = math.log(2), 2.3190468138462996e-17


def _economised(taylor: list[float], terms: int, domain: list[float]) -> list[float]:
    tail = Polynomial(np.append(np.zeros(terms), taylor[terms:])).convert(domain, Chebyshev)
    return list(map(float, np.add(taylor[:terms], tail.truncate(terms).convert(kind=Polynomial).coef)))


# sin(x)/x and cos(x) in powers of x², to rounding within ±π/2.
_SINE, _COSINE = (
    _economised([(-1) ** k / math.factorial(2 * k + first) for k in range(13)], 9, [0, math.pi**2 / 4])
    for first in (1, 0)
)
# (exp(x) − 1)/x, to rounding within ±(log 2)/2.
_GROWTH = _economised([1 / math.factorial(k + 1) for k in range(16)], 12, [-_LOG_2 / 2, _LOG_2 / 2])
# atanh(s)/s in powers of s², to rounding within ±(√2 − 1)/(√2 + 1).
_ATANH = _economised([1 / (2 * k + 1) for k in range(14)], 8, [0, 0.0296])


def _even_and_odd(coefficients: list[float], u: Any) -> Any:
    """Horner's scheme of second order, whose two halves need not wait for each other."""
    odd, even = (horner(coefficients[first::2], u * u) for first in (1, 2))
    return (even * u + odd) * u + coefficients[0]


def _reduce(f: Any, x: Any) -> tuple[Any, Any]:
    """x − kπ within ±π/2, right to its last digits even next to a multiple of π, and a number whose last bit
    is k's."""
    shifted = f.fma(x, 1 / math.pi, _ROUNDER)
    turns = shifted - _ROUNDER
    return f.fma(turns, -_PI_TAIL, f.fma(turns, -math.pi, x)), shifted


def _sin(f: Any, x: Any) -> Any:
    rest, shifted = _reduce(f, x)
    return f.negative_if_odd(rest, shifted) * _even_and_odd(_SINE, rest * rest)


def _cos(f: Any, x: Any) -> Any:
    rest, shifted = _reduce(f, x)
    return f.negative_if_odd(_even_and_odd(_COSINE, rest * rest), shifted)


def _exp_parts(f: Any, x: Any) -> tuple[Any, Any]:
    """2^k and exp(x − k log 2) − 1. Below the normal floats the first is 0, and above them infinite."""
    x = f.minimum(709.9, f.maximum(-709.0, x))
    doublings = f.rint(x * (1 / _LOG_2))
    rest = f.fma(doublings, -_LOG_2_TAIL, f.fma(doublings, -_LOG_2, x))
    return f.exp2_whole(doublings), rest * horner(_GROWTH, rest)


def _exp(f: Any, x: Any) -> Any:
    power, growth = _exp_parts(f, x)
    return power * (1 + growth)


def _tanh(f: Any, x: Any) -> Any:
    power, growth = _exp_parts(f, -2 * abs(x))
    drop = power * growth + (power - 1)
    return f.where(x < 0, drop, -drop) / (2 + drop)


def _log(f: Any, x: Any) -> Any:
    """With x = 2^k m and m near 1, it is k log 2 + 2 atanh((m − 1)/(m + 1))."""
    shift = f.where(x < 1e-150, 600.0, f.where(x > 1e150, -600.0, 0.0))
    scaled = f.rounded(x * f.exp2_whole(shift))
    doublings = f.rint(f.rough_log2(scaled) + 0.0858)  # which puts the cuts at √2
    m = f.rounded(scaled * f.exp2_whole(-doublings))
    s, k = (m - 1) / (m + 1), doublings - shift
    found = k * _LOG_2 + (2 * s * horner(_ATANH, s * s) + k * _LOG_2_TAIL)
    return f.where(x > 0, f.where(x < math.inf, found, x), f.where(f.equal(x, 0.0), -math.inf, math.nan))


def _any_power(f: Any, x: Any, y: Any) -> Any:
    """exp(y log|x|), which loses a digit for each decade of y log|x| past 1."""
    size = f.where(f.equal(y, 0.0) | f.equal(abs(x), 1.0), 1.0, f.exp(y * f.log(abs(x))))
    if isinstance(y, float | int) and y % 1:
        return f.where(x < 0, math.nan, size)
    odd = 2 * abs(y * 0.5 - f.rint(y * 0.5))
    return f.where(x < 0, f.where(f.equal(y, f.rint(y)), size * (1 - 2 * odd), math.nan), size)


def _pow(f: Any, x: Any, exponent: Any) -> Any:
    """By repeated squaring, for small whole and half exponents."""
    if not isinstance(exponent, float | int):
        return _any_power(f, x, exponent) if exponent.varying or getattr(x, "varying", False) else None
    if (2 * exponent) % 1 or abs(exponent) > 32:
        return _any_power(f, x, exponent) if x.varying and abs(exponent) < 4 else None
    if exponent < 0:
        return 1 / x**-exponent
    if exponent % 1:
        return f.sqrt(x) * x ** (exponent - 0.5)
    half = x ** (exponent // 2)
    return half * half * x ** (exponent % 2)


def _search(f: Any, table: Table, x: Any) -> Any:
    """Binary search, in as many steps in every lane."""
    steps = len(table.values).bit_length()
    padded = Table(np.pad(table.values, (0, 2**steps - len(table.values)), constant_values=np.nan))
    count: Any = 0.0
    for step in reversed(range(steps)):
        count = f.where(f.lookup(padded, count + (2**step - 1)) <= x, count + 2**step, count)
    return count


EXPANSIONS: dict[str, Callable[..., Any]] = {
    "sin": _sin,
    "cos": _cos,
    "exp": _exp,
    "log": _log,
    "tanh": _tanh,
    "pow": _pow,
    "search": _search,
}
"""Each takes the library and the operands. None leaves the operation to the printer."""
