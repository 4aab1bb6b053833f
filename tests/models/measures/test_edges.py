"""Measures where they are hard to define or to find, and the requests that are refused."""

import numpy as np
import pytest
from scipy.special import ellipk, ellipkinc

import pinnpoint
from pinnpoint import Catalog, Coordinate, Derived, Parameter, RequestError, System

SPRING = System(
    name="spring",
    parameters=[
        Parameter("c", "1/s", 0.0, 0, 10),
        Parameter("T", "s", 1.0, 0.5, 2),
        Parameter("x0", "m", 1, -2, 2),
    ],
    coordinates=[Coordinate("x", "m", "v")],
    acceleration=lambda x, v, c: -x - c * v,
    derived=[
        Derived("size", "m", lambda x: np.abs(x)),
        Derived("gate", "", lambda t, T: np.where(t < T, t, -1.0)),
        Derived("blip", "", lambda t, T: np.exp(-(((t - T) / 1e-5) ** 2))),
        Derived("held", "m", lambda x: np.clip(3 * x, -1, 1)),
        Derived("landed", "", lambda t, T: np.maximum(T - t, 0)),
        Derived("ripple", "", lambda t: t + 0.0101 * np.sin(100 * t)),
    ],
    t_end=10,
)
ENGINES = ["pendulum", "pendulum@integrator"]


@pytest.fixture(scope="module")
def spring():
    catalog = Catalog(None, {"spring": SPRING})
    catalog.refresh()
    return catalog.get("spring")


@pytest.mark.parametrize("name", ENGINES)
def test_a_measure_depends_on_neither_the_points_nor_the_other_rows(name):
    model, outputs = pinnpoint.load(name), ["theta.period", "theta.settling_time", "omega.rms", "omega.min"]
    lengths = np.linspace(0.5, 2, 300)
    batch = model.predict(L=lengths, theta0=2, points=2, t_end=10, outputs=outputs)
    for row in (0, 133, 299):
        alone = model.predict(L=lengths[row], theta0=2, points=999, t_end=10, outputs=[*outputs, "theta"])
        assert alone.measures == {output: batch[output][row] for output in outputs}


@pytest.mark.parametrize("name", ENGINES)
def test_what_does_not_exist_is_nan_and_is_no_refusal(name):
    outputs = ["theta.period", "theta.crossing", "theta.crossing(5)"]
    model = pinnpoint.load(name)
    at_rest = model.predict(theta0=0, outputs=[*outputs, "theta.settling_time", "theta.rms"], gradient="L")
    assert np.isnan([at_rest[output] for output in [*outputs, "theta.settling_time"]]).all()
    assert at_rest["theta.rms"] == 0
    brief = model.predict(t_end=0.1, outputs=outputs, verify=True)
    assert np.isnan(list(brief.measures.values())).all()
    assert brief.verification.max_rel_error == 0


def test_a_decay_into_the_noise_neither_crosses_zero_nor_has_a_period(spring):
    result = spring.predict(c=np.linspace(2.1, 6, 40), t_end=400, outputs=["x.crossing", "x.period"])
    assert np.isnan(list(result.measures.values())).all()


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 0, -1e-15, -1e-12, -1e-9, -1e-6])
def test_a_crossing_that_only_grazes_gets_no_false_digits(name, gap):
    output = f"theta.crossing({-1 + gap!r})"
    result = pinnpoint.load(name).predict(b=0, theta0=1, t_end=1.5, outputs=output, partial=True)
    m = np.sin(0.5) ** 2
    right = (
        (ellipk(m) + ellipkinc(np.arcsin(np.sin((1 - gap) / 2) / np.sin(0.5)), m)) / np.sqrt(9.81)
        if gap > 0
        else np.nan
    )
    if result.unanswered:
        assert abs(gap) < 1e-9
    else:
        assert abs(gap) > 1e-15
        assert result[output] == pytest.approx(right, abs=1.5e-6, nan_ok=True)


@pytest.mark.parametrize("name", ENGINES)
def test_a_start_on_the_level_is_not_a_crossing(name):
    result = pinnpoint.load(name).predict(b=0, theta0=1e-4, omega0=1e-4, outputs="theta.crossing(1e-4)")
    rate = np.sqrt(9.81)
    assert result["theta.crossing(1e-4)"] == pytest.approx(2 * np.arctan(1 / rate) / rate, abs=1e-6)


def test_a_level_may_carry_a_unit():
    outputs = ["theta.crossing(30 deg)", f"theta.crossing({np.pi / 6})"]
    stated, plain = pinnpoint.load("pendulum").predict(outputs=outputs).measures.values()
    assert stated == pytest.approx(plain, rel=1e-12)


