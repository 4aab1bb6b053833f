"""The Numba loop that multiplies rows' features by shapes in time, in tiles of eight by eight."""

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.simd.calls import call, jit, load_row, new_slots
from pinnpoint.simd.lanes import LANES

SLOTS = ("estimate",)
"""The first slot. The parameters follow, and then their slopes if a derivative is wanted."""
_ESTIMATE, _PARAMETERS = range(2)
_FEATURES, _TILE = range(2)


def tiled(shapes: Array) -> Array:
    """(outputs, features, times) as (outputs, tiles, features, LANES). The last tile overlaps the one
    before it, so that none reaches past the end of a row."""
    points = shapes.shape[2]
    starts = np.minimum(np.arange(0, points, LANES), max(points - LANES, 0))
    times = np.minimum(starts[:, None] + np.arange(LANES), points - 1)
    return np.ascontiguousarray(shapes[:, :, times].transpose(0, 2, 1, 3))


@jit
def run(
    routines: Indices,
    slot_count: int,
    table: Array,
    tiles: Array,
    constants: Array,
    by: int,
    values: Array,
    estimate: Array,
    start: int,
    begin: int,
    end: int,
) -> None:
    """`table` holds the rows of `values` from `start` on, and `tiles` its times from `begin` to `end`."""
    outputs, rows, points = values.shape
    stop, width = start + table.shape[1], end - begin
    slots, spare = new_slots(slot_count), np.empty((LANES, LANES))
    memory, source, target = slots.ctypes.data, np.int64(tiles.ctypes.data), np.int64(values.ctypes.data)
    tile_count, tile_bytes = tiles.shape[1], 8 * LANES * tiles.shape[2]
    for block in range(start, stop, LANES):
        used = min(LANES, stop - block)
        for lane in range(LANES):
            load_row(slots, _PARAMETERS, lane, table, block - start + min(lane, used - 1), by)
        call(routines[_FEATURES], memory, constants.ctypes.data, 0, 0, 0)
        for lane in range(used if by < 0 else 0):
            estimate[block + lane] = slots[_ESTIMATE, lane]
        for output in range(outputs):
            first = source + output * tile_count * tile_bytes
            if width < LANES:
                call(routines[_TILE], memory, first, spare.ctypes.data, LANES, used)
                for lane in range(used):
                    for i in range(width):
                        values[output, block + lane, begin + i] = spare[lane, i]
                continue
            for tile in range(tile_count):
                to = target + 8 * (
                    (output * rows + block) * points + begin + min(tile * LANES, width - LANES)
                )
                call(routines[_TILE], memory, first + tile * tile_bytes, to, points, used)
