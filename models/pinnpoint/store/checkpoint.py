"""Reads and writes versions: `<models>/<name>/<version>/`, a JSON manifest and safetensors weights."""

import hashlib
import json
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import platformdirs
import safetensors.numpy
from safetensors import SafetensorError

from pinnpoint.arrays import Tensors
from pinnpoint.errors import CheckpointError

if TYPE_CHECKING:
    from pinnpoint.store.manifest import Manifest

SHIPPED = Path(__file__).parents[1] / "pretrained"
MANIFEST, WEIGHTS, HISTORY = "manifest.json", "weights.safetensors", "history.safetensors"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    manifest: "Manifest"
    weights: Tensors
    folder: Path | None = None

    @property
    def shipped(self) -> bool:
        return self.folder is not None and self.folder.is_relative_to(SHIPPED)

    def history(self) -> Tensors:
        """What training recorded at its steps, such as `loss`."""
        file = self.folder and self.folder / HISTORY
        return safetensors.numpy.load_file(file) if file and file.exists() else {}


def data_folder() -> Path:
    return platformdirs.user_data_path("pinnpoint", appauthor=False)


def models_folder(choice: str | os.PathLike[str] | None = None) -> Path:
    """The user's own models: the folder given, `PINNPOINT_MODELS`, or one in their data directory."""
    return Path(choice or os.environ.get("PINNPOINT_MODELS") or data_folder() / "models").expanduser()


def weights_sha256(weights: Tensors) -> str:
    return hashlib.sha256(_serialise(weights)).hexdigest()


def read(folder: Path) -> Checkpoint:
    """The version in `folder`, once it has proved to be whole."""
    # A system that is not trained need not wait for these.
    from pydantic import ValidationError

    from pinnpoint.store import seal
    from pinnpoint.store.manifest import FORMAT, Manifest

    label = f"{folder.parent.name}@{folder.name}"
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
            raise CheckpointError(
                f"{label} has the format {fields['format']!r}. Upgrade Pinnpoint to open it."
            )
        manifest = Manifest.model_validate(fields)
        data = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(data).hexdigest() != manifest.weights_sha256:
            raise ValueError("its weights do not match their SHA-256")
        if manifest.reference != label:
            raise ValueError(f"its manifest is that of {manifest.reference}, so its folders must be named so")
        if edit := seal.edit(fields, manifest):
            raise ValueError(f"{MANIFEST} was edited, as {edit}")
        return Checkpoint(manifest, safetensors.numpy.load(data), folder)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{MANIFEST}: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    except json.JSONDecodeError as error:
        cause = f"{MANIFEST} is not JSON: {error}"
    except OSError as error:
        cause = f"{Path(error.filename or '').name}: {error.strerror}"
    except (ValueError, TypeError, SafetensorError) as error:
        cause = str(error)
    raise CheckpointError(f"{label} is damaged: {cause}. Copy it again, or remove it.")


def publish(checkpoint: Checkpoint, models: Path, history: Tensors | None = None) -> Checkpoint:
    """Stores a version under `models`. It appears whole or not at all."""
    from pinnpoint.store import seal

    manifest = checkpoint.manifest
    folder = models / manifest.name / manifest.version
    fields = json.loads(manifest.model_dump_json())
    text = json.dumps(fields | {seal.KEY: seal.seal(fields)}, indent=1, ensure_ascii=False)
    files = {MANIFEST: text.encode(), WEIGHTS: _serialise(checkpoint.weights)}
    if history:
        files[HISTORY] = _serialise(history)
    # Readers skip hidden folders, and a rename within one folder is atomic.
    staging = folder.with_name(f".staging-{uuid.uuid4().hex}")
    try:
        staging.mkdir(parents=True)
        for name, data in files.items():
            with (staging / name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        staging.rename(folder)
    except OSError as error:
        shutil.rmtree(staging, ignore_errors=True)
        # A run that finished in the same second with the same weights has published this very version.
        if not folder.is_dir():
            raise CheckpointError(
                f"{manifest.name} cannot be stored in {models}: {error.strerror}."
            ) from error
    return read(folder)


def version_folders(models: Path, name: str = "*") -> list[Path]:
    """The folders that may hold versions. Hidden ones are still being written."""
    return sorted(
        folder
        for folder in models.glob(f"{name}/*")
        if folder.is_dir() and not folder.name.startswith(".") and not folder.parent.name.startswith(".")
    )


def _serialise(tensors: Tensors) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()})
