"""Names for the array types that the package passes around."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Column: TypeAlias = float | Array
"""One number shared by all rows, or one for each row."""
Columns: TypeAlias = Mapping[str, Column]
Tensors: TypeAlias = Mapping[str, NDArray[Any]]


def take_rows(columns: Columns, rows: Indices | slice) -> dict[str, Column]:
    return {name: c[rows] if isinstance(c, np.ndarray) else c for name, c in columns.items()}


def at_row(column: Column, row: int) -> float:
    return float(column[row] if isinstance(column, np.ndarray) else column)


def highest(values: Array) -> float:
    """NaN if any is. On a short array, `max` takes five times as long."""
    found: float = values.item(0 if len(values) == 1 else values.argmax())
    return found
