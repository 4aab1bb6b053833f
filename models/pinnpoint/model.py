"""A model, and the one path that every prediction takes.

    fields → read → Query → draft → Draft → complete → Prediction

`draft` runs the network, if there is one. `complete` hands the rows that it cannot vouch for to the
integrator, and those that are left to `odeint`. `predict` runs the three steps. A server runs them one by
one, since only `complete` can be slow in a way that the size of the request does not show.
"""

import dataclasses
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from pinnpoint.engines import KINDS, Answer, Network, Trained, load_network
from pinnpoint.engines.devices import Device
from pinnpoint.engines.draft import Draft, untrusted_rows
from pinnpoint.engines.placement import LEAST_ROWS, Placement
from pinnpoint.engines.solvers import Solvers, solvers_of
from pinnpoint.equations.system import System
from pinnpoint.errors import CheckpointError, OutOfDomainError, PinnpointError, RequestError
from pinnpoint.prediction import Prediction
from pinnpoint.requests.domain import Domain
from pinnpoint.requests.limits import Limits
from pinnpoint.requests.measures import read_measure
from pinnpoint.requests.query import Query
from pinnpoint.requests.reader import QueryReader
from pinnpoint.store.checkpoint import Checkpoint

if TYPE_CHECKING:
    from pinnpoint.analyses.results import Fit, Optimum, Result, Study

INTEGRATOR = "integrator"
"""The version of a system's model that has no network."""
_NO_SIZE_LIMITS, _TOLERANCE = Limits(), 1e-6
_NO_TENSORS = {float, np.ndarray}
"""PyTorch is slow to say so."""


