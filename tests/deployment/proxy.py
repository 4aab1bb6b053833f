"""A real nginx with deploy/nginx.conf. Only its addresses are changed, from Docker's to loopback."""

import contextlib
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.deployment.programs import ROOT, free_port, program
from tests.service.servers import eventually


@dataclass
class Proxy:
    url: str
    log_file: Path
    """Both of its output streams."""


@contextlib.contextmanager
def running_proxy(*replicas: str) -> Iterator[Proxy]:
    address = f"127.0.0.1:{free_port()}"
    servers = "".join(rf"server {url.removeprefix('http://')} \1;" for url in replicas)
    changes = {
        r"listen 8080;": f"listen {address};",
        r"resolver .*\s+server service:8000 resolve (.*);": servers,
    }
    text = (ROOT / "deploy" / "nginx.conf").read_text()
    for pattern, replacement in changes.items():
        text, count = re.subn(pattern, replacement, text)
        assert count == 1, pattern
    with tempfile.TemporaryDirectory(prefix="pinnpoint-nginx-") as name:
        folder = Path(name)
        (folder / "nginx.conf").write_text(text)
        proxy = Proxy(f"http://{address}", folder / "log")
        command = [program("nginx"), "-p", name, "-e", "stderr", "-c", "nginx.conf"]
        with proxy.log_file.open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            eventually(lambda: _listens(process, proxy))
            yield proxy
        finally:
            process.terminate()
            process.wait()


def _listens(process: subprocess.Popen[bytes], proxy: Proxy) -> bool:
    assert process.poll() is None, proxy.log_file.read_text()
    try:
        httpx.get(f"{proxy.url}/health/live", trust_env=False)
    except httpx.TransportError:
        return False
    return True
