"""Every solver against every tuned model, on 10,000 rows and one core."""

from dataclasses import dataclass

import numpy as np

from benchmarks import plot, report
from benchmarks.peers.closed_form import MODES
from benchmarks.peers.diffrax_vmap import DIFFRAX
from benchmarks.peers.rk4 import PLAIN, VECTORISED
from benchmarks.peers.scipy_odeint import ODEINT
from benchmarks.race import OURS, Entry, Race, fastest_off_the_shelf
from benchmarks.report import Table, Target
from benchmarks.sections import Findings, Session, peers_of

ROWS = 10_000
_FASTEST, _BY_HAND = "the fastest off the shelf", VECTORISED[0].name
_CURVE_GOALS = (1e-4, 1e-6, 1e-8, 1e-10)


@dataclass(frozen=True)
class _Case:
    model: str
    t_end: float
    points: int
    targets: dict[str, float | None]
    """The least speed-up over each peer."""

    @property
    def label(self) -> str:
        return f"`{self.model}`, {self.t_end:g} s"


_PENDULUM: dict[str, float | None] = {_FASTEST: 4, ODEINT.name: 100, PLAIN.name: 2, _BY_HAND: None}
_CASES = (
    _Case("pendulum", 1, 100, _PENDULUM),
    _Case("pendulum", 10, 1000, _PENDULUM),
    _Case("pendulum-length", 1, 100, {_FASTEST: 30, ODEINT.name: 800, _BY_HAND: 2}),
    _Case("oscillators", 10, 100, {_FASTEST: 4, ODEINT.name: 300, MODES.name: 1}),
    _Case("oscillators-plane-wave", 10, 100, {_FASTEST: 20, MODES.name: None}),
)


def run(session: Session) -> Findings:
    findings, rows, panels = Findings(), [], {}
    for case in (case for case in _CASES if session.chosen([case.model])):
        model = session.load(case.model)
        problem = session.problem(model, ROWS, np.linspace(0, case.t_end, case.points))
        peers = peers_of(model) + ([] if session.quick else DIFFRAX)
        race = Race(model, problem, sorted(peers, key=lambda peer: not peer.off_the_shelf), session.effort)
        entries = race.run(ROWS)
        ours, fastest = entries[OURS], fastest_off_the_shelf(entries)
        for entry in entries.values():
            first = f"{case.label}, {case.points:,} points" if entry is ours else ""
            speed_up = "" if entry is ours else report.speed_up(entry.seconds / ours.seconds)
            setting = entry.peer.describe(entry.setting)
            rows.append([first, entry.peer.name, *entry.cells(), speed_up, setting, f"{entry.rows:,}"])
        for name, bound in case.targets.items():
            entry, label = (
                (fastest, f"{name} ({fastest.peer.name})") if name == _FASTEST else (entries[name], name)
            )
            speed_up_target = Target(f"against {label}", entry.seconds / ours.seconds, report.ratio, bound)
            findings.targets.append(speed_up_target.of(case.label))
        title = f"{case.model}: {case.t_end:g} s, {case.points:,} points"
        panels[title] = [[entry] if session.quick else _curve(race, entry) for entry in entries.values()]
    header = ["Case", "Contender", "Time a row", "Worst error", "Our speed-up", "Setting", "Rows timed"]
    findings.tables.append(Table("solvers", header, rows))
    if panels:
        plot.error_against_time(panels, session.images / "error-against-time.png")
    return findings


def _curve(race: Race, matched: Entry) -> list[Entry]:
    """The peer at other settings than the one that matches our error."""
    peer = matched.peer
    others = {race.setting_for(peer, goal) for goal in _CURVE_GOALS} - {matched.setting}
    entries = race.time([race.entry(peer, setting) for setting in others], ROWS, briefly=True)
    return sorted([matched, *entries], key=lambda entry: peer.settings.index(entry.setting))
