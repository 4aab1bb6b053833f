"""A pendulum released next to the top magnifies every error, and no engine can follow it for long."""

import mpmath
import numpy as np
import pytest

import pinnpoint
from pinnpoint import Parameter, State, System
from pinnpoint.engines.devices import Device
from pinnpoint.errors import RequestError
from tests import truth


def exact(theta0, t, g=9.81, kind=float):
    """Released from rest, undamped: sin(θ/2) = k cd(√g t, k), in 60 digits. By the descending Landen
    transformation (Abramowitz and Stegun, 16.4), whose scale serves all of a row's times."""
    with mpmath.workdps(60):
        k, complement = mpmath.sin(mpmath.mpf(theta0) / 2), mpmath.cos(mpmath.mpf(theta0) / 2)
        a, b, ratios = mpmath.mpf(1), abs(complement), []
        while a - b > 1e-50:
            ratios.append((a - b) / (a + b))
            a, b = (a + b) / 2, mpmath.sqrt(a * b)
        found = []
        for time in t:
            sine = mpmath.cos(a * mpmath.sqrt(g) * time)  # sn(u + K), which is cd(u)
            for ratio in reversed(ratios):
                sine = (1 + ratio) * sine / (1 + ratio * sine * sine)
            found.append(2 * mpmath.asin(k * sine))
    return np.array(found, kind)


@pytest.mark.parametrize("gap", [1, 1e-4, 1e-12])
def test_the_truth_is_mpmaths_elliptic_function(gap):
    t = [0.3, 7.0, 11.5, 600.0]
    with mpmath.workdps(60):
        k = mpmath.sin(mpmath.mpf(np.pi - gap) / 2)
        true = [float(2 * mpmath.asin(k * mpmath.ellipfun("cd", mpmath.sqrt(9.81) * x, k=k)).real) for x in t]
    np.testing.assert_allclose(exact(np.pi - gap, t), true, rtol=0, atol=1e-15)


@pytest.mark.parametrize(
    "fields",
    [
        {"b": 0, "theta0": 3.1415926, "t": 20},
        {"b": 0, "theta0": 3.1415926, "t": 20, "gradient": "theta0"},
        # The nearest float to π is 1e-16 short of it, and heavily damped it creeps down within a minute.
        {"b": 12, "theta0": np.pi, "t": 60},
    ],
)
def test_a_row_that_nothing_can_vouch_for_is_refused_with_a_time_that_holds(pendulum, fields):
    with pytest.raises(RequestError, match="Ask for times up to") as caught:
        pendulum.predict(**fields)
    assert caught.value.code == "tolerance_not_met"
    result = pendulum.predict(**fields | {"t": np.linspace(0, caught.value.holds_until, 20)})
    assert 2 < result.t[-1] < fields["t"]
    true = np.pi if fields["b"] else exact(fields["theta0"], result.t)
    assert truth.relative_error(result["theta"], true) <= 1e-6


def test_partial_blanks_that_row_and_answers_the_others(pendulum):
    with pytest.raises(RequestError, match=r"in row 1 cannot be met.* set partial=true"):
        pendulum.predict(20, b=0, theta0=[1, 3.1415926, 2])
    result = pendulum.predict(20, b=0, theta0=[1, 3.1415926, 2], partial=True)
    assert result.unanswered == [1]
    assert np.isnan([result["theta"][1, 0], result.error_estimate[1]]).all()
    assert truth.relative_error(result["theta"][::2], [exact(1, [20]), exact(2, [20])]) < 1e-6


def test_a_derivative_near_the_top_is_right_or_refused(pendulum):
    angles, t, step = [3.14159, *(np.pi - np.geomspace(1e-5, 3e-2, 120))], np.linspace(0, 20, 81), 2.0**-44
    result = pendulum.predict(t, b=0, theta0=angles, gradient="theta0", partial=True)
    assert 0 < len(result.solved_by_integrator) < 100
    for row in set(range(len(angles))) - set(result.unanswered):
        ahead, behind = (exact(angles[row] + x, t, kind=object) for x in (step, -step))
        true = ((ahead - behind) / (2 * step)).astype(float)
        assert truth.relative_error(result.gradient["theta"]["theta0"][row], true) < 1e-5


def test_the_better_answer_stands(pendulum):
    own = pendulum.predict(b=0, theta0=3.1415, t_end=10, tolerance=1)
    best = pendulum.predict(b=0, theta0=3.1415, t_end=10, tolerance=own.error_estimate / 2)
    true = exact(3.1415, own.t)
    assert truth.relative_error(best["theta"], true) <= best.error_estimate < own.error_estimate
    assert truth.relative_error(best["theta"], true) < truth.relative_error(own["theta"], true)
    with pytest.raises(RequestError) as caught:
        pendulum.predict(b=0, theta0=3.1415, t_end=10, tolerance=1e-13)
    assert caught.value.estimate < own.error_estimate


def test_verify_has_nothing_to_say_of_a_row_that_odeint_answered():
    system = System(
        "lag",
        [Parameter("k", "1/s", 1.0)],
        states=[State("y", "")],
        derivative=lambda t, y, k: k * (np.cos(t) - y - y**3),
        t_end=10,
    )
    result = pinnpoint.Model(None, system, Device("cpu")).predict(k=[1, 1e7], verify=True)
    assert (result.solved_by_integrator, result.solved_by_odeint) == ([0], [1])
    assert np.isnan(result.verification.rel_error["y"]).tolist() == [False, True]
    assert 0 < result.verification.max_rel_error <= result.error_estimate[0]


def test_the_networks_estimate_does_not_cancel_by_chance(pendulum):
    angles = np.pi - 10 ** np.random.default_rng(2).uniform(-4, -2, 400)
    result = pendulum.predict(t_end=150, points=9, g=1, b=0, theta0=angles, tolerance=1e30)
    for theta0, found, estimate in zip(angles, result["theta"], result.error_estimate, strict=True):
        assert truth.relative_error(found, exact(theta0, result.t, g=1)) <= estimate


def test_nor_does_it_where_the_error_is_still_small(pendulum):
    angles, t = [3.127768081536931, *np.linspace(3.1275, 3.14, 300)], np.linspace(0, 6, 4)
    result = pendulum.predict(t, b=0, theta0=angles)
    for theta0, found, estimate in zip(angles, result["theta"], result.error_estimate, strict=True):
        assert truth.relative_error(found, exact(theta0, t)) <= estimate


@pytest.mark.parametrize("rows", [400, pytest.param(20_000, marks=pytest.mark.slow)])
def test_no_pendulum_is_returned_with_an_error_over_the_tolerance(pendulum, rows):
    random, answered = np.random.default_rng(rows), 0
    for periods in np.geomspace(0.5, 100, 20):
        angles = np.pi - 10 ** random.uniform(-12, -1, rows // 20)
        t = np.append(random.random(11), 1) * periods * 2 * np.pi / 9.81**0.5
        result = pendulum.predict(t, b=0, theta0=angles, partial=True)
        for row in set(range(len(angles))) - set(result.unanswered):
            assert np.abs(result["theta"][row] - exact(angles[row], t)).max() <= 1e-6 * angles[row]
            answered += 1
    assert rows / 4 < answered < rows
