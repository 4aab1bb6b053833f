"""Writes a reply as NumPy's NPZ, which `numpy.load` opens without unpickling anything."""

import functools
import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from pinnpoint.formats import contents
from pinnpoint.formats.contents import NO_LABELS, Labels
from pinnpoint.prediction import Prediction

_VIEW_BYTES = 1 << 20
_LEAST_VIEW_BYTES = 1 << 16


def encode(prediction: Prediction, labels: Labels = NO_LABELS) -> Iterator[bytes | memoryview]:
    leaves = contents.leaves(prediction, labels).items()
    return archive((name, np.array(x, np.int64) if kind == "row_list" else x) for name, (kind, x) in leaves)


def archive(values: Iterable[tuple[str, ArrayLike]]) -> Iterator[bytes | memoryview]:
    """Large arrays are not copied, as `numpy.savez` would twice: their chunks are views."""
    arrays = {f"{name}.npy": np.asarray(value) for name, value in values}
    small = sum(array.nbytes for array in arrays.values()) < _LEAST_VIEW_BYTES
    file = io.BytesIO() if small else _Pieces()
    with zipfile.ZipFile(file, "w") as zipped:
        for name, array in arrays.items():
            entry, header = zipfile.ZipInfo(name), _header(array.dtype, array.shape)
            entry.file_size = array.nbytes  # decides between 32-bit and 64-bit sizes
            with zipped.open(entry, "w") as member:
                for part in (header + array.tobytes(),) if small else (header, raw_bytes(array)):
                    member.write(part)
    return in_chunks(file.by_offset.values()) if isinstance(file, _Pieces) else iter((file.getvalue(),))


@functools.lru_cache(maxsize=256)
def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    file, layout = io.BytesIO(), {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, layout)
    return file.getvalue()


class _Pieces(io.RawIOBase):
    """A file that keeps what it is given without copying. `zipfile` seeks only to replace a whole header."""

    def __init__(self) -> None:
        self.by_offset: dict[int, bytes | memoryview] = {}
        self._offset = 0

    def write(self, data: Any, /) -> int:
        self.by_offset[self._offset] = data
        self._offset += len(data)
        return len(data)

    def tell(self) -> int:
        return self._offset

    def seek(self, offset: int, _whence: int = io.SEEK_SET, /) -> int:
        self._offset = offset
        return offset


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
