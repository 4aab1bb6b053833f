"""Networks trained by name: the stiff examples against stiff solvers, and smooth ones against our
integrator."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import pinnpoint
from benchmarks import cache, machine, report, scratch, truth
from benchmarks.measure import Truth, peak_times
from benchmarks.peers import Setting
from benchmarks.peers.stiff import CVODES, DIFFSOL, LSODA, SPARSE_DIFFSOL, diffsol
from benchmarks.problem import STIFF, Problem
from benchmarks.race import Race, predicting
from benchmarks.report import Table, Target
from benchmarks.sections import Findings, Session
from benchmarks.summary import Kind
from pinnpoint import Model
from pinnpoint.arrays import Array

_SMOOTH, _SIX = ("orbit", "projectile", "drug"), "pollution-six"
_ROWS, _FRESH_ROWS, _MATCHED, _TIGHT = 10_000, 5000, 64, 1e-11
_JUDGED_AGAIN = (12, 100)
"""The fewest rows and the most. Any others keep their first verdict."""
_PEERS = (DIFFSOL, SPARSE_DIFFSOL, CVODES, LSODA)


def run(session: Session) -> Findings:
    findings, table, folder = Findings(), [], session.folder / "by-name"
    for name in session.chosen([*STIFF, *_SMOOTH]):
        model, seconds = _trained(name, scratch.EXAMPLES[name], session, folder)
        stiff, problem = name in STIFF, session.problem(model, _ROWS)
        peers = session.peers(*_PEERS) if stiff else [predicting(session.load(name), "our integrator")]
        race = Race(model, problem, peers, _MATCHED if stiff else _FRESH_ROWS)
        ours, *others = race.run(_ROWS, session.rounds)
        fastest = min(others, key=lambda entry: entry.seconds)
        if stiff:
            error, covered, handed = _accuracy(model, problem.part(0, _FRESH_ROWS), 1e-6)
        else:
            error, covered, handed = (
                ours.error,
                race.covered,
                len(race.answer.solved_by_integrator) / race.checked,
            )
        found = [
            Target("training", seconds, report.duration, at_most=60),
            Target("worst error", max(error, ours.error), report.error, at_most=1e-6),
            Target("rows within their estimate", covered, report.share, at_least=0.999),
            Target("rows handed over", handed, report.share, at_most=0.01),
        ]
        bound, versus = 150 if stiff else 3, [f"{e.peer.name} {report.duration(e.seconds)}" for e in others]
        cells = [f"`{name}`", *(target.cell() for target in found), report.duration(ours.seconds)]
        table.append([*cells, fastest.versus(ours, bound), "; ".join(versus)])
        findings.judged += [target.of(f"`{name}`") for target in (*found, fastest.target(ours, bound))]
        if stiff:
            findings.standings.append(
                race.standing(Kind.STIFF_NETWORK, f"`{name}` trained", [ours, *others], True)
            )
        if name == "hires":
            findings.targets += _derivatives(model, problem, session)
    if session.chosen(["pollution"]) and not session.quick:
        findings.targets += _six_rates(session, folder)
    header = [
        "System",
        "Training, ≤ 60 s",
        "Worst error, ≤ 1e-6",
        "Within estimate, ≥ 99.9%",
        "Handed over, ≤ 1%",
    ]
    header += ["Time a row", "The fastest peer, ≥ 150× or ≥ 3×", "Each peer's time a row"]
    findings.tables.append(Table("stiff-networks", header, table))
    return findings


def _trained(name: str, file: Path, session: Session, folder: Path) -> tuple[Model, float]:
    """With the seconds of the whole command, or of its training alone if `--models` has it already."""
    if (session.models / name).exists():
        model = pinnpoint.load(name, models=session.models, systems=file, device="cpu")
        return model, model.manifest.training_seconds if model.manifest else np.nan
    with machine.on_cores(machine.CORES[:2]):
        seconds = scratch.train(name, folder, file)
    model = pinnpoint.load(name, models=folder, systems=file, device="cpu")
    if model.manifest is None:
        raise RuntimeError(f"{name} was given no network.")
    return model, seconds


def _tight(model: Model, problem: Problem) -> Truth:
    """From diffsol at a tight tolerance, where the usual truth would be too slow, or its differences too
    rough."""

    def solve() -> tuple[Array, Array]:
        times, places = np.unique(np.append(problem.t, peak_times(problem.t[-1], 0)), return_inverse=True)
        sizes, values, peaks = np.abs([*model.predict(times).trajectories.values()]).max(axis=1), [], []
        for first in range(0, problem.rows, 250):
            part = replace(problem.part(first, first + 250), t=times, sizes=sizes)
            found = diffsol(part, Setting(_TIGHT))()
            dense = np.reshape(found, (-1, len(sizes), part.rows, len(times)))
            values.append(dense[..., places[: len(problem.t)]])
            peaks.append(np.abs(dense).max(axis=-1))
        return np.concatenate(values, axis=2), np.concatenate(peaks, axis=2)

    return Truth(problem.system, *cache.remembered(("tight", problem.digest), solve), problem.frequency)


def _accuracy(model: Model, problem: Problem, tolerance: float) -> tuple[float, float, float]:
    """The worst error, and the shares of rows within their estimate and handed over."""
    answer = model.predict(**problem.fields(), tolerance=tolerance)
    values, estimate = np.array([*answer.trajectories.values()]), np.asarray(answer.error_estimate)
    errors = judged(problem, values, estimate, _tight(model, problem))
    handed = answer.solved_by_integrator + answer.solved_by_odeint
    return float(errors.max()), float(np.mean(errors <= estimate)), len(handed) / problem.rows


def judged(problem: Problem, values: Array, estimate: Array, first: Truth) -> Array:
    """Each row's error. The usual truth, which is tighter and slower, solves again the rows that are furthest
    from the `first`, outright and over their estimate. Its verdict stands, for us or against."""
    errors = first.error(values)
    count = int(np.clip(np.count_nonzero(errors > estimate), *_JUDGED_AGAIN))
    rows = np.unique([np.argsort(x)[-count:] for x in (errors, errors / estimate)])
    again = replace(problem, columns={name: column[rows] for name, column in problem.columns.items()})
    errors[rows] = truth.remembered(again).error(values[:, rows])
    return errors


def _derivatives(model: Model, problem: Problem, session: Session) -> list[Target]:
    problem = replace(problem, gradient=tuple(problem.columns))
    race = Race(
        model, problem, session.peers(DIFFSOL, CVODES), _MATCHED, _tight(model, problem.part(0, _MATCHED))
    )
    ours, *others = race.run(_ROWS, session.rounds)
    found = [
        Target("worst error, over each one's own peak", ours.error, report.error, at_most=1e-4),
        Target("time a row", ours.seconds, report.duration),
        *(entry.target(ours, 100) for entry in others),
    ]
    return [target.of(f"`{model.name}`, all derivatives") for target in found]


def _six_rates(session: Session, folder: Path) -> list[Target]:
    model, seconds = _trained(_SIX, scratch.ROOT / "benchmarks" / "pollution_six.py", session, folder)
    assert model.manifest is not None
    assert model.manifest.payoff is not None
    payoff = model.manifest.payoff
    error, covered, handed = _accuracy(model, session.problem(model, _FRESH_ROWS), payoff.tolerance)
    found = [
        Target("training", seconds, report.duration, at_most=180),
        Target("the tolerance that its network answers", payoff.tolerance, report.error, at_most=1e-4),
        Target("worst error", error, report.error, at_most=1e-4),
        Target("rows within their estimate", covered, report.share, at_least=0.999),
        Target("rows handed over", handed, report.share, at_most=0.01),
        Target("time a row", 1e-6 * payoff.microseconds, report.duration),
    ]
    return [target.of("`pollution` with six rates") for target in found]
