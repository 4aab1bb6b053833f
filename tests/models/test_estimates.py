import dataclasses
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
from scipy.special import ellipj

import pinnpoint
from pinnpoint.engines import odeint as reference
from pinnpoint.errors import LimitError, SolveError
from tests import truth


def test_estimate_covers_the_error_closely_anywhere_in_the_pendulums_domain(pendulum):
    random, ratios = np.random.default_rng(11), []
    for _ in range(80):
        row, period = truth.any_pendulum(random)
        result = pendulum.predict(t_end=5 * period, points=200, **row)
        error = truth.relative_error(result["theta"], truth.pendulum(result.t, **row)[0])
        assert error <= result.error_estimate <= 1e-6
        ratios.append(result.error_estimate / max(error, 1e-13))
    assert np.median(ratios) <= 10


def damaged(model, by):
    weights = dict(model.checkpoint.weights)
    weights["weights"] = weights["weights"] * (1 + by)
    return pinnpoint.Model(dataclasses.replace(model.checkpoint, weights=weights), model.system, model.device)


@pytest.mark.parametrize("outputs", [("x1", "x2"), ("x1", "x2", "v1", "v2")])
@pytest.mark.parametrize("periods", [0.01, 0.3, 2, 300])
@pytest.mark.parametrize("even", [False, True])
def test_estimate_follows_the_error_of_damaged_oscillators_closely(oscillators, outputs, periods, even):
    model, random, ratios = damaged(oscillators, 1e-7), np.random.default_rng(12), []
    for _ in range(20):
        row = {name: value * random.uniform(0.5, 2) for name, value in model.system.defaults.items()}
        frequency = model.system.fastest_frequency(row)
        t_last = periods * 2 * np.pi / frequency
        t = np.linspace(0, t_last, 300) if even else np.sort(np.append(random.random(400), 1)) * t_last
        result, true = model.predict(t, outputs=outputs, tolerance=1, **row), truth.oscillators(t, **row)
        scales = [np.abs(true[:2]).max()] * 2 + [np.abs(true[2:]).max()] * 2
        error = max(np.abs(result[name] - true[i]).max() / scales[i] for i, name in enumerate(outputs))
        ratios.append(result.error_estimate / error)
        if even:
            continue
        last = model.predict([t[-1]] * 2, outputs=outputs, tolerance=1, **row)
        if periods < 100:
            assert last.error_estimate == result.error_estimate
        else:  # Many windows are passed at once, so the peak and the worst error are looked for less often.
            errors = [abs(last[name][0] - true[i, -1]) / scales[i] for i, name in enumerate(outputs)]
            assert max(errors) <= last.error_estimate <= 10 * error
    assert 1 <= min(ratios) <= max(ratios) <= 10


def test_estimate_sees_a_damaged_network_and_the_row_goes_to_the_integrator(pendulum):
    model = damaged(pendulum, 1e-4)
    own, mended = model.predict(t_end=5, tolerance=1), model.predict(t_end=5)
    true = truth.pendulum(own.t)[0]
    assert 1e-5 < truth.relative_error(own["theta"], true) <= own.error_estimate < 1e-2
    assert mended.solved_by_integrator == [0]
    assert truth.relative_error(mended["theta"], true) <= mended.error_estimate < 1e-6


def test_only_rows_over_the_tolerance_are_handed_on(pendulum):
    result = pendulum.predict(L=[1, 2], tolerance=1e-11)
    assert (result.solved_by_integrator, set(result.timings_ms)) == ([0, 1], {"surrogate", "integrator"})
    assert pendulum.predict(t_end=10, b=0, theta0=[1, 3.1415, 2]).solved_by_integrator == [1]


def test_vanishingly_small_motion_is_still_right(pendulum):
    result = pendulum.predict(theta0=1e-200, b=0)
    true = 1e-200 * np.cos(9.81**0.5 * result.t)
    assert truth.relative_error(result["theta"], true) <= result.error_estimate < 1e-6


