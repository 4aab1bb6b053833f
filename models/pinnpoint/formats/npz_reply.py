"""Writes a reply as NumPy's NPZ, which `numpy.load` opens without unpickling anything."""

import functools
import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pinnpoint.formats import contents
from pinnpoint.prediction import Prediction

_VIEW_BYTES = 1 << 20
_LEAST_VIEW_BYTES = 1 << 16


def encode(prediction: Prediction) -> Iterator[bytes | memoryview]:
    """Large arrays are not copied, as `numpy.savez` would twice: their chunks are views."""
    values = contents.flat(prediction)
    values["solved_by_odeint"] = np.array(prediction.solved_by_odeint, np.int64)
    file = _Pieces()
    with zipfile.ZipFile(file, "w") as archive:
        for name, value in values.items():
            array = np.asarray(value, order="C")
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.file_size = array.nbytes  # so that zipfile knows when it needs 64-bit sizes
            with archive.open(entry, "w") as member:
                member.write(_npy_header(array.dtype.str, array.shape))
                member.write(raw_bytes(array))
    return in_chunks(file.pieces.values())


def raw_bytes(array: NDArray[Any]) -> memoryview:
    """The array's memory in row-major order, copied only if it is not laid out so."""
    return array.ravel().view(np.uint8).data


def in_chunks(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes | memoryview]:
    """Joins short pieces, since each chunk costs a system call, and cuts long ones into views."""
    short: list[bytes | memoryview] = []
    for piece in pieces:
        if len(piece) < _LEAST_VIEW_BYTES:
            short.append(piece)
            continue
        if short:
            yield b"".join(short)
            short.clear()
        for start in range(0, len(piece), _VIEW_BYTES):
            yield piece[start : start + _VIEW_BYTES]
    if short:
        yield b"".join(short)


@functools.lru_cache(maxsize=256)
def _npy_header(dtype: str, shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    return header.getvalue()


class _Pieces:
    """A file that keeps what it is given, by position. zipfile seeks only to rewrite a whole header."""

    def __init__(self) -> None:
        self.pieces: dict[int, bytes | memoryview] = {}
        self._position = 0

    def write(self, data: bytes | memoryview, /) -> int:
        self.pieces[self._position] = data
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        self._position = position

    def flush(self) -> None:
        """Nothing is buffered."""

    def close(self) -> None:
        """The pieces outlive the archive."""
