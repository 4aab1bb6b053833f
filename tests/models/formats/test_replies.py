"""Replies are read back by the standard library, pandas and NumPy, and compared bit for bit."""

import io
import json
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest

from pinnpoint.formats import FORMATS, csv_reply, json_reply, npz_reply
from pinnpoint.prediction import Prediction, Verification

MODEL = "demo@20270101.000000-0123456789"
# (rows, times): None is a request without lists. The larger ones cross chunks along each axis.
SHAPES = [(None, 1), (None, 5), (1, 5), (3, 3), (700, 50), (34_000, 1), (None, 34_000), (2, 34_000)]


def prediction_of(rows, times, extras=True):
    """Arbitrary finite bit patterns, so that every length of number and exponent is written."""
    random = np.random.default_rng(0)

    def numbers(*shape):
        values = random.integers(0, 2**64, shape, np.uint64).view(np.float64)
        return np.where(np.isfinite(values), values, -0.0)

    def by_time():
        return numbers(times) if rows is None else numbers(rows, times)

    def by_row():
        return numbers(1).item() if rows is None else numbers(rows)

    verification = Verification({"x": by_time()}, {"x": by_row()}, {"x": by_row()}, 1e-9, 2e-9)
    return Prediction(
        model=MODEL,
        t=numbers(2 * times)[::2],
        trajectories={"x": by_time()},
        error_estimate=by_row(),
        solved_by_odeint=[] if rows is None else list(range(0, rows, 2)),
        gradient={"x": {"k": by_time()}} if extras else {},
        verification=verification if extras else None,
        timings_ms={"surrogate": 0.25},
        rows=rows or 1,
        batch=rows is not None,
        device="cpu",
        parameters={"c": 1.0, "k": by_row()},
    )


def arrays_of(prediction):
    return {
        "t": prediction.t,
        "x": prediction["x"],
        "error_estimate": prediction.error_estimate,
        "gradient.x.k": prediction.gradient["x"]["k"],
        "verification.x": prediction.verification["x"],
        "verification.abs_error.x": prediction.verification.abs_error["x"],
        "verification.rel_error.x": prediction.verification.rel_error["x"],
        "verification.max_abs_error": 1e-9,
        "verification.max_rel_error": 2e-9,
    }


def assert_same_bits(actual, expected):
    actual, expected = np.array(actual, np.float64), np.array(expected, np.float64)
    np.testing.assert_array_equal(actual.view(np.uint64), expected.view(np.uint64), strict=True)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_json_reads_back_to_the_last_bit(shape):
    prediction = prediction_of(*shape)
    reply = json.loads(b"".join(json_reply.encode(prediction)))
    for path, expected in arrays_of(prediction).items():
        value = reply
        for key in path.split("."):
            value = value[key]
        assert_same_bits(value, expected)
    assert (reply["model"], reply["rows"]) == (MODEL, prediction.rows)
    assert reply["solved_by_odeint"] == prediction.solved_by_odeint
    assert reply["timings_ms"] == {"surrogate": 0.25}


def test_json_leaves_out_what_was_not_asked_for():
    reply = json.loads(b"".join(json_reply.encode(prediction_of(None, 3, extras=False))))
    assert list(reply) == ["model", "rows", "t", "x", "error_estimate", "solved_by_odeint", "timings_ms"]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_npz_reads_back_to_the_last_bit_without_pickles(shape):
    prediction = prediction_of(*shape)
    file = io.BytesIO(b"".join(npz_reply.encode(prediction)))
    assert zipfile.ZipFile(file).testzip() is None
    file.seek(0)
    reply = dict(np.load(file, allow_pickle=False))
    for name, expected in arrays_of(prediction).items():
        assert_same_bits(reply[name], expected)
    assert (reply["model"].item(), reply["rows"].item()) == (MODEL, prediction.rows)
    np.testing.assert_array_equal(
        reply["solved_by_odeint"], np.int64(prediction.solved_by_odeint), strict=True
    )


def test_npz_replies_of_one_shape_each_get_their_own_checksums():
    predictions = [prediction_of(3, 50) for _ in range(2)]
    predictions[1].t = predictions[1].t + 1
    replies = [npz_reply.encode(prediction) for prediction in predictions]
    for prediction, reply in zip(predictions, replies, strict=True):
        data = b"".join(reply)
        assert_same_bits(np.load(io.BytesIO(data))["t"], prediction.t)
        archive = zipfile.ZipFile(io.BytesIO(data))
        # zipfile checks only the directory's checksum, but a reader of streams sees only the member's own.
        for entry in archive.infolist():
            (own,) = struct.unpack_from("<I", data, entry.header_offset + 14)
            assert own == zlib.crc32(archive.read(entry))


def test_npz_past_the_32_bit_sizes_of_zip_still_reads_back(monkeypatch):
    prediction = prediction_of(700, 50)
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10_000)  # stands in for gigabytes
        patch.setattr(npz_reply, "frame", npz_reply.frame.__wrapped__)  # The cache does not see that change.
        data = b"".join(npz_reply.encode(prediction))
    assert b"PK\x06\x06" in data[-100:]  # the 64-bit end of the directory
    assert zipfile.ZipFile(io.BytesIO(data)).testzip() is None
    assert_same_bits(np.load(io.BytesIO(data))["verification.x"], prediction.verification["x"])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_csv_has_a_line_for_each_row_and_time_to_the_last_bit(shape):
    prediction = prediction_of(*shape)
    table = pd.read_csv(io.BytesIO(b"".join(csv_reply.encode(prediction))))
    rows, times = prediction.rows, len(prediction.t)
    expected = arrays_of(prediction) | ({"k": prediction.parameters["k"]} if prediction.batch else {})
    assert set(table) == {"row", "solved_by_odeint", "model", *expected}
    for name, value in expected.items():
        spread = np.reshape(value, (-1, 1)) if "error" in name or name == "k" else value
        assert_same_bits(table[name], np.broadcast_to(spread, (rows, times)).ravel())
    np.testing.assert_array_equal(table["row"], np.arange(rows).repeat(times), strict=True)
    assert table["row"][table["solved_by_odeint"]].unique().tolist() == prediction.solved_by_odeint
    assert set(table["model"]) == {MODEL}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("shape", [(None, 1_500_000), (15_000, 100)], ids=str)
def test_a_large_reply_is_written_in_less_memory_than_its_own_array(name, shape):
    prediction = prediction_of(*shape, extras=False)
    prediction.t = prediction.t.copy()
    tracemalloc.start()
    try:
        chunks = FORMATS[name].encode(prediction)
        sizes = [len(chunk) for chunk, _ in zip(chunks, range(4), strict=False)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert max(sizes) < 4 * 2**20
    assert peak < prediction["x"].nbytes
