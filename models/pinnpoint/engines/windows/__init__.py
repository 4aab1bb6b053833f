"""A network that learns one short window of time and is chained along the trajectory.

It serves the general models and users' own second-order systems. `stepping` and `estimator` hold the maths,
which `kernel`, `linear` and `sensitivities` write out as programs. At a loose tolerance a `reduction` is
asked first.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from pinnpoint.arrays import Array, Indices
from pinnpoint.codegen.compiler import WIDTH, Kernel, integer, lanes
from pinnpoint.codegen.program import Program
from pinnpoint.engines import Answer, Network, Trained
from pinnpoint.engines.batch import alike_together, arguments, output_lists
from pinnpoint.engines.derivative_check import CHANCE, SEARCH, DerivativeCheck
from pinnpoint.engines.measures.plan import plan_of
from pinnpoint.engines.windows.architecture import Candidates, WindowArchitecture
from pinnpoint.engines.windows.kernel import WindowProgram
from pinnpoint.engines.windows.linear import LinearWindowProgram, is_linear
from pinnpoint.engines.windows.reduction import LEVELS, MOST_PERIODS, reduced
from pinnpoint.engines.windows.sensitivities import SensitivityProgram
from pinnpoint.equations.system import System
from pinnpoint.requests.measures import MOST_MEASURES
from pinnpoint.requests.query import Query
from pinnpoint.threads import for_row_ranges

_QUICK, _CAREFUL = integer(0), integer(1)


class WindowNetwork:
    def __init__(self, trained: Trained, system: System, estimate: bool = True) -> None:
        self._architecture = architecture = WindowArchitecture.model_validate(trained.architecture)
        self._parts = system, architecture, trained.weights
        self._system, self._linear = system, is_linear(*self._parts)
        self._kernel = self._compile(estimate=estimate)
        self._measuring = functools.cache(functools.partial(self._compile, measures=MOST_MEASURES))
        # A linear equation always takes the careful rule.
        doubted = min(max(3e-9, 5e4 * architecture.resolution), trained.tolerance)
        self._amplified = np.inf if self._linear else doubted
        self._names, self._wanted = list(system.defaults), output_lists(system.outputs)
        self._directions = output_lists(self._names)
        # A window of a linear equation is one matrix, however large the network.
        self._levels = [] if self._linear else [x for x in LEVELS if x > 9.9 * trained.tolerance]
        self._loose = min(self._levels, default=np.inf)
        self._reductions: dict[float, Kernel] = {}

    def _write(self, program: Program, **options: Any) -> None:
        (LinearWindowProgram if self._linear else WindowProgram)(program, *self._parts, **options)

    def _compile(self, derivative: bool = False, **options: Any) -> Kernel:
        self._write(program := Program(WIDTH if self._linear else lanes()), derivative=derivative, **options)
        return Kernel(program)

    @functools.cached_property
    def _derivatives(self) -> tuple[Kernel, DerivativeCheck]:
        architecture, graph = self._architecture, self._system.equation.graph
        candidates = Candidates(self._system, architecture.window)
        inputs = [
            candidates.expressions[item.name] / (item.high - item.low) for item in architecture.row_inputs
        ]
        angles = [i for i in self._system.layout.positions if architecture.state_inputs[i].angle]
        if self._linear:
            kernel = self._compile(derivative=True)
        else:
            SensitivityProgram(program := Program(lanes()), *self._parts)
            kernel = Kernel(program)
        return kernel, DerivativeCheck(self._system, [graph.log(candidates.rate), *inputs], angles)

    def _differentiate(
        self, query: Query, table: Array, t: Array, answer: Answer, start: int
    ) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """Writes the derivatives, and gives each one's parameter and the arguments for its check."""
        kernel, order, wanted = self._derivatives[0], alike_together(table[-1]), self._wanted(query.outputs)
        for i, by in enumerate(map(self._names.index, query.gradient), 1):
            given = arguments(table, order, t, wanted, answer.values[i], answer.estimate, start, by)
            if self._linear or i == 1:
                kernel.direct(*given, _QUICK, *(() if self._linear else [self._directions(query.gradient)]))
            yield by, given

    def _level(self, query: Query) -> float:
        """Of the reduction to ask first, or 0. Derivatives need a hundred times the accuracy."""
        if query.tolerance < self._loose or query.gradient:
            return 0.0
        return next(level for level in self._levels if level <= query.tolerance)

    def is_ready_for(self, query: Query) -> bool:
        return not (level := self._level(query)) or level in self._reductions

    def _reduction(self, level: float) -> Kernel:
        if level not in self._reductions:
            parts = reduced(self._architecture, self._parts[2], level)
            # Its sums are short, so one register's rows would leave the processor waiting for each result.
            WindowProgram(program := Program(2 * lanes()), self._system, *parts, careful=False)
            self._reductions[level] = Kernel(program)
        return self._reductions[level]

    def on(self, device: str) -> Network | None:
        from pinnpoint.engines.gpu.windows import Windows

        return Windows(self._write, self._system, self._amplified, device) if "cuda" in device else None

    def evaluate(self, query: Query) -> Answer:
        t = query.sorted_times()
        values = np.empty((1 + len(query.gradient), len(query.outputs), query.rows, len(t)))
        answer, wanted = Answer(values, np.empty(query.rows)), self._wanted(query.outputs)
        if query.gradient:
            answer.derivative_estimate = np.zeros(query.rows)
        reduction = (level := self._level(query)) and self._reduction(level)

        def work(start: int, table: Array) -> None:
            order, estimate = alike_together(table[-1]) if query.batch else None, answer.estimate
            if reduction:
                order, own = np.arange(table.shape[1]) if order is None else order, estimate[start:]
                own[: len(order)] = np.nan
                if len(short := order[table[-1, order] <= MOST_PERIODS]):
                    reduction.direct(*arguments(table, short, t, wanted, values, estimate, start, -1), _QUICK)
                if not len(order := order[~(own[order] <= level)]):
                    return
            self._kernel.direct(*arguments(table, order, t, wanted, values, estimate, start, -1), _QUICK)
            if query.batch or estimate.item() > self._amplified:
                self._look_again(query, table, order, estimate[start : start + table.shape[1]])
            if query.gradient:
                for _, given in self._differentiate(query, table, t, answer, start):
                    self._derivatives[1](given, answer, query)
                self._check_again(query, table, answer, start)

        self._for_ranges(query, work)
        answer.values = query.in_order(values)
        return answer

    def measure(self, query: Query) -> Answer:
        plan, t, count = plan_of(query.measures), np.array([query.t_last]), 1 + len(query.gradient)
        measures, estimates = (
            np.empty((count, len(query.measures), query.rows)),
            np.empty((count, query.rows)),
        )
        wanted, kernels = self._wanted(plan.outputs), [self._measuring(i > 0) for i in range(count)]

        def run(i: int, start: int, table: Array, order: Indices | None, careful: bool) -> None:
            by = self._names.index(query.gradient[i - 1]) if i else -1
            given = arguments(table, order, t, wanted, measures[i], estimates[i], start, by)
            kernels[i](*given, careful, *plan.arguments, query.t_start)

        def work(start: int, table: Array) -> None:
            order = alike_together(table[-1]) if query.batch else None
            for i in range(count):
                run(i, start, table, order, False)
            if len(rows := np.flatnonzero(estimates[0, start : start + table.shape[1]] > self._amplified)):
                run(0, start, table, rows, True)

        self._for_ranges(query, work)
        answer = Answer(np.empty((count, 0, query.rows, len(query.t))), estimates[0], measures=measures)
        if query.gradient:
            few = np.linspace(0, query.t_last, 12)
            whole = dataclasses.replace(query, t=few, t_sorted=True, outputs=tuple(set(plan.outputs)))
            answer.derivative_estimate = self.evaluate(whole).derivative_estimate * estimates[1:].max(axis=0)
        return answer

    def _check_again(self, query: Query, table: Array, answer: Answer, start: int) -> None:
        """A derivative that is small at the times asked for may have been large between them, and a value's
        error may be small by chance."""
        found, part = answer.derivative_estimate, slice(start, start + table.shape[1])
        assert found is not None
        safe = query.derivative_tolerance / CHANCE
        if (found[part].max() if query.batch else found.item()) <= safe:
            return
        if not len(rows := np.flatnonzero((found[part] > safe) & (answer.estimate[part] <= query.tolerance))):
            return
        table, t, estimate = table.take(rows, axis=1), SEARCH * query.t_last, answer.estimate[start + rows]
        values, nearby = np.empty((*answer.values.shape[:2], len(rows), len(t))), np.empty(len(rows))
        order, wanted = alike_together(table[-1]), self._wanted(query.outputs)
        self._kernel.direct(*arguments(table, order, t, wanted, values, nearby, 0, -1), _QUICK)
        check, worst, last = self._derivatives[1], np.zeros(len(rows)), np.empty(values.shape[1:3])
        for by, given in self._differentiate(query, table, t, Answer(values, estimate), 0):
            again, moved = np.zeros(len(rows)), table.copy()
            check(given, Answer(values, estimate, again), query, steps=nearby)
            moved[by] += nearby
            self._kernel.direct(*arguments(moved, order, t[-1:], wanted, last, nearby, 0, -1), _QUICK)
            with np.errstate(all="ignore"):
                worst = np.maximum(worst, again * np.maximum(nearby / estimate, 1))
        found[start + rows] = worst

    def _for_ranges(self, query: Query, work: Any) -> None:
        if query.rows == 1:
            return work(0, query.table(0, 1))  # type: ignore[no-any-return]
        seconds = 1e-9 * query.values + 3e-7 * query.work
        return for_row_ranges(
            lambda start, stop: work(start, query.table(start, stop)), query.rows, seconds, query.stop
        )

    def _look_again(self, query: Query, table: Array, order: Indices | None, estimate: Array) -> None:
        """Motion that magnifies the network's error a great deal also magnifies the quick rule's own."""
        if (doubted := estimate > self._amplified).any():
            rows = np.flatnonzero(doubted) if order is None else order[doubted[order]]
            values, t = np.empty((len(query.outputs), len(estimate))), np.array([query.t_last])
            if len(rows):
                wanted = self._wanted(query.outputs)
                self._kernel.direct(*arguments(table, rows, t, wanted, values, estimate, 0, -1), _CAREFUL)


load = WindowNetwork
