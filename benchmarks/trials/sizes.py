"""Trials at the service's default limits: the largest requests, and those just past them."""

import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson

from benchmarks.report import Target, duration, megabytes, ratio
from benchmarks.trials.bench import Bench, client, none_of
from benchmarks.trials.load import under_load
from pinnpoint_service.settings import Settings
from tests.service.servers import serve

_PATH = "/v1/pendulum/trajectory"
_VALUES, _BODY_BYTES, _PERIODS, _SOLVER_PERIODS = (
    Settings.model_fields[f"max_{name}"].default
    for name in ("values", "body_bytes", "periods", "solver_periods")
)
_PERIOD_S = 2 * np.pi / np.sqrt(9.81)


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
    targets = []
    with serve() as server, client(server.url) as http:
        status = Path(f"/proc/{server.process.pid}/status")
        for name, body in (replies | work).items():
            status.with_name("clear_refs").write_text("5")  # starts the peak afresh
            before = _peak_memory(status)
            with under_load(server.url, bench.connections, rate=200) as load:
                started = time.perf_counter()
                with http.stream("POST", _PATH, content=body) as reply:
                    size = sum(map(len, reply.iter_raw()))
                seconds = time.perf_counter() - started
            extra = _peak_memory(status) - before
            found = [
                none_of("failed requests", load.failed + (reply.status_code != 200)),
                Target(f"time for its reply of {megabytes(size)}", seconds, duration),
                Target(
                    "99% of small requests within", np.quantile(load.latencies, 0.99), duration, at_most=0.05
                ),
            ]
            if name in replies:
                found.append(Target("extra memory over its reply", extra / size, ratio, at_most=3))
            targets += [target.of(name) for target in found]
    return targets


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
    targets, unclear = [], 0
    with serve() as server, client(server.url) as http:
        http.get(_PATH)
        for name, content in bodies.items():
            started = time.perf_counter()
            reply = http.post(_PATH, content=content)
            targets.append(
                Target(f"{name}: refused in", time.perf_counter() - started, duration, at_most=0.1)
            )
            unclear += not _names_its_limit(reply)
    return [none_of("replies that are not a 4xx naming the limit", unclear), *targets]


def _in_chunks(body: bytes, size: int = 2**20) -> Iterator[bytes]:
    return (body[start : start + size] for start in range(0, len(body), size))


def _names_its_limit(reply: httpx.Response) -> bool:
    return reply.is_client_error and "over the limit of" in reply.json()["error"]["message"]


def _peak_memory(status: Path) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])
