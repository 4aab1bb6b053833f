"""The integrator: a solver that is compiled from the equation, with a row in each vector lane.

tableau, stages  one step of the method  trajectories, measures  what is taken from its steps
runge_kutta      step after step         switches                where its steps must end
exponential      for linear equations    pilot, attempts         the tolerances that a row is tried at
passes           the estimate            unaided                 those attempts within a program
"""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.codegen.compiler import WIDTH, address, integer, lanes, real
from pinnpoint.engines import Answer
from pinnpoint.engines.batch import arguments, output_lists
from pinnpoint.engines.integrator import exponential
from pinnpoint.engines.integrator.attempts import Job, Kernels
from pinnpoint.engines.integrator.measures import Measures
from pinnpoint.engines.integrator.passes import (
    ABSOLUTE,
    OUTCOME,
    REACHED,
    SIZES,
    STEPS,
    TOLERANCE,
    Derivative,
    Passes,
    places,
)
from pinnpoint.engines.integrator.pilot import Pilot, spread_rows
from pinnpoint.engines.integrator.trajectories import Trajectories
from pinnpoint.engines.measures.plan import plan_of
from pinnpoint.engines.outcome import Outcome
from pinnpoint.equations.breakpoints import Breakpoints
from pinnpoint.equations.system import System
from pinnpoint.requests.limits import Limits
from pinnpoint.requests.measures import effort
from pinnpoint.requests.query import Query
from pinnpoint.threads import Stop, for_row_ranges, interruptibly

MOST_STEPS = 3_000_000
"""In one pass of one row, besides one for each sample of a signal."""
_QUICK_STEPS, _MOST_TOGETHER = 4000, 64
_SHORT = 1500
"""Steps times states. Past this, a first attempt that is made in vain costs more than is saved."""
_STEP_SECONDS = 1e-8
"""Roughly, for each state."""
_NO_SEGMENTS = np.array([[0.0, np.inf]])
_NO_SIGNAL, _QUICK, _NEVER = address(_NO_SEGMENTS), (integer(3), real(_QUICK_STEPS)), Stop()


@dataclass(slots=True)
class Solved:
    answer: Answer
    outcomes: Array
    """(rows,): an `Outcome`."""
    reached: Array
    """The time of an outcome other than `DONE`."""


