"""Writes a reply as NumPy's NPZ, which `numpy.load` opens without unpickling anything."""

import io
from collections.abc import Iterator

import numpy as np

from pinnpoint.formats import contents
from pinnpoint.prediction import Prediction


def encode(prediction: Prediction) -> Iterator[bytes | memoryview]:
    arrays = contents.flat(prediction)
    arrays["solved_by_odeint"] = np.array(prediction.solved_by_odeint, np.int64)
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    yield buffer.getbuffer()
