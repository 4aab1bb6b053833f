import dataclasses
import functools
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import pinnpoint
from pinnpoint.errors import CheckpointError, UnknownModelError
from pinnpoint.requests.domain import Range
from pinnpoint.store import checkpoint, seal
from pinnpoint.store.fingerprint import Fingerprint
from tests import truth

NAME = "pendulum-length"
BOX = {"kind": "box", "inputs": [{"name": "L", "low": 0.5, "high": 1.5}]}
RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def publish(shipped, tmp_path):
    original = shipped(NAME).checkpoint

    def publish(days, **changes):
        published = original.manifest.published + timedelta(days=days)
        manifest = original.manifest.model_copy(update={"published": published, **changes})
        return checkpoint.publish(dataclasses.replace(original, manifest=manifest), tmp_path)

    return publish


def test_newest_is_the_last_published_and_a_users_own_outranks_the_shipped(publish, shipped, tmp_path):
    older, newer = publish(-900), publish(-800)
    assert pinnpoint.load(NAME, models=tmp_path).version == newer.manifest.version
    assert pinnpoint.load(older.manifest.reference, models=tmp_path).version == older.manifest.version
    shutil.rmtree(tmp_path / NAME)
    assert pinnpoint.load(NAME, models=tmp_path).version == shipped(NAME).version


def test_other_names_are_read_only_for_the_sake_of_a_refusal(publish, tmp_path, caplog):
    (publish(1, name="another").folder / checkpoint.WEIGHTS).write_bytes(b"")
    model = pinnpoint.load(NAME, models=tmp_path)
    assert not caplog.text
    with pytest.raises(pinnpoint.RequestError, match="Use the model pendulum, which covers"):
        model.predict(L=30)
    assert "another@" in caplog.text


def test_unknown_model_or_version_is_refused_with_those_that_exist(shipped):
    with pytest.raises(
        UnknownModelError, match=r"Did you mean pendulum\? Choose from: pendulum, .*oscillators"
    ):
        pinnpoint.load("pendulom")
    with pytest.raises(UnknownModelError, match=f"Its versions are: {shipped(NAME).version}"):
        pinnpoint.load(f"{NAME}@1")


def edit_manifest(folder, **changes):
    """As if it had been published so."""
    file = folder / checkpoint.MANIFEST
    fields = json.loads(file.read_text()) | changes
    file.write_text(json.dumps(fields | {seal.KEY: seal.seal(fields)}))


def edit_by_hand(folder, path, value):
    file = folder / checkpoint.MANIFEST
    fields = json.loads(file.read_text())
    *parents, key = path.split(".")
    functools.reduce(dict.get, parents, fields)[key] = value
    file.write_text(json.dumps(fields))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / checkpoint.WEIGHTS).write_bytes(b"half"), "do not match their SHA-256"),
        (lambda folder: (folder / checkpoint.WEIGHTS).unlink(), "weights.safetensors: No such file"),
        (lambda folder: (folder / checkpoint.MANIFEST).write_text('{"for'), "is not JSON"),
        (lambda folder: (folder / checkpoint.MANIFEST).write_bytes(b"\xff\xff\xff"), "is damaged"),
        (lambda folder: (folder / checkpoint.MANIFEST).write_text("[]"), "is damaged"),
        (lambda folder: edit_manifest(folder, tolerance="tight"), "tolerance"),
        (lambda folder: edit_manifest(folder, format=2), "Upgrade Pinnpoint"),
        (lambda folder: edit_manifest(folder, name="other"), "its manifest is that of other@"),
        (lambda folder: edit_manifest(folder, architecture={}), "names no kind of network"),
        (lambda folder: edit_manifest(folder, architecture={"kind": "new"}), "unknown kind of network"),
        (lambda folder: edit_manifest(folder, architecture={"kind": "windows"}), "does not fit its weights"),
        (lambda folder: edit_manifest(folder, domain={"ranges": {}}), "its domain does not fit"),
        (lambda folder: edit_by_hand(folder, "architecture.t_max", 0), "is damaged"),
        (lambda folder: edit_manifest(folder, architecture=BOX | {"t_max": 0}), "is damaged"),
        (
            lambda folder: edit_manifest(folder, fingerprint={"names": [], "probes": [[1]], "values": []}),
            "do not fit together",
        ),
    ],
)
def test_damaged_version_is_reported_by_name_and_the_one_before_serves(
    publish, tmp_path, monkeypatch, damage, cause
):
    monkeypatch.setattr(checkpoint, "SHIPPED", tmp_path / "none")
    good, bad = publish(1), publish(2)
    damage(bad.folder)
    catalog = pinnpoint.Catalog(tmp_path, device="cpu")
    catalog.refresh(warm=True)
    assert catalog.get(NAME).version == good.manifest.version
    assert cause in catalog.problems[bad.manifest.reference]
    with pytest.raises(UnknownModelError, match=cause):
        catalog.get(bad.manifest.reference)


