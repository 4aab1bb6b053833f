import mpmath
import numpy as np
import pytest

from tests import truth

DRAWS = {"pendulum": truth.any_pendulum, "oscillators": truth.any_oscillators}


@pytest.fixture(params=DRAWS)
def case(request, shipped):
    """A general model, and rows whose periods lie between 0.1 and 100 s."""
    random = np.random.default_rng(7)
    rows = [row for row, period in (DRAWS[request.param](random) for _ in range(150)) if 0.1 < period < 100]
    model = shipped(request.param)
    return model, {name: np.array([row[name] for row in rows]) for name in rows[0]}


def state(model, t, columns):
    """The network's own."""
    query = model.read({"t": t, "outputs": model.system.outputs, **columns})
    answer = model.draft(query).answer
    return (
        (answer.values[0], answer.estimate) if query.batch else (answer.values[0, :, 0], answer.estimate[0])
    )


@pytest.mark.parametrize("t", [np.linspace(0, 2, 23), np.geomspace(0.01, 2, 23)])
def test_row_is_the_same_alone_or_in_any_batch(case, t):
    model, columns = case
    together, estimates = state(model, t, columns)
    order = np.random.default_rng(0).integers(len(estimates), size=20_001)
    shuffled, _ = state(model, t, {name: column[order] for name, column in columns.items()})
    np.testing.assert_array_equal(shuffled, together[:, order])
    for row in range(len(estimates)):
        alone, estimate = state(model, t, {name: column[row] for name, column in columns.items()})
        np.testing.assert_array_equal(alone, together[:, row])
        assert estimate == estimates[row]


def test_estimate_is_the_same_beside_a_very_long_row(pendulum):
    assert state(pendulum, 40, {"L": [1, 0.01]})[1][0] == state(pendulum, 40, {"L": 1})[1]


@pytest.mark.parametrize("points", [1, 2, 7, 8, 9, 100])
def test_row_is_the_same_on_any_time_grid_in_the_callers_order(case, points):
    model, columns = case
    t = np.linspace(0, 3, 1001)
    picks = np.random.default_rng(points).integers(len(t), size=points)
    if points == 1 and model.system.equation.is_linear:  # One time is an even grid, which rounds otherwise.
        picks = picks.repeat(2)
    np.testing.assert_array_equal(state(model, t[picks], columns)[0], state(model, t, columns)[0][..., picks])


