"""The tuned models away from the headline: other batch sizes, grids, horizons and rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks import report, scratch
from benchmarks import rows as draw
from benchmarks.peers import Problem
from benchmarks.peers.closed_form import WRITING
from benchmarks.peers.scipy_odeint import ODEINT, STACKED
from benchmarks.race import OURS, Entry, Race, fastest_off_the_shelf
from benchmarks.report import Table, Target
from benchmarks.sections import GENERAL, Findings, Session, peers_of
from pinnpoint import Model

_ROWS = 10_000
_WHOLE_DOMAIN_SECONDS = {"pendulum": (1, 10), "oscillators": (0.01,)}
"""The fastest rows then span up to a few hundred periods."""


def run(session: Session) -> Findings:
    findings, table = Findings(), []
    effort = replace(session.effort, rounds=min(3, session.effort.rounds), seconds=0.02, sample=32)
    for name in session.chosen(scratch.TUNED):
        model, first = session.load(name), f"`{name}`"
        # Stacking gains nothing over these peers on the headline, and it is slow to tune.
        peers = [peer for peer in peers_of(model) if peer not in (STACKED, WRITING)]
        for label, problem, batch_sizes in _cases(session, model):
            race = Race(model, problem, peers, effort)
            for rows in batch_sizes:
                entries = race.run(rows)
                table.append([first, f"{rows:,}", label, *_cells(entries)])
                first = ""
                if rows == 1 and name in GENERAL:
                    speed_up = entries[ODEINT.name].seconds / entries[OURS].seconds
                    what = f"`{name}`: one row through `predict`, against one odeint call"
                    findings.targets.append(Target(what, speed_up, report.ratio, at_least=5))
    header = ["Model", "Rows", "Case", "Time a row", "Worst error", "Against odeint"]
    findings.tables.append(Table("surface", [*header, "Fastest off the shelf", "Against the limit"], table))
    return findings


def _cases(session: Session, model: Model) -> Iterator[tuple[str, Problem, list[int]]]:
    sizes = [1, 100, _ROWS] + ([] if session.quick else [10**6])
    problem = session.problem(model, sizes[-1])
    t_end, points = problem.t[-1], len(problem.t)
    yield f"{t_end:g} s, {points} points", problem, sizes
    for count in (1, 1000) if session.quick else (1, 10, 1000, 100_000):
        rows = min(_ROWS, 10**7 // count)
        t = np.linspace(0, t_end, count) if count > 1 else np.array([t_end])
        yield f"{count:,} point{'s' * (count > 1)}", session.problem(model, rows, t), [rows]
    irregular = np.sort(session.random.uniform(0, t_end, points))
    yield "irregular times", session.problem(model, _ROWS, irregular), [_ROWS]
    yield f"{t_end / 100:g} s", session.problem(model, _ROWS, problem.t / 100), [_ROWS]
    if model.manifest.domain.t_max is None:
        yield "100 s", session.problem(model, _ROWS, np.linspace(0, 100, points)), [_ROWS]
    if model.name == "oscillators" and not session.quick:
        yield "1,000 s", session.problem(model, _ROWS, np.linspace(0, 1000, points)), [_ROWS]
    for seconds in _WHOLE_DOMAIN_SECONDS.get(model.name, ()):
        rows = 2000 if session.quick else _ROWS
        problem = Problem(model.system, _anywhere(session, model, rows), np.linspace(0, seconds, points))
        handed = len(model.predict(problem.t, **problem.columns).solved_by_odeint) / rows
        yield f"whole domain, {seconds:g} s, {report.share(handed)} to odeint", problem, [rows]


def _anywhere(session: Session, model: Model, rows: int) -> draw.Rows:
    """Frequencies span several decades, so one batch holds rows of very different lengths."""
    if model.name == "pendulum":
        return draw.pendulum_anywhere(session.random, rows)
    columns = draw.oscillators_anywhere(session.random, rows)
    # The peers' absolute tolerances suit an amplitude of 1, and a linear system costs the same at any.
    size = np.hypot(columns["x1_0"], columns["x2_0"])
    return columns | {name: columns[name] / size for name in model.system.initial_values}


def _cells(entries: dict[str, Entry]) -> list[str]:
    ours, fastest = entries[OURS], fastest_off_the_shelf(entries)
    limit = next(entry for entry in entries.values() if not entry.peer.off_the_shelf and entry is not ours)
    odeint, shelf, by_hand = (
        report.speed_up(e.seconds / ours.seconds) for e in (entries[ODEINT.name], fastest, limit)
    )
    return [*ours.cells(), odeint, f"{shelf} ({fastest.peer.name.partition(',')[0]})", by_hand]
