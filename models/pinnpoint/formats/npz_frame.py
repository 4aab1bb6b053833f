"""All of an NPZ archive but its arrays and their checksums.

Laying it out takes longer than a small prediction, and replies of one shape share it.
"""

import functools
import io
import math
import struct
import zipfile
from typing import Any, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

# Places in a ZIP file's records, from sections 4.3.7 and 4.3.12 of PKWARE's APPNOTE.
_HEADER_CHECKSUM, _ENTRY_CHECKSUM, _ENTRY_LENGTHS, _ENTRY_BYTES = 14, 16, 28, 46

Kind = tuple[np.dtype[Any], tuple[int, ...]]


class Member(NamedTuple):
    before: bytes
    after: bytes
    """These stand on either side of the checksum, and the array follows."""
    started: int
    """The checksum of the NPY header, which the array's bytes continue."""
    listed: slice
    """Where the directory repeats the checksum."""


@functools.lru_cache(maxsize=256)
def frame(names: tuple[str, ...], kinds: tuple[Kind, ...]) -> tuple[list[Member], bytes]:
    """The members, and the directory that follows them."""
    file, heads = _Directory(), []
    with zipfile.ZipFile(file, "w") as archive:
        for name, (dtype, shape) in zip(names, kinds, strict=True):
            entry, header = zipfile.ZipInfo(f"{name}.npy"), _npy_header(dtype, shape)
            entry.header_offset, entry.CRC = file.start, 0
            entry.file_size = entry.compress_size = len(header) + dtype.itemsize * math.prod(shape)
            heads.append((entry.FileHeader(), header))
            file.start += len(heads[-1][0]) + entry.file_size
            archive.filelist.append(entry)
        archive.start_dir = file.start
    members, place = [], 0
    for head, header in heads:
        listed = slice(place + _ENTRY_CHECKSUM, place + _ENTRY_CHECKSUM + 4)
        before, after = head[:_HEADER_CHECKSUM], head[_HEADER_CHECKSUM + 4 :] + header
        members.append(Member(before, after, crc32(header), listed))
        place += _ENTRY_BYTES + sum(struct.unpack_from("<3H", file.written, place + _ENTRY_LENGTHS))
    return members, file.written


def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return header.getvalue()


class _Directory:
    """The end of a file whose first `start` bytes are not there."""

    def __init__(self) -> None:
        self.start, self.written = 0, b""

    def write(self, data: bytes, /) -> int:
        self.written += data
        return len(data)

    def tell(self) -> int:
        return self.start + len(self.written)

    def flush(self) -> None:
        """Nothing is buffered."""

    def close(self) -> None:
        """What was written outlives the archive."""
