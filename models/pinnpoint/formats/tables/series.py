"""What files of samples in time have in common, whether they hold a signal or a measurement."""

import re
from collections.abc import Iterator
from itertools import islice

from pinnpoint.errors import RequestError
from pinnpoint.formats.tables.lines import read_sheets
from pinnpoint.formats.tables.rows import MOST_TITLE_LINES
from pinnpoint.formats.tables.units import is_unit
from pinnpoint.threads import Stop

# A spreadsheet's #N/A or #DIV/0! is a missing sample, and no comment.
COMMENT = re.compile(r"""\s*"?(#(?![A-Z/0]+[!?]|N/A)|%|//)""")
NUMBER = re.compile(r"[-+−]?(\d++[.,]?\d*+|[.,]\d++)([eE][-+]?\d+)?")


def only_sheet(data: bytes, stop: Stop | None = None) -> tuple[list[str], Iterator[str]]:
    sheets = {
        name: (list(islice(lines, MOST_TITLE_LINES)), lines)
        for name, lines in read_sheets(data, stop).items()
    }
    used = [name for name, (top, _) in sheets.items() if "".join(top).strip('"\t\n ')]
    if len(used) > 1:
        rule = f"has two sheets, {used[0]!r} and {used[1]!r}"
        raise RequestError("table", rule, "Keep only the one with the samples.")
    return sheets[used[0]] if used else ([], iter(()))


def is_sample(line: str) -> bool:
    """Any line that may be one, so that a first sample with a fault is not taken for a title."""
    cells = re.findall(r"""[^\s,;|"']+""", line)
    if COMMENT.match(line) or not any(map(NUMBER.fullmatch, cells)):
        return False
    # "1940 El Centro" is a title, and "0,oops" and "0 s, 1 g" are not.
    words = [cell for cell in cells if cell.isalpha() and not is_unit(cell)]
    return bool(NUMBER.match(cells[0])) and len(words) < 2
