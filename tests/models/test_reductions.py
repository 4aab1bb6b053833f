"""At a loose tolerance a cheaper cut of a window network answers first."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import ellipj, ellipk

import pinnpoint
from pinnpoint.engines import windows
from tests import truth

STATE = ("theta", "omega")


def undamped(random, rows, t):
    """Pendulums with g = L from any phase, half of them near the separatrix, by Jacobi's elliptic
    functions. k is half the speed at the bottom."""
    near = 1 + random.choice([-1, 1], rows) * 10 ** random.uniform(-6, -1, rows)
    k = np.where(random.random(rows) < 0.5, near, random.uniform(0.001, 2, rows))[:, None]
    pace, m = np.maximum(k, 1), np.minimum(k, 1 / k) ** 2
    start = random.uniform(-1, 1, (rows, 1)) * ellipk(m) * random.integers(2, size=(rows, 1))
    sn, cn, dn, angle = ellipj(start + pace * t, m)
    return np.where(k < 1, [2 * np.arctan2(k * sn, dn), 2 * k * cn], [2 * angle, 2 * k * dn])


def own(model, **fields):
    """The networks' answer, before any solver's."""
    return model.draft(model.read({"outputs": STATE, **fields})).answer


@pytest.mark.parametrize("tolerance", [1e-5, 1e-4, 0.02])
@pytest.mark.parametrize("periods", [0.7, 2, 10])
def test_estimate_covers_every_row_up_to_the_separatrix(pendulum, tolerance, periods):
    t = np.linspace(0, 2 * np.pi * periods, 90)
    true = undamped(np.random.default_rng(round(10 * periods)), 1500, t)
    rows = {"t": t, "g": 1, "b": 0, "theta0": true[0, :, 0], "omega0": true[1, :, 0]}
    loose, full = own(pendulum, tolerance=tolerance, **rows), own(pendulum, **rows)
    cheap = (loose.values != full.values).any(axis=(0, 1, 3))
    errors = (np.abs(loose.values[0] - true).max(axis=2) / np.abs(true).max(axis=2)).max(axis=0)
    assert 0.5 < cheap.mean() < 1 or (periods < 1 and cheap.all())
    assert (errors[cheap] <= loose.estimate[cheap]).all()
    assert loose.estimate[cheap].max() <= tolerance
    assert (loose.estimate[~cheap] <= tolerance).mean() >= (full.estimate[~cheap] <= tolerance).mean()


def test_estimate_covers_damped_rows_and_none_goes_to_a_solver(pendulum):
    random = np.random.default_rng(5)
    for _ in range(25):
        row, period = truth.any_pendulum(random)
        result = pendulum.predict(t_end=4 * period, outputs=STATE, tolerance=1e-4, **row)
        errors = map(truth.relative_error, result.trajectories.values(), truth.pendulum(result.t, **row))
        assert max(errors) <= result.error_estimate <= 1e-4
        assert not result.solved_by_integrator


def test_a_row_is_the_same_alone_or_in_any_batch(pendulum):
    # Some are too long for the reduction, and some too near the top.
    random, fields = np.random.default_rng(6), {"t_end": 30, "b": 0, "tolerance": 1e-4}
    rows = {"L": 10 ** random.uniform(-1, 1.5, 50), "theta0": np.pi - 10 ** random.uniform(-2, 0.45, 50)}
    together = own(pendulum, **fields, **rows)
    assert (
        10 < (together.values != own(pendulum, t_end=30, b=0, **rows).values).any(axis=(0, 1, 3)).sum() < 40
    )
    order = random.integers(50, size=3001)
    shuffled = own(pendulum, **fields, **{name: column[order] for name, column in rows.items()})
    np.testing.assert_array_equal(shuffled.values, together.values[:, :, order])
    np.testing.assert_array_equal(shuffled.estimate, together.estimate[order])
    for i in range(50):
        alone = own(pendulum, **fields, **{name: column[i] for name, column in rows.items()})
        np.testing.assert_array_equal(alone.values[:, :, 0], together.values[:, :, i])
        assert alone.estimate == together.estimate[i]


def test_a_released_network_of_a_forced_equation_is_reduced_too():
    folder = Path(__file__).parent / "released-own"
    model = pinnpoint.load("forced", models=folder, systems=folder / "systems.py")
    result = model.predict(k=[3, 4.2, 5], tolerance=1e-3)
    assert (result["x"] != model.predict(k=[3, 4.2, 5])["x"]).any(axis=1).all()
    for k, found, estimate in zip([3, 4.2, 5], result["x"], result.error_estimate, strict=True):
        true = truth.tight_solve(
            lambda t, y, k=k: [y[1], model.system.acceleration(t, *y, k)], [0.2, 0], result.t
        )
        assert truth.relative_error(found, true[0]) <= estimate <= 1e-3


def test_a_model_is_ready_for_a_tolerance_only_once_nothing_is_left_to_compile(pendulum, monkeypatch):
    model = pinnpoint.Model(pendulum.checkpoint, pendulum.system, pendulum.device)
    usual, loose, like = (model.read({"tolerance": x}) for x in (2e-6, 1e-4, 5e-4))
    model.prepare(usual)
    assert [model.is_ready_for(query) for query in (usual, loose, like)] == [True, False, False]
    model.prepare(loose)
    assert [model.is_ready_for(query) for query in (usual, loose, like)] == [True, True, True]
    monkeypatch.delattr(windows, "Kernel")
    assert model.draft(like).answer.estimate > 100 * model.draft(usual).answer.estimate
