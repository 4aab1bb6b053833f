"""The reference: SciPy's `odeint` (LSODA), one row at a time. It never returns a failed solve.

It answers stiff rows, and those that nothing else can vouch for, and it cross-checks the other engines.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.codegen.graph import NUMPY, evaluate
from pinnpoint.engines.odeint.callbacks import compiled
from pinnpoint.engines.odeint.regrowth import Instability, instability
from pinnpoint.engines.odeint.stretches import Row
from pinnpoint.engines.outcome import LOST, RELATIVE, Outcome, UnreachedError
from pinnpoint.equations.breakpoints import in_time
from pinnpoint.equations.equation import Equation
from pinnpoint.equations.noise import Noise
from pinnpoint.equations.signals import segments
from pinnpoint.equations.system import System
from pinnpoint.threads import Stop

TOLERANCE = 1e-13
"""Close to the least that LSODA accepts."""
_LOOSER = ((10, 1e-13), (30, -1e-13))
"""Times the tolerance, each with a relative nudge to the initial state, without which a balance would hold in
all."""
_MARGIN = 3.0
_FAR_LOOSER, _FAR_MARGIN = 100, 0.5
"""Far from the limit of rounding, one solve is enough. It is some fifty times worse, at half the steps."""
_FIRST_GUESS, _RESIZINGS, _BALANCE_PERIODS = 1e-6, 40, 1000
_MOST_MARKS = 2000
_GRADED = np.geomspace(1e-9, 1, 28)
_FLOATS = SimpleNamespace(maximum=max, where=lambda condition, yes, no: yes if condition else no)


@dataclass(frozen=True)
class Solution:
    values: Array
    """(1 + derivatives, outputs, times), with the times in the order asked for."""
    scales: Array
    """(outputs,): what errors are relative to."""
    estimate: Array | None
    """(1 + derivatives, outputs): the solve's own relative error."""
    steps: int

    def of(self, outputs: Sequence[int]) -> "Solution":
        estimate = None if self.estimate is None else self.estimate[:, outputs]
        return Solution(self.values[:, outputs], self.scales[outputs], estimate, self.steps)


