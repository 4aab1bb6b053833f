"""Turns a file into lines of text: a text file's own, or the rows of each sheet of a workbook."""

import contextlib
import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from pinnpoint.errors import LimitError, RequestError, StoppedError
from pinnpoint.threads import Stop

T = TypeVar("T")
WORKBOOK_START = b"PK\x03\x04"
"""An .xlsx file is a ZIP archive."""

_LONGEST_LINE = 65_536
_MOST_INFLATED_BYTES = 32 * 2**20
_MOST_CELLS = 2**23
"""Empty ones too, which take no room in the file."""
_SAVE_AS = "Save it as CSV or .xlsx."


def read_sheets(data: bytes, stop: Stop | None = None) -> dict[str, Iterator[str]]:
    """The lines of each sheet, by its name. A text file is one sheet."""
    if not data.strip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"):
        raise RequestError("table", "is empty", "Check that the file was saved.")
    texts = _workbook(data, stop) if data.startswith(WORKBOOK_START) else {"": _decoded(data)}
    return {name: until(stop, _lines(text)) for name, text in texts.items()}


def until(stop: Stop | None, items: Iterable[T]) -> Iterator[T]:
    for item in items:
        if stop:
            stop.check()
        yield item


def _decoded(data: bytes) -> str:
    if b"\0" not in data:
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    from bs4.dammit import UnicodeDammit  # slow to import

    # A byte-order mark decides, and otherwise the first of these that fits. Statistical detectors
    # take some short UTF-8 for Windows-1252. Latin-1 fits anything, such as a title in another code page.
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def _lines(text: str) -> Iterator[str]:
    file = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO takes four bytes a character
    for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE + 1), ""), 1):
        if "\0" in line:
            raise RequestError("table", f"is not text in line {number}", _SAVE_AS)
        if len(line) > _LONGEST_LINE:
            rule = f"has over {_LONGEST_LINE:,} characters in line {number}"
            raise RequestError("table", rule, "Put each quantity in a column, under its name.")
        yield line


def _workbook(data: bytes, stop: Stop | None) -> dict[str, str]:
    """Each sheet as tab-separated text. A formula is the value that the spreadsheet last gave it."""
    # Slow to import. It streams, where calamine allocates every cell up to the furthest.
    import openpyxl

    try:
        # zipfile never inflates a member past the size that is listed.
        archive = zipfile.ZipFile(io.BytesIO(data))
        inflated = sum(entry.file_size for entry in archive.infolist())
        if inflated > _MOST_INFLATED_BYTES:
            rule = f"unpacks to {inflated:,} bytes, over the limit of {_MOST_INFLATED_BYTES:,}"
            raise LimitError("table", rule, "Save it as CSV.")
        # It warns of each style and extension that it would not write back.
        warnings.filterwarnings("ignore", module=r"openpyxl\.")
        # Libraries write a formula with no value, or with 0. It is then read as its text, and refused.
        computed = b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=computed, keep_links=False)
        return dict(_sheets(book.worksheets, stop))
    except (LimitError, StoppedError):
        raise
    except Exception as error:  # A damaged archive or document may raise anything.
        raise RequestError("table", "is not an .xlsx workbook, or is damaged", _SAVE_AS) from error


def _sheets(sheets: Iterable[Any], stop: Stop | None) -> Iterator[tuple[str, str]]:
    cells = characters = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state too few rows, and the rest would be lost.
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        for row in until(stop, sheet.iter_rows(values_only=True)):
            # Many cells may share one long string, which the file holds once.
            cells += len(row) + 1
            characters += sum(len(cell) for cell in row if isinstance(cell, str))
            if cells > _MOST_CELLS or characters > _MOST_INFLATED_BYTES:
                rule = f"is over the limit of {_MOST_CELLS:,} cells or {_MOST_INFLATED_BYTES:,} characters"
                raise LimitError("table", rule, "Delete the cells outside the table, or save it as CSV.")
            writer.writerow([cell.replace("\n", " ") if isinstance(cell, str) else cell for cell in row])
        yield sheet.title, text.getvalue()
