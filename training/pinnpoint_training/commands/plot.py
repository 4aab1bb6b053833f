"""`pinnpoint plot`."""

from pathlib import Path
from typing import Annotated

import typer

import pinnpoint
from pinnpoint.commands.options import DeviceChoice, ModelName, Models, Systems


def plot(
    model: ModelName,
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...", help="What to plot, such as L=0.5,1.0 t_end=2 outputs=omega."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ends in .png, .svg or .pdf. By default, NAME.png.")
    ] = None,
    models: Models = None,
    systems: Systems = None,
    device: DeviceChoice = "auto",
) -> None:
    """Plot a published version against odeint, with its loss history."""
    # Matplotlib is slow to import, and `pinnpoint --help` does not need it.
    from pinnpoint.formats.text_fields import read_assignments
    from pinnpoint_training.figures import save
    from pinnpoint_training.validation.plot import plot_version

    loaded = pinnpoint.load(model, models=models, systems=systems, device=device)
    file = output or Path(f"{loaded.name}.png")
    save(plot_version(loaded, read_assignments(assignments or (), loaded.system)), file)
    print(f"Wrote {file}")
