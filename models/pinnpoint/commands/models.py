"""`pinnpoint models`."""

from pinnpoint.commands.options import Models, Systems


def models(models: Models = None, systems: Systems = None) -> None:
    """List the shipped models and your own, the newest version of each first."""
    from rich.console import Console
    from rich.table import Column, Table

    from pinnpoint.equations.loading import load_systems
    from pinnpoint.store.catalog import Catalog

    catalog = Catalog(models, load_systems(systems), "cpu")
    catalog.refresh()
    table = Table(Column("model", no_wrap=True), "system", "from", "tolerance", "worst error", box=None)
    for versions in catalog.versions.values():
        for model in versions:
            stored, error = model.checkpoint, model.manifest.error if model.manifest else None
            table.add_row(
                model.reference,
                model.system.name,
                "the equation" if stored is None else "shipped" if stored.shipped else "yours",
                f"{model.tolerance:.2g}",
                f"{error.worst:.1e}" if error else "",
                style=None if model is versions[0] else "dim",
            )
    # References are meant to be copied, so they are never shortened to fit.
    Console(width=200, markup=False).print(table)
    for problem in catalog.problems.values():
        print(f"Skipped: {problem}")
