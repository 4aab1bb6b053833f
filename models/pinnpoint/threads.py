"""Spreads a large batch over the cores that this process may use."""

import collections
import ctypes
import functools
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pinnpoint.errors import PinnpointError, StoppedError

_MOST_ROWS = 16_384
"""In one range, so that its scratch arrays stay small and in the cache."""
_MOST_SECONDS = 0.05
"""For one range, so that work which nobody waits for ends soon."""
T = TypeVar("T")


class Stop:
    """Set from any thread, it ends a query's work with a StoppedError. Kernels read the flag at `address`."""

    def __init__(self) -> None:
        self._flag = ctypes.c_int64()
        self.address = ctypes.byref(self._flag)

    def set(self) -> None:
        self._flag.value = 1

    def check(self) -> None:
        if self._flag.value:
            raise StoppedError("The work was stopped, since nobody waits for it.")


def available_cores(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The cores that this process may run on, or its container's share if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, quota_file.read_text().split())
    except (OSError, ValueError):  # no container, or no limit
        return cores
    return max(1, min(cores, math.ceil(quota / period)))


def thread_count() -> int:
    """`PINNPOINT_THREADS`, or else every available core."""
    chosen = os.environ.get("PINNPOINT_THREADS") or str(available_cores())
    if not chosen.strip().isdecimal() or int(chosen) < 1:
        raise PinnpointError(
            f"PINNPOINT_THREADS={chosen!r} is not a number of threads. Give 1 or more, or unset it."
        )
    return int(chosen)


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # A forked child inherits a pool but not its threads, so each process has its own.
    return ThreadPoolExecutor(threads - 1, thread_name_prefix="pinnpoint")


def for_row_ranges(
    work: Callable[[int, int], object], rows: int, seconds: float, stop: Stop | None = None
) -> None:
    """Calls `work(start, end)` over all rows. It must release the GIL to gain from threads.

    `seconds` is a rough guess at the whole job, which stays on this thread if it is short.
    """
    threads = 1 if seconds < 5e-4 or rows < 16 else thread_count()
    # Several ranges for each thread even out rows of different lengths.
    ranges = 1 if threads == 1 else threads * min(16, math.ceil(seconds / threads / 1e-3))
    size = min(16 * math.ceil(rows / max(ranges, seconds / _MOST_SECONDS) / 16), _MOST_ROWS)
    starts = iter(range(0, rows, size))

    def drain() -> None:
        for start in starts:
            if stop:
                stop.check()
            try:
                work(start, min(start + size, rows))
            except BaseException:
                collections.deque(starts, maxlen=0)
                raise

    # The caller works too, so a small batch never waits for a pool that a large one has filled.
    helpers = [_pool(threads, os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        collections.deque(starts, maxlen=0)
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def interruptibly(work: Callable[[], T], stop: Stop) -> T:
    """Python hears Ctrl-C only on its main thread, and not while a kernel runs there. So that thread leaves
    the work to another, and stops it when interrupted."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    with ThreadPoolExecutor(1, thread_name_prefix="pinnpoint") as other:
        try:
            return other.submit(work).result()
        except KeyboardInterrupt:
            stop.set()
            raise
