"""Starts a real `pinnpoint serve` on loopback, with scratch folders."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx

T = TypeVar("T")
COMMAND = (sys.executable, "-m", "pinnpoint", "serve")


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]
    models: Path
    """The user's models folder, which starts empty."""
    database: str
    log_file: Path

    def log(self) -> str:
        return self.log_file.read_text()


def eventually(condition: Callable[[], T], seconds: float = 60) -> T:
    """The first true result of `condition`. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still untrue after {seconds} s"
        time.sleep(0.05)
    return result


def environment(scratch: Path, env: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's variables, with no setting of the service but scratch folders and `env`."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("PINNPOINT_")},
        "PINNPOINT_PORT": "0",
        "PINNPOINT_MODELS": str(scratch / "models"),
        "PINNPOINT_DATABASE": f"sqlite:///{scratch / 'timings.db'}",
        "PINNPOINT_DRAIN_SECONDS": "0",
        **(env or {}),
    }


@contextlib.contextmanager
def serve(*args: object, env: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Yields once the service is ready. `args` are further options, and `env` further variables."""
    with tempfile.TemporaryDirectory(prefix="pinnpoint-test-") as folder:
        variables = environment(Path(folder), env)
        log_file = Path(folder) / "serve.log"
        with log_file.open("w") as log:
            process = subprocess.Popen(
                [*COMMAND, *map(str, args)], env=variables, stdout=log, stderr=log, start_new_session=True
            )
        server = Server(
            "", process, Path(variables["PINNPOINT_MODELS"]), variables["PINNPOINT_DATABASE"], log_file
        )
        try:
            eventually(lambda: _is_ready(server), seconds=180)
            yield server
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _is_ready(server: Server) -> bool:
    assert server.process.poll() is None, f"the service stopped:\n{server.log()}"
    if not (found := re.search(r"Listening on (http://\S+)", server.log())):
        return False
    server.url = found[1]
    try:
        return httpx.get(f"{server.url}/health/live", timeout=2, trust_env=False).is_success
    except httpx.TransportError:
        return False
