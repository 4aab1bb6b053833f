"""Right answers that owe nothing to the product: closed forms, and another solver."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.special import ellipj, ellipkm1

PENDULUM = {"L": 1.0, "g": 9.81, "m": 1.0, "b": 0.01, "theta0": 1.0, "omega0": 0.0}
OSCILLATORS = {"m1": 1.0, "m2": 1.0, "k1": 2.0, "k2": 10.0, "k3": 3.0}
OSCILLATORS |= {"x1_0": 0.1, "x2_0": -0.2, "v1_0": 0.2, "v2_0": -0.1}


def tight_solve(slope, start, t):
    size = np.abs(start).max() or 1
    solution = solve_ivp(slope, (0, t[-1]), start, "DOP853", t, rtol=3e-14, atol=1e-16 * size)
    assert solution.success
    return solution.y


def pendulum(t, **given):
    """(theta, omega) at times in order."""
    L, g, m, b, *start = (PENDULUM | given).values()
    return tight_solve(lambda _, y: [y[1], -b / m * y[1] - g / L * np.sin(y[0])], start, t)


def pendulum_sensitivity(t, by, **given):
    """The derivative of (theta, omega) by one parameter, from the sensitivity equations."""
    L, g, m, b, theta0, omega0 = (PENDULUM | given).values()

    def slope(_, y):
        sine = np.sin(y[0])
        direct = {"L": g / L**2 * sine, "g": -sine / L, "m": b / m**2 * y[1], "b": -y[1] / m}.get(by, 0)
        carried = -b / m * y[3] - g / L * np.cos(y[0]) * y[2]
        return [y[1], -b / m * y[1] - g / L * sine, y[3], carried + direct]

    return tight_solve(slope, [theta0, omega0, by == "theta0", by == "omega0"], t)[2:]


def exact_period(theta0, frequency=9.81**0.5):
    return 4 * ellipkm1(np.cos(theta0 / 2) ** 2) / frequency


def jacobi(t, theta0, frequency=9.81**0.5):
    """The undamped pendulum released from rest."""
    k = np.sin(theta0 / 2)
    _, cn, dn, _ = ellipj(frequency * t, k * k)
    return 2 * np.arcsin(k * cn / dn)


def oscillators(t, **given):
    """(x1, x2, v1, v2), by the matrix exponential. Complex values pass through."""
    m1, m2, k1, k2, k3, *start = (OSCILLATORS | given).values()
    stiffness = np.array([[(k1 + k2) / m1, -k2 / m1], [-k2 / m2, (k2 + k3) / m2]])
    rate = np.sqrt(np.trace(stiffness).real) or 1
    matrix = np.block([[np.zeros((2, 2)), np.eye(2)], [-stiffness / rate**2, np.zeros((2, 2))]])
    units = np.array([1, 1, rate, rate])
    return (expm(np.multiply.outer(np.asarray(t) * rate, matrix)) @ (start / units) * units).T


def relative_error(found, true):
    """For outputs that share one scale."""
    return np.abs(np.subtract(found, true)).max() / (np.abs(true).max() or 1)


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def any_pendulum(random):
    """A row from anywhere in the domain, and its small-swing period."""
    L, g, m = (log_uniform(random, *span) for span in [(0.01, 100), (0.1, 300), (1e-3, 1e3)])
    frequency, ratio = (g / L) ** 0.5, 0.0 if random.random() < 1 / 3 else log_uniform(random, 1e-4, 2)
    row = {"L": L, "g": g, "m": m, "b": 2 * ratio * m * frequency, "theta0": random.uniform(-np.pi, np.pi)}
    return row | {"omega0": random.uniform(-4, 4) * frequency}, 2 * np.pi / frequency


def any_oscillators(random):
    """A row from anywhere in the domain, and a little less than the period of its fastest mode."""
    row = {name: log_uniform(random, 1e-3, 1e3) for name in ("m1", "m2")}
    row |= {name: log_uniform(random, 1e-3, 1e6) * (random.random() > 0.2) for name in ("k1", "k2", "k3")}
    rate = ((row["k1"] + row["k2"]) / row["m1"] + (row["k2"] + row["k3"]) / row["m2"]) ** 0.5 or 1
    state = random.normal(size=4) * [1, 1, rate, rate] * log_uniform(random, 1e-9, 1e3)
    return row | dict(zip(("x1_0", "x2_0", "v1_0", "v2_0"), state.tolist(), strict=True)), 2 * np.pi / rate
