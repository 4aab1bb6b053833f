"""The CPU kernel: a window network's weights and chain, written out as vector routines."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cache, cached_property
from typing import Any

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.checkpoint import Tensors
from pinnpoint.networks.units import unit_values
from pinnpoint.networks.windows import loop
from pinnpoint.networks.windows.chain import Chain, Errors, Window, flush
from pinnpoint.networks.windows.layout import Layout
from pinnpoint.query import Query
from pinnpoint.simd.compiler import Compiled
from pinnpoint.simd.dual import Dual, DualLibrary, lift
from pinnpoint.simd.lanes import LaneLibrary
from pinnpoint.simd.routine import Routine, Sweep, Workspace
from pinnpoint.system import System
from pinnpoint.threads import for_row_ranges

_LANES = LaneLibrary()
_PART_LENGTH = 500


class Kernel:
    """With `derivative`, it gives the outputs' derivative by one parameter instead of their values.
    `estimate=False` leaves the error estimate out, which shows what it costs."""

    def __init__(
        self,
        system: System,
        layout: Layout,
        tensors: Tensors,
        derivative: bool = False,
        estimate: bool = True,
    ) -> None:
        self._layout, self._derivative, self._estimate = layout, derivative, estimate and not derivative
        self._library: Any = DualLibrary(_LANES) if derivative else _LANES
        self._chain = Chain(system, layout, self._library)
        self._indices = cache(lambda names: np.array([system.outputs.index(name) for name in names]))
        self._size = len(system.outputs)
        self._units, self._weights = tensors["units"].tolist(), tensors["weights"]
        self._parameters = [("parameter", i) for i in range(len(system.defaults))]
        self._workspace = Workspace(loop.SLOTS, self._parameters, derivative)
        start, step = self._start(), self._step(careful=False)
        careful_step = self._step(careful=True) if self._estimate else step
        routines = [start, step, careful_step, self._finish(), *map(self._output, range(self._size))]
        self._compiled = Compiled(routines)
        self._slots = len(self._workspace.slots)

    def run(
        self, query: Query, t: Array, by: int, values: Array, estimate: Array, careful: bool = False
    ) -> None:
        """Fills `values`, (outputs, rows, times), and `estimate`. `t` is the query's times in order, and
        `by` the index of the parameter to differentiate by, or -1."""
        addresses, outputs = self._compiled.addresses, self._indices(query.outputs)

        def work(start: int, stop: int) -> None:
            loop.run(
                addresses,
                self._slots,
                query.table(start, stop),
                t,
                outputs,
                by,
                values,
                estimate,
                start,
                careful,
            )

        if query.rows == 1:
            work(0, 1)
        else:
            for_row_ranges(work, query.rows, 1e-9 * values.size + 3e-7 * query.work)

    @cached_property
    def _terms(self) -> dict[tuple[int, ...], dict[tuple[int, int], list[tuple[Any, float]]]]:
        """By state unit, then by coordinate and coefficient: each row unit that it meets, with its weight."""
        terms: Any = defaultdict(lambda: defaultdict(list))
        split = len(self._layout.state_inputs)
        for unit, coordinate, k in np.argwhere(self._weights).tolist():
            weight = float(self._weights[unit, coordinate, k])
            terms[tuple(self._units[unit][:split])][coordinate, k].append(
                (tuple(self._units[unit][split:]), weight)
            )
        # The high orders are the small terms, and adding those first loses the fewest digits.
        return dict(sorted(terms.items(), reverse=True))

    def _start(self) -> Routine:
        """Sums over all that is constant along a row, so that each window pays only for its state units."""
        routine = Routine(self._workspace)
        parameters = [routine.load(key) for key in self._parameters]
        pace, state = self._chain.start(parameters)
        routine.store("pace", pace)
        routine.store("index", 0.0)
        self._store(routine, "next", state)
        if self._estimate:
            self._store_errors(routine, self._chain.no_errors(state))
        inputs, split = self._layout.row_inputs, len(self._layout.state_inputs)
        values = self._chain.row_inputs(0.0, state, parameters)
        row_units = sorted({tuple(unit[split:]) for unit in self._units})
        for unit, value in zip(row_units, unit_values(self._library, inputs, values, row_units), strict=True):
            routine.store(("row unit", unit), value)
        part = routine.then()
        for state_unit, by_coefficient in self._terms.items():
            part = routine.then() if len(part.code.lines) > _PART_LENGTH else part
            for place, terms in by_coefficient.items():
                products = [
                    weight * part.load(("row unit", unit)) for unit, weight in sorted(terms, reverse=True)
                ]
                part.store((state_unit, place), sum(products))
        return routine

    def _step(self, careful: bool) -> Routine:
        routine = Routine(self._workspace)
        parameters = [routine.load(key) for key in self._parameters]
        index, pace, state = routine.load("index"), routine.load("pace"), self._load(routine, "next")
        values = self._chain.state_inputs(index / pace, state, parameters)
        units = unit_values(self._library, self._layout.state_inputs, values, list(self._terms))
        coefficients: list[list[Any]] = [[0.0] * self._weights.shape[2] for _ in range(self._size // 2)]
        for unit, (state_unit, by_coefficient) in zip(units, self._terms.items(), strict=True):
            for coordinate, k in by_coefficient:
                coefficients[coordinate][k] += routine.load((state_unit, (coordinate, k))) * unit
        window = Window(index, pace, state, coefficients)
        self._store(routine, "state", state)
        for coordinate, row in enumerate(coefficients):
            self._store(routine, ("coefficients", coordinate), row)
        self._store(routine, "next", [self._flush(window.output(i, 1.0)) for i in range(self._size)])
        routine.store("index", index + 1)
        if self._estimate:
            errors = self._chain.carry(
                self._load_errors(routine), window, parameters, routine.load("t_last"), careful
            )
            self._store_errors(routine, errors)
        return routine

    def _finish(self) -> Routine:
        routine = Routine(self._workspace)
        if self._estimate:
            parameters = [routine.load(key) for key in self._parameters]
            estimates = self._chain.estimates(self._load_errors(routine), parameters, routine.load("t_last"))
            routine.store("position error", estimates[0])
            routine.store("state error", estimates[1])
        return routine

    def _output(self, which: int) -> Routine:
        sweep = Sweep(self._workspace)
        ended, pace = sweep.load("index"), sweep.load("pace")
        coefficients = [self._load(sweep, ("coefficients", i)) for i in range(self._size // 2)]
        window = Window(ended - 1, pace, self._load(sweep, "state"), coefficients)
        position = sweep.source * pace
        value = window.output(which, position - window.index)
        sweep.write_while(lift(position).value < ended, lift(value).slope if self._derivative else value)
        return sweep

    def _flush(self, number: Any) -> Any:
        if isinstance(number, Dual):
            return Dual(flush(_LANES, number.value), flush(_LANES, number.slope))
        return flush(_LANES, number)

    def _store(self, routine: Routine, name: Hashable, values: list[Any]) -> None:
        for i, value in enumerate(values):
            routine.store((name, i), value)

    def _load(self, routine: Routine, name: Hashable) -> list[Any]:
        values: list[Any] = []
        while (name, len(values)) in self._workspace.slots:
            values.append(routine.load((name, len(values))))
        return values

    def _store_errors(self, routine: Routine, errors: Errors) -> None:
        for name, values in vars(errors).items():
            self._store(routine, name, values)

    def _load_errors(self, routine: Routine) -> Errors:
        return Errors(*(self._load(routine, name) for name in Errors.__dataclass_fields__))