@pytest.mark.parametrize(
    "t", [[0.7], [0, 40], np.arange(1, 8) * 0.3, np.linspace(0, 1e-6, 65), np.linspace(0, 9, 300)]
)
def test_oscillators_on_an_even_grid_are_within_their_estimate(oscillators, t):
    random = np.random.default_rng(len(t))
    for row, period in (truth.any_oscillators(random) for _ in range(12)):
        times = np.multiply(t, 2.0 ** round(np.log2(period)))
        found, estimate = state(oscillators, times, row)
        true = np.transpose([exact_oscillators(time, **row) for time in times[:: -1 - len(t) // 4]])
        errors = np.abs(found[:, :: -1 - len(t) // 4] - true).reshape(2, -1).max(axis=1)
        dense = state(oscillators, np.linspace(0, times[-1], 1000), row)[0]
        assert (errors <= estimate * np.abs(dense).reshape(2, -1).max(axis=1)).all()
        assert estimate < 1e-8


def exact_oscillators(t, m1, m2, k1, k2, k3, **start):
    with mpmath.workdps(30):
        m1, m2, k1, k2, k3 = map(mpmath.mpf, (m1, m2, k1, k2, k3))
        rows = [
            [0, 0, 1, 0],
            [0, 0, 0, 1],
            [-(k1 + k2) / m1, k2 / m1, 0, 0],
            [k2 / m2, -(k2 + k3) / m2, 0, 0],
        ]
        return list(map(float, mpmath.expm(mpmath.matrix(rows) * t) * mpmath.matrix(list(start.values()))))


def test_derivative_is_the_same_on_a_sparse_grid_as_on_a_dense_one(case):
    model, columns = case
    t, by = np.linspace(0, 3, 2001), [next(iter(columns)), model.system.initial_values[-1]]
    queries = [model.read({"t": times, "gradient": by, **columns}) for times in (t, t[200::400])]
    dense, sparse = (model.draft(query).answer.values[1:] for query in queries)  # the network's own
    # A long row of a linear system passes many windows at once, which rounds otherwise.
    squared = (queries[0].periods > 50) & model.system.equation.is_linear
    differences = np.abs(sparse - dense[..., 200::400]).max(axis=-1)
    assert (differences <= 1e-9 * squared * np.abs(dense).max(axis=-1)).all()


@pytest.mark.parametrize("t", [0, [0, 0, 0], [1, 0]])
def test_initial_state_holds_exactly_at_zero(case, t):
    model, columns = case
    initial = [columns[name] for name in model.system.initial_values]
    np.testing.assert_array_equal(state(model, t, columns)[0][..., -1], initial)


def test_mirroring_the_initial_state_mirrors_the_answer(case):
    model, columns = case
    mirrored = columns | {name: -columns[name] for name in model.system.initial_values}
    t = np.linspace(0, 2, 50)
    np.testing.assert_array_equal(state(model, t, mirrored)[0], -state(model, t, columns)[0])


def test_undamped_pendulum_keeps_its_energy_within_the_estimate(pendulum):
    random = np.random.default_rng(3)
    rows = {"theta0": random.uniform(-3, 3, 300), "omega0": random.uniform(-4, 4, 300), "g": 1, "b": 0}
    (theta, omega), estimate = state(pendulum, np.linspace(0, 30, 400), rows)
    energy = omega**2 / 2 - np.cos(theta)
    position, speed = np.abs(theta).max(1), np.abs(omega).max(1)
    allowed = estimate * (position + speed * np.maximum(speed, position))
    assert (np.abs(energy - energy[:, :1]).max(1) <= allowed).all()


def test_oscillators_keep_their_energy_within_the_estimate(oscillators):
    k1, k2, k3 = np.random.default_rng(4).uniform(1, 20, (3, 200))
    (x1, x2, v1, v2), estimate = state(oscillators, np.linspace(0, 100, 400), {"k1": k1, "k2": k2, "k3": k3})
    energy = (v1**2 + v2**2).T + k1 * x1.T**2 + k2 * (x1 - x2).T ** 2 + k3 * x2.T**2
    # Each of the five squares can be out by twice the estimate times its own scale squared.
    stiffest = k1 + 2 * k2 + k3
    allowed = 2 * estimate * np.abs([x1, x2]).max((0, 2)) ** 2 * (4 * stiffest + k1 + 4 * k2 + k3)
    assert (np.abs(energy - energy[0]).max(0) <= allowed).all()


def test_answers_are_smooth_enough_for_finite_differences(pendulum):
    lengths = np.linspace(0.5, 2, 400)
    result = pendulum.predict(L=lengths, t_end=3, gradient="L")
    step = (pendulum.predict(L=lengths + 1e-8, t_end=3)["theta"] - result["theta"]) / 1e-8
    assert truth.relative_error(step, result.gradient["theta"]["L"]) < 1e-5


@pytest.mark.parametrize("name", ["pendulum-length", "oscillators-plane-wave"])
@pytest.mark.parametrize("points", [1, 7, 8, 13, 4099])
def test_separable_model_gives_a_row_the_same_in_any_batch_and_grid(shipped, name, points):
    model, random = shipped(name), np.random.default_rng(points)
    free, t = model.manifest.domain.free[0], random.random(points)
    values = random.uniform(0.5, 1.5, 11)
    together, _ = state(model, t, {free: values})
    for row, point in zip(range(11), random.integers(points, size=11), strict=True):
        for index in (point, points - 1):
            alone, _ = state(model, t[index], {free: values[row]})
            np.testing.assert_allclose(alone[:, 0], together[:, row, index], rtol=0, atol=1e-14)