def solve(
    system: System,
    parameters: Mapping[str, float],
    t: Array,
    *,
    signals: Array | None = None,
    gradient: Sequence[str] = (),
    estimate: bool = False,
    scale_floor: float = 0.0,
    tolerance: float = TOLERANCE,
    row: int | None = None,
    stop: Stop | None = None,
) -> Solution:
    """Every output of one row, at times in any order. Missing parameters and signals are the defaults.

    With `estimate`, the row is also solved less tightly. Those solves are worse than the one returned,
    so their distance from it bounds its error, however much the motion amplifies small ones.
    """
    values = system.defaults | {name: float(value) for name, value in parameters.items()}
    t_last, frequency = float(t.max()), float(system.fastest_frequency(values))
    periods = frequency * t_last / math.tau
    # These times find each peak of an oscillation within half a percent, and that of an early transient.
    peak_times = np.linspace(0, t_last, 32 * math.ceil(min(periods, 3e4) + 1) if system.coordinates else 32)
    signals = segments(list(system.default_signals.values()), t_last) if signals is None else signals
    # With longer steps, LSODA's stiff method would damp a growing mode that is still small.
    longest = (
        1 / frequency
        if system.coordinates and 0 < periods < (_BALANCE_PERIODS if system.frequency is None else 1e5)
        else 0.0
    )
    results, errors, steps, sizes = [], [], 0, _usual_sizes(system)
    try:
        for by in (None, *gradient):
            equation = system.equation.sensitivity if by else system.equation
            direction = [float(name == by) for name in values] if by else []
            one = Row(equation, [*values.values(), *direction], signals, t_last, stop)
            # A peak may also lie inside a pulse.
            pulses = one.marks[:: 1 + len(one.marks) // _MOST_MARKS]
            grid = np.unique(np.concatenate([t, peak_times, t_last * _GRADED, pulses]))
            solver = _Solver(one, grid, longest)
            outputs, peaks, found = solver.run(
                max(tolerance, 10 * TOLERANCE) if by else tolerance,
                np.append(sizes, sizes / (abs(values[by]) or 1)) if by else sizes,
            )
            own = np.array(
                system.layout.scales(_FLOATS, peaks.tolist(), 0.0 if by else scale_floor, frequency)
            )
            if not by:
                sizes, scales = found, own
            if estimate:
                errors.append(solver.error(outputs, own, tolerance))
            results.append(outputs[:, grid.searchsorted(t)])
            steps += solver.row.steps
    except UnreachedError as error:
        raise error.refusal(t_last, system.time_unit, row) from None
    return Solution(np.array(results), scales, np.array(errors) if estimate else None, steps)


def marks(system: System, parameters: Mapping[str, float], t_last: float, signals: Array | None) -> Array:
    """The times about which a rate or an output does something sudden, as far as they are known without
    solving."""
    signals = segments([], t_last) if signals is None else signals
    row = Row(system.equation, list(parameters.values()), signals, t_last, None)
    try:
        return row.find_marks(in_time(system.equation, system.equation.outputs))
    except UnreachedError as error:
        raise error.refusal(t_last, system.time_unit, None) from None


def prepare(system: System, derivatives: bool) -> None:
    """Does ahead of time what a system's first solve would."""
    _usual_sizes(system)
    if derivatives:
        compiled(system.equation.sensitivity)


class _Solver:
    def __init__(self, row: Row, grid: Array, longest: float) -> None:
        self.row, self._grid, self._longest = row, grid, longest
        self._sizes: Array = np.empty(0)

    def run(self, tolerance: float, sizes: Array) -> tuple[Array, Array, Array]:
        """The outputs, their peaks and the states'. Past an unstable equilibrium the row is solved again, in
        steps that follow it and with no absolute tolerance for the states that rest there."""
        self._tolerance, self._absolute = tolerance, np.ones(len(sizes))
        found, states = self._sized(sizes)
        self._unstable = unstable = instability(self.row, self._grid, states, tolerance, self._sizes)
        before = self._longest, self._sizes
        if len(unstable.resting) or unstable.longest < 0.5 * (self._longest or self._grid[-1]):
            self._longest = min(unstable.longest, self._longest or self._grid[-1])
            # LSODA cannot start from 0 with quite so little.
            least = np.where(self.row.initial[unstable.resting] == 0, RELATIVE**0.4, RELATIVE)
            self._absolute[unstable.resting] = least
            try:
                found, states = self._sized(found[2])
                self._unstable = instability(self.row, self._grid, states, tolerance, self._sizes)
            except UnreachedError:
                (self._longest, self._sizes), self._unstable = before, Instability(growth=math.inf)
        return found

    def _sized(self, sizes: Array) -> tuple[tuple[Array, Array, Array], Array]:
        """With the states. The absolute tolerance follows each state's own size, so that a nanoradian gets
        the digits of a radian. That is first a guess, and the row is solved again if it was high."""
        sizes = np.maximum(sizes, np.abs(self.row.initial))
        for _ in range(_RESIZINGS):
            self._sizes = sizes * self._absolute
            states, outputs = self._solve(1, 0.0)
            peaks = np.abs(np.concatenate([states, outputs])).max(axis=1)
            found = peaks[: len(sizes)]
            if (
                len(outputs) > len(states) // (2 if self.row.equation.direction else 1)
                or (found < 0.03 * sizes).any()
            ):
                peaks = np.maximum(peaks, self._noise(states, peaks))
            too_high = (found := peaks[: len(sizes)]) < 0.03 * sizes
            if not (too_high & (found > 0)).any():
                break
            sizes = np.where(found > 0, found, sizes * (found.max() / sizes.max()))
        return (outputs, peaks[len(sizes) :], np.where(found > 0, found, sizes)), states

    def error(self, outputs: Array, scales: Array, tolerance: float) -> Array:
        far = tolerance >= 1e3 * TOLERANCE
        looser, margin = ([(_FAR_LOOSER, _LOOSER[0][1])], _FAR_MARGIN) if far else (_LOOSER, _MARGIN)
        spread = np.max([np.abs(self._solve(*how)[1] - outputs).max(axis=1) for how in looser], axis=0)
        error: Array = (
            margin * spread / scales + (10 + self._unstable.growth) * self._tolerance + 1e-15 * self.row.steps
        )
        return np.where(error < LOST, error, np.inf)

    def _solve(self, looser: float, nudge: float) -> tuple[Array, Array]:
        row, equation = self.row, self.row.equation

        def at(tolerance: float) -> Array:
            return row.solve(
                self._grid, row.initial * (1 + nudge), tolerance, 0.1 * self._sizes, self._longest
            )

        try:
            states = at(self._tolerance * looser)
        except UnreachedError as error:
            # Once in a thousand stiff solves, LSODA is caught in its non-stiff method. On other steps it is
            # not.
            if error.outcome is not Outcome.TOO_LONG or error.t > 0.8 * self._grid[-1]:
                raise
            states = at(1.3 * self._tolerance * looser)
        if equation.outputs == equation.state:
            return states, states
        return states, self._table(evaluate, equation.outputs, row.values(self._grid, states), NUMPY)

    def _noise(self, states: Array, peaks: Array) -> Array:
        some = np.linspace(0, len(self._grid) - 1, 24).astype(int)
        noise, values, span = (
            _noise_of(self.row.equation),
            self.row.values(self._grid[some], states[:, some]),
            self._grid[-1],
        )
        terms = np.fmax.reduce(self._table(noise.terms, NUMPY, values, span), axis=1)
        scales: Array = np.fmax.reduce(
            self._table(noise.scales, NUMPY, values, span, list(terms), list(peaks)), axis=1
        )
        return np.nan_to_num(scales, posinf=0)

    def _table(self, function: Any, *arguments: Any) -> Array:
        """A line for each result, though some be constant."""
        with np.errstate(all="ignore"):
            found = function(*arguments)
        width = max(map(np.size, found)) if function is not evaluate else len(self._grid)
        return np.array([np.broadcast_to(line, width) for line in found], float)


_noise_of = functools.lru_cache(maxsize=256)(Noise)


@functools.lru_cache(maxsize=256)
def _usual_sizes(system: System) -> Array:
    """The states' peaks at the defaults, or a guess if those cannot be solved."""
    equation: Equation = system.equation
    guess, signals = (
        np.full(len(equation.state), _FIRST_GUESS),
        segments(list(system.default_signals.values()), system.t_end),
    )
    grid = system.t_end * np.union1d(np.linspace(0, 1, 200), _GRADED)
    try:
        row = Row(equation, list(system.defaults.values()), signals, system.t_end, None)
        return _Solver(row, grid, 0.0).run(1e-6, guess)[2]
    except UnreachedError:
        return guess
