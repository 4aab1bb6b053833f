"""`pinnpoint export`."""

import contextlib
from pathlib import Path
from typing import Annotated, cast

import typer

import pinnpoint
from pinnpoint.commands.options import ModelName, Models, Systems
from pinnpoint.errors import PinnpointError
from pinnpoint.export.toolchain import Binaries


def export(
    model: ModelName,
    output: Annotated[
        Path, typer.Option("--output", metavar="FILE", help="NAME.c, which also writes NAME.h, or NAME.fmu.")
    ],
    fmi: Annotated[int, typer.Option("--fmi", min=2, max=3, help="The version of FMI.")] = 3,
    binaries: Annotated[
        Binaries,
        typer.Option(
            "--binaries", help="In an FMU: for this machine, or for Windows, Linux and macOS if that can be."
        ),
    ] = "auto",
    models: Models = None,
    systems: Systems = None,
) -> None:
    """Write a model as C, or as an FMU for co-simulation."""
    from pinnpoint.commands.files import opened
    from pinnpoint.export import files
    from pinnpoint.export.fmu import Version
    from pinnpoint.export.formats import FORMATS

    chosen = next((name for name in FORMATS if output.suffix == f".{name}"), None)
    if chosen is None:
        raise PinnpointError(f"{output} names no format. End it in .c or .fmu.")
    loaded = pinnpoint.load(model, models=models, systems=systems, device="cpu")
    paths = [output, output.with_suffix(".h")] if chosen == "c" else [output]
    try:
        # The files are opened first, so that a wrong path does not cost a build.
        with contextlib.ExitStack() as stack:
            targets = {path.name: stack.enter_context(opened(path)) for path in paths}
            made = files.export(loaded, chosen, output.stem, fmi=cast(Version, fmi), binaries=binaries)
            for name, data in made.items():
                targets[name].write(data)
                targets[name].flush()
    except OSError as error:
        raise PinnpointError(
            f"{' and '.join(map(str, paths))} cannot be written: {error.strerror}."
        ) from error
    print(f"Exported {loaded.reference} to {' and '.join(map(str, paths))}.")
