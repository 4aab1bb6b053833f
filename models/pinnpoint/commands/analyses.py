"""`pinnpoint study`, `pinnpoint fit` and `pinnpoint optimize`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import pinnpoint
from pinnpoint.commands.options import DeviceChoice, ModelName, Models, Output, Systems


def _fields(example: str) -> Any:
    return typer.Argument(metavar="[NAME=VALUE]...", help=f"The fields of a request, such as {example}")


_Request = Annotated[
    Path | None, typer.Option("--input", metavar="FILE", help="Further fields, as JSON. - is stdin.")
]


def study(
    model: ModelName,
    assignments: Annotated[
        list[str] | None,
        _fields("L.normal=1,0.01 t_end=5 outputs=theta.period require.theta.period=2,2.2 sensitivity=true"),
    ] = None,
    file: _Request = None,
    output: Output = None,
    models: Models = None,
    systems: Systems = None,
    device: DeviceChoice = "auto",
) -> None:
    """Find how uncertain values spread into the outputs."""
    _run(
        "study",
        pinnpoint.load(model, models=models, systems=systems, device=device),
        assignments,
        file,
        output,
    )


def fit(
    model: ModelName,
    assignments: Annotated[
        list[str] | None, _fields("FILE vary=L,b,theta0,omega0 columns=t,theta t_end=15")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--input", metavar="FILE", help="The measurements: text, .xlsx or JSON. - is stdin."),
    ] = None,
    output: Output = None,
    models: Models = None,
    systems: Systems = None,
    device: DeviceChoice = "auto",
) -> None:
    """Find the parameters that explain a measurement."""
    if assignments and not file and "=" not in assignments[0]:
        file, assignments = Path(assignments[0]), assignments[1:]
    _run(
        "fit", pinnpoint.load(model, models=models, systems=systems, device=device), assignments, file, output
    )


def optimize(
    model: ModelName,
    assignments: Annotated[
        list[str] | None, _fields("vary.k=500,4000 vary.c=10,300 minimize=x1.rms require.x2.peak=,0.1")
    ] = None,
    file: _Request = None,
    output: Output = None,
    models: Models = None,
    systems: Systems = None,
    device: DeviceChoice = "auto",
) -> None:
    """Find the design with the least or the largest measure."""
    _run(
        "optimize",
        pinnpoint.load(model, models=models, systems=systems, device=device),
        assignments,
        file,
        output,
    )


def _run(
    name: str,
    model: "pinnpoint.Model",
    assignments: list[str] | None,
    source: Path | None,
    output: Path | None,
) -> None:
    """A terminal gets a summary, and a file or a pipe the whole reply."""
    from rich.console import Console
    from rich.progress import Progress

    from pinnpoint.analyses import analyse
    from pinnpoint.analyses.runs import Run
    from pinnpoint.commands.files import choose_format, read_file, read_signals, written
    from pinnpoint.formats import FORMATS, analyses
    from pinnpoint.formats.json_body import read_json
    from pinnpoint.formats.text_fields import merge_fields, pairs_of

    fields = analyses.read_fields(pairs_of(assignments or ()), model.system)
    read_signals(fields, model.system, output)
    if source:
        data = read_file(source, output)
        is_json = name != "fit" or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        fields = (
            merge_fields(fields, read_json(data))
            if is_json
            else analyses.with_file(fields, data, model.system)
        )
    summarised = sys.stdout.isatty() and not output and "format" not in fields
    chosen, console = choose_format(fields, output), Console(stderr=True)
    with written(output) as file:
        with Progress(
            console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task(name, total=1)
            result = analyse(
                name, Run(model, progress=lambda share: bar.update(task, completed=share)), fields
            )
        file.writelines([repr(result).encode()] if summarised else analyses.encode(result, chosen))
        if chosen is FORMATS["json"]:
            file.write(b"\n")
    if output:
        print(result)
    elif not summarised:
        for caveat in result.warnings:
            print(f"Warning: {caveat.message}", file=sys.stderr)
