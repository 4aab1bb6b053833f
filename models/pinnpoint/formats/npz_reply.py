"""Writes a reply as NumPy's NPZ, which `numpy.load` opens without unpickling anything."""

import functools
import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from pinnpoint.formats import contents
from pinnpoint.prediction import Prediction

_VIEW_BYTES = 1 << 20
_LEAST_VIEW_BYTES = 1 << 16


def encode(prediction: Prediction) -> Iterator[bytes | memoryview]:
    """Large arrays are not copied, as `numpy.savez` would twice: their chunks are views."""
    values = contents.flat(prediction)
    values["solved_by_odeint"] = np.array(prediction.solved_by_odeint, np.int64)
    file = _Pieces()
    # Members are written here and only the directory by zipfile, whose checksum can take longer than
    # the prediction. zlib-ng's is several times faster.
    with zipfile.ZipFile(file, "w") as archive:
        for name, value in values.items():
            array = np.asarray(value)
            header, data = _npy_header(array.dtype.str, array.shape), raw_bytes(array)
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.header_offset = file.tell()
            entry.file_size = entry.compress_size = len(header) + len(data)
            entry.CRC = crc32(data, crc32(header))
            file.write(entry.FileHeader() + header)
            file.write(data)
            archive.filelist.append(entry)
        archive.start_dir = file.tell()
    return in_chunks(file.pieces)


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
    """A file that keeps what it is given without copying it."""

    def __init__(self) -> None:
        self.pieces: list[bytes | memoryview] = []
        self._size = 0

    def write(self, data: bytes | memoryview, /) -> int:
        self.pieces.append(data)
        self._size += len(data)
        return len(data)

    def tell(self) -> int:
        return self._size

    def flush(self) -> None:
        """Nothing is buffered."""

    def close(self) -> None:
        """The pieces outlive the archive."""
