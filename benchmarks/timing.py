"""Times several calls in turn, so that a slow spell of the machine falls on all of them."""

import math
import time
from collections.abc import Callable, Sequence

_SHORTEST_TURN = 0.015
_ENOUGH_SECONDS = 1.5


def once(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def in_turn(calls: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each call's best time, which leaves out any compilation in the first.

    A quick call is repeated within its turn. A slow one, whose time is steadier, skips the later rounds.
    """
    best = [once(call) for call in calls]
    for turn in range(rounds):
        for i, call in enumerate(calls):
            if turn * best[i] < _ENOUGH_SECONDS:
                repeats = math.ceil(_SHORTEST_TURN / best[i])
                best[i] = min(best[i], *(once(call) for _ in range(repeats)))
    return best
