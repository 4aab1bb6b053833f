"""How a system is defined. Training, the engines, requests and model cards all read this."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from pinnpoint.codegen.graph import NUMPY, Graph, Node, needed
from pinnpoint.equations.equation import Equation
from pinnpoint.equations.outputs import Outputs
from pinnpoint.equations.parts import Coordinate, Derived, Formula, Parameter, Scaling, Signal, State
from pinnpoint.equations.signals import Samples, segments
from pinnpoint.equations.tracing import trace
from pinnpoint.errors import DefinitionError, suggest

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
"""Names of systems and models, which become folders and parts of URLs."""
MOST_STATES, MOST_OPERATIONS = 200, 100_000
_PARTS = {
    "parameters": Parameter,
    "coordinates": Coordinate,
    "states": State,
    "signals": Signal,
    "derived": Derived,
}


@dataclass(frozen=True, eq=False)
class System:
    """Ordinary differential equations: `coordinates` with their `acceleration`, `states` with their
    `derivative`, or both.

    Those functions take, by name, any of the coordinates, velocities, states, parameters and signals, the
    time `t`, and `state`, the whole state as an array. They return a value for each coordinate or state.
    `initial` gives initial values as numbers, or as functions of the parameters. `frequency` gives the
    fastest natural frequency from the parameters, in radians for each unit of time.
    """

    name: str
    parameters: Sequence[Parameter] = ()
    coordinates: Sequence[Coordinate] = ()
    acceleration: Callable[..., Any] | None = None
    t_end: float = math.nan
    _: KW_ONLY
    states: Sequence[State] = ()
    derivative: Callable[..., Any] | None = None
    initial: Mapping[str, Callable[..., Any] | float] = field(default_factory=dict)
    signals: Sequence[Signal] = ()
    derived: Sequence[Derived] = ()
    time_unit: str = "s"
    points: int = 100
    summary: str = ""
    frequency: Callable[..., Any] | None = field(default=None, repr=False)
    scaling: Scaling | None = field(default=None, repr=False)
    reload: Callable[[], "System"] | None = field(default=None, init=False, repr=False)
    """Reads this definition again, as another process must."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(NAME_PATTERN, self.name)):
            raise DefinitionError(f"A system's name is letters, digits, - and _, unlike {self.name!r}.")
        for key, kind in _PARTS.items():
            items = getattr(self, key)
            if not isinstance(items, Sequence) or not all(isinstance(item, kind) for item in items):
                raise DefinitionError(
                    f"The {key} of {self.name} must be a list of {kind.__name__}(...), not {items!r}."
                )
        if not 0 < len(self.layout.state) <= MOST_STATES:
            raise DefinitionError(
                f"{self.name} has {len(self.layout.state)} states, counting two for a coordinate. "
                f"Give from 1 to {MOST_STATES}."
            )
        whole = isinstance(self.points, Integral) and self.points >= 1
        if not (isinstance(self.t_end, Real) and 0 < self.t_end < math.inf and whole):
            raise DefinitionError(
                f"{self.name} needs t_end, its default last time, and whole points above 0."
            )
        if not isinstance(self.time_unit, str):
            raise DefinitionError(f'The time_unit of {self.name} must be text, such as "h".')
        state = list(self.state)
        if not isinstance(self.initial, Mapping):
            raise DefinitionError(
                f'The initial of {self.name} must be a dict, such as {{"{state[0]}": 1.0}}.'
            )
        for name in set(self.initial) - set(state):
            raise DefinitionError(
                f"{self.name} has no state {name} to give an initial value. {suggest(name, state)}"
            )
        given = {parameter.name for parameter in self.parameters}
        at_rest = [
            Parameter(output.initial, output.unit, 0.0, summary=f"initial {output.name}")
            for output in self.layout.state
            if output.initial not in given and output.name not in self.initial
        ]
        object.__setattr__(self, "parameters", (*self.parameters, *at_rest))
        self._check_names(state)

    def _check_names(self, state: list[str]) -> None:
        parameters = [parameter.name for parameter in self.parameters]
        inputs = [*state, *parameters, *(signal.name for signal in self.signals)]
        seen: set[str] = set()
        for name in (*inputs, *(derived.name for derived in self.derived)):
            if (spelling := unicodedata.normalize("NFKC", name)) in seen:
                raise DefinitionError(f"{self.name} uses the name {name} twice.")
            seen.add(spelling)
        for role, parts in (("acceleration", self.coordinates), ("derivative", self.states)):
            if parts or getattr(self, role) is not None:
                self._check_arguments(role, getattr(self, role), [*inputs, "t", "state"])
        for derived in self.derived:
            self._check_arguments(f"output {derived.name}", derived.function, [*inputs, "t", "state"])
        for name, value in self.initial.items():
            if not isinstance(value, Real):
                self._check_arguments(f"initial {name}", value, parameters)
        for function in self._formulas:
            self._check_arguments("frequency or scaling", function, parameters)

    def _check_arguments(self, role: str, function: object, known: list[str]) -> None:
        if not callable(function):
            raise DefinitionError(f"The {role} of {self.name} must be a function, not {function!r}.")
        spellings = {unicodedata.normalize("NFKC", name) for name in known}
        for argument in Formula(function).arguments:
            if argument not in spellings:
                raise DefinitionError(
                    f"The {role} of {self.name} takes {argument}, which the system does not define. "
                    f"{suggest(argument, known)}"
                )

    def __reduce__(self) -> tuple[object, ...]:
        if self.reload is None:
            raise DefinitionError(f"{self.name} can reach another process only from a systems file.")
        return self.reload, ()

    @property
    def _formulas(self) -> list[Callable[..., Any]]:
        scaling = [self.scaling.rate, self.scaling.groups] if self.scaling else []
        return scaling if self.frequency is None else [self.frequency, *scaling]

    @property
    def line(self) -> int | None:
        """Where the equation is written, for messages about it."""
        code = getattr(self.acceleration or self.derivative, "__code__", None)
        return code.co_firstlineno if code else None

    @cached_property
    def layout(self) -> Outputs:
        return Outputs(self.coordinates, self.states, self.derived, self.time_unit)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.layout.names

    @cached_property
    def state(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.layout.state)

    @cached_property
    def positions(self) -> tuple[str, ...]:
        return tuple(self.outputs[i] for i in self.layout.positions)

    @cached_property
    def initial_values(self) -> tuple[str, ...]:
        """The parameters that hold the state at t = 0, where `initial` does not compute it."""
        return tuple(output.initial for output in self.layout.state if output.name not in self.initial)

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each output."""
        return {output.name: output.unit for output in self.layout.all}

    @cached_property
    def all_units(self) -> dict[str, str]:
        """Also those of the time, the parameters and the signals."""
        return (
            {"t": self.time_unit} | {p.name: p.unit for p in (*self.parameters, *self.signals)} | self.units
        )

    @cached_property
    def defaults(self) -> dict[str, float]:
        """Every parameter and initial value, in the order that cards and kernels use."""
        return {parameter.name: float(parameter.default) for parameter in self.parameters}

    @cached_property
    def default_signals(self) -> dict[str, Samples]:
        return {signal.name: signal.default for signal in self.signals}

    @cached_property
    def spellings(self) -> dict[str, str]:
        """What people may write for a parameter, such as "length", and its name."""
        return {parameter.summary: parameter.name for parameter in self.parameters if parameter.summary}

    @cached_property
    def respelled(self) -> dict[str, str]:
        """Its inputs that Python spells otherwise in a call, as it does the micro sign, by that spelling."""
        names = {
            unicodedata.normalize("NFKC", name): name for name in (*self.defaults, *self.default_signals)
        }
        return {spelling: name for spelling, name in names.items() if spelling != name}

    @cached_property
    def equation(self) -> Equation:
        """The first-order form: a position's rate is its velocity, and a velocity's its acceleration."""
        g, layout = Graph(), self.layout
        t, state = g.symbol("t"), {output.name: g.symbol(output.name) for output in layout.state}
        parameters = {name: g.symbol(name) for name in self.defaults}
        segment = [g.symbol(("segment", i)) for i in range(2 + 2 * len(self.signals))] if self.signals else []
        signals = {
            s.name: segment[2 * i] + segment[2 * i + 1] * (t - segment[0])
            for i, s in enumerate(self.signals, 1)
        }
        y = list(state.values())
        quantities = {"t": t, "state": y, **state, **parameters, **signals}

        def traced(role: str, function: Any, count: int, things: str = "value") -> list[Any]:
            found = (
                trace(function, g, quantities)
                if callable(function)
                else []
                if function is None
                else [float(function)]
            )
            if len(found) != count:
                raise DefinitionError(
                    f"The {role} of {self.name} returns {len(found)} values for {count} {things}. "
                    "Return one for each."
                )
            return found

        rates = [y[i] for i in layout.velocities]
        rates += traced("acceleration", self.acceleration, len(self.coordinates), "coordinates")
        rates += traced("derivative", self.derivative, len(self.states), "states")
        initial = [
            traced(f"initial {o.name}", self.initial[o.name], 1)[0]
            if o.name in self.initial
            else parameters[o.initial]
            for o in layout.state
        ]
        outputs = y + [traced(f"output {d.name}", d.function, 1)[0] for d in self.derived]
        return Equation(g, t, y, list(parameters.values()), segment, rates, initial, outputs)

    def formula(self, function: Callable[..., Any]) -> list[Any]:
        """A function of the parameters, in the equation's graph."""
        equation = self.equation
        return trace(function, equation.graph, dict(zip(self.defaults, equation.parameters, strict=True)))

    def at_defaults(self, expressions: Sequence[Any], t: float = 0.0) -> np.ndarray:
        """In the initial state. NaN or infinite where an expression has no value there."""
        equation, parameters = self.equation, np.array(list(self.defaults.values()))
        with np.errstate(all="ignore"):
            state = np.array(equation.function(equation.initial, NUMPY)(0.0, (), parameters), float)
            segment = segments(list(self.default_signals.values()), t)[-1]
            return np.array(
                equation.function(expressions, NUMPY)(np.float64(t), state, parameters, segment), float
            )

    @cached_property
    def fastest_frequency(self) -> Formula:
        """Without a formula, that of the coordinates' small motions about the default initial state."""
        if self.frequency is not None:
            return Formula(self.frequency)
        layout, equation = self.layout, self.equation
        entries = self.at_defaults(
            [equation.jacobian[v][x] for v in layout.velocities for x in layout.positions]
        )
        stiffness = np.where(np.isfinite(entries), entries, 0).reshape(2 * [len(layout.positions)])
        frequency = max(float(np.sqrt(np.abs(np.linalg.eigvals(stiffness)).max(initial=0))), 1 / self.t_end)
        return Formula(lambda: frequency)

    def check(self) -> None:
        """Refuses the mistakes that would otherwise answer something else than was meant."""
        equation, layout = self.equation, self.layout
        used = set(needed([*equation.rates, *equation.initial, *equation.outputs]))
        if len(used) > MOST_OPERATIONS:
            raise DefinitionError(
                f"{self.name} takes {len(used):,} operations, over the limit of {MOST_OPERATIONS:,}."
            )
        symbols: list[Node] = [*equation.parameters, *equation.segment[2::2]]
        for name, symbol in zip([*self.defaults, *self.default_signals], symbols, strict=True):
            if symbol not in used:
                named = " or ".join(o.initial for o in layout.state[:4] if o.name not in self.initial)
                raise DefinitionError(
                    f"{self.name} never uses {name}. An initial value is named {named or 'in initial'}, and "
                    "the equation uses any other parameter or signal."
                )
        for i in np.flatnonzero(~np.isfinite(self.at_defaults(equation.initial))):
            raise DefinitionError(
                f"The initial {self.state[i]} of {self.name} is not finite at the defaults."
            )
        for i in np.flatnonzero(~np.isfinite(self.at_defaults(equation.rates))):
            role = "derivative" if layout.state[i].role == "state" else "acceleration"
            way = "If that is 0/0, add a tiny number below the line, as in t + 1e-9 for t."
            raise DefinitionError(
                f"The {role} of {self.name} is not finite at the defaults: the rate of {self.state[i]} "
                f"has no value at t = 0. Check the initial values. {way}"
            )
        for function in self._formulas:
            self.formula(function)
