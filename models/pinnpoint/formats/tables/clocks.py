"""Turns a column of clock times or timestamps into seconds, and never guesses which day one is on."""

import datetime
import re
from collections.abc import Iterable

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.errors import RequestError

DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")
STAMP = re.compile(
    rf"(?=\d)(?P<date>{DATE.pattern})?[T ]*"
    r"(?:(?P<clock>\d{1,4}(?::[0-5]\d){1,2})(?P<fraction>[.,]\d+)? ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_DAY = 86_400


def seconds(cells: Iterable[str], dates: list[str] | None) -> Array:
    """From the earliest. `dates` are those of another column. Without any, a clock may pass midnight."""
    whole, fractions, days, forms = list[int](), list[float](), list[str](), set[tuple[bool, ...]]()
    for row, cell in enumerate(cells):
        match = STAMP.fullmatch(cell)
        if not match:
            raise _refusal("is not a clock time", cell, row)
        date, clock, fraction, half, zone = match.groups("")
        parts = [int(x) for x in (clock or "0:0").split(":")]
        if len(parts) == 2 and not (date or fraction or half):
            raise _refusal("may be in hours or in minutes", cell, row)
        date = date or (dates[row] if dates else "")
        hours, minutes, rest = [0, *parts] if len(parts) == 2 and fraction else [*parts, 0][:3]
        forms.add((bool(date), bool(zone), bool(half)))
        if len(forms) > 1:
            raise _refusal("is written in another form than the first time", cell, row)
        if half:
            hours = hours % 12 + 12 * (half.upper() == "PM")
        if zone[1:2].isdigit():
            minutes -= int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[3:].strip(":") or 0))
        whole.append(3600 * hours + 60 * minutes + rest)
        fractions.append(float(f"0.{fraction[1:]}"))
        days.append(date)
    # The fractions are added last, since a timestamp's whole seconds leave them few digits.
    t = np.array(whole) + _DAY * _day_numbers(days)
    found: Array = (t - t.min()) + np.array(fractions)
    steps = np.diff(found, prepend=found[0])
    # Dated samples may have the newest first, and with a zone any order.
    if not days[0] or (not zone and (steps > 0).any()):
        midnight = (steps < -_DAY / 2) & (t.max() < _DAY) & (not days[0])
        for row in np.flatnonzero((steps < 0) & ~midnight)[:1].tolist():
            raise _refusal(
                "is earlier than the time above it, so the clock or the day may have changed", None, row
            )
        found += _DAY * np.cumsum(midnight)
    found -= found.min()
    return found


def _day_numbers(dates: list[str]) -> Array:
    numbers = dict.fromkeys(dates, 0)
    for date in numbers if len(numbers) > 1 else ():
        try:
            if not date[:4].isdigit():
                raise ValueError
            numbers[date] = datetime.date(*map(int, re.split("[-/.]", date))).toordinal()
        except (ValueError, TypeError, OverflowError):
            raise _refusal("is no date with the year first", date, dates.index(date)) from None
    return np.array([numbers[date] for date in dates])


def _refusal(rule: str, cell: str | None, row: int) -> RequestError:
    rule, hint = f"in sample {row + 1} {rule}", "Write each as 12:03:01.250, or as 2024-03-01T12:03:01.250."
    return RequestError("t", rule, hint) if cell is None else RequestError("t", rule, hint, cell)
