"""The benchmarks judge the product, so their truth, their measure and their peers are checked here."""

import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest

pytest.importorskip("heyoka", reason="needs the benchmark extra")

import pinnpoint
from benchmarks import cache, report, rows, samples, scratch, truth
from benchmarks.measure import fastest_frequency
from benchmarks.peers import Setting, best_batch, cheapest_level
from benchmarks.peers.closed_form import CHEBYSHEV, MODES, SHARED_MODES
from benchmarks.peers.events import HEYOKA_EVENTS, SCIPY_EVENTS, true_measures
from benchmarks.peers.heyoka_batch import HEYOKA
from benchmarks.peers.recurrence import LSIM, RECURRENCE
from benchmarks.peers.scipy_odeint import ODEINT, STACKED
from benchmarks.problem import Problem
from benchmarks.race import Race, matched_integrator
from benchmarks.sections import Session
from benchmarks.sections.record import under_record
from benchmarks.sections.stiff import judged
from pinnpoint import Coordinate, Parameter, System
from pinnpoint.equations.loading import BUILT_IN
from pinnpoint.equations.parts import Formula

PENDULUM, OSCILLATORS = BUILT_IN["pendulum"], BUILT_IN["oscillators"]
TUNED = ["pendulum", "oscillators", "oscillators-plane-wave"]


@pytest.fixture(autouse=True)
def session(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path / "cache")
    return Session(0, True, tmp_path / "models", tmp_path)


@pytest.mark.parametrize("theta0", [1e-9, 2.5])
def test_true_pendulum_follows_jacobis_closed_form_for_100_periods(theta0):
    solved = truth.solve(PENDULUM, {"theta0": theta0, "b": 0.0}, np.array([200.0])).values[0, 0].item()
    with mpmath.workdps(40):
        k = mpmath.sin(mpmath.mpf(theta0) / 2)
        exact = 2 * mpmath.asin(k * mpmath.ellipfun("cd", 200 * mpmath.sqrt(9.81), m=k * k))
    assert abs(solved - float(exact)) < 1e-14 * theta0


@pytest.mark.parametrize(
    "draw", [rows.oscillators_anywhere, rows.oscillators_edges, rows.oscillators_beating]
)
def test_normal_modes_agree_with_a_taylor_solve_for_100_periods(draw):
    columns = draw(np.random.default_rng(0), 15)
    for row, frequency in enumerate(fastest_frequency(OSCILLATORS, columns)):
        values = {name: column[row : row + 1] for name, column in columns.items()}
        t = np.linspace(0, 200 * np.pi / (frequency or 1), 11)
        (stepped,) = truth.taylor_solve(Problem(OSCILLATORS, values, t), np.longdouble)
        assert truth.solve(OSCILLATORS, values, t).error(stepped, OSCILLATORS.outputs) < 1e-13


def test_truth_of_a_users_driven_system_and_its_sensitivities_match_the_closed_form():
    driven = System(
        name="driven",
        parameters=[Parameter("force", "N", 0.3), Parameter("x0", "m", 0.01)],
        coordinates=[Coordinate("x", "m", velocity="v")],
        acceleration=lambda t, x, force: force * np.cos(2 * t) / 3 - x,
        t_end=10,
    )
    t = np.array([7.0, 0.5, 7.0, 3.0])
    response = (np.cos(t) - np.cos(2 * t)) / 9
    solved = truth.solve(driven, {}, t, gradient=["force", "x0"]).values[:, 0, 0]
    np.testing.assert_allclose(solved, [0.01 * np.cos(t) + 0.3 * response, response, np.cos(t)], atol=1e-15)


