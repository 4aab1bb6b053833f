"""Sums up the log by model and version, from the tallies, in a time that does not grow with the records."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Column, Connection, func, select

from pinnpoint_service.timing_log.schema import tallies, timings
from pinnpoint_service.timing_log.tallies import Measure, milliseconds

_HISTOGRAMS = (Measure.TOTAL_MS, Measure.SURROGATE_MS)
_Key = tuple[str, ...]
"""A model, or a model and a version."""


class SummaryQuery(BaseModel):
    """It has no filter, and refuses one rather than seem to apply it."""

    model_config = ConfigDict(extra="forbid")


class Percentiles(BaseModel):
    """In milliseconds, over the requests that were answered, each within 1%."""

    p50: float
    p90: float
    p99: float
    max: float


class CrossChecks(BaseModel):
    """What the requests with `verify` measured."""

    requests: int
    speedup: float | None = Field(description="Their odeint time over the model's, its fallback included.")
    max_abs_error: float | None = Field(description="The worst difference from odeint.")
    max_rel_error: float | None = Field(description="The same, in the measure of `error_estimate`.")


class Statistics(BaseModel):
    requests: int
    failed: int = Field(description="Requests with a status of 400 or more.")
    rows: int = Field(description="Rows answered.")
    solved_by_odeint: int = Field(description="How many of those were over the tolerance.")
    total_ms: Percentiles | None
    surrogate_ms: Percentiles | None
    verified: CrossChecks | None


class VersionSummary(Statistics):
    version: str


class ModelSummary(Statistics):
    model: str
    versions: list[VersionSummary]


class TimingsSummary(BaseModel):
    requests: int = Field(description="Every record, with those refused before they reached a model.")
    statuses: dict[str, int] = Field(description="Records by HTTP status.")
    dropped: int = Field(description="Records that any worker has lost, to a full buffer for one.")
    models: list[ModelSummary]


def read_summary(connection: Connection) -> TimingsSummary:
    statuses: Counter[str] = Counter()
    sums: defaultdict[_Key, Counter[str]] = defaultdict(Counter)
    counts = select(tallies).where(tallies.c.measure.not_in(_HISTOGRAMS), tallies.c.amount > 0)
    for model, version, measure, bucket, amount in connection.execute(counts):
        changes = {measure: amount}
        if measure == Measure.REQUESTS:
            statuses[str(bucket)] += amount
            changes["failed"] = amount if bucket >= 400 else 0
        sums[model,].update(changes)
        sums[model, version].update(changes)
    percentiles = _percentiles(connection, [tallies.c.model])
    percentiles |= _percentiles(connection, [tallies.c.model, tallies.c.version])
    worst = _worst_differences(connection)

    def statistics(*key: str) -> dict[str, Any]:
        total = sums[key]
        return (
            {name: total[name] for name in ("requests", "failed", "rows", "solved_by_odeint")}
            | {measure: percentiles.get((*key, measure)) for measure in _HISTOGRAMS}
            | {"verified": _cross_checks(total, worst[key]) if total[Measure.CHECKS] else None}
        )

    versions: defaultdict[str, list[VersionSummary]] = defaultdict(list)
    for model, version in sorted(key for key in sums if len(key) == 2 and key[0]):
        versions[model].append(VersionSummary(version=version, **statistics(model, version)))
    return TimingsSummary(
        requests=statuses.total(),
        statuses=dict(sorted(statuses.items())),
        dropped=sums["",][Measure.DROPPED],
        models=[ModelSummary(model=name, versions=versions[name], **statistics(name)) for name in versions],
    )


def _percentiles(connection: Connection, by: Sequence[Column[str]]) -> dict[_Key, Percentiles]:
    """The first bucket at which each histogram's running count reaches each share of its total."""
    key, bucket, amount = [*by, tallies.c.measure], tallies.c.bucket, func.sum(tallies.c.amount)
    running = (
        select(
            *key,
            bucket,
            func.sum(amount).over(partition_by=key, order_by=bucket).label("so_far"),
            func.sum(amount).over(partition_by=key).label("total"),
        )
        .where(tallies.c.measure.in_(_HISTOGRAMS), tallies.c.amount > 0)
        .group_by(*key, bucket)
        .subquery()
        .c
    )
    key_out = running[tuple(column.name for column in key)]
    shares = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
    firsts = [
        func.min(running.bucket).filter(100 * running.so_far >= p * running.total) for p in shares.values()
    ]
    return {
        row[: len(key)]: Percentiles(**dict(zip(shares, map(milliseconds, row[len(key) :]), strict=True)))
        for row in connection.execute(select(*key_out, *firsts).group_by(*key_out))
    }


def _worst_differences(connection: Connection) -> defaultdict[_Key, list[Sequence[float | None]]]:
    """A maximum cannot be undone when records expire, so it is read from an index and not tallied."""
    version = timings.c.model == tallies.c.model, timings.c.version == tallies.c.version
    maxima = [
        select(func.max(error)).where(*version, error.is_not(None)).scalar_subquery()
        for error in (timings.c.max_abs_error, timings.c.max_rel_error)
    ]
    checked = select(tallies.c.model, tallies.c.version, *maxima).where(tallies.c.measure == Measure.CHECKS)
    worst: defaultdict[_Key, list[Sequence[float | None]]] = defaultdict(list)
    for row in connection.execute(checked):
        worst[row[:1]].append(row[2:])
        worst[row[:2]].append(row[2:])
    return worst


def _cross_checks(total: Counter[str], worst: list[Sequence[float | None]]) -> CrossChecks:
    absolute, relative = (
        max((error for error in errors if error is not None), default=None)
        for errors in zip(*worst, strict=True)
    )
    model_ns = total[Measure.CHECK_MODEL_NS]
    return CrossChecks(
        requests=total[Measure.CHECKS],
        speedup=total[Measure.CHECK_ODEINT_NS] / model_ns if model_ns else None,
        max_abs_error=absolute,
        max_rel_error=relative,
    )
