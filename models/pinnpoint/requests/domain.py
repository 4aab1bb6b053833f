"""What a model was trained for, and the refusal of anything else."""

import math
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from pinnpoint.arrays import Column, Columns, at_row, highest
from pinnpoint.equations.parts import Parameter
from pinnpoint.equations.system import System
from pinnpoint.errors import OutOfDomainError, RequestError

LARGEST = 1e100
"""Even "any value" stops here, well short of where products of values overflow."""
_LATEST = 1e18
"""The end of time for a row with no natural frequency, and so no periods to count."""
# A caller who computes a relative bound for themselves rounds it in their own way.
_SLACK = 1 + 1e-12


class Range(BaseModel):
    """A parameter's trained range. A missing bound is no bound; equal bounds fix the parameter."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    low: float | None = None
    high: float | None = None
    relative: bool = False
    """The bounds are multiples of the parameter's yardstick."""

    @property
    def bounds(self) -> tuple[float, float]:
        return -LARGEST if self.low is None else self.low, LARGEST if self.high is None else self.high

    @property
    def fixed(self) -> bool:
        return self.low is not None and self.low == self.high and not self.relative

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("low is above high")
        return self


class Domain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    ranges: dict[str, Range]
    """One for every parameter and initial value."""
    t_max: float | None = Field(None, gt=0)
    """The latest time."""
    periods: float | None = Field(None, gt=0)
    """The latest time, in periods of the fastest natural frequency."""

    @classmethod
    def physical(cls, system: System) -> "Domain":
        """All that the system allows."""
        ends = {
            p.name: [end if math.isfinite(end) else None for end in (p.low, p.high)]
            for p in system.parameters
        }
        return cls(ranges={name: Range(low=low, high=high) for name, (low, high) in ends.items()})

    @property
    def free(self) -> list[str]:
        return [name for name, limits in self.ranges.items() if not limits.fixed]

    def covers(self, other: "Domain") -> bool:
        """Whether every request that `other` answers is answered here."""
        return (
            all(
                name in self.ranges
                and self.ranges[name].relative == limits.relative
                and self.ranges[name].bounds[0] <= limits.bounds[0]
                and self.ranges[name].bounds[1] >= limits.bounds[1]
                for name, limits in other.ranges.items()
            )
            and (self.t_max or math.inf) >= (other.t_max or math.inf)
            and (self.periods or math.inf) >= (other.periods or math.inf)
        )