def test_error_is_relative_to_a_peak_that_lies_between_the_times_asked_for():
    # One period of a nanoradian swing through the bottom, where the angle is 0 at both ends.
    values = {"L": 1.0, "g": 4.0, "b": 0.0, "theta0": 0.0, "omega0": 2e-9}
    true = truth.solve(PENDULUM, values, np.array([0, np.pi]))
    assert true.error(true.values[0, :1] + 1e-15) == pytest.approx(1e-6, rel=1e-3)
    assert true.error(true.values[0, 1:] + 1e-15, ["omega"]) == pytest.approx(5e-7, rel=1e-3)
    assert true.error(true.values[0, :1] * np.nan) == np.inf


@pytest.mark.parametrize("name", TUNED)
def test_every_row_drawn_for_accuracy_is_inside_the_models_domain(name, tmp_path):
    model = pinnpoint.load(name, models=tmp_path)
    requests = samples.requests(model, np.random.default_rng(0), 1000)
    assert sum(model.read({"t": request.t, **request.columns}).rows for request in requests) == 1000


@pytest.mark.parametrize("name", scratch.EXAMPLES)
def test_the_printed_equation_is_the_function_in_the_examples_file(name, session):
    model, random = session.load(name), np.random.default_rng(0)
    system, problem = model.system, session.problem(model, 2)
    parameters = {key: column[1] for key, column in problem.parameters.items()}
    for piece in problem.pieces(1)[:8]:
        t, y = random.uniform(piece.t[0], piece.t[-1]), random.uniform(0.1, 1, len(system.state))
        signals = {key: np.interp(t, *signal) for key, signal in system.default_signals.items()}
        given = {"t": t, "state": y, **dict(zip(system.state, y, strict=True)), **parameters, **signals}
        rates = np.ravel(Formula(system.acceleration or system.derivative)(given))
        printed = problem.written.rates(math)(y, t, *piece.coefficients)
        np.testing.assert_allclose(printed, [*y[system.layout.velocities], *rates], rtol=1e-11)


@pytest.mark.parametrize(
    ("name", "output", "expected"),
    [("crane", "theta", -0.1374551), ("drug", "A", 20.29809), ("hires", "y1", 7.371313e-4)],
)
def test_truth_between_breakpoints_and_when_stiff_gives_the_known_end_values(name, output, expected, session):
    system = session.load(name).system
    true = truth.solve(system, {}, np.array([system.t_end]))
    assert true.values[0, system.state.index(output)].item() == pytest.approx(expected, rel=5e-7)


@pytest.mark.parametrize(
    ("name", "peers"),
    [
        ("pendulum-length", [HEYOKA, ODEINT, STACKED, CHEBYSHEV]),
        ("oscillators", [MODES]),
        ("oscillators-plane-wave", [SHARED_MODES]),
        ("sir", [HEYOKA, ODEINT, STACKED]),
        ("crane", [HEYOKA, ODEINT]),
        ("quarter-car", [HEYOKA]),
    ],
)
def test_every_peer_converges_to_the_truth_on_irregular_times(name, peers, session):
    model = session.load(name)
    problem = session.problem(model, 11, np.sort(session.random("t").uniform(0, model.reader.t_end, 21)))
    true = truth.solve(model.system, problem.columns, problem.t)
    for peer in peers:
        assert true.error(peer.prepare(problem, Setting(peer.levels[-1]))()).max() < 1e-9, peer.name


def test_lsim_and_the_recurrence_are_exact_under_a_record(session):
    problem = under_record(session, rows=2, samples=61, stride=3)
    for peer in (LSIM, RECURRENCE):
        assert truth.remembered(problem).error(peer.prepare(problem, Setting())()).max() < 1e-11, peer.name


