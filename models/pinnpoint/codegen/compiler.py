"""Compiles a program for this processor, and keeps the machine code for the next start.

The cache is keyed by all that the code depends on, and each file holds its own checksum. So a file that is
stale, damaged or cannot be written costs a compile and nothing else. Requests choose among thousands of
kernels by their derivatives, so past a fixed size the oldest files are deleted.
"""

import contextlib
import ctypes
import functools
import hashlib
import json
import os
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import platformdirs

from pinnpoint.codegen.llvm import Printer
from pinnpoint.codegen.program import Program

WIDTH = 8
"""The lanes of a program for the CPU: one AVX-512 register. LLVM splits it for narrower machines."""
address: Callable[[Any], Any] = (ctypes.c_char * 0).from_buffer
"""A contiguous, writable array as a kernel's argument. It keeps the array alive."""
integer: Callable[[int], Any] = functools.lru_cache(maxsize=1024)(ctypes.c_int64)
real = ctypes.c_double

_DIGEST_BYTES, _MOST_CACHED_BYTES = 32, 256 * 2**20
_C_TYPES: dict[str, Any] = {"real": ctypes.c_double, "integer": ctypes.c_int64, "address": ctypes.c_void_p}
_LINKING, _KEEPING_THE_GIL = threading.Lock(), ctypes.PYFUNCTYPE(None)


class Kernel:
    """Call it with the program's arguments in their order, each array as its `address`. It releases the GIL,
    and several threads may run it at once."""

    def __init__(self, program: Program, optimised: bool = True) -> None:
        printed = Printer(program)
        self._constants, self._size = address(np.array(printed.constants)), printed.workspace_size
        self._threads = _PerThread(self._size)
        triple, processor, features = target = _target()
        key = hashlib.sha256(
            f"{llvm.llvm_version_info} {target} {optimised} {printed.text}".encode()
        ).hexdigest()
        file = _cache_folder() / f"{key}.o"
        with _LINKING:
            level = 2 if optimised else 0
            machine = llvm.Target.from_triple(triple).create_target_machine(
                processor, features, level, jit=True
            )
            code = _read(file) or _write(file, machine.emit_object(_parsed(printed.text)))
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()
            self._main = self._engine.get_function_address("main")
        kinds = (_C_TYPES[argument.kind] for argument in program.arguments.values())
        self._function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, *kinds)(self._main)
        self._direct = ctypes.CFUNCTYPE(None)(self._main)
        self._direct.argtypes = None  # type: ignore[assignment]

    def __call__(self, *arguments: Any) -> None:
        self._function(self._threads.workspace, self._constants, *arguments)

    def direct(self, *arguments: Any) -> None:
        """A microsecond quicker, as it converts nothing: each number must be an `integer` or a `real`."""
        self._direct(self._threads.workspace, self._constants, *arguments)

    def bound(self, *arrays: Any) -> Callable[[], object]:
        """For one thread, and a program that takes only arrays and is over at once. It keeps the GIL and
        converts nothing, so a call costs a fifth as much."""
        addresses = map(ctypes.byref, (_new_workspace(self._size), self._constants, *map(address, arrays)))
        function = _KEEPING_THE_GIL(self._main)
        function.argtypes = None  # type: ignore[assignment]
        function.kernel = self  # type: ignore[attr-defined]  # Its machine code is unmapped with it.
        return functools.partial(function, *addresses)


def remembered(name: str, compute: Callable[[], Any]) -> Any:
    """Constants that are slow to come by and never change, as JSON beside the machine code."""
    file = _cache_folder() / f"{name}.json"
    return json.loads(_read(file) or _write(file, json.dumps(compute()).encode()))


class _PerThread(threading.local):
    def __init__(self, size: int) -> None:
        self.workspace = _new_workspace(size)


def _new_workspace(size: int) -> Any:
    """Aligned to the cache's lines."""
    memory = np.zeros(size + 16)
    return address(memory[-memory.ctypes.data % 64 // 8 :])


@functools.cache
def lanes() -> int:
    """The doubles in a vector register: 8 with AVX-512, and otherwise 4."""
    return 8 if "+avx512f" in _target()[2] else 4


@functools.cache
def _target() -> tuple[str, str, str]:
    """This processor, or the one in `PINNPOINT_CPU`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if chosen := os.environ.get("PINNPOINT_CPU"):
        return llvm.get_process_triple(), chosen, ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _parsed(text: str) -> Any:
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return module


def _cache_folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return (
        Path(chosen) / "pinnpoint" if chosen else platformdirs.user_cache_path("pinnpoint", appauthor=False)
    )


def _read(file: Path) -> bytes | None:
    """The code, unless it is absent or damaged."""
    try:
        data = file.read_bytes()
    except OSError:
        return None
    digest, code = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
    return code if _digest(file, code) == digest else None


def _write(file: Path, code: bytes) -> bytes:
    staging = file.with_name(uuid.uuid4().hex)
    # With nowhere to write, each start compiles again.
    with contextlib.suppress(OSError):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            staging.write_bytes(_digest(file, code) + code)
            staging.replace(file)
        finally:
            staging.unlink(missing_ok=True)
        _prune(file.parent)
    return code


def _prune(folder: Path) -> None:
    files = [(entry.stat(), entry) for entry in os.scandir(folder) if entry.name.endswith(".o")]
    excess = sum(status.st_size for status, _ in files) - _MOST_CACHED_BYTES
    for status, entry in sorted(files, key=lambda file: file[0].st_mtime):
        if excess <= 0:
            break
        Path(entry).unlink(missing_ok=True)
        excess -= status.st_size


def _digest(file: Path, code: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + code).digest()
