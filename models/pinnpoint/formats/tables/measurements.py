"""Reads a measurement file: a column of times, and one for each measured output.

A column counts as an output only if its heading or the caller names it so. Any other could be anything.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pinnpoint.equations.system import System
from pinnpoint.errors import RequestError, suggest
from pinnpoint.formats.tables import clocks
from pinnpoint.formats.tables.lines import until
from pinnpoint.formats.tables.numbers import GAPS
from pinnpoint.formats.tables.rows import read_rows, split
from pinnpoint.formats.tables.series import COMMENT, NUMBER, is_sample, only_sheet
from pinnpoint.formats.tables.units import column_conversion, is_unit, plain_unit, units_in
from pinnpoint.requests.units import Conversion, conversion
from pinnpoint.threads import Stop

_WITH_UNIT = re.compile(r"(.*?) *(?:[(\[] *(.*?) *[)\]]|(?:/| in )([^()\[\]]*))")
_SIGMA = re.compile(r"(?i)(?:sigma|σ)[._ ](.+)|(.+)[._ ](?:sigma|std|sd|err|error|uncertainty)")
_WORDS = re.compile(r"""(?:"[^"]*"|\S+: +\S+|\S+)(?: *[(\[][^)\]]*[)\]])?""")
_CLOCK_FORMAT = re.compile(r"(?i)[(\[][-/ ymdt]*(h+:m+|m+:s+)[:.,sfxz0]*[)\]]")
_TIMES = ("t", "time", "times", "elapsed time", "timestamp", "time stamp", "datetime", "date time")
_LONGEST_SHOWN = 80


class _Column(NamedTuple):
    meaning: str
    """`t`, an output, `sigma.OUTPUT`, or nothing."""
    unit: str | None


class _Outline(NamedTuple):
    titles: list[str]
    above: int
    """How many lines come before the samples."""
    first: list[str]
    rest: Iterator[str]
    delimiter: str
    width: int


def _outline(data: bytes, system: System, stop: Stop | None = None) -> _Outline:
    top, rest = only_sheet(data, stop)
    above = next((i for i, line in enumerate(top) if _is_sample(line)), None)
    if above is None:
        raise RequestError(
            "table", f"has no numbers up to line {len(top)}", "Give a time and a value on each line."
        )
    delimiter = _delimiter(top[above])
    timed = _timed(_cells(top[above], delimiter))
    # A first sample with a gap or a fault in its value is known by its clock time.
    while any(timed) and above and _timed(_cells(top[above - 1], delimiter)) == timed:
        above -= 1
    width = max(len(_cells(line, delimiter)) for line in _samples(top[above:], delimiter))
    _check_last_title(top[:above], delimiter, width, system)
    titles = [line.strip("\n").lstrip("#%") for line in top[:above] if line.strip('",;|\t\n #%')]
    return _Outline(titles, above, top[above:], rest, delimiter, width)


def describe_columns(data: bytes, system: System) -> list[dict[str, Any]]:
    """Each column's `heading`, the `meaning` and `unit` that are read in it, and its `first` cells."""
    titles, _, first, _, delimiter, width = _outline(data, system)
    headings = [cells for title in titles[-2:] if (cells := _headings(title, delimiter, width))]
    rows = [cells for line in _samples(first, delimiter) if (cells := _cells(line, delimiter))][:3]
    return [
        {
            "heading": " ".join(cells[i] for cells in headings).strip()[:_LONGEST_SHOWN],
            **column._asdict(),
            "first": [cells[i][:_LONGEST_SHOWN] for cells in rows if i < len(cells)],
        }
        for i, column in enumerate(_read_header(titles, delimiter, width, system))
    ]


