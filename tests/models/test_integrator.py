"""The integrator's own paths: each against another way to the same numbers."""

import re

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import ellipj

import pinnpoint
from pinnpoint import Coordinate, Derived, Model, Parameter, State, System
from pinnpoint.engines import odeint
from pinnpoint.engines.devices import Device
from tests.problems.truths import PROBLEMS


def untrained(**parts):
    return Model(None, System(name="own", **parts), Device("cpu"))


def example(name):
    return pinnpoint.load(f"{name}@integrator", systems=f"examples/systems/{name.replace('-', '_')}.py")


@pytest.mark.parametrize("name", ["lotka-volterra", "quarter-car", "double-pendulum", "absorber"])
def test_a_row_is_the_same_in_a_sorted_batch_among_a_few_and_alone(name):
    model, random = example(name), np.random.default_rng(0)
    rows = {p.name: random.uniform(p.low, p.high, 600) for p in model.system.parameters if p.high < np.inf}
    asked = {"t": random.uniform(0, model.system.t_end, 50), "outputs": model.system.outputs}
    batch = model.predict(**rows, **asked)
    for row in (0, 311, 597):
        alone = model.predict(**{key: column[row] for key, column in rows.items()}, **asked)
        few = model.predict(**{key: column[row : row + 3] for key, column in rows.items()}, **asked)
        for output in model.system.outputs:
            assert (alone[output] == batch[output][row]).all()
            assert (few[output] == batch[output][row : row + 3]).all()
        assert alone.error_estimate == few.error_estimate[0] == batch.error_estimate[row]


def test_derivatives_by_several_parameters_at_once_match_the_closed_form():
    model = untrained(
        parameters=[
            Parameter("r", "", 1, 0.5, 2),
            Parameter("K", "", 3, 2, 5),
            Parameter("x0", "", 0.1, 0.05, 1),
        ],
        states=[State("x", "")],
        derivative=lambda x, r, K: [r * x * (1 - x / K)],
        derived=[Derived("share", "", lambda x, K: x / K)],
        t_end=8,
    )
    t, rows = (
        np.linspace(0, 8, 30),
        {"r": np.linspace(0.5, 2, 20), "K": np.linspace(5, 2, 20), "x0": np.full(20, 0.1)},
    )
    result = model.predict(t, **rows, outputs=["share", "x"], gradient=["x0", "r", "K"])
    for by in rows:
        r, K, x0 = (rows[name][:, None] + 1e-30j * (name == by) for name in rows)  # the complex step
        x = K / (1 + (K / x0 - 1) * np.exp(-r * t))
        for output, right in (("x", x.imag * 1e30), ("share", (x / K).imag * 1e30)):
            errors = np.abs(result.gradient[output][by] - right).max(1) / np.abs(right).max(1)
            assert errors.max() < 1e-5


@pytest.mark.parametrize(
    "t", [np.linspace(0, 50, 101), np.array([7.3, 0, 1e-9, 49, 7.3]), np.array([0.0]), np.array([3e4])]
)
def test_a_linear_equation_under_sinusoids_matches_its_matrix_exponential(t):
    model = untrained(
        parameters=[Parameter("c", "1/s", 0.1, 0, 1e4), Parameter("w", "rad/s", 1.5, 0.5, 3)],
        coordinates=[Coordinate("x", "m", "v")],
        acceleration=lambda t, x, v, c, w: 2 + np.sin(w * t + 1) - 3 * np.cos(w * t + 1) - x - c * v,
        t_end=50,
    )
    rows = [(0, 1.0), (0.1, 1.5), (5, 3.0), (1e4, 0.5)]
    result = model.predict(t, c=[c for c, _ in rows], w=[w for _, w in rows])
    assert result.solved_by_integrator == [0, 1, 2, 3]
    for (c, w), found in zip(rows, result["x"], strict=True):
        matrix = np.array([[0, 1, 0, 0, 0], [-1, -c, 1, -3, 2], [0, 0, 0, w, 0], [0, 0, -w, 0, 0], [0] * 5])
        right = np.array([expm(matrix * time)[0] @ [0, 0, np.sin(1), np.cos(1), 1] for time in t])
        assert found == pytest.approx(right, abs=1e-6 * np.abs(right).max())


def test_a_row_at_the_edge_of_stiffness_is_answered_by_one_solver_or_the_other():
    result = example("wall").predict(alpha=np.geomspace(2e-6, 2e-5, 48), h=0.05, points=3)
    assert result.solved_by_integrator
    assert result.solved_by_odeint
    assert result.error_estimate.max() <= 1e-6


def test_loose_tolerances_hold_for_a_pendulum_that_goes_round_many_times():
    random, t = np.random.default_rng(5), np.linspace(0, 35, 60)
    L, speed = 10 ** random.uniform(-0.3, 0.3, 3000), random.uniform(2.05, 3.9, 3000)
    omega0 = speed * np.sqrt(9.81 / L)
    true = omega0[:, None] * ellipj(np.outer(omega0, t) / 2, (4 / speed**2)[:, None])[2]
    for tolerance in (1e-3, 1e-4):
        found = pinnpoint.load("pendulum@integrator").predict(
            t, L=L, b=0, theta0=0, omega0=omega0, outputs="omega", tolerance=tolerance
        )
        assert (abs(found["omega"] - true).max(axis=1) < tolerance * omega0).all()


def test_many_rows_over_an_endless_span_are_refused_after_the_first_few():
    with pytest.raises(pinnpoint.RequestError, match="earlier times") as refusal:
        example("van-der-pol").predict([1e9], mu=np.linspace(0.5, 1, 1000))
    assert int(re.search(r"for (\d+) rows", str(refusal.value))[1]) < 100


def test_an_angle_of_many_turns_is_not_taken_for_stiffness():
    result = pinnpoint.load("pendulum@integrator").predict([600], b=0, theta0=0, omega0=12)
    assert result.solved_by_integrator == [0]
    assert result["theta"] == pytest.approx(2 * ellipj(6 * 600, 9.81 / 36)[3], rel=1e-6)


def test_times_within_steps_at_the_limit_of_stability_are_within_the_estimate():
    problem = PROBLEMS["motor"]
    model, rows, t = example("motor"), problem.rows(1500, seed=7), np.linspace(0, 1, 173)
    found, right = (model.predict(t, **rows, tolerance=tolerance) for tolerance in (1e-6, 1e-9))
    errors = np.max(
        [np.abs(found[x] - right[x]).max(1) / np.abs(right[x]).max(1) for x in right.trajectories], 0
    )
    assert errors.max() <= 1e-6
    assert np.mean(errors <= found.error_estimate + 1e-9) >= 0.999


def test_a_stiff_solve_that_is_caught_in_the_nonstiff_method_is_taken_again():
    row = {"k1": 0.021440792040280956, "k2": 22351564.101163026, "k3": 18251.281004503428}
    t = np.union1d(np.linspace(0, 1e5, 100), 1e5 * np.geomspace(1e-9, 1, 100))
    found = odeint.solve(example("robertson").system, row, t, estimate=True, tolerance=1e-11)
    assert found.values[0].sum(axis=0) == pytest.approx(1, abs=1e-9)  # The mass is conserved.
    assert found.estimate.max() < 1e-6
