"""`pinnpoint train` on two cores, and the speed of the example systems that it gives."""

import pinnpoint
from benchmarks import machine, report, scratch
from benchmarks.peers.scipy_odeint import ODEINT
from benchmarks.race import OURS, Race
from benchmarks.report import Table, Target
from benchmarks.sections import Findings, Session

_ROWS = 10_000
_SECONDS = {"pendulum-length": 5, "oscillators-plane-wave": 5}


def run(session: Session) -> Findings:
    targets, table = [], []
    folder = session.folder / "trained"
    for name in session.chosen([*scratch.TUNED, *([] if session.quick else scratch.EXAMPLES)]):
        with machine.on_cores(machine.CORES[:2]):
            whole = scratch.train(name, folder)
        model = pinnpoint.load(name, models=folder, systems=scratch.EXAMPLES.get(name), device="cpu")
        training = model.manifest.training_seconds
        found = [Target("training", training, report.duration, at_most=_SECONDS.get(name, 60))]
        cells = ["", "", ""]
        if name in scratch.EXAMPLES:
            entries = Race(model, session.problem(model, _ROWS), [ODEINT], session.effort).run(_ROWS)
            speed_up = entries[ODEINT.name].seconds / entries[OURS].seconds
            found.append(Target(f"{_ROWS:,} rows against odeint", speed_up, report.ratio, at_least=30))
            cells = [*entries[OURS].cells(), ", error ".join(entries[ODEINT.name].cells())]
        table.append([f"`{name}`", report.duration(whole), *cells])
        targets += [target.of(f"`{name}`") for target in found]
    header = ["Model", "The whole command", "Time a row", "Worst error", "odeint, row by row"]
    return Findings([Table("training", header, table)], targets)
