"""A row with no solution is refused with its time. One that only looks hard is answered."""

import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import expit

from pinnpoint import Coordinate, Derived, Parameter, RequestError, Signal, State, System
from pinnpoint.engines import odeint
from pinnpoint.errors import DefinitionError, SolveError, StoppedError
from pinnpoint.threads import Stop
from tests.models.equations.support import SOLVERS, by_default, level, mass, model_of
from tests.truth import relative_error

either = pytest.mark.parametrize("solve", SOLVERS)
BLOWS_UP = level(lambda x: x**2, 0.5, x0=1)
DRY = mass(lambda x, v: -10 * x - 0.981 * np.sign(v), 8, x0=1)


def time_named(refusal):
    return float(re.search(r"(?:at|from) t = (\S+)", str(refusal.value))[1])


@either
@pytest.mark.parametrize(
    ("system", "reason", "time"),
    [
        (BLOWS_UP, "blows up", 1),
        (level(lambda x: np.exp(x), 0.5), "blows up", 1),
        (level(lambda x: -1 / x, 0.2, x0=1), "blows up", 0.5),
        (level(lambda t: np.sqrt(3 - t), 1), "leaves the equation's domain", 3),
        (mass(lambda x: 1e-9 * np.log(x), 1, x0=2, v0=-1), "leaves the equation's domain", 2),
        (level(lambda t: 1 / (t - 2), 1), "blows up|steps are too many", 2),
        (DRY, "sticks", 5 * np.pi / 10**0.5),
        (level(lambda x: np.where(x < 20, 5, -1), 1), "sticks", 4),
    ],
    ids=["square", "exp", "pole", "root", "log", "pole-in-time", "friction", "relay"],
)
def test_row_with_no_solution_is_refused_with_its_time(solve, system, reason, time):
    with pytest.raises(SolveError, match=reason) as refusal:
        solve(system, [8])
    assert time_named(refusal) == pytest.approx(time, rel=1e-4)
    assert np.isfinite(solve(system, [0.9 * time])).all()  # as the message advises


def test_refusal_names_the_row_and_partial_answers_the_others():
    model = model_of(BLOWS_UP)
    with pytest.raises(SolveError, match=r"in row 2 cannot be reached: .* t = 0\.25 s"):
        model.predict(x0=[1, 0.5, 4])
    result = model.predict([0.5], x0=[1, 0.5, 4], partial=True)
    assert result.unanswered == [2]
    np.testing.assert_allclose(result["x"][:, 0], [2, 2 / 3, np.nan], rtol=1e-6)


@either
def test_friction_that_is_smoothed_as_advised_comes_to_rest_where_it_sticks(solve):
    smoothed = mass(lambda x, v: -10 * x - 0.981 * np.tanh(v / 1e-4), 8, x0=1)
    assert solve(smoothed, [8])[0, 0] == pytest.approx(-0.019, abs=1e-4)  # it creeps at 2e-5 m/s


@either
def test_zero_over_zero_at_the_start_is_named_and_its_advice_works(solve):
    with pytest.raises(DefinitionError, match=r"no value at t = 0\. .* t \+ 1e-9"):
        mass(lambda t, x, v: np.exp(-x) - 2 * v / t, 5).check()
    emden = mass(lambda t, x, v: np.exp(-x) - 2 * v / (t + 1e-9), 5)
    assert solve(emden, [5])[0, 0] == pytest.approx(2.044092, rel=1e-6)


@either
def test_fall_against_quadratic_drag_from_rest(solve):
    t, system = np.linspace(0, 20, 9), mass(lambda v, d: -9.81 - d * v * abs(v), 20, d=0.01)
    x, by_d = solve(system, t, ["d"])
    phase = np.sqrt(0.0981) * t
    assert relative_error(x, -100 * np.log(np.cosh(phase))) < 1e-6
    assert relative_error(by_d, 1e4 * (np.log(np.cosh(phase)) - phase * np.tanh(phase) / 2)) < 1e-5


@either
def test_heavily_damped_spring(solve):
    t, fast = np.array([1e-4, 1, 1e3, 3e4]), -5e3 - np.sqrt(25e6 - 1)
    right = (fast * np.exp(t / fast) - np.exp(t * fast) / fast) / (fast - 1 / fast)
    assert relative_error(solve(mass(lambda x, v: -x - 1e4 * v, 3e4, x0=1), t)[0], right) < 1e-6


