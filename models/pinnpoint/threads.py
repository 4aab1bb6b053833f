"""Spreads a large batch over the cores that this process may use."""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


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
    return max(1, int(os.environ.get("PINNPOINT_THREADS") or available_cores()))


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # A forked child inherits a pool but not its threads, so each process has its own.
    return ThreadPoolExecutor(threads, thread_name_prefix="pinnpoint")


def for_row_ranges(work: Callable[[int, int], object], rows: int, seconds: float) -> None:
    """Calls `work(start, stop)` over all rows. It must release the GIL to gain from threads.

    `seconds` is a rough guess at the whole job, which stays on this thread if it is short.
    """
    if seconds < 5e-4 or rows < 16 or (threads := thread_count()) == 1:
        work(0, rows)
        return
    # Several ranges for each thread even out rows of different lengths.
    ranges = threads * min(8, math.ceil(seconds / threads / 2e-3))
    size = 8 * math.ceil(rows / ranges / 8)
    pool = _pool(threads, os.getpid())
    for job in [pool.submit(work, start, min(start + size, rows)) for start in range(0, rows, size)]:
        job.result()