def test_events_give_the_peak_rms_and_final_value_of_a_sinusoid():
    spring = System("spring", [], [Coordinate("x", "m", velocity="v")], lambda x: -x, t_end=2)
    # x = sin(t + φ) turns at +1, at −1, and not at all before t = 2.
    phase = np.array([0.5, 3.5, -1.2])
    columns = {"x0": np.sin(phase), "v0": np.cos(phase)}
    problem = Problem(spring, columns, np.array([0.0, 2.0]), measured="x")
    rms = np.sqrt(0.5 - (np.sin(4 + 2 * phase) - np.sin(2 * phase)) / 8)
    exact = [[1, 1, np.sin(1.2)], rms, np.sin(2 + phase)]
    np.testing.assert_allclose(true_measures(problem), exact, rtol=1e-14)
    for peer in (HEYOKA_EVENTS, SCIPY_EVENTS):
        np.testing.assert_allclose(peer.prepare(problem, Setting(peer.levels[-1]))(), exact, rtol=1e-11)


def test_a_row_that_disagrees_with_the_truth_is_judged_again_for_us_or_against():
    problem = Problem(PENDULUM, {"L": np.linspace(0.5, 2, 40)}, np.linspace(0, 1, 5))
    first = truth.remembered(problem)
    values, off = first.values[0, :1].copy(), first.values.copy()
    off[0, 0, [3, 7], 2] += 1e-5, 4e-5
    values[0, 7, 2] += 5e-5
    errors = judged(problem, values, np.full(40, 1e-7), replace(first, values=off))
    np.testing.assert_allclose(errors, 5e-5 * (np.arange(40) == 7), atol=1e-15)


def test_our_integrator_is_tightened_to_a_networks_error(session):
    model = session.load("pendulum")
    network, integrator = Race(model, session.problem(model, 16), [matched_integrator(model)]).run(16, 1)
    assert network.error / 100 < integrator.error <= network.error


def test_variational_equations_agree_with_differences_where_a_start_is_computed(session):
    problem = replace(session.problem(session.load("sir"), 3), gradient=("I0", "beta"))
    solved = np.reshape(HEYOKA.prepare(problem, Setting(HEYOKA.levels[-1]))(), (3, 3, 3, -1))
    for by, derivative in zip(problem.gradient, solved[1:], strict=True):
        column = problem.columns[by]
        above, below = (
            truth.stepped_solve(replace(problem, columns=problem.columns | {by: column * factor}))
            for factor in (1 + 1e-5, 1 - 1e-5)
        )
        difference = (above - below) / (2e-5 * column[:, None])
        assert np.abs(derivative - difference).max() < 1e-6 * np.abs(difference).max()


@pytest.mark.parametrize(("goal", "expected"), [(5.0, 1), (0.25, 4), (0.2, 8), (1e-9, 16)])
def test_a_peer_gets_the_cheapest_setting_that_reaches_the_goal(goal, expected):
    assert cheapest_level([1, 2, 4, 8, 16], lambda steps: 1 / steps, goal) == expected


@pytest.mark.parametrize("best", [1, 4, 16, 256])
def test_the_best_batch_is_found_on_either_side_of_the_first(best):
    assert best_batch(16, lambda batch: batch / best + best / batch) == best


def test_a_race_matches_the_peer_to_our_error_and_remembers_it(session):
    model = session.load("sir")
    problem, tried = session.problem(model, 8), []
    peer = replace(ODEINT, prepare=lambda *given: tried.append(given) or ODEINT.prepare(*given))
    ours, theirs = Race(model, problem, [peer]).run(8, rounds=1)
    assert ours.error / 30 < theirs.error <= ours.error
    tried.clear()
    Race(model, problem, [peer])
    assert not tried


def test_refreshing_the_page_replaces_only_the_table_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Text\n<!-- a -->\nold\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n")
    report.refresh_page([report.Table("a", ["x"], [["1"]])], page)
    assert (
        page.read_text()
        == "Text\n<!-- a -->\n| x |\n| - |\n| 1 |\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n"
    )
    with pytest.raises(LookupError, match="no place for the table c"):
        report.refresh_page([report.Table("c", ["x"], [])], page)


@pytest.mark.parametrize("measured", [2.0, float("nan")])
def test_a_figure_past_its_bound_or_not_a_number_is_a_miss(measured):
    assert report.Target("error", measured, report.error, at_most=1).missed