def test_work_for_the_solvers_is_bounded(pendulum):
    query = pendulum.read({"L": [1.0] * 50, "t_end": 20, "tolerance": 1e-11})
    with pytest.raises(LimitError, match=r"steps of the integrator .* Ask for fewer rows"):
        pendulum.complete(pendulum.draft(query, pinnpoint.Limits(steps=1000)))
    with pytest.raises(LimitError, match="needs odeint for 50 rows"):
        pendulum.read({"L": [1.0] * 50, "t_end": 20, "verify": True}, pinnpoint.Limits(solver_periods=100))


def test_cross_check_starts_from_zero_whichever_times_are_asked_for(pendulum):
    result = pendulum.predict([1, 0.5, 1], L=[0.7, 1.3], outputs=["theta", "omega"], verify=True)
    check = result.verification
    np.testing.assert_allclose(check["omega"][1], truth.pendulum([0.5, 1], L=1.3)[1, [1, 0, 1]], atol=1e-10)
    np.testing.assert_array_equal(check.abs_error["theta"], np.abs(check["theta"] - result["theta"]).max(1))
    assert 0 < check.max_rel_error <= result.error_estimate.max()
    assert set(result.timings_ms) == {"surrogate", "odeint"}


def test_cross_checks_at_the_same_time_equal_those_made_in_turn(pendulum):
    def check(length):
        return pendulum.predict(L=length, t_end=30, verify=True).verification["theta"]

    lengths = np.linspace(0.5, 2, 8)
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(check, lengths)), [check(length) for length in lengths])


@pytest.mark.parametrize("acceleration", [lambda x: x**3, lambda x: -np.sqrt(x), lambda x: -1 / x**2])
@pytest.mark.filterwarnings("ignore::scipy.integrate.ODEintWarning")
def test_reference_that_gives_up_raises_instead_of_returning_numbers(acceleration):
    parameters, coordinates = [pinnpoint.Parameter("x0", "m", 1.0)], [pinnpoint.Coordinate("x", "m", "v")]
    system = pinnpoint.System("doomed", parameters, coordinates, acceleration, t_end=10)
    with pytest.raises(SolveError, match=r"t=10\.0 in row 3 cannot be reached: the solution blows up"):
        reference.solve(system, {}, np.array([0.1, 10.0]), row=3)


@pytest.mark.parametrize("periods", [1500, 9999])
def test_estimate_keeps_up_with_the_error_over_thousands_of_periods(pendulum, periods):
    angles, t = [0.3, 1, 2, 2.8, 3.1], 2 * np.pi * (periods - np.linspace(0, 1, 9))
    result = pendulum.predict(t, g=1, b=0, theta0=angles, tolerance=1)
    for theta0, found, estimate in zip(angles, result["theta"], result.error_estimate, strict=True):
        with mpmath.workdps(30):
            k = mpmath.sin(mpmath.mpf(theta0) / 2)
            true = [float(2 * mpmath.asin(k * mpmath.ellipfun("cd", time, k=k)).real) for time in t]
        assert np.abs(found - true).max() / theta0 <= estimate


@pytest.mark.parametrize("name", ["oscillators", "oscillators-plane-wave"])
def test_oscillators_are_within_their_estimate_at_the_end_of_their_domain(shipped, name):
    result = shipped(name).predict(13_000.0)
    with mpmath.workdps(30):
        matrix = mpmath.matrix([[0, 0, 1, 0], [0, 0, 0, 1], [-12, 10, 0, 0], [10, -13, 0, 0]])
        true = mpmath.expm(matrix * 13_000) * mpmath.matrix([0.1, -0.2, 0.2, -0.1])
    assert result.solved_by_integrator == result.solved_by_odeint == []
    assert abs(result["x2"][0] - float(true[1])) <= 0.2 * result.error_estimate


def test_estimate_covers_the_rate_of_a_pendulum_that_goes_round_for_long():
    """Undamped and thrown from the bottom, ω = ω₀ dn(ω₀t/2 | 4g/(Lω₀²))."""
    t, omega0 = np.linspace(0, 200, 257), np.random.default_rng(0).uniform(6.5, 12, 200)[:, None]
    result = pinnpoint.load("pendulum").predict(t, b=0, theta0=0, omega0=omega0[:, 0], outputs="omega")
    right = omega0 * ellipj(omega0 * t / 2, 4 * 9.81 / omega0**2)[2]
    assert (np.abs(result["omega"] - right).max(1) / omega0[:, 0] <= result.error_estimate).all()