class Model:
    """One version of one model. It may be used from several threads at once."""

    def __init__(
        self,
        checkpoint: Checkpoint | None,
        system: System,
        device: Device,
        others: Callable[[], Iterable["Model"]] = tuple,
    ) -> None:
        """With no checkpoint, the solvers answer over the system's whole physical range. `others` gives the
        models to suggest for a request that this one does not cover."""
        self.checkpoint, self.system, self.device = checkpoint, system, device
        self.manifest = manifest = checkpoint.manifest if checkpoint else None
        self.name, self.version = (manifest.name, manifest.version) if manifest else (system.name, INTEGRATOR)
        self.reference = f"{self.name}@{self.version}"
        self.domain = manifest.domain if manifest else Domain.physical(system)
        self.tolerance, self.scale_floor = (
            (manifest.tolerance, manifest.scale_floor) if manifest else (_TOLERANCE, 0.0)
        )
        self.limits = _NO_SIZE_LIMITS
        """What `predict` allows."""
        if manifest and (reason := manifest.mismatch(system)):
            raise CheckpointError(
                f"{self.reference} is refused: {reason}. Train it again, or undo the change."
            )
        self.reader = QueryReader(self.name, system, self.domain, self.tolerance, trained=bool(manifest))
        self._derived = {derived.name for derived in system.derived}
        self.placement = Placement(self.reference, system.layout, device)
        self._others = others
        self._network: Network | None = None
        self._warm = False
        self._measuring: set[bool] = set()
        self._loading = threading.Lock()

    def __repr__(self) -> str:
        return f"<Model {self.reference}>"

    def __reduce__(self) -> tuple[object, ...]:
        # Compiled code cannot cross to another process, so the copy there compiles its own.
        return Model, (self.checkpoint, self.system, self.device), {"limits": self.limits}

    def predict(self, t: ArrayLike | None = None, **fields: Any) -> Prediction:
        """Trajectories at the times `t`, or on the even grid of `t_end` and `points`.

        Each parameter is a number, or a list with one value for each row. The other fields are the signals,
        `outputs`, `verify`, `tolerance`, `gradient` and `partial`, as in an HTTP request. A value may carry a
        unit. Given PyTorch tensors, the outputs are tensors that autograd can differentiate.
        """
        if t is not None:
            fields["t"] = t
        if self.system.respelled:
            fields = self._respelled(fields)
        if torch := sys.modules.get("torch"):
            for value in fields.values():
                if type(value) not in _NO_TENSORS and isinstance(value, torch.Tensor):
                    from pinnpoint import autograd

                    return autograd.predict(self._predict, self.system, fields)
        return self._predict(fields)

    def study(self, **fields: Any) -> "Study":
        """Statistics of the outputs, where some parameters are distributions such as `{"normal": [1, 0.1]}`.

        The further fields are `samples`, `seed`, `sensitivity` and `require`. An `executor` of
        `concurrent.futures` computes the blocks of samples, and `progress` is called with the share done.
        """
        return cast("Study", self._analyse("study", fields))

    def fit(self, t: ArrayLike | os.PathLike[str] | None = None, **fields: Any) -> "Fit":
        """The parameters in `vary` that best explain `measured`, a dict of each output's samples at `t`.

        In place of `t`, the path of a measurement file, whose `columns` may be named. The further fields are
        `weights` or `sigma`, and `t_start` and `t_end`, which choose among the samples.
        """
        if isinstance(t, str | os.PathLike):
            from pinnpoint.formats.analyses import with_file

            fields = with_file(fields, Path(t).expanduser().read_bytes(), self.system)
        elif t is not None:
            fields["t"] = t
        return cast("Fit", self._analyse("fit", fields))

    def optimize(self, **fields: Any) -> "Optimum":
        """The values within the bounds of `vary` that `minimize` or `maximize` a measure, among those whose
        measures are within the bounds of `require`."""
        return cast("Optimum", self._analyse("optimize", fields))

    @cached_property
    def untrained(self) -> "Model":
        """The same system without the network, and so over its whole physical range."""
        return Model(None, self.system, self.device) if self.checkpoint else self

    def read(self, fields: Mapping[str, Any], limits: Limits = _NO_SIZE_LIMITS) -> Query:
        """Checks a request, or raises a RequestError."""
        try:
            return self.reader.read(fields, limits)
        except OutOfDomainError as error:
            for other in self._others():
                differs = other.name != self.name or not other.checkpoint
                if other.system is self.system and differs and other._covers(fields, limits):
                    name = other.name if other.checkpoint else other.reference
                    error.hint = f"Use the model {name}, which covers this request."
                    break
            raise

    def draft(self, query: Query, limits: Limits = _NO_SIZE_LIMITS) -> Draft:
        """Runs the network. Its time is bounded by `query.work` and `query.values`."""
        if self.checkpoint is None:
            return Draft(query, limits, None, {}, np.arange(query.rows))
        network = self._network
        if network is None or (query.gradient and not self._warm):
            network = self.load(warm=bool(query.gradient))
        assert network is not None
        if self._derived and not (self._derived.isdisjoint(query.used) or hasattr(network, "derives")):
            return Draft(query, limits, None, {}, np.arange(query.rows))
        started = time.perf_counter()
        if query.rows < LEAST_ROWS:  # One row is in a hurry.
            answer = self._ask(network, query)
        else:
            answer = self.placement.run("network", network, getattr(network, "on", None), query, self._ask)
        timings = {"surrogate": (time.perf_counter() - started) * 1e3}
        return Draft(query, limits, answer, timings, untrusted_rows(query, answer))

    def integrate(self, draft: Draft) -> None:
        """The first part of `complete`, after which a server can see what is left for `odeint`."""
        if len(draft.untrusted) and not draft.integrated:
            self._solvers.integrate(draft, self.placement)

    def complete(self, draft: Draft) -> Prediction:
        """Hands untrusted rows to the solvers, and cross-checks if asked. Slow if `needs_solver`."""
        query, verification = draft.query, None
        if draft.needs_solver:
            self.integrate(draft)
            if len(draft.untrusted) or draft.unanswered:
                self._solvers.fall_back(draft, self.scale_floor, self._attempt)
            verification = self._solvers.verify(draft, self.scale_floor) if query.verify else None
        answer = draft.answer
        assert answer is not None
        shaped = answer.values if query.batch else answer.values[:, :, 0]
        trajectories, gradient = {}, {}
        for i, output in enumerate(query.outputs):
            trajectories[output] = shaped[0, i]
            if query.gradient:
                gradient[output] = dict(zip(query.gradient, shaped[1:, i], strict=True))
        measures = {}
        if answer.measures is not None:
            for i, measure in enumerate(query.measures):
                measures[measure.name], *slopes = (
                    answer.measures[:, i] if query.batch else answer.measures[:, i, 0].tolist()
                )
                if slopes:
                    gradient[measure.name] = dict(zip(query.gradient, slopes, strict=True))
        return Prediction(
            self.reference,
            query.t,
            trajectories,
            answer.estimate if query.batch else answer.estimate.item(),
            draft.solved_by_odeint,
            gradient,
            verification,
            draft.timings_ms,
            query.rows,
            query.batch,
            answer.device,
            query.parameters,
            draft.solved_by_integrator,
            draft.unanswered,
            measures,
            self.system.all_units,
        )

    @property
    def loaded(self) -> bool:
        """Whether no call of `draft` would have to wait for compilation."""
        return self._warm or self.checkpoint is None

    def is_ready_for(self, query: Query) -> bool:
        """The same, with the query's measures and tolerance."""
        if not self.loaded or (
            query.measures and self.checkpoint and bool(query.gradient) not in self._measuring
        ):
            return False
        ready = getattr(self._network, "is_ready_for", None) if query.tolerance > self.tolerance else None
        return ready is None or bool(ready(query))

    def prepare(self, query: Query) -> None:
        """Compiles all that `draft` needs for such a query."""
        if (network := self.load(warm=True)) and not query.gradient:
            network.evaluate(dataclasses.replace(self.reader.trial(False), tolerance=query.tolerance))
        if network and query.measures:
            measure, t = (
                read_measure(f"{self.system.outputs[0]}.final", self.system.outputs),
                1e-3 * self.reader.t_end,
            )
            trial = self.reader.trial(bool(query.gradient))
            self._ask(network, dataclasses.replace(trial, t_last=t, outputs=(), measures=(measure,)))
            self._measuring.add(bool(query.gradient))

    def load(self, warm: bool = False) -> Network | None:
        """Builds and compiles the network, once. `warm` also does so for its derivatives."""
        with self._loading:
            if self.checkpoint is None or (self._network is not None and (self._warm or not warm)):
                return self._network
            manifest = self.checkpoint.manifest
            if manifest.architecture["kind"] not in KINDS:
                raise CheckpointError(
                    f"{self.reference} holds an unknown kind of network, {manifest.architecture['kind']!r}."
                )
            trained = Trained(
                manifest.architecture, self.checkpoint.weights, self.domain, self.scale_floor, self.tolerance
            )
            try:
                network = self._network or load_network(trained, self.system)
                network.evaluate(self.reader.trial(derivative=warm))
            except PinnpointError:
                raise
            except (LookupError, ValueError, TypeError, RuntimeError, ArithmeticError) as error:
                raise CheckpointError(
                    f"{self.reference} is damaged: its architecture does not fit its weights ({error!r})."
                ) from error
            self._network, self._warm = network, warm
            return network

    @cached_property
    def _solvers(self) -> Solvers:
        return solvers_of(self.system)

    def _ask(self, network: Network, query: Query) -> Answer:
        if not query.measures:
            return network.evaluate(query)
        from pinnpoint.engines.measures import networks  # A plain prediction need not wait for it to load.

        return networks.evaluate(network, query, self.system.layout, self.scale_floor)

    def _predict(self, fields: Mapping[str, Any]) -> Prediction:
        return self.complete(self.draft(self.read(fields, self.limits), self.limits))

    def _respelled(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {self.system.respelled.get(name, name): value for name, value in fields.items()}

    def _analyse(self, name: str, fields: dict[str, Any]) -> "Result":
        from pinnpoint.analyses import analyse, runs

        ours = {"progress", "executor"} if name == "study" else {"progress"}
        hooks = {key: fields.pop(key) for key in ours & set(fields) if key not in self.system.all_units}
        return analyse(name, runs.Run(self, **hooks), self._respelled(fields))

    def _attempt(self, query: Query, limits: Limits) -> Draft:
        draft = self.draft(query, limits)
        self.integrate(draft)
        return draft

    def _covers(self, fields: Mapping[str, Any], limits: Limits) -> bool:
        try:
            self.reader.read(fields, limits)
        except RequestError:
            return False
        return True