@pytest.mark.parametrize("origin", ["published", "shipped"])
@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("domain.t_max", 100.0),
        ("domain.periods", 1e6),
        ("domain.ranges.b.high", 200.0),
        ("architecture.resolution", 0.0),
        ("tolerance", 0.1),
        ("error.worst", 0.0),
        ("fingerprint.terms", [[0.0]] * 24),
    ],
)
def test_manifest_edited_by_hand_is_damaged(pendulum, tmp_path, origin, path, value):
    stored = pendulum.checkpoint
    folder = tmp_path / "pendulum" / pendulum.version
    if origin == "published":
        manifest = stored.manifest.model_copy(update={"fingerprint": Fingerprint.of(pendulum.system)})
        checkpoint.publish(dataclasses.replace(stored, manifest=manifest), tmp_path)
    else:
        shutil.copytree(stored.folder, folder)
    edit_by_hand(folder, "seed", 0.0)  # another layout and spelling of the same
    assert checkpoint.read(folder).manifest.domain == pendulum.domain
    edit_by_hand(folder, path, value)
    with pytest.raises(CheckpointError, match=r"is damaged: manifest\.json was edited"):
        checkpoint.read(folder)


def test_taking_the_seal_away_does_not_make_a_manifest_a_released_one(publish, pendulum):
    file = publish(1, fingerprint=Fingerprint.of(pendulum.system)).folder / checkpoint.MANIFEST
    file.write_text(file.read_text().replace(seal.KEY, "note"))
    with pytest.raises(CheckpointError, match="was edited"):
        checkpoint.read(file.parent)


def test_runs_that_finish_together_each_publish_a_whole_version(publish, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(publish, [1, 1, 1, 1, 2, 2, 3, 4]))
    assert len([checkpoint.read(folder) for folder in (tmp_path / NAME).iterdir()]) == 4


def test_run_killed_while_writing_leaves_no_version(tmp_path):
    script = f"""import os, pathlib, pinnpoint.store.checkpoint
os.fsync = lambda _: os._exit(9)
pinnpoint.store.checkpoint.publish(pinnpoint.load({NAME!r}).checkpoint, pathlib.Path({str(tmp_path)!r}))"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert list(tmp_path.rglob(checkpoint.MANIFEST))
    assert checkpoint.version_folders(tmp_path) == []


def test_models_command_lists_versions_and_damage(publish, shipped, tmp_path):
    good, bad = publish(1), publish(2)
    (bad.folder / checkpoint.WEIGHTS).unlink()
    command = [sys.executable, "-m", "pinnpoint", "models", "--models", tmp_path]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert listing.index(good.manifest.reference) < listing.index(shipped(NAME).reference)
    assert f"Skipped: {bad.manifest.reference} is damaged" in listing


@pytest.mark.parametrize(
    "folder", checkpoint.version_folders(RELEASED), ids=lambda folder: folder.parent.name
)
def test_checkpoint_in_a_released_format_still_opens_and_is_right(folder):
    model = pinnpoint.load(f"{folder.parent.name}@{folder.name}", models=RELEASED)
    result = model.predict(t_end=1, points=9)
    true = getattr(truth, model.system.name)(result.t)[: len(result.trajectories)]
    assert result.solved_by_integrator == result.solved_by_odeint == []
    scale = max(np.abs(true).max(), model.manifest.scale_floor)
    error = np.abs(list(result.trajectories.values()) - true).max() / scale
    assert error <= result.error_estimate + 1e-13  # the matrix exponential's own error


def test_model_whose_range_leaves_out_a_default_still_loads_and_answers(pendulum):
    domain = pendulum.manifest.domain
    ranges = domain.ranges | {"b": Range(low=0.5, high=1, relative=True)}
    manifest = pendulum.manifest.model_copy(update={"domain": domain.model_copy(update={"ranges": ranges})})
    stored = dataclasses.replace(pendulum.checkpoint, manifest=manifest)
    model = pinnpoint.Model(stored, pendulum.system, pendulum.device)
    model.load(warm=True)
    np.testing.assert_array_equal(model.predict(b=4)["theta"], pendulum.predict(b=4)["theta"])
