"""Writes a reply as a tidy table: a line for each row and time, and a column for each quantity."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.formats import contents
from pinnpoint.formats.json_reply import CHUNK_VALUES, dumps
from pinnpoint.prediction import Prediction

_REMEMBERED_TIMES = 1024


def encode(prediction: Prediction) -> Iterator[bytes | memoryview]:
    rows, points = prediction.rows, len(prediction.t)
    by_time: dict[str, Array] = {}
    by_row: dict[str, Array] = {}
    row_axes = int(prediction.batch)
    for name, value in contents.flat(prediction).items():
        if name in ("model", "rows", "t", "solved_by_odeint") or name.startswith("timings_ms."):
            continue
        if isinstance(value, np.ndarray) and value.ndim > row_axes:
            by_time[name] = value.reshape(rows, points)
        else:
            by_row[name] = np.full(rows, value)
    varied = {name: c for name, c in prediction.parameters.items() if isinstance(c, np.ndarray)}
    solved = np.zeros(rows, bool)
    solved[prediction.solved_by_odeint] = True
    header = ",".join(["row", *varied, "t", *by_time, *by_row, "solved_by_odeint", "model\n"]).encode()
    endings = [f",{flag},{prediction.model}\n".encode() for flag in ("false", "true")]

    # Writing a float is most of the cost, so what a row or a time repeats is written once and shared.
    lines = max(1, CHUNK_VALUES // (2 + len(by_time)))
    row_step = max(1, lines // points)
    shared_times = _times(prediction.t) if points <= lines else None
    for first in range(0, rows, row_step):
        block = slice(first, first + row_step)
        starts = [b"%d," % row for row in range(rows)[block]]
        if varied:
            designs = _cells([column[block] for column in varied.values()])
            starts = [b"%b%b," % parts for parts in zip(starts, designs, strict=True)]
        summaries = _cells([column[block] for column in by_row.values()])
        ends = [
            b"," + cells + endings[flag]
            for cells, flag in zip(summaries, solved[block].tolist(), strict=True)
        ]
        for start in range(0, points, lines):
            span = slice(start, start + lines)
            times = shared_times or _times(prediction.t[span])
            pieces = [header] * (1 + 4 * len(starts) * len(times))
            pieces[1::4] = _repeat(starts, len(times))
            pieces[2::4] = times * len(starts)
            pieces[3::4] = _cells([column[block, span].ravel() for column in by_time.values()])
            pieces[4::4] = _repeat(ends, len(times))
            yield b"".join(pieces)
            header = b""


def _cells(columns: Sequence[Array]) -> list[bytes]:
    """For each line, the columns' numbers as the shortest text that reads back exactly."""
    if len(columns) > 1:
        return dumps(np.stack(columns, axis=1))[2:-2].split(b"],[")
    return dumps(columns[0])[1:-1].split(b",")


def _times(t: Array) -> list[bytes]:
    """Each with the comma that follows it. Callers mostly ask for the same times again."""
    return (_remembered_times if len(t) <= _REMEMBERED_TIMES else _write_times)(t.tobytes())


def _write_times(t: bytes) -> list[bytes]:
    return (dumps(np.frombuffer(t))[1:-1].replace(b",", b", ") + b",").split(b" ")


_remembered_times = functools.lru_cache(maxsize=16)(_write_times)


def _repeat(items: list[bytes], times: int) -> list[bytes]:
    if len(items) == 1:
        return items * times
    repeated: list[bytes] = np.array(items, dtype=object).repeat(times).tolist()
    return repeated
