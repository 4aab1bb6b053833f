"""All derivatives of the general models, against central differences over `odeint`."""

import functools

import numpy as np

from benchmarks import report, timing, truth
from benchmarks.peers import TOLERANCES, Problem, Solve, cheapest_setting
from benchmarks.peers.scipy_odeint import row_by_row
from benchmarks.report import Table, Target
from benchmarks.sections import GENERAL, Findings, Session
from pinnpoint.arrays import Array

_ROWS, _SAMPLE = 1000, 16
_PROMISED = 1e-5
"""Differences are asked only for this error, even where ours is less."""


def run(session: Session) -> Findings:
    findings, table = Findings(), []
    for name in session.chosen(GENERAL):
        cells, speed_up = _compare(session, name)
        table.append(cells)
        what = f"`{name}`: all derivatives of {_ROWS:,} rows, against central differences"
        findings.targets.append(Target(what, speed_up, report.ratio, 20 if name == "pendulum" else None))
    header = [
        "Model",
        "Derivatives",
        "Time a row",
        "Worst error",
        "Differences: time",
        "Worst error",
        "Setting",
    ]
    findings.tables.append(Table("derivatives", header, table))
    return findings


def _compare(session: Session, name: str) -> tuple[list[str], float]:
    model = session.load(name)
    problem = session.problem(model, _ROWS)
    names, sample = tuple(problem.columns), problem.part(0, _SAMPLE)
    true = truth.solve(model.system, sample.columns, sample.t, names)

    def error(derivatives: Array) -> float:
        return float(true.derivative_error(derivatives, names, sample.columns).max())

    @functools.cache
    def error_at(tolerance: float) -> float:
        return error(np.asarray(_central_differences(sample, tolerance)()))

    predict = functools.partial(model.predict, problem.t, gradient=names, **problem.columns)
    gradient = predict().gradient
    our_error = error(np.array([[by[name][:_SAMPLE] for by in gradient.values()] for name in names]))
    tolerance = cheapest_setting(TOLERANCES, error_at, max(our_error, _PROMISED))
    ours, theirs = timing.in_turn([predict, _central_differences(sample, tolerance)], session.effort.rounds)
    ours, theirs = ours / _ROWS, theirs / _SAMPLE
    cells = [f"`{name}`", str(len(names)), report.duration(ours), report.error(our_error)]
    cells += [
        report.duration(theirs),
        report.error(error_at(tolerance)),
        f"tolerance {report.error(tolerance)}",
    ]
    return cells, theirs / ours


def _central_differences(problem: Problem, tolerance: float) -> Solve:
    """The step balances truncation against the solver's noise. The values themselves are not solved for."""
    pairs = []
    for name, column in problem.columns.items():
        step = tolerance ** (1 / 3) * np.abs(column).mean()
        above, below = (
            row_by_row(Problem(problem.system, problem.columns | {name: moved}, problem.t), tolerance)
            for moved in (column + step, column - step)
        )
        pairs.append((above, below, step))
    return lambda: [np.subtract(above(), below()) / (2 * step) for above, below, step in pairs]
