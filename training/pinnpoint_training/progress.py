"""Shows a run's progress on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_SECONDS = 10


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int, float], None]]:
    """Gives a `Run.report`: a bar on a terminal, and a line now and then in a log."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, TextColumn("{task.fields[loss]}"), TimeRemainingColumn(), console=console) as bar:
        task = bar.add_task(label, total=None, loss="")
        logged = time.monotonic()

        def report(step: int, steps: int, loss: float) -> None:
            nonlocal logged
            bar.update(task, completed=step, total=steps, loss=f"loss {loss:.2e}")
            if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                console.print(bar.get_renderable())

        yield report