@either
def test_forcing_by_a_sine_from_rest(solve):
    system, t = (
        mass(lambda t, x, v, r: 0.4 * np.sin(6.28 * r * t) - 39.5 * x - 0.25 * v, 5, r=1),
        np.arange(6),
    )
    steady, root = 0.4 / (39.5 - 6.28**2 + 1.57j), -0.125 + 1j * np.sqrt(39.5 - 0.125**2)
    free = (6.28 * steady.real - root.conjugate() * steady.imag) * np.exp(root * t) / root.imag
    assert relative_error(solve(system, t)[0], (steady * np.exp(6.28j * t) - free).imag) < 1e-6


@either
@pytest.mark.parametrize(("size", "span"), [(1e-30, 1e-15), (1e30, 1e17), (1e-25, 1e12), (1e25, 1e-12)])
def test_sizes_and_times_of_any_magnitude(solve, size, span):
    system, t = mass(lambda x, w: w**2 * (size - x), span, w=20 / span), np.linspace(0, span, 9)
    x, by_w = solve(system, t, ["w"])
    assert relative_error(x, size * (1 - np.cos(20 * t / span))) < 1e-6
    assert relative_error(by_w, size * t * np.sin(20 * t / span)) < 1e-5


@either
def test_root_of_time_from_rest(solve):
    assert solve(level(lambda t: np.sqrt(t), 4), [1, 4])[0] == pytest.approx([2 / 3, 16 / 3], rel=1e-6)


@either
def test_tank_that_runs_empty_stays_empty(solve):
    system, t = level(lambda x: -np.sqrt(np.maximum(x, 0)), 5, x0=1), np.linspace(0, 5, 12)
    assert relative_error(solve(system, t)[0], np.maximum(1 - t / 2, 0) ** 2) < 1e-6


COLONY = level(lambda t, x, dose: x * (1 - x) - dose * x * (t > 5) * (t < 15), 150, x0=1e-3, dose=2)


def colony(doses, t):
    """1/x obeys a linear equation. This is its logarithm."""
    inverse = np.log(1e3)
    for rate, span in ((1, 5), (1 - doses, 10), (1, t - 15)):
        gained = np.maximum(-rate * span, 0) + np.log(-np.expm1(-abs(rate) * span) / abs(rate))
        inverse = np.logaddexp(inverse - rate * span, gained)
    return np.exp(-inverse)


@pytest.mark.parametrize("output", ["x", "x.final"])
@pytest.mark.parametrize(("t", "doses"), [(150, np.linspace(2, 30, 200)), (700, np.linspace(5, 58, 8))])
def test_population_that_all_but_dies_out_grows_back_when_it_should(output, t, doses):
    result = model_of(COLONY).predict([t], dose=doses, outputs=output)
    assert (abs(result[output].ravel() - colony(doses, t)) <= result.error_estimate).all()


def test_population_grows_back_after_a_second_state_has_stopped_keeping_the_steps_short():
    model = two_states(
        lambda t, x, dose, w: [x * (1 - x) - dose * x * (t > 5) * (t < 15), np.cos(w * t) * (t < 15)], 1e-3
    )
    doses, w = np.random.default_rng(0).uniform([[2], [1]], [[55], [300]], (2, 100))
    for t in (100, 700):
        result = model.predict([t], dose=doses, w=w)
        assert (abs(result["x"].ravel() - colony(doses, t)) <= result.error_estimate).all()


def test_derivative_of_a_population_that_grows_back():
    doses, t = np.array([6.0, 8.0]), np.linspace(15, 150, 28)
    found = model_of(COLONY).predict(t + 1, dose=doses, gradient="dose").gradient["x"]["dose"]
    true = np.array([(colony(doses + 1e-5, at) - colony(doses - 1e-5, at)) / 2e-5 for at in t + 1]).T
    assert abs(found - true).max() < 1e-5 * abs(true).max()


def two_states(rates, x0):
    parameters = [Parameter("dose", "", 2, 1, 100), Parameter("w", "", 10, 1, 300)]
    states = [State("x", ""), State("y", "")]
    return model_of(
        System(
            name="two", parameters=parameters, states=states, derivative=rates, initial={"x": x0}, t_end=150
        )
    )


@pytest.mark.parametrize(
    "other",
    [
        lambda t, x, y, w: np.cos(w * t),
        lambda t, x, y, w: np.cos(w * t) * (t < 15),
        lambda t, x, y, w: 1e4 * w * (x - y),
    ],
    ids=["short steps", "short steps and then long", "stiff"],
)
def test_a_distance_from_balance_that_is_lost_in_rounding_and_grows_back_is_never_answered_wrongly(other):
    def rates(t, x, y, dose, w):
        return [(x - 1) * (2 - x - dose * (t > 5) * (t < 15)), other(t, x, y, w)]

    doses = np.array([1.5, 4.3, 5, 6.5, 9, 12])
    result = two_states(rates, 1.001).predict([80], dose=doses, w=np.linspace(5, 60, 6), partial=True)
    assert 0 not in result.unanswered
    assert not (abs(result["x"].ravel() - 1 - colony(doses, 80)) > 2e-6).any()


