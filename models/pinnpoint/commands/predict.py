"""`pinnpoint predict`."""

import contextlib
import gc
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import pinnpoint
from pinnpoint.commands.options import DeviceChoice, ModelName, Models, Output, Systems


def predict(
    model: ModelName,
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...",
            help="The fields of a request, such as L=0.5,1 t_end=5 outputs=theta.period format=csv.",
        ),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option("--input", metavar="TABLE", help="CSV or .xlsx, a column a parameter. - is stdin."),
    ] = None,
    output: Output = None,
    models: Models = None,
    systems: Systems = None,
    device: DeviceChoice = "auto",
) -> None:
    """Compute trajectories and measures without a server."""
    # Once loaded, OpenBLAS's threads would spin for a tenth of a second, on the cores that our kernels need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Finding them reads every installed package.
    with _starting():
        from pinnpoint.commands.files import choose_format, read_file, read_signals, written
        from pinnpoint.formats import FORMATS
        from pinnpoint.formats.contents import NO_LABELS
        from pinnpoint.formats.text_fields import merge_fields, read_assignments

        loaded = pinnpoint.load(model, models=models, systems=systems, device=device)
    fields = read_assignments(assignments or (), loaded.system)
    read_signals(fields, loaded.system, output)
    labels = NO_LABELS
    if table:
        from pinnpoint.formats.tables.designs import read_table

        columns, labels = read_table(read_file(table, output), loaded.system)
        fields = merge_fields(fields, columns)
    chosen = choose_format(fields, output)
    with written(output) as file:
        query = loaded.read(fields, loaded.limits)
        with _starting():
            loaded.load(warm=bool(query.gradient))
        prediction = loaded.complete(loaded.draft(query, loaded.limits))
        file.writelines(chosen.encode(prediction, labels))
        if chosen is FORMATS["json"]:
            file.write(b"\n")


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    """Modules and graphs are many objects that stay, so collecting them only slows a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
