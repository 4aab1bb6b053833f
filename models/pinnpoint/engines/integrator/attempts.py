"""Tries rows at tighter tolerances until their estimates are small enough, or cannot become so."""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnpoint.arrays import Array, Column, Indices, highest
from pinnpoint.codegen.compiler import WIDTH, Kernel, address, integer, lanes, real
from pinnpoint.codegen.program import Program
from pinnpoint.engines.batch import arguments
from pinnpoint.engines.draft import NO_ROWS
from pinnpoint.engines.integrator.exponential import Exponential
from pinnpoint.engines.integrator.passes import (
    ABSOLUTE,
    OUTCOME,
    SIZES,
    STEPS,
    TOLERANCE,
    Derivative,
    Passes,
    caution,
)
from pinnpoint.engines.outcome import LOST, RELATIVE, Outcome
from pinnpoint.equations.system import System
from pinnpoint.threads import Stop

TIGHTEST, _LOOSEST, ATTEMPTS, _MOST_KERNELS = 2e-15, 1e-6, 5, 32
CONFIRMING = 0.6
MAGNIFIED = 1e4
_FEW_STATES = 6
_AIM = 0.3
"""The share of what is allowed that a tolerance is chosen to give as the estimate."""


def first_tolerance(library: Any, allowed: Any, amplification: Any) -> Any:
    aim = library.maximum(_AIM * allowed / amplification, TIGHTEST)
    return library.minimum(aim / caution(library, aim), _LOOSEST)


_usual_tolerance = functools.lru_cache(maxsize=256)(first_tolerance)


def next_tolerance(library: Any, tolerance: Any, allowed: Any, found: Any) -> Any:
    """For a row whose estimate was found to be over what is allowed."""
    better = tolerance * library.minimum(_AIM / 2 * allowed / found, 1 / 4)
    return library.where(found < LOST, library.maximum(better, TIGHTEST), TIGHTEST)


class Kernels:
    """One system's, each compiled when it is first needed."""

    def __init__(self, system: System) -> None:
        self._system, self._compiling = system, threading.Lock()
        self._compiled: Callable[..., Kernel] = functools.lru_cache(_MOST_KERNELS)(self._compile)
        self.get: Callable[..., Kernel] = functools.lru_cache(_MOST_KERNELS)(self._once)

    def width(self, method: type[Passes], derivative: Derivative, rows: int) -> int:
        """One register's lanes for a few rows. For a batch, a second hides the wait from each stage to the
        next, which a large system fills by itself."""
        if rows <= lanes():
            return lanes()
        return (
            2 * lanes()
            if method is Exponential or (len(self._system.state) <= _FEW_STATES and not derivative)
            else WIDTH
        )

    def _once(self, method: type[Passes], derivative: Derivative, width: int) -> Kernel:
        with self._compiling:
            return self._compiled(method, derivative, width)

    def _compile(self, method: type[Passes], derivative: Derivative, width: int) -> Kernel:
        method(program := Program(width), self._system, derivative)
        return Kernel(program)


