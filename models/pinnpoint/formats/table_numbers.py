"""Turns a design table's cells into numbers, with either decimal mark, and never guesses between them."""

import math
import re
from collections.abc import Callable, MutableSequence
from typing import NamedTuple

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.errors import NO_VALUE, RequestError

_BLOCK = 16_384
_MAY_BE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")


class Cells(NamedTuple):
    names: list[str]
    texts: list[str]
    """Line after line, one for each name."""
    lines: MutableSequence[int]
    """Where in the file each row is."""

    def first(self, matches: Callable[[str], object]) -> int | None:
        return next((index for index, text in enumerate(self.texts) if matches(text)), None)

    def line(self, index: int) -> int:
        return self.lines[index // len(self.names)]

    def refusal(self, index: int, rule: str, hint: str) -> RequestError:
        name, text = self.names[index % len(self.names)], self.texts[index].strip()
        return RequestError(name, f"in line {self.line(index)} of the table {rule}", hint, text or NO_VALUE)


def read_cells(cells: Cells, delimiter: str) -> Array:
    """The numbers, as (columns, rows)."""
    numbers = np.empty(len(cells.texts))
    marks = set()
    for start in range(0, len(numbers), _BLOCK):
        texts = cells.texts[start : start + _BLOCK]
        joined = "".join(texts)
        marks |= {mark for mark in ".," if mark in joined}
        try:
            block = list(map(_number if "," in joined or "_" in joined else float, texts))
        except ValueError:
            block = list(map(_number, texts))
        numbers[start : start + _BLOCK] = block
        if not (finite := np.isfinite(numbers[start : start + _BLOCK])).all():
            index = start + int(finite.argmin())
            if not cells.texts[index].strip():
                raise cells.refusal(index, "is empty", "Give every design a value for every column.")
            hint = "Give a plain number, with no unit and no separator between thousands."
            raise cells.refusal(index, "is not a finite number", hint)
    _check_marks(cells, marks, delimiter)
    return np.ascontiguousarray(numbers.reshape(-1, len(cells.names)).T)


def _number(text: str) -> float:
    try:
        # Only Python reads 1_0 as 10.
        return math.nan if "_" in text else float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _check_marks(cells: Cells, marks: set[str], delimiter: str) -> None:
    """Refuses a table in which a comma or a point might separate thousands."""
    if len(marks) == 2:
        earlier, later = sorted(cells.first(lambda text, m=mark: m in text) or 0 for mark in marks)  # type: ignore[misc]
        rule = f"has another decimal mark than {cells.texts[earlier].strip()} in line {cells.line(earlier)}"
        raise cells.refusal(
            later, rule, "Use one decimal mark throughout, and no separator between thousands."
        )
    # Spreadsheets part columns with semicolons exactly where the decimal mark is a comma.
    unusual = "." if delimiter == ";" else ","
    if (
        unusual in marks
        and cells.first(lambda t: unusual in t and not _MAY_BE_THOUSANDS.fullmatch(t)) is None
    ):
        index = cells.first(lambda text: unusual in text) or 0
        text = cells.texts[index].strip()
        rule = f"may mean {text.replace(unusual, '')} or {_number(text):g}"
        raise cells.refusal(
            index, rule, f"Write {text.replace(unusual, '')} for the one, or {text}0 for the other."
        )