@np.errstate(over="ignore", invalid="ignore")  # What overflows is refused as not finite.
def read_measurement_file(
    data: bytes, system: System, columns: Any = None, stop: Stop | None = None
) -> dict[str, Any]:
    """As a request to fit gives them: `t`, `measured`, and `sigma` if there is one, in the system's units."""
    titles, above, first, rest, delimiter, width = _outline(data, system, stop)
    headed = _read_header(titles, delimiter, width, system)
    found = headed if columns is None else _named(columns, headed, system)
    _check(found, system)

    names = [column.meaning or f"column {i}" for i, column in enumerate(found, 1)]
    lines = _samples(chain(first, rest), delimiter)
    lines = (
        _whole(lines, above, max(i for i, c in enumerate(found, 1) if c.meaning), width)
        if delimiter == " "
        else lines
    )
    others = [name for name, column in zip(names, found, strict=True) if not column.meaning]
    start = dict(zip(names, _cells(next(_samples(first, delimiter)), delimiter), strict=False))
    others += ["t"] if clocks.STAMP.fullmatch(start.get("t", "")) else []
    table, texts = read_rows(lines, above, delimiter, names, others, gaps=set(names) - {"t"})
    fields: dict[str, Any] = {}
    for meaning, stated in found:
        if meaning in texts:
            dates = next((cells for cells in texts.values() if clocks.DATE.fullmatch(cells[0])), None)
            seconds = clocks.seconds(until(stop, texts["t"]), dates)
            fields["t"] = column_conversion("t", "s", system.time_unit)(seconds)
        elif meaning:
            output = meaning.removeprefix("sigma.")
            unit = system.time_unit if meaning == "t" else system.units[output]
            factor, offset = _conversion(meaning, stated, unit, titles)
            values = table[meaning] * factor + offset * (output == meaning)
            if meaning == "t":
                fields["t"] = values
            else:
                fields.setdefault("measured" if output == meaning else "sigma", {})[output] = values
    return fields


def _is_sample(line: str) -> bool:
    return is_sample(line) or (not COMMENT.match(line) and _is_labelled(re.split(r"[\t;,|]", line.strip())))


def _is_labelled(cells: list[str]) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(cell.strip('" '))) for cell in cells)
    timed = any(":" in cell and _is_value(cell.strip('" ')) for cell in cells)
    return numbers + timed >= max(2, len(cells) - 2)


def _timed(cells: list[str]) -> list[bool]:
    return [bool(clocks.STAMP.fullmatch(cell)) for cell in cells]


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or clocks.STAMP.fullmatch(cell))


def _check_last_title(lines: list[str], delimiter: str, width: int, system: System) -> None:
    """A first sample with a fault in its time must not be passed over as a title."""
    numbered = [(i, _cells(line, delimiter)) for i, line in enumerate(_samples(lines, delimiter), 1)]
    number, cells = next(((i, cells) for i, cells in reversed(numbered) if any(cells)), (0, []))
    has_numbers = len(cells) >= width and any(map(NUMBER.fullmatch, cells))
    if has_numbers and not any(_read_heading(cell, system).meaning for cell in cells):
        rule = f"has neither a header nor a whole sample in line {number}"
        raise RequestError(
            "table", rule, "Give it a time and a value, or start it with # if it is a comment."
        )


def _delimiter(sample: str) -> str:
    """The first that parts the line into numbers and gaps, or failing that into the most."""

    def counts(delimiter: str) -> tuple[bool, int]:
        cells = _cells(next(_samples([sample], delimiter)), delimiter)
        known = [_is_value(cell) or cell.lower() in GAPS for cell in cells]
        return (True, 0) if len(cells) > 1 and all(known) else (False, sum(known))

    return max("\t;|, ", key=counts)


def _cells(line: str, delimiter: str) -> list[str]:
    return split(line, delimiter) if line.strip() else []