class Integrator:
    """Safe to call from several threads at once. A row's answer does not depend on the others in its
    batch."""

    def __init__(self, system: System, rows: int = 1) -> None:
        """The `rows` of the first query say which kernel to compile first."""
        self._system, self._lines, self._size = system, len(system.defaults), len(system.layout.state)
        self._wanted, self._names = output_lists(system.outputs), list(system.defaults)
        self._kernels, self._linear = Kernels(system), exponential.autonomous(system.equation)
        self._has_switches, self._first_rows = bool(Breakpoints(system.equation).switches), rows
        self._rate = exponential.fastest_rate(self._linear, spread_rows(system)) if self._linear else 0.0
        self.warm = functools.lru_cache(maxsize=1)(self._warm)
        self._pilot = (
            Pilot(system, self._kernels, exponential.Exponential, self._squarings, rows, system.t_end)
            if self._linear
            else self.stepping
        )

    def _warm(self, gradient: tuple[str, ...], measures: bool, rows: int) -> None:
        """Compiles what such a query needs."""
        for derivative in (False, *self._derivatives(gradient, measures)[:1]) if gradient else (False,):
            method: type[Passes] = (
                exponential.Exponential if self._is_linear(bool(derivative)) else Trajectories
            )
            method = Measures if measures else method
            self._kernels.get(method, derivative, self._kernels.width(method, derivative, rows))
        if measures:
            _ = self.stepping

    def at_once(self, query: Query, limits: Limits) -> Answer | None:
        """The usual fate of one row: that its first attempt is short and good enough. It gives what `solve`
        would, whose bookkeeping takes longer than such a row."""
        if query.batch or query.gradient or query.measures or self._linear or query.segments is not None:
            return None
        t, pilot = query.sorted_times(), self._pilot.near(query.t_last)
        if pilot.finds_it_stiff or not 0 < self._size * pilot.steps * query.t_last < _SHORT * pilot.span:
            return None
        table = np.array([*query.parameters.values(), *pilot.lines(query.tolerance)])[:, None]
        values, estimate = np.empty((1, len(query.outputs), 1, len(t))), np.empty(1)
        given = arguments(table, None, t, self._wanted(query.outputs), values, estimate, 0, -1)
        span, stop = real(query.t_last), query.stop or _NEVER
        self._kernels.get(Trajectories, False, lanes()).direct(
            *given, _NO_SIGNAL, span, *_QUICK, stop.address
        )
        if not estimate.item() <= query.tolerance:
            return None
        limits.check_steps(self._size * table.item(self._lines + STEPS))
        return Answer(query.in_order(values), estimate)

    def solve(self, query: Query, limits: Limits) -> Solved:
        if not query.measures:
            return self._solve_in_time(query, limits, measures=False)
        solved = self._solve_in_time(query, limits, measures=True)
        answer = solved.answer
        answer.measures, answer.values = (
            answer.values[..., 0],
            np.empty((len(answer.values), 0, query.rows, len(query.t))),
        )
        if query.outputs:
            whole = self._solve_in_time(query, limits, measures=False)
            answer.beside(whole.answer)
            failed = whole.outcomes != Outcome.DONE
            solved.outcomes[failed], solved.reached[failed] = whole.outcomes[failed], whole.reached[failed]
        return solved

    @functools.cached_property
    def stepping(self) -> Pilot:
        return Pilot(
            self._system, self._kernels, Trajectories, lambda *_: (), self._first_rows, self._system.t_end
        )

    def _derivatives(self, gradient: tuple[str, ...], measures: bool) -> list[Derivative]:
        """A solve for each parameter, or one for all, which shares the state and is compiled for them."""
        small = len(gradient) > 1 and self._size * (1 + len(gradient)) <= _MOST_TOGETHER
        if small and not (measures or self._linear or self._has_switches):
            return [tuple(map(self._names.index, gradient))]
        return [True] * len(gradient)

    def _all_wanted(self, outputs: tuple[str, ...], copies: int) -> Any:
        layout = self._system.layout
        wanted = [places(layout, copy, copies)[i] for copy in range(copies) for i in layout.indices(outputs)]
        return address(np.array([len(wanted), *wanted]))

    def _is_linear(self, derivative: bool) -> bool:
        return bool(
            self._linear and (not derivative or exponential.autonomous(self._system.equation.sensitivity))
        )

    def _weight(self, query: Query, measures: bool) -> float:
        """What one step counts for."""
        return self._size * effort(query.measures) if measures else self._size

    def _solve_in_time(self, query: Query, limits: Limits, measures: bool) -> Solved:
        """On another thread, unless too little can be done here to keep Ctrl-C waiting."""
        pilot = (self.stepping if measures else self._pilot).near(query.t_last)
        solves = query.rows * (1 + len(query.gradient))
        samples = 0 if query.segments is None else len(query.segments)
        least = solves * samples * (1 / 8 if self._linear and not measures else 2)
        limits.check_steps(least * self._weight(query, measures))
        seconds = (
            _STEP_SECONDS
            * self._weight(query, measures)
            * (solves * pilot.steps * max(query.t_last / pilot.span, 0.1) + least)
        )
        stop = query.stop or Stop()
        solve = functools.partial(self._solve, query, limits, measures, pilot, stop, seconds)
        if query.rows <= 8 * WIDTH and seconds < 0.02:
            solved = solve(_QUICK_STEPS)
            if Outcome.TOO_LONG not in solved.outcomes.tolist():
                return solved
        return interruptibly(lambda: solve(MOST_STEPS), stop)

    def _solve(
        self,
        query: Query,
        limits: Limits,
        measures: bool,
        pilot: Pilot,
        stop: Stop,
        seconds: float,
        most_steps: float,
    ) -> Solved:
        t, rows, lines = (
            np.array([query.t_last]) if measures else query.sorted_times(),
            query.rows,
            self._lines,
        )
        values = np.empty(
            (1 + len(query.gradient), len(query.measures if measures else query.outputs), rows, len(t))
        )
        answer = Answer(values, np.empty(rows), np.zeros(rows) if query.gradient else None)
        solved = Solved(answer, np.empty(rows), np.empty(rows))
        wanted = self._wanted(plan_of(query.measures).outputs if measures else query.outputs)
        signals = _NO_SEGMENTS if query.segments is None else query.segments
        span = query.t_last or 1e-30 * self._system.t_end
        weight = self._weight(query, measures)
        share, spent = max(1000, 10 * limits.steps / (weight * rows * len(values))), []
        endless: list[int] = []

        def work(start: int, end: int) -> None:
            table = query.table(start, end, lines=lines + SIZES + self._size)
            table[lines + ABSOLUTE], table[lines + SIZES :] = 1.0, pilot.sizes
            order = None if rows == 1 or (self._linear and not measures) else pilot.order(table)
            job = Job(
                self._kernels,
                table,
                lines,
                t,
                signals,
                span,
                wanted,
                values[0],
                answer.estimate,
                start,
                -1,
                min(most_steps, share),
                stop,
                rows,
            )
            steps = self._attempt(job, query, measures, order, query.tolerance)
            solved.outcomes[start:end] = table[lines + OUTCOME]
            solved.reached[start:end] = table[lines + REACHED]
            if query.gradient:
                steps += self._differentiate(job, query, measures, order, solved)
            if limits.steps < math.inf:
                spent.append((steps, end - start))
                done, count = map(sum, zip(*spent, strict=True))
                cut_short = share < most_steps and (solved.outcomes[start:end] == Outcome.TOO_LONG).any()
                limits.check_steps(
                    math.inf if cut_short else weight * done * (rows / count if count >= 64 else 1)
                )
            if most_steps == MOST_STEPS and end - start < rows:
                # Each of these took all the steps there are, so the rest need not show the same.
                endless.extend(start + np.flatnonzero(solved.outcomes[start:end] == Outcome.TOO_LONG))
                periods = float(np.broadcast_to(query.periods, rows)[endless].sum())
                limits.check_solver(periods, len(endless), 0, "t", "Ask for earlier times.")

        if rows == 1:
            work(0, 1)
        else:
            for_row_ranges(work, rows, seconds, stop)
        stop.check()
        answer.values = values if measures else query.in_order(values)
        return solved

    def _differentiate(
        self, job: Job, query: Query, measures: bool, order: Indices | None, solved: Solved
    ) -> float:
        """By each parameter, for the rows whose values are good. Returns the steps taken."""
        table, lines, steps = job.table, self._lines, 0.0
        assert solved.answer.derivative_estimate is not None
        part, found = slice(job.start, job.start + table.shape[1]), np.empty(query.rows)
        rows, worst = (
            np.arange(table.shape[1]) if order is None else order,
            solved.answer.derivative_estimate[part],
        )
        rows, found[part] = rows[job.estimate[part][rows] <= query.tolerance], np.inf
        for i, derivative in enumerate(self._derivatives(query.gradient, measures), 1):
            by = (
                list(derivative)
                if isinstance(derivative, tuple)
                else [self._names.index(query.gradient[i - 1])]
            )
            # A derivative's size is first guessed at the value's, over the parameter's.
            sizes = table[lines + SIZES :] / np.where(table[by], np.abs(table[by]), 1)[:, None]
            wider, values = np.concatenate([table, *sizes]), solved.answer.values[i:]
            other = dataclasses.replace(
                job, table=wider, values=values, estimate=found, by=by[0], derivative=derivative
            )
            if len(rows) and derivative is True:
                steps += self._attempt(other, query, measures, rows, query.derivative_tolerance)
            elif len(rows):
                other.wanted = self._all_wanted(query.outputs, len(by))
                known = np.minimum(job.estimate[part], 1.0) / table[lines + TOLERANCE]
                steps += (
                    len(by)
                    / 2
                    * other.attempt(Trajectories, (), rows, query.derivative_tolerance, known, passes=2)
                )
            np.maximum(worst, found[part], out=worst)
            failed = rows[wider[lines + OUTCOME, rows] != Outcome.DONE]
            solved.outcomes[job.start + failed], solved.reached[job.start + failed] = wider[
                lines + OUTCOME : lines + STEPS, failed
            ]
        return steps

    def _attempt(self, job: Job, query: Query, measures: bool, rows: Indices | None, allowed: float) -> float:
        if measures:
            more = (*plan_of(query.measures).arguments, query.t_start)
            return job.attempt(Measures, more, rows, allowed, 2 * self.stepping.near(job.span).amplification)
        steps = 0.0
        if self._linear and self._is_linear(bool(job.derivative)):
            steps, rows = job.exactly(self._squarings(job.t, job.segments, job.span), rows, allowed)
            if rows is not None and not len(rows):
                return steps
        return steps + job.attempt(
            Trajectories, (), rows, allowed, self.stepping.near(job.span).amplification
        )

    def _squarings(self, t: Array, segments: Array, span: float) -> tuple[float, int]:
        ends = np.minimum(segments[:, 1], span) if self._system.signals else t
        lengths = np.diff(ends, prepend=0.0)
        return exponential.squarings(lengths[lengths > 0] if ends[-1] else np.array([span]), self._rate)
