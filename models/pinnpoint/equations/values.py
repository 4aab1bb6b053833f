"""Reads the numbers that a user gives for a field."""

from typing import Any

import numpy as np

from pinnpoint.arrays import Column
from pinnpoint.errors import RequestError

_FLOAT = np.dtype(np.float64)
_PLAIN_NUMBERS = {float, int}
_NUMBERS = (float, int, np.floating, np.integer)
_NOT_NUMBERS = (bool, np.timedelta64)


def read_numbers(field: str, value: Any) -> Column:
    """A number, or a flat list of them. Booleans, text, dates and durations are not numbers."""
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype is _FLOAT and len(value):
        return np.ascontiguousarray(value)
    if isinstance(value, list | tuple | range):
        if not set(map(type, value)) <= _PLAIN_NUMBERS:
            value = [read_number(field, item, row) for row, item in enumerate(value)]
        try:
            array = np.array(value, dtype=np.float64)
        except OverflowError:
            array = np.array([read_number(field, item, row) for row, item in enumerate(value)])
    elif hasattr(value, "__array__") and not isinstance(value, np.generic):
        array = np.asarray(value)
        if array.dtype.kind in "mM":
            hint = 'Give plain numbers in its unit, as from dividing durations by np.timedelta64(1, "s").'
            raise RequestError(field, f"holds {array.dtype}, not numbers", hint)
        if array.ndim != 1 or array.dtype.kind not in "fiu" or np.ma.is_masked(value):
            if array.ndim > 1:
                raise RequestError(field, f"has the shape {array.shape}", "Give a number or a flat list.")
            return read_numbers(field, value.tolist() if np.ma.is_masked(value) else array.tolist())
        array = np.ascontiguousarray(array, dtype=np.float64)
    else:
        return read_number(field, value)
    # NumPy strips the unit off a quantity of Pint or Astropy.
    if hasattr(type(value), "units") or hasattr(type(value), "unit"):
        raise RequestError(field, "carries a unit", "Give plain numbers in the unit on the model's card.")
    if not len(array):
        raise RequestError(field, "is an empty list", "Give at least one number, or leave it out.")
    return array


def read_number(field: str, value: Any, row: int | None = None) -> float:
    if not isinstance(value, _NUMBERS) or isinstance(value, _NOT_NUMBERS):
        raise RequestError(field, "is not a number", "Give a finite number.", value, row)
    try:
        return float(value)
    except OverflowError:
        raise RequestError(field, "is not a finite number", "Give a finite number.", value, row) from None