class DomainCheck:
    """Checks rows against one model's domain. A row that passes costs a few comparisons."""

    def __init__(self, model: str, system: System, domain: Domain) -> None:
        self._model = model
        self._system = system
        self._domain = domain
        self._parameters = {parameter.name: parameter for parameter in system.parameters}
        self.bounds: dict[str, tuple[float, float]] = {}
        self._relative = []
        for name, parameter in self._parameters.items():
            limits = domain.ranges[name]
            low, high = (-LARGEST, LARGEST) if limits.relative else limits.bounds
            floor = math.ulp(0) if parameter.positive else -math.inf
            self.bounds[name] = max(low, parameter.low, floor), min(high, parameter.high)
            if limits.relative and parameter.yardstick:
                self._relative.append((name, parameter.yardstick, *limits.bounds))

    def check_value(self, name: str, column: Column) -> None:
        """Refuses a value that is not finite, unphysical or outside the parameter's own range."""
        low, high = self.bounds[name]
        if isinstance(column, float):
            if not low <= column <= high:
                raise self._refusal(self._parameters[name], column, None)
        elif not low <= column.item(column.argmin()) <= highest(column) <= high:
            row = int(np.argmin((column >= low) & (column <= high)))
            raise self._refusal(self._parameters[name], float(column[row]), row)

    def check_rows(self, columns: Columns, t_last: float, time_field: str) -> Column:
        """Refuses rows by the rules that join several values. Returns each row's span in periods."""
        for name, yardstick, low, high in self._relative:
            size = yardstick(columns)
            ratio = columns[name] / size
            if (found := _first((ratio < low * _SLACK) | (ratio > high * _SLACK))) is not False:
                one = at_row(size, found or 0)
                raise OutOfDomainError(
                    name,
                    f"is outside the range of {self._model}, which is {low:g} to {high:g} times "
                    f"{yardstick.label}: here [{low * one:.6g}, {high * one:.6g}] "
                    f"{self._parameters[name].unit}",
                    "Choose a value inside it, or train a model on a wider range.",
                    at_row(columns[name], found or 0),
                    found,
                )
        self.check_time(t_last, time_field)
        most = self._domain.periods or math.inf
        periods: Column = self._system.fastest_frequency(columns) * (t_last / math.tau)
        if (found := _first(periods > most * _SLACK)) is not False:
            latest, unit = t_last * most / at_row(periods, found or 0), self._system.time_unit
            rule = f"is past the {most:,g} periods that {self._model} covers: here [0, {latest:.6g}] {unit}"
            raise OutOfDomainError(time_field, rule, "Ask for earlier times.", t_last, found)
        return periods

    def check_time(self, t_last: float, time_field: str) -> None:
        if t_last > (t_max := self._domain.t_max or _LATEST) * _SLACK:
            rule = f"is outside the times of {self._model}, [0, {t_max:g}] {self._system.time_unit}"
            raise OutOfDomainError(time_field, rule, "Ask for earlier times.", t_last)

    def inside(self, columns: Columns, t_last: float) -> Any:
        """Which rows keep the rules that join several values: one truth value, or one for each row."""
        found = (
            self._system.fastest_frequency(columns) * t_last <= (self._domain.periods or math.inf) * math.tau
        )
        for name, yardstick, low, high in self._relative:
            ratio = columns[name] / yardstick(columns)
            found = found & (ratio >= low) & (ratio <= high)
        return found

    def expressions(self) -> tuple[dict[str, tuple[Any, Any]], Any]:
        """The same rules in the equation's graph: each parameter's two ends, and the latest time."""
        system, g = self._system, self._system.equation.graph
        ends: dict[str, tuple[Any, Any]] = dict(self.bounds)
        for name, yardstick, low, high in self._relative:
            size = system.formula(yardstick.function)[0] * _SLACK
            ends[name] = g.maximum(low * size, ends[name][0]), g.minimum(high * size, ends[name][1])
        latest = self._domain.t_max or _LATEST
        if self._domain.periods:
            frequency = system.formula(system.fastest_frequency.function)[0]
            latest = g.minimum(g.divide(self._domain.periods * math.tau, frequency), latest)
        return ends, latest * _SLACK

    def _refusal(self, parameter: Parameter, value: float, row: int | None) -> RequestError:
        name, limits = parameter.name, self._domain.ranges[parameter.name]
        if not math.isfinite(value):
            return RequestError(name, "is not a finite number", "Give a finite number.", value, row)
        if parameter.positive and value <= 0:
            return RequestError(
                name, "is unphysical: it must be above 0", "Give a positive value.", value, row
            )
        if value < parameter.low and parameter.high == math.inf:
            rule = f"is unphysical: it must be at least {parameter.low:g}"
            return RequestError(name, rule, "Give a value in that range.", value, row)
        low, high = self.bounds[name]
        if limits.fixed:
            rule = f"differs from {low:.15g} {parameter.unit}, at which {self._model} fixes it"
            return OutOfDomainError(name, rule, "Leave it out, or train a model that varies it.", value, row)
        rule = f"is outside the range of {self._model}, [{low:g}, {high:g}] {parameter.unit}".rstrip()
        physical = parameter.low <= value <= parameter.high
        hint = "Choose a value inside it, or " + (
            "train a model on a wider range." if physical else "widen it in the system."
        )
        return OutOfDomainError(name, rule, hint, value, row)


def _first(broken: bool | np.bool_ | np.ndarray) -> int | None:
    """The first row that breaks a rule: None if all rows share the fault, and False if none has it."""
    if broken is False:  # one row that passes, which is in a hurry
        return False
    if isinstance(broken, np.ndarray):
        return row if broken[row := int(broken.argmax())] else False
    return None if broken else False
