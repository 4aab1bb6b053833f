"""Small and large jobs through Python, HTTP and the command line, which must all give the same numbers."""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import report, scratch, servers, timing
from benchmarks.peers.heyoka_batch import HEYOKA
from benchmarks.peers.scipy_odeint import ODEINT
from benchmarks.peers.stiff import DIFFSOL
from benchmarks.problem import Problem
from benchmarks.race import strongest
from benchmarks.report import Table, Target
from benchmarks.sections import Findings, Session
from benchmarks.sections.usual import usual_race, usual_rows
from benchmarks.servers import Call, Server
from benchmarks.summary import Kind
from pinnpoint import Model

_MODELS = ("pendulum", "sir", "crane", "robertson")
_IMPORTS = {
    HEYOKA: "import heyoka",
    ODEINT: "from scipy.integrate import odeint",
    DIFFSOL: "import pydiffsol",
}


def run(session: Session) -> Findings:
    findings, folder = Findings(), str(scratch.ROOT / "examples" / "systems")
    with servers.pinnpoint_server(session.models, session.folder, PINNPOINT_SYSTEMS=folder) as server:
        table = list(_jobs(session, server, findings))
    header = ["Model", "Rows", "Python", "HTTP", "against a bare solve, ≥ 2×", "Command line"]
    findings.tables.append(Table("interfaces", [*header, "against an import and a solve"], table))
    what = "`serve` with every example, start to ready"
    findings.targets.append(Target(what, server.seconds_to_ready, report.duration))
    return findings


def _jobs(session: Session, server: Server, findings: Findings) -> Iterator[list[str]]:
    launches = [partial(subprocess.check_call, [sys.executable, "-c", code]) for code in _IMPORTS.values()]
    imports = dict(zip(_IMPORTS, timing.in_turn(launches, 1, timing.WALL), strict=True))
    for name in session.chosen(_MODELS):
        race = usual_race(session, name)
        for rows in (1, usual_rows(name)):
            job = f"`{name}`, {rows:,} rows" if rows > 1 else f"`{name}`, one row"
            python, http, command = _times(session, server, race.model, race.problem.part(0, rows))
            ours, *others = race.run(rows, 1)
            served, launched = (replace(ours, seconds=seconds / rows) for seconds in (http, command))
            scripts = [replace(e, seconds=e.seconds + imports[e.peer] / rows) for e in others]
            solver, script, against = strongest(others), strongest(scripts), ""
            if rows > 1:  # `serving` races one row, against peers that have a server too.
                findings.judged.append(bare := solver.target(served, 2).of(f"{job}, HTTP"))
                findings.standings.append(race.standing(Kind.HTTP, f"`{name}`", [served, solver]))
                against = f"{solver.peer.name}: {bare.cell()}"
            findings.judged.append(
                whole := script.target(launched, 2 if rows > 1 else 1).of(f"{job}, command")
            )
            standing = race.standing(Kind.COMMAND, job, [launched, script])
            findings.standings.append(replace(standing, seconds=command))
            cells = [f"`{name}`", f"{rows:,}", report.duration(python), report.duration(http), against]
            yield [*cells, report.duration(command), f"{script.peer.name}: {whole.cell()}"]


def _times(session: Session, server: Server, model: Model, problem: Problem) -> list[float]:
    """Through Python, HTTP and the command line."""
    table, output, name = session.folder / "rows.csv", session.folder / "out.npz", model.name
    columns, header = np.transpose([*problem.columns.values()]), ",".join(problem.columns)
    np.savetxt(table, columns, "%.17g", ",", header=header, comments="")
    command = [scratch.PINNPOINT, "predict", model.reference, f"t_end={problem.t[-1]}"]
    command += [f"points={len(problem.t)}", "--input", str(table), "--output", str(output)]
    command += ["--systems", str(scratch.EXAMPLES[name])] if name in scratch.EXAMPLES else []
    environment = servers.environment(PINNPOINT_MODELS=str(session.models))
    predict = partial(model.predict, **problem.fields())
    post = partial(_request(problem, "npz" if problem.rows > 1 else "json").send, server.url)
    seconds = timing.in_turn([predict, post], session.rounds, timing.WALL)
    seconds += timing.in_turn([partial(subprocess.check_call, command, env=environment)], 1, timing.WALL)
    replies = np.load(io.BytesIO(post())) if problem.rows > 1 else json.loads(post()), np.load(output)
    for key, values in predict().trajectories.items():
        if any(np.abs(reply[key] - values).max() > 1e-12 * np.abs(values).max() for reply in replies):
            raise ArithmeticError(f"The interfaces disagree on {key} of {name}.")
    return seconds


def _request(problem: Problem, reply: str) -> Call:
    body = json.dumps(problem.fields() | {"format": reply}, default=np.ndarray.tolist)
    return Call(f"/v1/{problem.system.name}/trajectory", body.encode())