def test_a_stiff_passage_along_a_drifting_unstable_balance_is_never_answered_wrongly():
    def rates(t, x, y, dose, w):
        off = x - (1 + 0.01 * t)
        return [0.01 + off * (dose * (t - 50) / 500 - off**2), 1e5 * w * (x - y)]

    doses, t = [1, 30, 100], np.linspace(0, 130, 27)
    result = two_states(rates, 1.5).predict(t, dose=doses, partial=True)
    logarithms = solve_ivp(
        lambda t, u: np.multiply(doses, (t - 50) / 500) - np.exp(2 * u),
        (0, 130),
        np.log([0.5] * 3),
        "DOP853",
        t,
        rtol=1e-12,
        atol=1e-12,
    ).y
    assert 0 not in result.unanswered
    assert not (abs(result["x"] - 1 - 0.01 * t - np.exp(logarithms)) > 1e-5).any()


def test_a_stiff_reaction_that_runs_to_completion_is_not_taken_for_unstable():
    model, t = (
        two_states(lambda x, y, dose, w: [-1e9 * dose * x**2, 1e9 * dose * x**2 - 100 * w * y], 1.0),
        np.linspace(0, 3600, 20),
    )
    doses = np.array([1.0, 10, 100])
    assert abs(model.predict(t, dose=doses)["x"] - 1 / (1 + 1e9 * np.outer(doses, t))).max() < 1e-6


def test_a_settled_row_is_the_same_beside_one_that_takes_many_more_steps():
    model = two_states(lambda t, x, dose, w: [dose - x**3, np.cos(w * t)], 0.0)
    alone, beside = (model.predict(w=w) for w in ([1.0], [1.0, 300.0]))
    assert alone.error_estimate[0] == beside.error_estimate[0]


def test_odeint_does_not_vouch_for_a_balance_that_only_rounding_keeps():
    upright = mass(lambda x, k: -k * np.sin(x), 20, k=3, x0=np.pi)
    assert odeint.solve(upright, {}, np.linspace(0, 20.2, 257), estimate=True).estimate.max() > 0.01


def test_a_tiny_seed_grows_at_the_right_time():
    model, doses = (
        two_states(lambda x, y, dose, w: [dose * x * (1 - x), w - y], 1e-40),
        np.linspace(2, 12, 20),
    )
    result = model.predict(t := np.linspace(0, 50, 100), dose=doses)
    assert abs(result["x"] - expit(np.log(1e-40) + np.outer(doses, t))).max() < 1e-6


def test_an_unstable_state_that_a_stiff_controller_holds_at_rest_is_answered():
    model = two_states(lambda x, y, dose, w: [x - y + 1, 1e4 * w * ((dose + 1) * x + 1 - y)], 1.0)
    matrix, t = np.array([[1, -1], [3e5, -1e5]]), np.linspace(0, 150, 31)
    values, vectors = np.linalg.eig(matrix)
    true = (vectors[0] * np.linalg.solve(vectors, [1, -1])) @ np.exp(np.outer(values, t))
    assert abs(odeint.solve(model.system, {}, t, estimate=True, tolerance=1e-9).estimate).max() < 1e-6
    assert abs(model.predict(t)["x"] - true).max() < 1e-6


def test_population_that_falls_past_the_range_of_floats_is_refused():
    assert colony(85.0, 1000) > 0.99
    with pytest.raises(RequestError):
        model_of(COLONY).predict([1000], dose=85)


def test_stiff_epidemic_comes_back_through_two_states_that_each_decay():
    def rates(t, e, i, seen):
        contact = np.where((t > 1) & (t < 80), 0, 4)
        return [contact * i * (1 - i) - e, e - i, 1e6 * (i - seen)]

    def logarithms(t, u, contact):
        e, i = np.exp(u)
        return [contact * i * (1 - i) / e - 1, e / i - 1]

    states = [State(name, "") for name in ("e", "i", "seen")]
    initial = dict.fromkeys(("e", "i", "seen"), 0.01)
    system = System(name="wave", parameters=[], states=states, derivative=rates, initial=initial, t_end=1000)
    u, t = np.log([0.01, 0.01]), np.linspace(80, 1000, 93)
    for span, contact in (([0, 1], 4), ([1, 80], 0), (t, 4)):
        path = solve_ivp(
            logarithms, (span[0], span[-1]), u, "DOP853", span, args=(contact,), rtol=1e-13, atol=1e-13
        ).y
        u = path[:, -1]
    result = model_of(system).predict(t, outputs="i")
    assert result.solved_by_odeint == [0]
    assert relative_error(result["i"], np.exp(path[1])) <= result.error_estimate <= 1e-6


