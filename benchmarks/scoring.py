"""Sends requests to a model, and scores each row's answer against the truth."""

import functools
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import pinnpoint
from benchmarks import truth
from benchmarks.measure import SOURCE_MODELS
from benchmarks.samples import Request
from pinnpoint import Model

_ROW = np.dtype(
    [
        ("request", np.intp),
        ("row", np.intp),
        ("family", "U16"),
        ("network_error", np.float64),
        ("handed_over", np.bool_),
        ("refused", np.bool_),
        ("error", np.float64),
        ("estimate", np.float64),
        ("derivative_error", np.float64),
        ("derivative", "U32"),
    ]
)
Scores = NDArray[np.void]
"""A record for each row. `error` and `estimate` are those of the answer served, after any hand-over."""


@dataclass(frozen=True)
class Stored:
    """Where a model is, so that another process can load it."""

    name: str
    models: Path
    systems: Path | None = None

    def load(self) -> Model:
        return _load(self)


@functools.cache
def _load(stored: Stored) -> Model:
    return pinnpoint.load(stored.name, models=stored.models, systems=stored.systems, device="cpu")


class Scorer(Protocol):
    def __call__(self, stored: Stored, requests: Sequence[Request], /) -> Scores: ...


@contextmanager
def scorer(processes: int) -> Iterator[Scorer]:
    """A function that scores requests on that many cores."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, context, initializer=_keep_to_one_thread) as pool:

        def score_all(stored: Stored, requests: Sequence[Request]) -> Scores:
            work = functools.partial(score, stored)
            chunk = 1 + len(requests) // 500
            return np.concatenate(list(pool.map(work, range(len(requests)), requests, chunksize=chunk)))

        yield score_all


def _keep_to_one_thread() -> None:
    os.environ["PINNPOINT_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


def score(stored: Stored, index: int, request: Request) -> Scores:
    model = stored.load()
    floor = float(model.name in SOURCE_MODELS)
    true = truth.solve(model.system, request.columns, request.t, request.gradient)
    draft = model.draft(model.read(_fields(request)))
    scores = np.zeros(draft.query.rows, _ROW)
    scores["request"], scores["row"], scores["family"] = index, range(len(scores)), request.family
    assert draft.answer is not None
    scores["network_error"] = true.error(draft.answer.values[0], request.outputs, floor)
    prediction = model.complete(draft)
    scores["handed_over"][prediction.solved_by_integrator + prediction.solved_by_odeint] = True
    scores["error"] = true.error([prediction[name] for name in request.outputs], request.outputs, floor)
    scores["estimate"] = prediction.error_estimate
    scores["refused"][prediction.unanswered] = scores["handed_over"][prediction.unanswered] = True
    if request.gradient:
        pairs = [(output, by) for by in request.gradient for output in request.outputs]
        values = np.array([prediction.gradient[output][by] for output, by in pairs])
        values = values.reshape(len(request.gradient), len(request.outputs), len(scores), -1)
        errors = true.derivative_error(values, request.gradient, request.columns, request.outputs).reshape(
            len(pairs), -1
        )
        scores["derivative_error"] = errors.max(axis=0)
        scores["derivative"] = ["d{}/d{}".format(*pairs[worst]) for worst in errors.argmax(axis=0)]
    return scores


def _fields(request: Request) -> dict[str, Any]:
    # A single row goes as plain numbers, which is how users send one.
    columns: dict[str, Any] = {name: c.item() if len(c) == 1 else c for name, c in request.columns.items()}
    return columns | {
        "t": request.t,
        "outputs": request.outputs,
        "gradient": request.gradient,
        "partial": True,
        **({"tolerance": request.tolerance} if request.tolerance else {}),
    }


def describe_worst(scores: Scores, badness: NDArray[Any], requests: Sequence[Request]) -> str:
    """The row with the highest `badness`, in a form that can be pasted into `predict`."""
    if not len(scores):
        return ""
    worst = scores[badness.argmax()]
    request = requests[worst["request"]]
    values = ", ".join(f"{name}={column.item(worst['row'])!r}" for name, column in request.columns.items())
    errors = ", ".join(f"{name} {worst[name]:.2e}" for name in ("network_error", "error", "estimate"))
    derivative = f", {worst['derivative']} {worst['derivative_error']:.2e}" if request.gradient else ""
    solver = ", handed to a solver" if worst["handed_over"] else ""
    return (
        f"{values}, t_end={request.t.max().item()!r}, points={len(request.t)}, outputs={request.outputs}\n"
        f"  ({request.family}: {errors}{derivative}{solver})"
    )
