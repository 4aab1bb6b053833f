"""Turns the fields of a request, from any interface, into a checked query."""

import functools
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pinnpoint.arrays import Array, Column, Columns, take_rows
from pinnpoint.equations.signals import Samples, read_samples, segments
from pinnpoint.equations.system import System
from pinnpoint.equations.values import read_number
from pinnpoint.errors import LimitError, OutOfDomainError, RequestError, UnknownFieldError, suggest
from pinnpoint.requests.domain import Domain, DomainCheck
from pinnpoint.requests.limits import PERIODS_A_SAMPLE, Limits
from pinnpoint.requests.measures import MOST_MEASURES, Measure, effort, read_measure
from pinnpoint.requests.query import Query
from pinnpoint.requests.units import read_quantities, read_quantity
from pinnpoint.threads import for_row_ranges

REQUEST_FIELDS = ("t", "t_end", "points", "outputs", "verify", "tolerance", "gradient", "partial", "t_start")
_CACHED_POINTS, _MANY_ROWS = 4096, 50_000


class QueryReader:
    """Reads requests for one model."""

    def __init__(
        self, model: str, system: System, domain: Domain, tolerance: float, trained: bool = True
    ) -> None:
        self._trained = trained
        self._model = model
        self._system = system
        self.check = DomainCheck(model, system, domain)
        self._free = domain.free
        self._tolerance = tolerance
        self.t_end = float(min(system.t_end, domain.t_max or math.inf))
        self.defaults = {}
        for name, default in system.defaults.items():
            limits = domain.ranges[name]
            low, high = limits.bounds
            inside = limits.relative or low <= default <= high
            self.defaults[name] = default if inside else (low + high) / 2

    def read(self, fields: Mapping[str, Any], limits: Limits) -> Query:
        """Every field is optional, and None is never a value. Nothing large is allocated until the
        limits have been checked."""
        parameters: dict[str, Column] = dict(self.defaults)
        rows, listed = 1, None
        for name, value in fields.items():
            if name in parameters:
                low, high = self.check.bounds[name]
                if type(value) is float and low <= value <= high:  # One row is in a hurry.
                    parameters[name] = value
                    continue
                column = parameters[name] = read_quantities(name, value, self._system.all_units[name])
                if not isinstance(column, float):
                    if listed and len(column) != rows:
                        rule = f"has {len(column):,} values, but {listed} has {rows:,}"
                        raise RequestError(name, rule, "Give lists of one length, or single numbers.")
                    rows, listed = len(column), name
                self.check.check_value(name, column)
            elif name not in REQUEST_FIELDS and name not in self._system.default_signals:
                hint = suggest(
                    name,
                    [*parameters, *self._system.default_signals, *REQUEST_FIELDS],
                    self._system.spellings,
                )
                raise UnknownFieldError(name, f"is not a field of a {self._system.name} request", hint)

        outputs, measures = self.read_outputs(fields)
        gradient, verify, tolerance = self._read_options(fields)
        per_point = rows * len(outputs) * (1 + len(gradient) + verify)
        if "t" in fields:
            time_field = "t"
            t, t_last, t_sorted = _read_times(fields, self._system.time_unit)
            limits.check_values(per_point * len(t), listed or "t")
        else:
            time_field, t_sorted = "t_end", True
            t_last, points = self._read_grid(fields)
            limits.check_values(per_point * points, listed if listed and rows > points else "points")
            points = points if outputs else 2  # Measures do not depend on them.
            t = (
                _small_grid(t_last, points).copy()
                if points <= _CACHED_POINTS
                else np.linspace(0, t_last, points)
            )
            t_last = t_last if points > 1 else 0.0

        if rows < _MANY_ROWS:
            periods = self.check.check_rows(parameters, t_last, time_field)
        else:
            periods = self._check_many_rows(parameters, rows, t_last, time_field)
        spans = rows + (float(periods.sum()) if isinstance(periods, np.ndarray) else rows * periods)
        work = spans * (1 + len(gradient)) * self._trained
        if measures:
            work *= effort(measures)
        limits.check_periods(work, time_field)
        stretches = self._read_signals(fields, t_last) if self._system.signals else None
        if verify:
            spans += 0 if stretches is None else rows * len(stretches) * PERIODS_A_SAMPLE
            hint = "Cross-check fewer rows or earlier times" + ", or thin the signal" * (
                stretches is not None
            )
            limits.check_solver(spans, rows, len(t), "verify", f"{hint}.")
        batch, values = listed is not None, per_point * len(t)
        if measures:
            limits.check_values(
                values := values + rows * len(measures) * (1 + len(gradient) + verify), "outputs"
            )
        return Query(
            t,
            t_last,
            t_sorted,
            parameters,
            rows,
            batch,
            outputs,
            gradient,
            verify,
            tolerance,
            periods,
            values,
            work,
            "partial" in fields
            and self._given(fields, "partial")
            and read_truth("partial", fields["partial"]),
            stretches,
            None,
            measures,
            self._read_start(fields, t_last, time_field, measures)
            if measures or "t_start" in fields
            else 0.0,
        )

    def _given(self, fields: Mapping[str, Any], name: str) -> bool:
        """A system's own name outranks a field."""
        return name in fields and name not in self.defaults and name not in self._system.default_signals

    def _read_start(
        self, fields: Mapping[str, Any], t_last: float, time_field: str, measures: tuple[Measure, ...]
    ) -> float:
        t_start = (
            read_quantity("t_start", fields["t_start"], self._system.time_unit)
            if self._given(fields, "t_start")
            else 0.0
        )
        if not 0 <= t_start < math.inf:
            raise _bad_time("t_start", t_start)
        if t_start and not measures:
            hint = f"Ask for one, such as {self._system.outputs[0]}.rms, or give the times in t."
            raise RequestError("t_start", "applies only to measures", hint, t_start)
        if measures and t_last <= t_start:
            rule = f"leaves no time to take measures over, as they start at {t_start:g}"
            raise RequestError(time_field, rule, "Ask for a later last time.", t_last)
        return t_start

    def read_outputs(self, fields: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[Measure, ...]]:
        if "outputs" not in fields:
            return self._system.layout.default, ()
        known, given = self._system.outputs, fields["outputs"]
        names = [given] if isinstance(given, str) else given
        measured = (
            [n for n in names if isinstance(n, str) and "." in n] if isinstance(names, list | tuple) else []
        )
        if len(measured) > MOST_MEASURES:
            rule = f"has {len(measured):,} measures, over the limit of {MOST_MEASURES:,}"
            raise LimitError("outputs", rule, "Ask for fewer at once.")
        outputs = _read_names(
            "outputs", [n for n in names if n not in measured] if measured else names, known
        )
        if not (outputs or measured):
            raise RequestError("outputs", "is an empty list", suggest("", known))
        return outputs, tuple(
            read_measure(name, known).in_units(self._system.units) for name in dict.fromkeys(measured)
        )

    def _read_signals(self, fields: Mapping[str, Any], t_last: float) -> Array:
        signals = self._system.default_signals.items()
        return segments(
            [
                self._read_signal(name, fields[name]) if name in fields else default
                for name, default in signals
            ],
            t_last,
        )

    def _read_signal(self, name: str, given: Any) -> Samples:
        if isinstance(given, Mapping) and set(given) == set(units := {"t": "t", "values": name}):
            given = {
                key: read_quantities(f"{name}.{key}", given[key], self._system.all_units[of])
                for key, of in units.items()
            }
        return read_samples(name, given)

    def inside(self, fields: Mapping[str, Any], t_last: float) -> Any:
        """Which rows keep the domain's rules that join several values. The fields hold plain numbers."""
        return self.check.inside({**self.defaults, **fields}, t_last)

    def trial(self, derivative: bool) -> Query:
        """Time 0 at the defaults, to have a network compile. It is not checked, since a range that is
        relative to other values need not hold the default."""
        outputs, gradient = self._system.state, tuple(self._free[:derivative])
        values = len(outputs) * (1 + len(gradient))
        return Query(
            t=np.zeros(1),
            t_last=0.0,
            t_sorted=True,
            parameters=dict(self.defaults),
            rows=1,
            batch=False,
            outputs=outputs,
            gradient=gradient,
            verify=False,
            tolerance=self._tolerance,
            periods=0.0,
            values=values,
            work=1.0,
        )

    def _check_many_rows(self, parameters: Columns, rows: int, t_last: float, time_field: str) -> Column:
        """In ranges that stay in the cache, and on all cores."""
        first = self.check.check_rows(take_rows(parameters, slice(1)), t_last, time_field)
        periods = np.empty(rows) if isinstance(first, np.ndarray) else None

        def work(start: int, stop: int) -> None:
            found = self.check.check_rows(take_rows(parameters, slice(start, stop)), t_last, time_field)
            if periods is not None:
                periods[start:stop] = found

        try:
            for_row_ranges(work, rows, 1e-8 * rows)
        except RequestError:
            # A range counts rows from its own start, and need not hold the first that is wrong.
            return self.check.check_rows(parameters, t_last, time_field)
        return first if periods is None else periods

    def _read_options(self, fields: Mapping[str, Any]) -> tuple[tuple[str, ...], bool, float]:
        tolerance = self._tolerance
        gradient: tuple[str, ...] = ()
        if "gradient" in fields:
            gradient = _read_names("gradient", fields["gradient"], self.defaults)
            for name in gradient:
                if name not in self._free:
                    rule = f"is fixed by {self._model}, which has no derivative by it"
                    raise OutOfDomainError("gradient", rule, f"Choose from: {', '.join(self._free)}.", name)
        verify = "verify" in fields and read_truth("verify", fields["verify"])
        if "tolerance" in fields:
            tolerance = read_number("tolerance", fields["tolerance"])
            if not 0 < tolerance < math.inf:
                hint = "Give a relative error such as 1e-6."
                raise RequestError("tolerance", "is not a finite number above 0", hint, tolerance)
        return gradient, verify, tolerance

    def _read_grid(self, fields: Mapping[str, Any]) -> tuple[float, int]:
        t_end, points = self.t_end, self._system.points
        if "t_end" in fields:
            t_end = read_quantity("t_end", fields["t_end"], self._system.time_unit)
            if not 0 <= t_end < math.inf:
                raise _bad_time("t_end", t_end)
        if "points" in fields:
            count = read_number("points", fields["points"])
            if not (1 <= count < 2**53 and count.is_integer()):
                rule = "is not a whole number from 1 to 2^53"
                raise RequestError("points", rule, "Give the number of times.", fields["points"])
            points = int(count)
        return t_end, points


