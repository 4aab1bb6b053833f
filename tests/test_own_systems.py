"""The examples, from a file of twenty lines to answers over HTTP."""

from pathlib import Path

import httpx
import numpy as np
import pytest

import pinnpoint
from pinnpoint.equations.loading import load_systems
from pinnpoint.store import checkpoint
from pinnpoint_training.errors import TrainingError
from pinnpoint_training.pipeline import train_and_publish
from pinnpoint_training.recipes.recipe import Recipe, Validation
from tests import truth
from tests.service.servers import serve

EXAMPLES = Path(__file__).parents[1] / "examples" / "systems"
FEW = Validation(rows=20)


def duffing(t, y, F):
    return [y[1], F * np.cos(1.2 * t) - 0.2 * y[1] - y[0] - 0.5 * y[0] ** 3]


def van_der_pol(t, y, mu):
    return [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]


def damper(t, y, k):
    force = k * (y[1] - y[0]) + 80 * (y[3] - y[2])
    return [y[2], y[3], force / 1000 - 39.5 * y[0] - 0.12 * y[2], -force / 50]


CASES = {
    "duffing": (duffing, [0.5, 0], "F", 0.41, "x"),
    "van-der-pol": (van_der_pol, [1, 0], "mu", 1.37, "x"),
    "tuned-mass-damper": (damper, [0.05, 0, 0, 0], "k", 2011.0, "x1"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three examples in one file, and a window network of each over part of its range."""
    folder = tmp_path_factory.mktemp("own")
    files = [EXAMPLES / f"{name.replace('-', '_')}.py" for name in CASES]
    (folder / "all.py").write_text("\n".join(file.read_text() for file in files))
    systems = load_systems(folder / "all.py")
    for name, (*_, by, value, _) in CASES.items():
        recipe = Recipe(name=name, system=name, domain={by: [0.95 * value, 1.05 * value]}, validation=FEW)
        train_and_publish(recipe, folder / "models", systems)
    return folder


@pytest.fixture(scope="module")
def client(folder):
    with (
        serve("--systems", folder / "all.py", "--models", folder / "models") as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as session,
    ):
        yield session


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_example_is_served_with_estimate_derivative_and_cross_check(client, name):
    slope, start, by, value, output = CASES[name]
    reply = client.post(f"/v1/{name}/trajectory", json={by: value, "gradient": [by], "verify": True}).json()
    true, above, below = (
        truth.tight_solve(lambda t, y, step=step: slope(t, y, value * step), start, reply["t"])[0]
        for step in (1, 1 + 1e-5, 1 - 1e-5)
    )
    # A network at 1e-6 need not vouch for a derivative to 1e-5, but it must for the values alone.
    own = client.post(f"/v1/{name}/trajectory", json={by: value}).json()
    assert own["solved_by_integrator"] == own["solved_by_odeint"] == reply["solved_by_odeint"] == []
    assert np.abs(own[output] - true).max() <= own["error_estimate"] * np.abs(true).max()
    assert np.abs(reply[output] - true).max() < 1e-6 * np.abs(true).max()
    assert reply["verification"]["max_rel_error"] <= reply["error_estimate"] <= 1e-6
    assert truth.relative_error(reply["gradient"][output][by], (above - below) / (2e-5 * value)) < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_example_answers_through_both_protocols(client, name):
    *_, by, value, output = CASES[name]
    expected = client.get(f"/v1/{name}/trajectory", params={by: value}).json()[output]
    tensor = {"name": by, "shape": [1], "datatype": "FP64", "data": [value]}
    inferred = client.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}).json()["outputs"]
    assert next(item["data"] for item in inferred if item["name"] == output) == expected
    body = {"name": name, "input": [[value]], "config": {"vary": [by], "outputs": [output]}}
    assert client.post("/Evaluate", json=body).json()["output"] == [expected]


@pytest.mark.slow
def test_each_coordinate_keeps_only_the_units_that_it_needs(folder):
    model = pinnpoint.load("tuned-mass-damper", models=folder / "models", systems=folder / "all.py")
    first, second = model.checkpoint.weights["weights"].any(axis=2).T
    assert (first != second).any()


def test_version_is_refused_once_its_equation_has_changed(folder, caplog):
    changed = folder / "changed.py"
    changed.write_text((EXAMPLES / "van_der_pol.py").read_text().replace("* v - x,", "* v - 1.01 * x,"))
    assert pinnpoint.load("van-der-pol", models=folder / "models", systems=changed).version == "integrator"
    assert "the equation of van-der-pol has changed since it was trained" in caplog.text
    with pytest.raises(pinnpoint.RequestError, match="Name its file with --systems"):
        pinnpoint.load("van-der-pol", models=folder / "models")


@pytest.mark.slow
def test_chaotic_box_is_not_published_and_the_message_says_what_to_narrow(tmp_path):
    (tmp_path / "chaos.py").write_text("""import numpy as np
from pinnpoint import Coordinate, Parameter, System
CHAOS = System(
    "chaos",
    [Parameter("x0", "m", 1.0, low=0.9, high=1.1)],
    [Coordinate("x", "m", "v")],
    lambda t, x, v: x - x**3 - 0.3 * v + 0.5 * np.cos(1.2 * t),
    t_end=400,
)""")
    recipe = Recipe(name="chaos", system="chaos", domain={"x0": [0.9, 1.1]}, validation=FEW)
    with pytest.raises(TrainingError, match=r"against odeint, the measured error is .* shorten the times to"):
        train_and_publish(recipe, tmp_path, load_systems(tmp_path / "chaos.py"))
    assert checkpoint.version_folders(tmp_path) == []


def linear_model(folder, acceleration, t_end=10, speed=1.0):
    """A model of one coordinate, for any start within 1 m and `speed`."""
    (folder / "mine.py").write_text(f"""import numpy as np
from pinnpoint import Coordinate, Parameter, System
starts = [Parameter("x0", "m", 1.0, low=-1, high=1), Parameter("v0", "m/s", 0.0, low=-{speed}, high={speed})]
MINE = System("mine", starts, [Coordinate("x", "m", "v")], lambda t, x, v: {acceleration}, t_end={t_end})""")
    systems = load_systems(folder / "mine.py")
    domain = {"x0": [-1, 1], "v0": [-speed, speed]}
    train_and_publish(Recipe(name="mine", system="mine", domain=domain, validation=FEW), folder, systems)
    return pinnpoint.load("mine", models=folder, systems=folder / "mine.py")


@pytest.mark.parametrize("acceleration", ["-(2 + 0.3 * np.cos(t)) * x", "-0.6 * v", "0.3 * x", "0 * x"])
def test_linear_system_is_right_and_the_same_on_any_grid(tmp_path, acceleration):
    model, t = linear_model(tmp_path, acceleration), np.linspace(0, 10, 1001)
    x0, v0 = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    dense, sparse = (model.predict(times, x0=x0, v0=v0, gradient="v0") for times in (t, t[::50]))
    # Between sparse times, windows are passed by squaring their matrix, which rounds differently.
    assert truth.relative_error(sparse["x"], dense["x"][:, ::50]) < 1e-13
    assert truth.relative_error(sparse.gradient["x"]["v0"], dense.gradient["x"]["v0"][:, ::50]) < 1e-13

    def slope(t, y):
        return [y[1], model.system.acceleration(t, *y)]

    by_x0, by_v0 = (truth.tight_solve(slope, start, t)[0] for start in ([1, 0], [0, 1]))
    true = np.outer(x0, by_x0) + np.outer(v0, by_v0)
    own = model.predict(t, x0=x0, v0=v0)  # With no spring, the derivatives are the integrator's.
    assert own.solved_by_integrator == own.solved_by_odeint == []
    assert (np.abs(own["x"] - true).max(1) <= own.error_estimate * np.abs(true).max(1)).all()
    assert truth.relative_error(dense.gradient["x"]["v0"][0], by_v0) < 1e-5


def test_estimate_covers_a_slow_motion_whose_speed_is_too_small_to_keep(tmp_path):
    model = linear_model(tmp_path, "-1e-8 * x", t_end=1e6, speed=1e-4)
    result = model.predict(x0=1e-136, tolerance=0.5)
    assert truth.relative_error(result["x"], 1e-136 * np.cos(1e-4 * result.t)) <= result.error_estimate
