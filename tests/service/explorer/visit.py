"""Uses the explorer as a person does, and notes everything that the browser does meanwhile."""

from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Page, expect

REFUSED = "Failed to load resource: the server responded with a status of"


class Visit:
    def __init__(self, page: Page, home: str) -> None:
        self.page, self.home = page, home
        self.urls: list[str] = []
        self.errors: list[str] = []
        page.on("request", lambda request: self.urls.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("dialog", lambda dialog: (self.errors.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type in ("error", "warning") and self.errors.append(line.text))

    def go(self, **state) -> None:
        self.page.goto(f"{self.home}#{urlencode(state)}")

    def open(self, **state) -> None:
        """Goes to an address and waits for its plot."""
        self.page.evaluate("document.querySelector('#readout')?.replaceChildren()")
        self.go(**state)
        self.drawn()

    def drawn(self) -> None:
        expect(self.page.locator("#readout .tile")).to_have_count(4)

    def redraws(self, action) -> None:
        """Runs `action`, and waits for the answer that it leads to."""
        self.page.evaluate("document.querySelector('#readout').replaceChildren()")
        action()
        self.drawn()

    def type(self, name: str, text: str) -> None:
        box = self.page.locator(f"#value-{name}")
        box.fill(text)
        box.press("Enter")

    def curves(self, chart: str = "upper") -> list[dict]:
        """What Plotly has drawn, once the frame in which it was asked to has passed."""
        drawn = self.page.evaluate(
            """async (chart) => {
              await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
              return document.querySelector(`#${chart} .plot`).data.map(({ name, x, y }) => ({ name, x, y }));
            }""",
            chart,
        )
        return [curve | {"y": np.array(curve["y"], float)} for curve in drawn]

    def tile(self, label: str):
        return self.page.locator(".tile:visible").filter(has=self.page.get_by_text(label, exact=True))

    def excuse(self, status: int) -> None:
        """Chromium itself logs every reply that is a refusal, also one that the test asked for."""
        self.errors[:] = [text for text in self.errors if not text.startswith(f"{REFUSED} {status}")]

    def check_clean(self) -> None:
        assert self.errors == []
        assert [url for url in self.urls if not url.startswith((self.home, "blob:", "data:"))] == []