def read_truth(field: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise RequestError(field, "is not true or false", "Give true or false.", value)
    return bool(value)


def _read_names(field: str, value: Any, known: Collection[str]) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple):
        raise RequestError(field, "is not a list of names", suggest("", known), value)
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise RequestError(field, "is not a known name", suggest(str(name), known), name)
    return tuple(dict.fromkeys(names))


def _read_times(fields: Mapping[str, Any], unit: str) -> tuple[Array, float, bool]:
    if "t_end" in fields or "points" in fields:
        raise RequestError("t", "cannot be combined with t_end or points", "Give either t, or those two.")
    given = read_quantities("t", fields["t"], unit)
    t = np.array([given]) if isinstance(given, float) else given.copy()
    # NaN fails every comparison, so it counts as unsorted and is found by min and max.
    t_sorted = 0 not in (t[1:] >= t[:-1]).tobytes()
    first, last = (t.item(0), t.item(-1)) if t_sorted else (float(t.min()), float(t.max()))
    if not 0 <= first <= last < math.inf:
        raise _bad_time("t", t.item(np.argmin((t >= 0) & (t < math.inf))))
    return t, last, t_sorted


def _bad_time(field: str, value: float) -> RequestError:
    rule = "is negative" if value < 0 else "is not a finite number"
    return RequestError(field, rule, "Times start at 0, where the initial state holds.", value)


@functools.lru_cache(maxsize=64)
def _small_grid(t_end: float, points: int) -> Array:
    return np.linspace(0, t_end, points)