@dataclass(slots=True)
class Job:
    """The values, or one derivative, of some rows. `table` has `lines` of parameters, then those of
    `passes`."""

    kernels: Kernels
    table: Array
    lines: int
    t: Array
    segments: Array
    span: float
    wanted: Any
    values: Array
    estimate: Array
    start: int
    by: int
    most_steps: float
    stop: Stop
    rows: int
    """Of the whole query, which choose the kernel."""
    derivative: Derivative = False

    def run(self, method: type[Passes], more: tuple[Any, ...], rows: Indices | None, passes: int) -> float:
        """`more` are the method's own arguments. Returns the steps taken."""
        given = arguments(
            self.table, rows, self.t, self.wanted, self.values, self.estimate, self.start, self.by
        )
        shared = address(self.segments), real(self.span), integer(passes), real(self.most_steps)
        kernel = self.kernels.get(
            method, self.derivative, self.kernels.width(method, self.derivative, self.rows)
        )
        (kernel if more else kernel.direct)(*given, *shared, self.stop.address, *more)
        steps = self.table[self.lines + STEPS]
        return steps.item() if len(steps) == 1 else float((steps if rows is None else steps[rows]).sum())

    def exactly(
        self, squarings: tuple[float, int], rows: Indices | None, allowed: float
    ) -> tuple[float, Any]:
        """By the exponential method. Returns the steps, and the rows that it leaves."""
        self.table[self.lines + TOLERANCE] = TIGHTEST
        return self.run(Exponential, squarings, rows, 2), self._left(rows, allowed)

    def attempt(
        self,
        method: type[Passes],
        more: tuple[Any, ...],
        rows: Indices | None,
        allowed: float,
        amplification: Column,
        passes: int = 3,
    ) -> float:
        """`amplification` is a guess at the estimate over the tolerance. Where it is known for each row, it
        guards against a chance agreement in place of the third pass. Returns the steps taken."""
        table, tolerances, steps = self.table, self.table[self.lines + TOLERANCE], 0.0
        choose: Any = _usual_tolerance if isinstance(amplification, float) else first_tolerance
        tolerances[:] = choose(np, allowed, amplification)
        asked, estimate = rows, self.estimate[self.start : self.start + len(tolerances)]
        guessed = table[self.lines + SIZES :].copy()
        for attempt in range(ATTEMPTS):
            used = table[self.lines + SIZES :].copy() if attempt else None
            steps += self.run(method, more, rows, passes)
            if attempt and rows is not None:
                steps += self._confirm(method, more, rows, allowed, passes)
            if passes < 3:
                np.maximum(estimate, 0.5 * amplification * tolerances, out=estimate)
            if not len(rows := self._left(rows, allowed)):
                break
            found = self.estimate[self.start + rows]
            self.estimate[self.start + rows[found > LOST]] = np.inf
            if used is not None:
                # At the tightest there is more to gain only if the sizes were far off.
                smaller = (table[self.lines + SIZES :, rows] < 1e-3 * used[:, rows]).any(axis=0)
                rows, found = rows[keep := (tolerances[rows] > TIGHTEST) | smaller], found[keep]
            if not len(rows):
                break
            tolerances[rows] = next_tolerance(np, tolerances[rows], allowed, found)
        return (
            steps
            if highest(estimate) <= allowed
            else steps + self._relatively(method, more, asked, allowed, guessed)
        )

    def _relatively(
        self, method: type[Passes], more: tuple[Any, ...], rows: Indices | None, allowed: float, sizes: Array
    ) -> float:
        """The last attempt, for a state that falls far below its peak and grows back, as a population can.
        Its error is held to its own size throughout. A row that fails again keeps its first verdict."""
        table, lines, tolerance = self.table, self.lines, allowed / MAGNIFIED / 10
        if tolerance < 10 * TIGHTEST:  # Rounding would stall it wherever a state passes through 0.
            return 0.0
        rows = np.arange(table.shape[1]) if rows is None else rows
        ended = np.isin(table[lines + OUTCOME, rows], (Outcome.DONE, Outcome.SINGULAR))
        if not len(rows := rows[ended & ~(self.estimate[self.start + rows] <= allowed)]):
            return 0.0
        places = self.start + rows
        before, found, values = table[:, rows], self.estimate[places], self.values[..., places, :]
        table[lines + TOLERANCE, rows] = tolerance
        table[lines + ABSOLUTE, rows], table[lines + SIZES :, rows] = RELATIVE, sizes[:, rows]
        steps = self.run(method, more, rows, 3)
        tighter = next_tolerance(np, table[lines + TOLERANCE, rows], allowed, self.estimate[places])
        if (again := (self.estimate[places] > allowed) & (tighter > TIGHTEST)).any():
            table[lines + TOLERANCE, rows[again]] = tighter[again]
            steps += self.run(method, more, rows[again], 3)
        steps += self._confirm(method, more, rows, allowed, 3)
        failed, cut_short = ~(self.estimate[places] <= allowed), table[lines + STEPS, rows] >= self.most_steps
        before[lines + OUTCOME, cut_short] = Outcome.TOO_LONG  # It may be given more steps.
        table[:, rows[failed]], self.estimate[places[failed]] = before[:, failed], found[failed]
        self.values[..., places[failed], :] = values[..., failed, :]
        return steps

    def _confirm(
        self, method: type[Passes], more: tuple[Any, ...], rows: Indices, allowed: float, passes: int
    ) -> float:
        """Where a row magnifies errors a great deal, one erratic sum decides each pass's error, and on
        a few such rows in a thousand the passes agree by chance. So it must pass twice, on other steps."""
        magnified = self.table[self.lines + TOLERANCE, rows] < allowed / MAGNIFIED
        if not len(rows := rows[magnified & (self.estimate[self.start + rows] <= allowed)]):
            return 0.0
        first = self.estimate[self.start + rows]
        self.table[self.lines + TOLERANCE, rows] *= CONFIRMING
        steps = self.run(method, more, rows, passes)
        self.estimate[self.start + rows] = np.maximum(first, self.estimate[self.start + rows])
        return steps

    def _left(self, rows: Indices | None, allowed: float) -> Indices:
        """Those that reached the end with too large an estimate."""
        estimate = self.estimate[self.start : self.start + self.table.shape[1]]
        if highest(estimate) <= allowed:
            return NO_ROWS
        rows = np.arange(len(estimate)) if rows is None else rows
        left: Indices = rows[
            (estimate[rows] > allowed) & (self.table[self.lines + OUTCOME, rows] == Outcome.DONE)
        ]
        return left