def test_state_may_die_away_where_the_equation_has_no_value_at_zero():
    t = np.linspace(0, 4, 9)
    found = by_default(level(lambda x: x * np.log(x), 4, x0=0.5), t)[0]
    assert relative_error(found, 0.5 ** np.exp(t)) < 1e-6


@either
def test_steep_logistic_does_not_overflow(solve):
    for step in (lambda t: 1 / (1 + np.exp(-1e4 * (t - 1))), lambda t: expit(1e4 * (t - 1))):
        assert solve(level(step, 3), [3])[0, 0] == pytest.approx(2, rel=1e-6)


@either
def test_equation_at_rest_stays_there(solve):
    assert not solve(mass(lambda x, k: -k * np.sin(x), 5, k=2), [0, 5], ["k"]).any()


def test_output_that_is_zero_by_symmetry_does_not_get_a_row_refused():
    system = System(
        "symmetric",
        [Parameter("k", "", 3.3)],
        states=[State("a", "m"), State("b", "m"), State("middle", "kg")],
        derivative=lambda a, b, middle, k: [-k * a, -(k / 3) * b * 3, 0.1 * a + 0.2 * a + 0.3 * b - middle],
        initial={"a": 0.7, "b": -0.7},
        derived=[Derived("total", "m", lambda a, b: a + b)],
        t_end=3,
    )
    result = model_of(system).predict(outputs=system.outputs, k=np.linspace(1, 9, 40), verify=True)
    assert (
        max(np.abs(result[name]).max() for name in ("middle", "total")) < 1e-12
    )  # rounding, gathered over the steps
    assert result.verification.max_rel_error < 1e-6
    assert odeint.solve(system, {}, result.t, estimate=True).estimate.max() < 1e-6


def test_odeint_stops_when_nobody_waits():
    stop = Stop()
    stop.set()
    with pytest.raises(StoppedError):
        odeint.solve(mass(lambda x: -x, 1, x0=1), {}, np.array([1e4]), stop=stop)


@either
def test_row_that_would_take_hours_is_refused(solve):
    with pytest.raises(RequestError, match=r"too many|limit"):
        solve(level(lambda t, x: np.cos(t) - x, 10), [1e9])


SHAKEN = System(
    "shaken",
    coordinates=[Coordinate("x", "m", "v")],
    signals=[Signal("push", "m/s²", t=[0, 1], values=[0, 6])],
    acceleration=lambda push: push,
    t_end=2,
)


def test_signal_is_linear_between_its_samples_and_constant_beyond_them():
    assert by_default(SHAKEN, [1, 2])[0] == pytest.approx([1, 7])
    result = model_of(SHAKEN).predict([1, 2, 3], push={"t": [1, 2], "values": [2, 8]}, verify=True)
    assert result["x"] == pytest.approx([1, 5, 16])
    assert result.verification["x"] == pytest.approx([1, 5, 16])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"t": [0, 2, 1], "values": [0, 1, 2]}, "push.t does not increase at sample 2, from 2 to 1"),
        ({"t": [0, 1, 1], "values": [0, 1, 2]}, "push.t does not increase at sample 2"),
        ({"t": [0, 1], "values": [0, 1, 2]}, "push has 2 times and 3 values"),
        ({"t": [0, 1], "values": [0, np.nan]}, "push.values is not a finite number at sample 1"),
        ({"t": [0, np.inf], "values": [0, 1]}, "push.t is not a finite number at sample 1"),
        ({"t": [], "values": []}, "push.t is an empty list"),
        ({"t": [0, 1], "values": [0, "1"]}, "push.values='1' in row 1 is not a number"),
        ({"t": [0, 1e-320], "values": [0, 1]}, "push changes too steeply at sample 1"),
        (
            {"t": np.arange(1e6 + 1), "values": np.zeros(10**6 + 1)},
            "push has 1,000,001 samples, over the limit",
        ),
        ([0, 1], "push is a signal, and needs exactly the keys t and values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_signal_is_refused_by_name(given, message):
    with pytest.raises(RequestError, match=re.escape(message)):
        model_of(SHAKEN).predict(push=given)