def test_kinks_jumps_and_pulses_of_a_derived_output_are_found(spring):
    outputs = [
        "size.min",
        "size.mean",
        "gate.max",
        "gate.crossing(-0.5)",
        "gate.mean",
        "blip.peak",
        "blip.peak_time",
    ]
    result = spring.predict(T=1.3, t_end=np.pi, outputs=outputs, verify=True)
    values = [0, 2 / np.pi, 1.3, 1.3, (1.3**2 / 2 - (np.pi - 1.3)) / np.pi, 1, 1.3]
    assert list(result.measures.values()) == pytest.approx(values, abs=1e-6)
    assert list(result.verification.measures.values()) == pytest.approx(values, abs=1e-6)
    slopes = spring.predict(T=1.3, t_end=np.pi, outputs=outputs[:5], gradient="T").gradient
    assert [slope["T"] for slope in slopes.values()] == pytest.approx([0, 0, 1, 1, 2.3 / np.pi], abs=1e-5)


def test_a_plateau_is_reached_at_its_start_and_a_landing_is_no_crossing(spring):
    x0, T = np.linspace(0.4, 2, 20), np.linspace(0.5, 2, 20)
    result = spring.predict(x0=x0, T=T, outputs=["held.peak_time", "landed.crossing"])
    assert (result["held.peak_time"] == 0).all()
    assert np.isnan(result["landed.crossing"]).all()
    later = spring.predict(x0=x0, t_start=np.pi / 2, outputs="held.peak_time", verify=True)
    assert not later.solved_by_odeint  # Some steps pass both the pulse and an edge.
    for found in (later, later.verification):
        assert found["held.peak_time"] == pytest.approx(np.arccos(-1 / (3 * x0)), abs=1e-6)


@pytest.mark.parametrize("kinds", [["peak"], ["max", "min", "final"]])
@pytest.mark.parametrize("output", ["x1", "v2", "x", "size", "gate", "held", "ripple"])
def test_heights_alone_are_those_of_a_search_of_every_turn_in_any_batch(spring, output, kinds):
    random = np.random.default_rng(3)
    model, names = spring, ("c", "T", "x0")
    if output not in SPRING.outputs:
        model, names = pinnpoint.load("oscillators"), ("m1", "m2")
    rows = {name: random.uniform(0.6, 1.9, 100) for name in names}
    heights = [f"{output}.{kind}" for kind in kinds]
    for span in ({"t_end": 30}, {"t_start": 0.7, "t_end": 9.3}):
        alone = model.predict(**rows, **span, outputs=heights)
        timed = model.predict(**rows, **span, outputs=[*heights, f"{output}.peak_time"], partial=True)
        some = model.predict(**{name: x[::3] for name, x in rows.items()}, **span, outputs=heights)
        answered = np.isfinite(timed[heights[0]])
        assert answered.sum() > 50
        for name in heights:
            assert alone[name][answered] == pytest.approx(timed[name][answered], abs=1e-7)
            np.testing.assert_array_equal(some[name], alone[name][::3])


def test_an_output_far_quicker_than_the_state_sets_the_steps(spring):
    rows = {name: np.random.default_rng(3).uniform(0.6, 1.9, 200) for name in ("c", "x0")}
    found = spring.predict(**rows, t_end=30, outputs=["ripple.final"])
    errors = np.abs(found["ripple.final"] - (30 + 0.0101 * np.sin(3000))) / 30
    assert (errors <= found.error_estimate).all()
    assert len(found.solved_by_integrator) == 200


def test_maxima_far_closer_together_than_the_steps_are_all_counted(spring):
    assert spring.predict(t_end=2, outputs="ripple.period")["ripple.period"] == pytest.approx(
        np.pi / 50, abs=2e-6
    )


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"outputs": "theta.peroid"}, "Did you mean period. Choose from: max, min"),
        ({"outputs": "thetta.max"}, "Did you mean theta"),
        ({"outputs": "theta.max(1)"}, "takes no number"),
        ({"outputs": "theta.crossing(nan)"}, "not a finite number"),
        ({"outputs": "theta.crossing(3 kg)"}, "kg"),
        ({"outputs": "theta.crossing()"}, "not a number"),
        ({"outputs": "theta.crossing(1"}, "is not a measure"),
        ({"outputs": "theta.settling_time(5)"}, r"For 5%, ask for theta.settling_time\(0.05\)"),
        ({"outputs": "theta.max", "t_start": 3, "t_end": 3}, "leaves no time"),
        ({"outputs": "theta.max", "t_start": -1}, "is negative"),
        ({"t_start": 1}, "applies only to measures"),
        ({"outputs": [f"theta.crossing({i})" for i in range(1001)]}, "over the limit of 1,000"),
    ],
)
def test_a_wrong_measure_is_refused_with_the_way_out(fields, says):
    with pytest.raises(RequestError, match=says):
        pinnpoint.load("pendulum").predict(**fields)
