"""The Numba loop that takes rows through a kernel's routines, eight at a time. It knows no physics."""

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.networks.windows.layout import LONG_ROW
from pinnpoint.simd.calls import call, jit, load_row, new_slots
from pinnpoint.simd.lanes import LANES

SLOTS = ("t_last", "pace", "position error", "state error")
"""The first slots. The parameters follow, and then their slopes if a derivative is wanted."""
_T_LAST, _PACE, _POSITION_ERROR, _STATE_ERROR, _PARAMETERS = range(5)
_START, _STEP, _CAREFUL_STEP, _FINISH, _OUTPUTS = range(5)
_CHUNK, _CLASSES = 1024, 256


@jit
def run(
    routines: Indices,
    slot_count: int,
    table: Array,
    t: Array,
    outputs: Indices,
    by: int,
    values: Array,
    estimate: Array,
    start: int,
    careful: bool,
) -> None:
    """`table` holds the rows of `values` from `start` on."""
    rows, points = values.shape[1], len(t)
    slots = new_slots(slot_count)
    times = np.full(points + LANES, np.inf)
    for i in range(points):
        times[i] = t[i]
    t_last = t[-1]
    error_slot = _POSITION_ERROR
    for output in outputs:
        if 2 * output >= len(routines) - _OUTPUTS:
            error_slot = _STATE_ERROR
    for lane in range(LANES):
        slots[_T_LAST, lane] = t_last
    memory, source, target = slots.ctypes.data, times.ctypes.data, np.int64(values.ctypes.data)
    cursors = np.zeros(LANES, np.int64)

    for first in range(0, table.shape[1], _CHUNK):
        order = _alike_together(table[-1], first, min(first + _CHUNK, table.shape[1]))
        for block in range(0, len(order), LANES):
            used = min(LANES, len(order) - block)
            for lane in range(LANES):
                load_row(slots, _PARAMETERS, lane, table, order[block + min(lane, used - 1)], by)
            call(routines[_START], memory, 0, 0, 0, 0)
            longest = 0.0
            for lane in range(used):
                cursors[lane] = 0
                longest = max(longest, t_last * slots[_PACE, lane])
            for window in range(1, int(longest) + 2):
                call(routines[_CAREFUL_STEP if careful or longest > LONG_ROW else _STEP], memory, 0, 0, 0, 0)
                for lane in range(used):
                    cursor = cursors[lane]
                    if times[cursor] * slots[_PACE, lane] < window:
                        for i in range(len(outputs)):
                            to = target + 8 * points * (i * rows + start + order[block + lane])
                            routine = routines[_OUTPUTS + outputs[i]]
                            cursors[lane] = call(
                                routine, np.int64(memory) + 8 * lane, source, to, cursor, points
                            )
            if by < 0:
                call(routines[_FINISH], memory, 0, 0, 0, 0)
                for lane in range(used):
                    finished = cursors[lane] == points
                    estimate[start + order[block + lane]] = slots[error_slot, lane] if finished else np.nan


@jit
def _alike_together(spans: Array, start: int, stop: int) -> Indices:
    """The rows, roughly sorted by length, since a block takes as long as its longest row."""
    order = np.arange(start, stop)
    if stop - start <= LANES:
        return order
    # The leading bits of a float are its logarithm: here sixteen classes to each doubling.
    classes = spans[start:stop].view(np.int64) >> 48
    top = classes.max()
    places = np.zeros(_CLASSES + 1, np.int64)
    for i in range(len(classes)):
        classes[i] = top - max(classes[i], top - _CLASSES + 1)
        places[classes[i] + 1] += 1
    for i in range(_CLASSES):
        places[i + 1] += places[i]
    for i in range(len(classes)):
        order[places[classes[i]]] = start + i
        places[classes[i]] += 1
    return order
