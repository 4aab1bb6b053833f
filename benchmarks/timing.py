"""Times several calls in turn, so that a slow spell of the machine falls on all of them."""

import math
import time
from collections.abc import Callable, Sequence

_SHORTEST_TURN = 0.01


def once(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def in_turn(calls: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each call's seconds in its best turn. A first call, not counted, takes any compilation."""
    repeats = []
    for call in calls:
        first = once(call)
        repeats.append(math.ceil(_SHORTEST_TURN / first))
    best = [math.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            seconds = sum(once(call) for _ in range(repeats[i])) / repeats[i]
            best[i], repeats[i] = min(best[i], seconds), math.ceil(_SHORTEST_TURN / seconds)
    return best
