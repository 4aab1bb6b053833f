"""Starts the Chromium on PATH."""

import contextlib
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

from tests.deployment.programs import program


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    path, arguments = program("chromium"), ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=path, args=arguments) as browser:
        yield browser
