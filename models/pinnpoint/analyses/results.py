"""What the analyses return. The fields are the keys of the reply."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pinnpoint.analyses.runs import Run
from pinnpoint.arrays import Array
from pinnpoint.formats.frames import optional
from pinnpoint.prediction import Prediction

if TYPE_CHECKING:
    import pandas
    import xarray


class Caveat(NamedTuple):
    code: str
    message: str


@dataclass(kw_only=True, repr=False)
class Result(ABC):
    """A key of the reply is an attribute, and also `result[key]`."""

    model: str
    """`name@version`."""
    error_estimate: float
    """Of the predictions that the result rests on, the largest."""
    warnings: list[Caveat]
    evaluations: dict[str, int]
    """The rows that were computed: `rows`, `solved_by_integrator`, `solved_by_odeint` and `unanswered`."""
    verification: dict[str, Any] | None
    timings_ms: dict[str, float]

    def reply(self) -> dict[str, Any]:
        """As JSON lays it out."""
        reply: dict[str, Any] = {"model": self.model}
        fields, shared = dataclasses.fields(self), len(dataclasses.fields(Result))
        for field in (*fields[shared:], *fields[1:shared]):
            value = getattr(self, field.name)
            if field.name == "trajectories":
                reply |= value
            elif field.name == "warnings":
                reply.setdefault(field.name, [caveat._asdict() for caveat in value])
            elif value is not None:
                reply.setdefault(field.name.removesuffix("_"), value)  # A system's own name outranks ours.
        return reply

    def __getitem__(self, key: str) -> Any:
        return self.reply()[key]

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or "model" not in vars(self) or key not in (reply := self.reply()):
            raise AttributeError(f"{type(self).__name__} has no {key}")
        return reply[key]

    def __repr__(self) -> str:
        table = self.summary()
        cells = [[name, *map(_cell, column)] for name, column in table.items()]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in cells]
        lines = ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
        return "\n".join([*lines, *self.remarks(), *(f"Warning: {w.message}" for w in self.warnings)])

    @abstractmethod
    def table(self) -> dict[str, Any]:
        """The main figures, by column."""

    def summary(self) -> dict[str, Any]:
        """As much of them as suits a terminal."""
        return self.table()

    def remarks(self) -> list[str]:
        return []

    def to_pandas(self) -> "pandas.DataFrame":
        table = self.table()
        frame: pandas.DataFrame = optional("pandas").DataFrame(table)
        return frame.set_index([name for name in table if name in ("output", "t", "name")])

    def to_xarray(self) -> "xarray.Dataset":
        dataset: xarray.Dataset = optional("xarray").Dataset.from_dataframe(self.to_pandas())
        return dataset.assign_attrs(model=self.model)


@dataclass(kw_only=True, repr=False)
class Study(Result):
    samples: int
    seed: int
    unanswered: int
    """The samples that no engine could vouch for."""
    t: Array | None
    """With a whole trajectory among the outputs."""
    statistics: dict[str, dict[str, Any]]
    yield_: float | None
    """The share of all samples that meet every requirement."""
    yield_standard_error: float | None
    yield_by_requirement: dict[str, float] | None
    sensitivity: dict[str, dict[str, dict[str, Any]]] | None

    def table(self) -> dict[str, Any]:
        """A line for each measure, and for each time of each trajectory."""
        parts = []
        for name, found in self.statistics.items():
            timed = np.ndim(found["mean"]) > 0
            part = {"output": name} | ({} if self.t is None else {"t": self.t if timed else np.nan})
            part |= {key: found[key] for key in ("mean", "std", "standard_error", "min", "max", "missing")}
            part |= {f"{percent}%": value for percent, value in found["percentiles"].items()}
            for order in ("first_order", "total_order") if self.sensitivity else ():
                part |= {f"{order}.{p}": index for p, index in (self.sensitivity or {})[name][order].items()}
            parts.append({key: np.broadcast_to(x, np.size(found["mean"])) for key, x in part.items()})
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def summary(self) -> dict[str, Any]:
        table = self.table()
        keys = ("output", "t", "mean", "standard_error", "std", "5%", "50%", "95%")
        last = np.append(table["output"][1:] != table["output"][:-1], True)
        return {key: table[key][last] for key in keys if key in table}

    def remarks(self) -> list[str]:
        lines = [f"{self.samples:,} samples of {self.model}"]
        if self.yield_ is not None:
            lines.append(f"Yield: {self.yield_:.3%} ± {self.yield_standard_error:.3%}")
        for name, indices in (self.sensitivity or {}).items():
            totals = {p: index for p, index in indices["total_order"].items() if not np.ndim(index)}
            if totals:
                lines.append(
                    f"Total Sobol indices of {name}: " + ", ".join(f"{p} {x:.3f}" for p, x in totals.items())
                )
        return lines


@dataclass(kw_only=True, repr=False)
class Fit(Result):
    parameters: dict[str, float]
    """Those that were varied."""
    standard_errors: dict[str, float]
    """Infinite for a parameter that the data do not determine."""
    intervals: dict[str, list[float]]
    """At 95% confidence."""
    correlation: dict[str, dict[str, float]]
    indistinguishable: list[list[str]]
    """Groups of parameters of which the data determine only a combination."""
    residual_rms: float
    residual_rms_by_output: dict[str, float]
    t: Array
    """From the first sample."""
    trajectories: dict[str, Array]
    measured: dict[str, Array]
    residuals: dict[str, Array]
    """Measured less fitted, and NaN in a gap."""
    gradient: dict[str, Any] | None
    units: dict[str, str]

    def table(self) -> dict[str, Any]:
        """A line for each sample."""
        curves = {name: values for name, values in self.trajectories.items() if np.ndim(values)}
        groups = {"measured": self.measured, "residuals": self.residuals}
        return (
            {"t": self.t}
            | curves
            | {f"{g}.{name}": x for g, group in groups.items() for name, x in group.items()}
        )

    def summary(self) -> dict[str, Any]:
        return {
            "name": list(self.parameters),
            "value": list(self.parameters.values()),
            "standard_error": [f"{error:.2g}" for error in self.standard_errors.values()],
            "unit": [self.units[name] for name in self.parameters],
        }

    def remarks(self) -> list[str]:
        return [
            f"RMS residual of {name}: {rms:.3g} {self.units[name]}".rstrip()
            for name, rms in self.residual_rms_by_output.items()
        ]


@dataclass(kw_only=True, repr=False)
class Optimum(Result):
    parameters: dict[str, float]
    """Those that were varied."""
    outputs: dict[str, float]
    """The measures there."""
    feasible: bool
    """False only with `partial`, for the design that comes nearest."""
    shortfalls: dict[str, float]
    """How far each requirement that is not met is missed."""
    active: list[str]
    """The bounds and requirements that hold the optimum back."""
    t: Array | None
    trajectories: dict[str, Array]
    gradient: dict[str, Any] | None
    units: dict[str, str]

    def table(self) -> dict[str, Any]:
        values = self.parameters | self.outputs
        return {"name": list(values), "value": list(values.values()), "unit": [self.units[n] for n in values]}

    def remarks(self) -> list[str]:
        lines = [f"Held back by: {', '.join(self.active)}"] if self.active else []
        if self.verification and (difference := self.verification["max_rel_error"]) >= 0:
            lines.append(f"odeint agrees to {difference:.1e}")
        return lines


def provenance(
    run: Run, estimate: float, checked: Prediction | None, warnings: list[Caveat]
) -> dict[str, Any]:
    """The fields that every result has. `checked` may hold a cross-check."""
    found = checked.verification if checked else None
    verification: dict[str, Any] | None = None
    if found:
        verification = {"max_abs_error": found.max_abs_error, "max_rel_error": found.max_rel_error}
        verification |= found.measures if checked and not checked.batch else {}
    evaluations = {name: count for name, count in vars(run.effort).items() if name != "timings_ms"}
    run.report(1.0)
    return {
        "model": run.model.reference,
        "error_estimate": float(estimate),
        "warnings": warnings,
        "evaluations": evaluations,
        "verification": verification,
        "timings_ms": run.effort.timings_ms | {"total": run.seconds * 1e3},
    }


def _cell(value: Any) -> str:
    return f"{value:.7g}".replace("nan", "") if isinstance(value, float) else str(value)
