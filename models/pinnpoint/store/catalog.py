"""The versions on disk, shipped and the user's own, and which one a name means."""

import logging
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pinnpoint.engines import NEED_PYTORCH
from pinnpoint.engines.devices import Device
from pinnpoint.equations.loading import BUILT_IN
from pinnpoint.equations.system import System
from pinnpoint.errors import CheckpointError, UnknownModelError, suggest
from pinnpoint.model import Model
from pinnpoint.store import checkpoint
from pinnpoint.store.spot_check import spot_check

_log = logging.getLogger(__name__)
_Stamp = tuple[tuple[int, int, int] | None, ...]


@dataclass(frozen=True)
class _Contents:
    versions: dict[str, list[Model]] = field(default_factory=dict)
    by_reference: dict[str, Model] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


class Catalog:
    """Call `refresh` to read the folders. Readers see the contents before it or after it, never between."""

    def __init__(
        self,
        models: str | os.PathLike[str] | None = None,
        systems: Mapping[str, System] = BUILT_IN,
        device: str = "auto",
    ) -> None:
        self.folder = checkpoint.models_folder(models)
        self.systems = systems
        self.device = Device(device)
        self._integrators = [
            Model(None, system, self.device, self._candidates) for system in systems.values()
        ]
        self._contents = _Contents()
        self._seen: dict[Path, tuple[_Stamp, Model | str]] = {}
        self._refreshing = threading.Lock()
        self._read_in_part = False

    @property
    def versions(self) -> Mapping[str, list[Model]]:
        """Each name's usable versions, the newest first. A user's own outrank the shipped ones, and a
        system's integrator comes last."""
        return self._contents.versions

    @property
    def problems(self) -> Mapping[str, str]:
        """Why each `name@version` that is on disk but unusable was skipped."""
        return self._contents.problems

    def newest(self) -> list[Model]:
        """The newest version of each name, a system's default ahead of its other models."""
        return [versions[0] for versions in self.versions.values()]

    def _candidates(self) -> list[Model]:
        if self._read_in_part:
            self.refresh()
        return [model for model in self.newest() if model.checkpoint] + self._integrators

    def get(self, reference: object, system: System | None = None) -> Model:
        """The model that `name` or `name@version` means. With `system`, it must be one of that system's."""
        contents = self._contents
        model = contents.by_reference.get(reference) if isinstance(reference, str) else None
        if model is not None and system in (None, model.system):
            return model
        name = str(reference).partition("@")[0]
        names = [other.name for other in self.newest() if system in (None, other.system)]
        hint = suggest(name, names) if names else "Train one with: pinnpoint train NAME."
        skipped = [
            why for label, why in contents.problems.items() if reference in (label, label.split("@")[0])
        ]
        if name in names:
            hint = f"Its versions are: {', '.join(version.version for version in contents.versions[name])}."
        if skipped:
            raise UnknownModelError("model", "cannot be used", f"{skipped[-1]} {hint}", reference)
        rule = f"is not a model of {system.name}" if system and model else "does not exist"
        raise UnknownModelError("model", rule, hint, reference)

    def find(self, reference: str) -> Model:
        """`refresh` and `get`. The other names are read only when an error has to suggest one."""
        self.refresh(only=str(reference).partition("@")[0])
        if not isinstance(reference, str) or reference not in self._contents.by_reference:
            self.refresh()
        return self.get(reference)

    def refresh(self, warm: bool = False, only: str | None = None) -> bool:
        """Reads what has changed on disk, and returns whether anything had.

        With `warm`, each name's newest version is loaded and compiled before it is handed out. With `only`,
        other names' folders are left out.
        """
        with self._refreshing:
            folders = checkpoint.version_folders(checkpoint.SHIPPED) + checkpoint.version_folders(self.folder)
            seen = {folder: self._look_at(folder) for folder in folders if only in (None, folder.parent.name)}
            models = [found for _, found in seen.values() if isinstance(found, Model)]
            models.sort(key=_rank, reverse=True)
            versions: dict[str, list[Model]] = {}
            for model in models + self._integrators:
                try:
                    if warm and model.name not in versions and not _waits_for_a_request(model):
                        model.load(warm=True)
                except CheckpointError as error:
                    assert model.checkpoint
                    assert model.checkpoint.folder
                    seen[model.checkpoint.folder] = seen[model.checkpoint.folder][0], _reported(error)
                    continue
                earlier = versions.setdefault(model.name, [])
                if all(model.version != other.version and model.system is other.system for other in earlier):
                    earlier.append(model)
            changed, self._seen = seen != self._seen, seen
            self._contents, self._read_in_part = self._index(versions), only is not None
            return changed

    def _index(self, versions: dict[str, list[Model]]) -> _Contents:
        systems = list(self.systems.values())
        newest = [models[0] for models in versions.values()]
        newest.sort(
            key=lambda model: (systems.index(model.system), model.name != model.system.name, model.name)
        )
        return _Contents(
            {model.name: versions[model.name] for model in newest},
            {model.name: model for model in newest}
            | {model.reference: model for models in versions.values() for model in models},
            {f"{f.parent.name}@{f.name}": why for f, (_, why) in self._seen.items() if isinstance(why, str)},
        )

    def _look_at(self, folder: Path) -> tuple[_Stamp, Model | str]:
        stamp = tuple(_stamp(folder / name) for name in (checkpoint.MANIFEST, checkpoint.WEIGHTS))
        if folder in self._seen and self._seen[folder][0] == stamp:
            return self._seen[folder]
        try:
            stored = checkpoint.read(folder)
            system = self.systems.get(stored.manifest.system)
            if system is None:
                # Not a fault: one folder may hold the models of several systems files.
                return stamp, (
                    f"{stored.manifest.reference} is for the system {stored.manifest.system!r}, which is "
                    "not defined. Name its file with --systems."
                )
            model = Model(stored, system, self.device, self._candidates)
            spot_check(model)
            return stamp, model
        except CheckpointError as error:
            return stamp, _reported(error)


def _rank(model: Model) -> tuple[bool, datetime]:
    assert model.checkpoint
    return not model.checkpoint.shipped, model.checkpoint.manifest.published


def _waits_for_a_request(model: Model) -> bool:
    """PyTorch costs a process seconds and 150 MB, too much to pay for shipped models that few ask for."""
    stored = model.checkpoint
    return stored is not None and stored.shipped and stored.manifest.architecture["kind"] in NEED_PYTORCH


def _reported(error: CheckpointError) -> str:
    _log.warning("%s", error)
    return str(error)


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
