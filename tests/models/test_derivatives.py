import numpy as np
import pytest

from tests import truth


@pytest.mark.parametrize("tolerance", [1e-6, 1e-16], ids=["network", "odeint"])
@pytest.mark.parametrize(
    "row",
    [
        {},
        {"L": 0.02, "g": 2.0, "m": 30.0, "b": 1100.0, "theta0": -3.0, "omega0": 39.0},
        {"b": 0.0, "theta0": 2.4, "omega0": 9.0},
        {"theta0": 1e-9, "b": 0.3},
    ],
)
def test_pendulum_derivatives_match_the_sensitivity_equations(pendulum, row, tolerance):
    t, outputs = np.linspace(0, 4, 60), ["theta", "omega"]
    result = pendulum.predict(t, outputs=outputs, gradient=list(truth.PENDULUM), tolerance=tolerance, **row)
    assert result.solved_by_odeint == ([0] if tolerance < 1e-6 else [])
    for by in truth.PENDULUM:
        true = truth.pendulum_sensitivity(t, by, **row)
        for output, expected in zip(outputs, true, strict=True):
            assert truth.relative_error(result.gradient[output][by], expected) < 1e-5, (output, by)


@pytest.mark.parametrize("missing", ["", "k2", "k1 k3", "k1 k2 k3"])
def test_oscillator_derivatives_match_a_complex_step_of_the_matrix_exponential(oscillators, missing):
    row, t = truth.OSCILLATORS | dict.fromkeys(missing.split(), 0.0), np.linspace(0, 10, 30)
    result = oscillators.predict(t, gradient=list(row), **row)
    for by, value in row.items():
        true = truth.oscillators(t, **row | {by: value + 1e-30j})[:2].imag / 1e-30
        assert truth.relative_error([result.gradient[x][by] for x in ("x1", "x2")], true) < 1e-5, by


@pytest.mark.parametrize("points", [3, 2000])
def test_derivatives_hold_where_the_state_is_zero(pendulum, oscillators, points):
    t = np.linspace(0, 5, points)
    found = pendulum.predict(t, theta0=0, gradient=["theta0", "omega0"]).gradient["theta"]
    for by, derivative in found.items():
        assert truth.relative_error(derivative, truth.pendulum_sensitivity(t, by, theta0=0)[0]) < 1e-5
    # With no middle spring the second mass stays at rest, until there is one.
    for row in ({"x1_0": 0, "x2_0": 0, "v1_0": 0, "v2_0": 0}, {"k2": 0, "x2_0": 0, "v2_0": 0}):
        found = oscillators.predict(t, gradient=list(row), **row).gradient["x2"]
        for by, derivative in found.items():
            true = truth.oscillators(t, **row | {by: 1e-30j})[1].imag / 1e-30
            assert truth.relative_error(derivative, true) < 1e-5, by


def test_separable_models_have_derivatives_for_a_batch(shipped):
    t = np.linspace(0, 1, 20)
    found = shipped("pendulum-length").predict(t, L=[0.5, 1.2], gradient="L").gradient["theta"]["L"]
    assert (
        truth.relative_error(found, [truth.pendulum_sensitivity(t, "L", L=L)[0] for L in (0.5, 1.2)]) < 1e-5
    )
    found = shipped("oscillators-plane-wave").predict(t, x1_0=[1, 2], gradient="v2_0").gradient["x1"]["v2_0"]
    assert truth.relative_error(found[1], truth.oscillators(t, x1_0=0, x2_0=0, v1_0=0, v2_0=1)[0]) < 1e-10


def test_derivatives_follow_the_callers_order_of_times(pendulum):
    ordered, shuffled = (pendulum.predict(t, L=[1, 2], gradient="g").gradient for t in ([0, 1, 2], [2, 0, 1]))
    np.testing.assert_array_equal(shuffled["theta"]["g"], ordered["theta"]["g"][:, [2, 0, 1]])
