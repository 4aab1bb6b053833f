"""Reads a design table as people save it: a column for each parameter and a line for each design.

Sniffers guess wrongly, and silently, on tables of bare numbers. Here the system's parameter names
identify the header, and the header gives the delimiter.
"""

import csv
import io
import re
import unicodedata
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pinnpoint.arrays import Array
from pinnpoint.errors import RequestError, UnknownFieldError, suggest
from pinnpoint.formats.table_numbers import Cells, read_cells
from pinnpoint.system import REQUEST_FIELDS, System

# With one column, no delimiter is seen. The first then stands in, and leaves decimal commas whole.
_DELIMITERS = "\t;,| "
_MOST_TITLE_LINES = 100
_LONGEST_HEADER = 10_000
_WITH_UNIT = re.compile(r"(\w+) *[(\[](.*)[)\]]")
_ONLY_NUMBERS = re.compile(r"""[\s"',;|]*[-+−.]*\d[-+−\d\s"'.,;|eE]*""")
_SETTING = re.compile(r"""[\s"#]*(\w+)[\s"]*[=:,;\t][\s"]*[-+−.]*\d""")


class _Header(NamedTuple):
    known: int
    """How many of its cells are parameters."""
    line: int
    delimiter: str
    cells: list[str]


def read_table(data: bytes, system: System) -> dict[str, Array]:
    """Each column by its parameter's name. Only title lines and empty lines and columns are skipped."""
    # A byte that is not UTF-8 does no harm in a title, and is refused in a name or a number.
    text = io.StringIO(data.decode("utf-8-sig", errors="replace"), newline=None)
    top = list(islice(text, _MOST_TITLE_LINES))
    header = _find_header(top, system)
    names = _read_names(header, system)
    _refuse_settings(top[: header.line - 1], names, system)
    text.seek(0)
    cells = _collect(islice(text, header.line, None), header, names)
    return dict(zip(cells.names, read_cells(cells, header.delimiter), strict=True))


def _find_header(top: list[str], system: System) -> _Header:
    """The line above the first numbers that reads best as names. Of equals, the last."""
    best = None
    for number, line in enumerate(top, 1):
        if _ONLY_NUMBERS.fullmatch(line[:_LONGEST_HEADER]):
            break
        # numpy.savetxt writes its header as a comment.
        readings = [
            _reading(line[:_LONGEST_HEADER].removeprefix("#"), number, d, system) for d in _DELIMITERS
        ]
        reading = max(readings, key=_merit)
        if any(reading.cells) and (best is None or _merit(reading)[0] >= _merit(best)[0]):
            best = reading
    if best is None or "\0" in "".join(best.cells):
        hint = f"Save it as CSV in UTF-8, with a line of names from: {', '.join(system.defaults)}."
        raise RequestError("table", "has no line of parameter names above its numbers", hint)
    return best


def _reading(line: str, number: int, delimiter: str, system: System) -> _Header:
    cells = [cell.strip() for cell in next(_reader(iter([line.strip(" \n")]), delimiter), [])]
    known = sum(_name_and_unit(cell)[0] in system.defaults for cell in cells)
    # Spaces part names only where nothing else could be meant: a title is words between spaces too.
    if delimiter == " " and 2 * known < len(cells):
        return _Header(0, number, delimiter, [])
    return _Header(known, number, delimiter, cells)


def _merit(header: _Header) -> tuple[tuple[bool, bool], int, int]:
    named = sum(map(bool, header.cells))
    return (
        (0 < header.known == named, header.known > 0),
        header.known,
        len(header.cells) * (header.delimiter != " "),
    )


def _reader(lines: Iterator[str], delimiter: str) -> "csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _name_and_unit(cell: str) -> tuple[str, str | None]:
    match = _WITH_UNIT.fullmatch(cell)
    return (match[1], match[2]) if match else (cell, None)


def _read_names(header: _Header, system: System) -> list[str]:
    """Each column's parameter, or "" where it has no name."""
    units = {parameter.name: parameter.unit for parameter in system.parameters}
    where = f"in line {header.line} of the table"
    names: list[str] = []
    for cell in header.cells:
        name, unit = _name_and_unit(cell)
        if name in REQUEST_FIELDS:
            hint = "Columns are parameters. Give this beside the table, as a field that all rows share."
            raise UnknownFieldError(name, f"{where} cannot differ between rows", hint)
        if name and name not in units:
            hint = suggest(
                name, units, {parameter.summary: parameter.name for parameter in system.parameters}
            )
            raise UnknownFieldError(cell, f"{where} is not a parameter of {system.name}", hint)
        if name and name in names:
            raise RequestError(name, f"{where} names two columns", "Keep one of them.")
        if unit is not None and _plain_unit(unit) != _plain_unit(units[name]):
            hint = f"Units are not converted. Give {name} in {units[name] or 'no unit'}."
            raise RequestError(cell, f"{where} is not in the unit of {name}", hint)
        names.append(name)
    return names


def _plain_unit(unit: str) -> str:
    """The same for m/s², m/s^2 and m / s**2."""
    return re.sub(r"[\s^]|\*\*", "", unicodedata.normalize("NFKC", unit))


def _refuse_settings(titles: list[str], names: list[str], system: System) -> None:
    """A line such as `g = 1.62` above the header is more than a title, and skipping it would lose it."""
    for number, line in enumerate(titles, 1):
        match = _SETTING.match(line[:_LONGEST_HEADER])
        if match and match[1] in system.defaults and match[1] not in names:
            hint = "Make it a column, or give it beside the table, and remove the line."
            raise RequestError(match[1], f"is set in line {number} of the table, above the header", hint)


def _collect(lines: Iterator[str], header: _Header, names: list[str]) -> Cells:
    cells = Cells([name for name in names if name], [], array("q"))
    width = len(names) if all(names) else -1
    reader = _reader(lines, header.delimiter)
    try:
        for row in reader:
            line = header.line + reader.line_num
            if len(row) != width or not row[0].strip():
                row = _fit(row, names, line, header.delimiter)
            if row:
                cells.texts.extend(row)
                cells.lines.append(line)
    except csv.Error as error:
        rule = f"cannot be read at line {header.line + reader.line_num}: {error}"
        raise RequestError("table", rule, "Look for a quotation mark that is not closed.") from None
    if not cells.lines:
        rule = f"has no numbers below its header, in line {header.line}"
        raise RequestError("table", rule, "Add a line for each design.")
    return cells


def _fit(row: list[str], names: list[str], line: int, delimiter: str) -> list[str]:
    """The cells of the named columns, or none if the line is empty."""
    row = [cell.strip() for cell in row]
    if not any(row):
        return []
    for column, cell in enumerate(row):
        if cell and column >= len(names):
            hint = "Give each line one value for each name."
            if delimiter == ",":
                hint += " With decimal commas, separate the columns by semicolons."
            raise RequestError("table", f"has more values in line {line} than names in its header", hint)
        if cell and not names[column]:
            hint = "Name the column after a parameter, or remove it. From pandas, save with index=False."
            raise RequestError(
                "table", f"has a value in line {line}, column {column + 1}, under no name", hint
            )
    row += [""] * (len(names) - len(row))
    return [cell for name, cell in zip(names, row, strict=False) if name]