def _samples(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """With comments left empty, so that lines keep their numbers."""
    for line in lines:
        yield "" if COMMENT.match(line) else " ".join(line.split()) if delimiter == " " else line


def _whole(lines: Iterable[str], above: int, needed: int, width: int) -> Iterator[str]:
    """Between spaces an empty cell cannot be seen, and the next would take its place."""
    for number, line in enumerate(lines, above + 1):
        if 1 < line.count(" ") + 1 < min(needed + 1, width):
            raise RequestError("table", f"has too few values in line {number}", "Write nan in a gap.")
        yield line


def _read_header(titles: list[str], delimiter: str, width: int, system: System) -> list[_Column]:
    """The last line that names a column, with the units in the line below it."""
    for i in reversed(range(len(titles))):
        cells = _headings(titles[i], delimiter, width)
        found = [_read_heading(cell, system) for cell in cells]
        # In a line of units, rad/s is no heading "rad" with the unit s.
        has_units = any(
            c.unit and not is_unit(cell.strip("()[] ")) for c, cell in zip(found, cells, strict=True)
        )
        if any(column.meaning for column in found) or (i == len(titles) - 1 and has_units):
            below = _headings(titles[i + 1], delimiter, width) if titles[i + 1 :] else []
            units = (
                [cell.strip("()[]- ") for cell in below] if any(map(is_unit, below)) else [""] * len(found)
            )
            return [c._replace(unit=c.unit or unit or None) for c, unit in zip(found, units, strict=True)]
    return [_Column("", None)] * width


def _headings(line: str, delimiter: str, width: int) -> list[str]:
    """One for each column, or none. People align headings with tabs and spaces, whatever parts the
    numbers."""
    readings = [] if delimiter == " " else [_cells(line, delimiter)]
    readings += re.split(r"\s{2,}|\t", line.strip()), [word.strip('",') for word in _WORDS.findall(line)]
    for cells in readings:
        if len(cells) >= width and not any(cells[width:]):
            return cells[:width]
    return []


def _read_heading(cell: str, system: System) -> _Column:
    name, unit = _CLOCK_FORMAT.sub("", cell).rpartition(":")[2].strip(), None
    if match := _WITH_UNIT.fullmatch(name):
        name, unit = match[1], match[2] or match[3] or None
    elif not _meaning(name, system) and is_unit(suffix := re.split("[_ ]", name)[-1]) and suffix != name:
        name, unit = name[: -len(suffix) - 1], suffix
    meaning = _meaning(name, system)
    if not meaning and (sigma := _SIGMA.fullmatch(name)):
        output = _meaning(sigma[1] or sigma[2], system)
        meaning = f"sigma.{output}" if output in system.outputs else ""
    return _Column(meaning, None if unit == "t" else unit)


def _meaning(name: str, system: System) -> str:
    """By its name, its Greek letter, or its summary, as `angle` is `theta`."""
    if name in system.outputs:
        return name
    if name.lower() in _TIMES:
        return "t"
    if len(name) == 1 and (letter := unicodedata.name(name, "")).startswith("GREEK"):
        name = letter.rpartition(" ")[2]
    outputs = [output for output in system.layout.all if output.role != "velocity"]
    alike = [output for output in system.outputs if output.lower() == name.lower()]
    alike = alike or [
        o.name for o in outputs if name and re.split(" from | of |, ", o.summary.lower())[0] == name.lower()
    ]
    return alike[0] if len(alike) == 1 else ""


def _named(columns: Any, headed: list[_Column], system: System) -> list[_Column]:
    cells = columns.split(",") if isinstance(columns, str) else columns
    if not (isinstance(cells, Sequence) and all(isinstance(cell, str) for cell in cells)):
        raise RequestError(
            "columns", "is not a list of names", f"Give columns=t,{system.outputs[0]}.", columns
        )
    if len(cells) > len(headed):
        rule = f"names {len(cells)} columns, but the table has {len(headed)}"
        raise RequestError("columns", rule, "Name its first columns, in order.")
    found = []
    for number, (cell, head) in enumerate(zip(cells, headed, strict=False), 1):
        column = _read_heading(cell, system)
        if not column.meaning and cell.strip("-_ "):
            hint = suggest(cell, ["t", *system.outputs]) + " Write - for a column to pass over."
            raise RequestError("columns", "is not an output", hint, cell)
        if column.meaning and head.meaning not in ("", column.meaning):
            rule = f"contradicts the header, by which column {number} is {head.meaning}"
            raise RequestError("columns", rule, "Name the columns in the file's order.", cell)
        found.append(column._replace(unit=column.unit or head.unit))
    return found + [_Column("", None)] * (len(headed) - len(found))


def _check(found: list[_Column], system: System) -> None:
    meanings = [column.meaning for column in found if column.meaning]
    outputs = ", ".join(f"{name} ({unit or 1})" for name, unit in system.units.items())
    first = system.outputs[0]
    hint = (
        f"If its first columns are the time and {first}, say so with columns=t,{first}. "
        f"The outputs are {outputs}."
    )
    if "t" not in meanings or not set(meanings) & set(system.outputs):
        missing = "an output" if "t" in meanings else "the time" if meanings else "the time or an output"
        raise RequestError("table", f"has no column that is headed as {missing} of {system.name}", hint)
    names, counts = np.unique(meanings, return_counts=True)
    if counts.max() > 1:
        raise RequestError("table", f"has {counts.max()} columns for {names[counts.argmax()]}", hint)


def _conversion(name: str, stated: str | None, unit: str, titles: list[str]) -> Conversion:
    if stated is not None:
        return column_conversion(name, stated, unit)
    # A title such as "Angles in degrees" may be about this column, or may not.
    for mentioned in {found for title in titles for found in units_in(title)} - {
        plain_unit(unit),
        "Hz",
        "hz",
    }:
        try:
            conversion(name, mentioned, unit)
        except RequestError:
            continue
        hint = f"Give its unit in its heading or in columns, as {name} ({mentioned}) or {name} ({unit})."
        raise RequestError(name, f"may be in {mentioned}, which is named above the samples", hint)
    return Conversion()
