"""Trials at the service's default limits: the largest requests, and those just past them."""

import contextlib
import re
import time
from collections.abc import Callable, Iterable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import orjson

from benchmarks.report import Target, duration, ratio
from benchmarks.trials.bench import Bench, none_of
from benchmarks.trials.load import under_load
from pinnpoint_service.settings import Settings
from tests.service.servers import serve

_PATH = "/v1/pendulum/trajectory"
_VALUES, _BODY_BYTES, _PERIODS, _SOLVER_PERIODS = (
    Settings.model_fields[f"max_{name}"].default
    for name in ("values", "body_bytes", "periods", "solver_periods")
)
_PERIOD_S = 2 * np.pi / np.sqrt(9.81)


class _Reply(NamedTuple):
    status: int
    start: bytes
    size: int
    seconds: float


def _rows(rows: int, **fields: Any) -> bytes:
    return orjson.dumps({"theta0": np.linspace(0.1, 0.5, rows), **fields}, option=orjson.OPT_SERIALIZE_NUMPY)


def _work(periods: int, past: bool, **fields: Any) -> bytes:
    """A row counts one more than its periods."""
    return _rows(periods // 100 + past, t_end=98.999 * _PERIOD_S, **fields)


def _values(past: bool, points: int = 1000, **fields: Any) -> bytes:
    return _rows(_VALUES // points + past, points=points, **fields)


def _body(past: bool) -> bytes:
    return _rows(_BODY_BYTES // 20, points=10).ljust(_BODY_BYTES + past)


def largest(bench: Bench) -> list[Target]:
    """Small requests beside the largest allowed ones, and the memory that those take."""
    replies = {f"most values, as {kind}": _values(False, format=kind) for kind in ("json", "csv", "npz")}
    replies["largest body"] = _body(False)
    work = {
        "most network work": _work(_PERIODS, False),
        "most odeint work": _work(_SOLVER_PERIODS, False, verify=True),
    }
    failed, delays, memory = 0, {}, {}
    with serve() as server:
        status = Path(f"/proc/{server.process.pid}/status")
        for name, body in (replies | work).items():
            status.with_name("clear_refs").write_text("5")  # starts the peak afresh
            before = _peak_memory(status)
            with under_load(server.url, bench.connections, rate=200) as load:
                reply = _post(server.url, body)
            failed += load.failed + (reply.status != 200)
            delays[name] = float(np.quantile(load.latencies, 0.99))
            if name in replies:
                memory[name] = (_peak_memory(status) - before) / reply.size
    return [
        none_of("failed requests", failed),
        _worst("99% of small requests, beside the worst kind", delays, duration, 0.05),
        _worst("extra memory over the reply, for the worst kind", memory, ratio, 3),
    ]


def limits(_bench: Bench) -> list[Target]:
    """Just past each limit."""
    body = _body(True)
    bodies: dict[str, bytes | Iterable[bytes]] = {
        "body": body,
        "chunked body": _in_chunks(body),
        "values, by rows": _values(True),
        "values, by points": orjson.dumps({"points": _VALUES + 1}),
        "network work": _work(_PERIODS, True),
        "odeint work": _work(_SOLVER_PERIODS, True, verify=True),
    }
    with serve() as server:
        _post(server.url, b"{}")
        replies = {name: _post(server.url, content) for name, content in bodies.items()}
    seconds = {name: reply.seconds for name, reply in replies.items()}
    return [
        none_of(
            "replies that are no 4xx naming the limit", sum(not _names_its_limit(r) for r in replies.values())
        ),
        _worst("slowest refusal", seconds, duration, 0.1),
    ]


def _worst(what: str, found: dict[str, float], show: Callable[[float], str], at_most: float) -> Target:
    each = "; ".join(f"{name}: {show(value)}" for name, value in found.items())
    return Target(what, max(found.values()), show, at_most=at_most, culprit=each)


def _in_chunks(body: bytes, size: int = 2**20) -> Iterator[bytes]:
    return (body[start : start + size] for start in range(0, len(body), size))


def _names_its_limit(reply: _Reply) -> bool:
    return 400 <= reply.status < 500 and b"over the limit of" in reply.start


def _post(url: str, body: bytes | Iterable[bytes]) -> _Reply:
    """With http.client, since httpx spends longer copying a large body than the service does refusing it."""
    started = time.perf_counter()
    with contextlib.closing(HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        connection.request("POST", _PATH, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        start = reply.read(2**10)
        size = len(start) + sum(map(len, iter(lambda: reply.read(2**20), b"")))
    return _Reply(reply.status, start, size, time.perf_counter() - started)


def _peak_memory(status: Path) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])
