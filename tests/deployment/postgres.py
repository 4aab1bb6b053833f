"""A real PostgreSQL on loopback, in a scratch folder, that can be stopped and frozen."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import psycopg

from tests.deployment.programs import free_port, program
from tests.service.servers import eventually

_SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_wal_size=4GB")


class Postgres:
    def __init__(self, folder: Path, password: str) -> None:
        self.port, self.password = free_port(), password
        self.url = f"postgresql://pinnpoint:{password}@127.0.0.1:{self.port}/postgres"
        self.log_file = folder / "log"
        self._data = folder / "data"
        self._process: subprocess.Popen[bytes] | None = None
        self._run: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._run["user"] = "nobody"
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(password)
        options = ["--username=pinnpoint", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        command = [program("initdb"), "--no-sync", "--no-locale", *options, str(self._data)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._run)

    def new_database(self) -> str:
        """The URL of an empty schema, which is far quicker to make and delete than a database."""
        name = f"log_{secrets.token_hex(4)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def start(self) -> None:
        command = [program("postgres"), "-D", str(self._data), f"--port={self.port}"]
        with self.log_file.open("a") as log:
            self._process = subprocess.Popen(
                command + [f"--{setting}" for setting in _SETTINGS], stderr=log, **self._run
            )
        eventually(self._answers)

    def stop(self) -> None:
        """Cuts off its clients, in mid-transaction if need be."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait()

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Connections stay open and new ones are taken, but nothing is answered."""
        self._signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal_all(signal.SIGCONT)

    def _signal_all(self, number: int) -> None:
        assert self._process
        self._process.send_signal(number)
        for backend in psutil.Process(self._process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                backend.send_signal(number)

    def _answers(self) -> bool:
        assert self._process
        assert self._process.poll() is None, self.log_file.read_text()
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@contextlib.contextmanager
def running_postgres(password: str | None = None) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="pinnpoint-postgres-") as folder:
        server = Postgres(Path(folder), password or secrets.token_hex(12))
        try:
            server.start()
            yield server
        finally:
            server.stop()
