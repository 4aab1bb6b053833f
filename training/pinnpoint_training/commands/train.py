"""`pinnpoint train`."""

import math
import time
from typing import TYPE_CHECKING, Annotated

import typer

from pinnpoint.commands.options import DeviceChoice, Models, Systems

if TYPE_CHECKING:
    from pinnpoint.store.checkpoint import Checkpoint


def train(
    recipe: Annotated[str, typer.Argument(help="A shipped name, a TOML file, or a system in --systems.")],
    models: Models = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**63 - 1, help="Instead of the recipe's.")] = None,
    device: DeviceChoice = "auto",
    systems: Systems = None,
    budget: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=1e6,
            metavar="SECONDS",
            help="For all of it. 180 for a system's name, and none for a recipe.",
        ),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(min=1e-12, max=0.1, help="Instead of the recipe's, or of 1e-6.")
    ] = None,
) -> None:
    """Train a model on its equation's residual, measure its error and publish a version."""
    started = time.monotonic()
    # `pinnpoint --help` imports this module, and need not wait for SciPy.
    from pinnpoint.equations.loading import load_systems
    from pinnpoint.store.checkpoint import Checkpoint, models_folder
    from pinnpoint_training.errors import NoGainError, RecipeError
    from pinnpoint_training.pipeline import BUDGET, train_and_publish
    from pinnpoint_training.progress import progress_bar
    from pinnpoint_training.recipes import find_recipe
    from pinnpoint_training.recipes.budget import Meter

    if any(value is not None and math.isnan(value) for value in (budget, tolerance)):
        raise RecipeError("--budget and --tolerance must be numbers, unlike nan.")
    known, given = load_systems(systems), {"seed": seed, "tolerance": tolerance}
    chosen = find_recipe(recipe, known).model_copy(update={k: v for k, v in given.items() if v is not None})
    meter = Meter(budget or (BUDGET if chosen.method == "auto" else math.inf), started)
    with progress_bar(chosen.name) as bar:
        try:
            published: Checkpoint | NoGainError = train_and_publish(
                chosen, models_folder(models), known, device, bar, meter
            )
        except NoGainError as verdict:
            published = verdict
    if isinstance(published, Checkpoint):
        _describe(published)
    else:
        print(published)


def _describe(published: "Checkpoint") -> None:
    manifest, error, payoff = published.manifest, published.manifest.error, published.manifest.payoff
    assert error is not None
    assert payoff is not None
    print(f"Published {manifest.reference} in {published.folder}")
    print(
        f"Trained in {manifest.training_seconds:.1f} s. Error on {error.rows} fresh rows over "
        f"{error.horizon}: median {error.median:.1e}, worst {error.worst:.1e}; "
        f"{error.solved_by_odeint:.1%} go to the solvers."
    )
    undecided, doubt = error.undecided, error.reference_error
    print(
        f"The estimate covered the difference from odeint on {error.coverage:.1%} of the rows."
        + (f" On a further {undecided:.1%} odeint, good to {doubt:.0e}, cannot tell." if undecided else "")
    )
    paid = (
        f"Training has paid after {payoff.rows_to_pay:,} rows." if payoff.rows_to_pay else "It saves no time."
    )
    solver = "odeint" if payoff.solver == "odeint" else "the integrator"
    print(
        f"A row takes {payoff.microseconds:,g} µs, and {payoff.solver_microseconds:,g} µs by {solver}. {paid}"
    )
    if payoff.tolerance > manifest.tolerance:
        print(
            f"That is for requests with tolerance={payoff.tolerance:g}. At the default of "
            f"{manifest.tolerance:g}, the solvers still answer."
        )
