"""Every example with no network, as a batch and as one row, against heyoka, diffsol and `odeint`."""

from collections.abc import Mapping, Sequence

from benchmarks import report, scratch
from benchmarks.peers import Peer
from benchmarks.peers.heyoka_batch import HEYOKA
from benchmarks.peers.scipy_odeint import ODEINT, STACKED
from benchmarks.peers.stiff import DIFFSOL
from benchmarks.problem import STIFF
from benchmarks.race import Entry
from benchmarks.report import Table, Target
from benchmarks.sections import Findings, Session
from benchmarks.sections.usual import usual_race, usual_rows
from benchmarks.summary import Kind
from pinnpoint import RequestError

_BATCH, _STIFF, _ONE_ROW = (
    {HEYOKA: 2, ODEINT: 150, STACKED: 2},
    {DIFFSOL: 2, ODEINT: 2},
    {ODEINT: 5, HEYOKA: 1},
)
"""Each peer with the least speed-up over it."""


def run(session: Session) -> Findings:
    findings, batches, stiff, singles = Findings(), list[list[str]](), list[list[str]](), list[list[str]]()

    def versus(job: str, entries: Sequence[Entry], bounds: Mapping[Peer, float]) -> list[str]:
        ours, raced = entries[0], {entry.peer: entry for entry in entries if entry.peer in bounds}
        findings.judged += [entry.target(ours, bounds[peer]).of(job) for peer, entry in raced.items()]
        return [raced[peer].versus(ours, least) if peer in raced else "" for peer, least in bounds.items()]

    for name in session.chosen(list(scratch.EXAMPLES)):
        job, (table, bounds) = f"`{name}`", (stiff, _STIFF) if name in STIFF else (batches, _BATCH)
        try:
            race = usual_race(session, name, STACKED)
            entries = race.run(usual_rows(name), session.rounds)
        except RequestError as error:
            print(f"{name} was refused: {error}")
            table.append([job, "**refused**", *[""] * (3 + len(bounds))])
            findings.judged.append(Target(f"{job}: batches refused", 1, "{:.0f}".format, at_most=0))
            continue
        found = [
            Target("worst error", entries[0].error, report.error, at_most=1e-6),
            Target("rows within their estimate", race.covered, report.share, at_least=0.999),
        ]
        findings.judged += [target.of(job) for target in found]
        cells = [job, report.duration(entries[0].seconds), f"{race.checked:,}", *(t.cell() for t in found)]
        table.append([*cells, *versus(job, entries, bounds)])
        kind = Kind.STIFF if name in STIFF else Kind.SMOOTH if race.problem.written.smooth else Kind.SWITCHED
        if not race.model.system.signals:  # `record` has the stronger peers for those.
            findings.standings.append(race.standing(kind, job, entries, headline=True))
        if name not in STIFF:
            entries = race.run(1, session.rounds)
            seconds = report.duration(entries[0].seconds)
            singles.append([job, seconds, *versus(f"{job}, one row", entries, _ONE_ROW)])
            findings.standings.append(race.standing(Kind.ONE_OWN, job, entries))
    header = ["System", "Time a row", "Rows checked", "Worst error, ≤ 1e-6", "Within estimate, ≥ 99.9%"]
    findings.tables += [
        Table("untrained", [*header, *_against(_BATCH)], batches),
        Table("untrained-stiff", [*header, *_against(_STIFF)], stiff),
        Table("one-row", ["System", "Time", *_against(_ONE_ROW)], singles),
    ]
    return findings


def _against(bounds: Mapping[Peer, float]) -> list[str]:
    return [f"{peer.name}, ≥ {least}×" for peer, least in bounds.items()]
