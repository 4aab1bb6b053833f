"""Trains a window network: the flow of the equation over one short window, from any state in a box.

It is `gauss_newton` on one collocation interval from random starts. The window is halved while the units
allowed are too few, and the threshold is tightened if validation fails.
"""

import numpy as np
from pydantic import Field

from pinnpoint.codegen.graph import needed
from pinnpoint.engines.windows.architecture import WindowArchitecture
from pinnpoint.engines.windows.reduction import to_powers
from pinnpoint.equations.breakpoints import concealed
from pinnpoint_training.errors import TrainingError, wrong_key
from pinnpoint_training.methods import Expectation, Trained, symbolic
from pinnpoint_training.methods.gauss_newton import Learner, Samples
from pinnpoint_training.methods.windows.inputs import allowed_units, choose_inputs
from pinnpoint_training.methods.windows.starts import draw_starts
from pinnpoint_training.methods.windows.timescales import damping, natural_window
from pinnpoint_training.recipes.recipe import Table
from pinnpoint_training.recipes.run import Run
from pinnpoint_training.validation.payoff import WRITE

_HALVINGS, _ATTEMPTS = 3, 3
_FINEST, _USUAL_SECONDS = 2e-16, 20
_SECOND_ORDER = "a window network learns only coordinates, with no first-order states and no signals"


class Network(Table):
    window: float | None = Field(None, gt=0)
    """In scaled time. Left out, it is chosen from the equation, and halved while `units` are too few."""
    coefficients: int = Field(10, ge=2, le=24)
    units: int = Field(900, ge=1, le=3000)
    """The most that the hidden layer may grow to."""
    nodes: int = Field(6, ge=2, le=16)
    sweeps: int = Field(3, ge=3, le=16)


class Optimiser(Table):
    threshold: float | None = Field(None, gt=0)
    """What a unit must take off one window's relative error. Left out, it follows from the tolerance."""
    inside: float = Field(10, ge=1)
    """How much looser an error may be that has vanished again by the end of its window."""
    memory: float = Field(0, ge=0)
    """How much less accuracy is spent where damping makes errors fade, for a unit of scaled damping."""


class Options(Table):
    network: Network
    optimiser: Optimiser


def check(run: Run, options: Options) -> None:
    if run.system.states or run.system.signals:
        raise wrong_key("method", f'{_SECOND_ORDER}. Give "box" for {run.system.name}.')


def expect(run: Run, options: Options) -> Expectation:
    """Raises a TrainingError that says why, if no network is to be expected."""
    system = run.system
    if system.states or system.signals:
        raise TrainingError(_SECOND_ORDER)
    if concealed(system.equation).switches:
        raise TrainingError("its estimate cannot vouch for a window that holds a jump")
    starts, count = draw_starts(run, _mirrored(run)), len(system.coordinates)
    windows = starts.span / natural_window(system, starts)
    work = _work(run, options.network, windows, _usual_units(run))
    return Expectation(f"a network of about {windows:,.0f} windows", _USUAL_SECONDS * count, work)


def _work(run: Run, network: Network, windows: float, state_units: int) -> float:
    """For a row: in each window the layer of the state's units, and the estimate at its Gauss points."""
    system, count = run.system, len(run.system.coordinates)
    node = (3 * len(needed(system.equation.rates)) + 60 * count) / (3 if system.equation.is_linear else 1)
    return (
        windows * (state_units * network.coefficients * count + network.nodes * node)
        + 2 * WRITE * count * system.points
    )


def _usual_units(run: Run) -> int:
    count = len(run.system.coordinates)
    return 2 * count if run.system.equation.is_linear else 60 * count**2


def _mirrored(run: Run) -> tuple[str, ...]:
    # With a scaling, the parameters enter only through its groups, which have no sign to mirror.
    system = run.system
    return symbolic.odd_symmetry(
        system, [] if system.scaling else symbolic.used_parameters(system, run.domain.free)
    )


def train(run: Run, options: Options) -> Trained:
    network, optimiser = options.network, options.optimiser
    system, losses = run.system, list[float]()
    mirrored = _mirrored(run)
    starts = draw_starts(run, mirrored)
    importance = 1 / (starts.size * (1 + optimiser.memory * damping(system, starts)))
    longest = network.window or natural_window(system, starts)
    for halvings in range(1 if network.window else 1 + _HALVINGS):
        window = longest / 2**halvings
        if halvings and _work(run, network, starts.span / window, _usual_units(run)) > run.most_work:
            raise TrainingError(
                "Nothing is published: its windows would have to be too short to save any work."
            )
        wanted = optimiser.threshold or run.recipe.tolerance * 5e-3 * window / starts.span
        threshold = max(wanted / 30**run.attempt, _FINEST)
        # The first two coefficients set the state that the next window starts from, so their errors add
        # up. The estimate's Gauss points would mistake an error in the highest ones for one in those two.
        loose = range(2, 2 * network.nodes - 2)
        thresholds = [
            threshold * (optimiser.inside if k in loose else 1) for k in range(network.coefficients)
        ]
        state_inputs, row_inputs, values = choose_inputs(run, starts, window, mirrored)
        inputs = state_inputs + row_inputs
        learner = Learner(run, inputs, thresholds, losses, allowed_units(system, inputs, mirrored))
        samples = Samples(values, importance, starts.t, window / starts.rate, starts.state, starts.parameters)
        if converged := learner.learn(samples, network.units):
            break
    architecture = WindowArchitecture(
        window=window,
        state_inputs=state_inputs,
        row_inputs=row_inputs,
        nodes=network.nodes,
        sweeps=network.sweeps,
        resolution=threshold,
    )
    weights = learner.weights.cpu().numpy() @ to_powers(network.coefficients)
    return Trained(
        architecture.model_dump(),
        {"units": np.array(learner.units, np.int16), "weights": weights},
        {"loss": np.array(losses)},
        can_grow=converged and threshold > _FINEST and run.attempt + 1 < _ATTEMPTS,
        work=_work(
            run, network, starts.span / window, len({unit[: len(state_inputs)] for unit in learner.units})
        )
        + np.count_nonzero(weights),
    )
