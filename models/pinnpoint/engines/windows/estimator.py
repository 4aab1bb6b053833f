"""A window network's error estimate, by defect correction (Zadunaisky, 1976).

The network's trajectory x̃ leaves the residual r = x̃″ − a(t, x̃, x̃′). To first order its error e = x̃ − x
obeys

    e″ = a_x e + a_v e′ + r,    e(0) = e′(0) = 0,

which is solved window by window, by collocation at Gauss points with Gauss–Seidel sweeps. So the estimate
grows near an instability, and fades under damping, as the error does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnpoint.codegen.graph import dot, evaluate
from pinnpoint.engines.legendre import gauss_points, integration_matrices
from pinnpoint.engines.windows.architecture import WindowArchitecture
from pinnpoint.engines.windows.stepping import NEGLIGIBLE, Window, flush, halves
from pinnpoint.equations.breakpoints import concealed
from pinnpoint.equations.system import System

_MARGIN = 3.0
_ROUNDING = 2.0**-52
_MISSED, _DOUBLING = 2.5, 30
"""The samples may miss this many times the resolution, and as much again in each so many windows."""
_SUDDEN = 4.0
"""Six Gauss points may miss what happens in less than a window over this."""


@dataclass
class Errors:
    """What the estimate carries from window to window."""

    signed: list[Any]
    """e, then e′ times Δt."""
    worst: list[Any]
    """The largest error so far, for each of the system's scales."""
    peak: list[Any]
    """The largest magnitude so far, likewise."""
    hidden: list[Any]
    """For each position, what an error that the samples miss may have grown to since it became unstable."""


class Estimator:
    def __init__(self, system: System, architecture: WindowArchitecture, library: Any) -> None:
        self._equation = equation = system.equation
        self._library, self._layout, self._architecture = library, system.layout, architecture
        rows = [[equation.rates[v], *equation.jacobian[v]] for v in system.layout.velocities]
        self._physics = equation.function([entry for row in rows for entry in row], library)
        self._row = equation.function(
            [*system.formula(system.fastest_frequency.function), *equation.initial], library
        )
        self._breakpoints = concealed(equation)
        # Only a nonlinear equation has the long lingering near a balance that needs the finer rule.
        finer = (0, 0) if equation.is_linear else (3, 2)
        self._quick = _Rule(architecture.nodes, architecture.sweeps - 1)
        self._careful = _Rule(architecture.nodes + finer[0], architecture.sweeps + finer[1])

    def none(self, state: Sequence[Any]) -> Errors:
        peak = self.largest(state)
        return Errors(
            [peak[0] * 0.0] * len(state),
            [peak[0] * 0.0] * len(peak),
            peak,
            [peak[0] * 0.0] * (len(state) // 2),
        )

    def propagate(
        self, errors: Errors, window: Window, parameters: Sequence[Any], t_last: Any, careful: bool
    ) -> Errors:
        """Advances the error's equation across one window, or as far in it as `t_last`."""
        where, rule = self._library.where, self._careful if careful else self._quick
        share = t_last * window.pace - window.index
        live = share > 0
        share = where(live, where(share > 1, 1.0, share), 0.0)
        # From here on, the unit of time is the part of the window that is used.
        residuals, jacobians, peak = self._sample(rule, window, share, parameters, errors.peak)
        position, velocity = halves(errors.signed)
        start = position + [value * share for value in velocity]
        accelerations: list[list[Any]] = [[0.0] * len(position) for _ in rule.nodes]
        at_nodes: list[list[Any]] = []
        for _ in range(rule.sweeps):
            at_nodes = []
            for j, (jacobian, residual) in enumerate(zip(jacobians, residuals, strict=True)):
                at_nodes.append(error := rule.integrate(start, accelerations, j))
                accelerations[j] = [dot(row, error, r) for row, r in zip(jacobian, residual, strict=True)]
        worst = self.largest(end := rule.integrate(start, accelerations, -1))
        for error in at_nodes:
            worst = self.largest(error, worst)
        hidden = errors.hidden
        if not self._equation.is_linear:
            hidden = self._hidden(hidden, window.index, jacobians[len(jacobians) // 2], peak, careful)
            worst = self.largest(hidden + [x * share * self._architecture.window for x in hidden], worst)
        stretch = 1 / where(share > NEGLIGIBLE, share, 1.0)
        position, velocity = halves(worst)
        worst = position + [value * stretch * window.pace for value in velocity]
        position, velocity = halves(end)
        signed = [flush(self._library, e) for e in position + [value * stretch for value in velocity]]
        return Errors(
            [where(live, new, old) for new, old in zip(signed, errors.signed, strict=True)],
            list(map(self._library.maximum, errors.worst, worst)),
            [where(live, new, old) for new, old in zip(peak, errors.peak, strict=True)],
            [where(live, new, old) for new, old in zip(hidden, errors.hidden, strict=True)],
        )

    def _hidden(
        self, before: list[Any], index: Any, jacobian: list[list[Any]], peak: list[Any], careful: bool
    ) -> list[Any]:
        """Near an unstable balance one sum of the earlier errors is magnified by exp ∫λ dt, where
        λ² = a_x + a_v λ. That sum may cancel by chance in the samples and not in truth, so what they cannot
        resolve is magnified too, with no sign."""
        library, architecture, found, count = self._library, self._architecture, [], len(before)
        for i, (row, item) in enumerate(zip(jacobian, architecture.state_inputs, strict=False)):
            half, size = row[count + i] / 2, peak[self._layout.group_of[i]]
            rate = half + library.sqrt(half * half + library.maximum(row[i], 0.0))
            if (
                careful
            ):  # It has the last word, and λ leaves out any coupling, which can make a balance stable.
                missed = 32 * _ROUNDING * size * (count == 1)
            else:
                missed = (
                    _MISSED
                    * architecture.resolution
                    * (library.minimum(size, math.pi) if item.angle else size)
                )
            grown = library.maximum(before[i], missed * (1 + index / _DOUBLING)) * (1 + rate * (1 + rate / 2))
            found.append(library.where(row[i] > 0, grown, 0.0))
        return found

    def _sample(
        self, rule: "_Rule", window: Window, share: Any, parameters: Sequence[Any], peak: list[Any]
    ) -> tuple[list[list[Any]], list[list[list[Any]]], list[Any]]:
        """r and [a_x a_v] at each Gauss point, and the peaks that these raise."""
        step, count = 1 / window.pace, len(window.pieces)
        span, rounding = share * step, self._rounding(window, parameters)
        factors = [span * span] * count + [span] * count
        residuals, jacobians = [], []
        for node in rule.nodes:
            t = (window.index + node * share) * step
            x, slope, half = zip(
                *(_with_derivatives(p.powers, node * share) for p in window.pieces), strict=True
            )
            state = [*x, *(value * window.pace for value in slope)]
            physics = self._physics(t, state, parameters)
            a = physics[:: 1 + 2 * count]
            if node in (rule.nodes[len(rule.nodes) // 2], rule.nodes[-1]):
                peak = self.largest(state, peak)
            weight = share * share + self._unseen(t, state, parameters, a, span)
            residuals.append(
                [(2 * half[i] + rounding[i] - a[i] * (step * step)) * weight for i in range(count)]
            )
            rows = (physics[1 + i * (1 + 2 * count) :] for i in range(count))
            jacobians.append([[entry * f for entry, f in zip(row, factors, strict=False)] for row in rows])
        return residuals, jacobians, peak

    def _unseen(self, t: Any, state: list[Any], parameters: Sequence[Any], a: list[Any], span: Any) -> Any:
        """NaN if a jump or a narrow feature is near, since samples then say nothing of the residual."""
        if not (found := self._breakpoints):
            return 0.0
        values = self._equation.values(t, state, parameters)
        values.update(zip(found.slopes, halves(state)[1] + a, strict=True))
        urgency, ahead, behind = evaluate([found.urgency, found.ahead, found.behind], values, self._library)
        sudden = _SUDDEN * min(1, self._architecture.nodes / 6)
        near = (urgency * span > sudden) | (self._library.minimum(ahead, behind) * sudden < span)
        return self._library.where(near, math.nan, 0.0)

    def estimates(self, errors: Errors, parameters: Sequence[Any], pace: Any, t_last: Any) -> list[Any]:
        """The relative error of each entry of the state. A velocity's is at least its position's."""
        library, layout = self._library, self._layout
        worst, peak = (
            [by[layout.group_of[i]] for i in range(len(layout.state))] for by in (errors.worst, errors.peak)
        )
        scales, frequency = layout.scales(library, peak), self._row(0.0, (), parameters)[0]
        # What the samples cannot resolve may add up in every window, and is looser within one.
        floor = (2 * _ROUNDING + self._architecture.resolution) * (t_last * pace + 100)
        # A maximum may drop a NaN, but the signed errors keep it, and this passes it on.
        floor = floor + sum(e - e for e in errors.signed)
        # A velocity that is set to 0 is missed for the rest of the time.
        flushed = 100 * NEGLIGIBLE * (1 + t_last)
        found = [(_MARGIN * error + flushed) / scale for error, scale in zip(worst, scales, strict=True)]
        for x, v in layout.pairs:
            # For an angle that goes round, errors of energy add up as a random walk, and shift its phase.
            turning = library.minimum(peak[x], _MARGIN * library.sqrt(math.pi * peak[x]))
            swing = turning if self._architecture.state_inputs[x].angle else peak[x]
            found[v] = library.maximum(found[x], found[v]) + floor * library.maximum(
                swing * frequency / scales[v], 1.0
            )
            found[x] = found[x] + floor
        return found

    def _rounding(self, window: Window, parameters: Sequence[Any]) -> list[Any]:
        """Rounding acts like a slightly wrong stiffness. It is too fine for the residual to see, but near
        an unstable balance or in a free drift it grows just as a real fault does."""
        found, initial = [], self._row(0.0, (), parameters)[1:]
        for piece, item, x0 in zip(window.pieces, self._architecture.state_inputs, initial, strict=False):
            x = piece.position(0.5)
            if item.angle:
                # Further turns are rounded up as often as down, so they push no harder than the first.
                x = self._library.where(abs(x) > abs(x0) + math.tau, abs(x0) + math.tau, x)
            found.append(8 * _ROUNDING * x)
        return found

    def largest(self, state: Sequence[Any], so_far: Sequence[Any] = ()) -> list[Any]:
        """The largest magnitude for each scale."""
        found = self._layout.by_group(self._library, list(map(abs, state)))
        return list(map(self._library.maximum, found, so_far)) if so_far else found


def _with_derivatives(coefficients: list[Any], u: Any) -> tuple[Any, Any, Any]:
    """A polynomial, its derivative and half its second derivative, by Horner's scheme."""
    value, slope, half = coefficients[-1], 0.0, 0.0
    for coefficient in coefficients[-2::-1]:
        value, slope, half = value * u + coefficient, slope * u + value, half * u + slope
    return value, slope, half


class _Rule:
    """Gauss points on [0, 1], and the weights that integrate once and twice up to each, and up to 1."""

    def __init__(self, count: int, sweeps: int) -> None:
        nodes = gauss_points(count)
        values, *integrals = integration_matrices(count, np.append(nodes, 1))
        self._once, self._twice = ((matrix @ np.linalg.inv(values[:-1])).tolist() for matrix in integrals)
        self.nodes: list[float] = nodes.tolist()
        self.sweeps = sweeps

    def integrate(self, start: list[Any], accelerations: list[list[Any]], node: int) -> list[Any]:
        """e and e′ at a node, or at the end, given e″ at the nodes."""
        u = [*self.nodes, 1.0][node]
        # The node just before was the last to be updated. Adding it last lets the rest go ahead.
        order = np.roll(range(len(accelerations)), -max(node, 0)).tolist()
        once, twice = ([weights[node][j] for j in order] for weights in (self._once, self._twice))
        parts = list(zip(*halves(start), zip(*(accelerations[j] for j in order), strict=True), strict=True))
        return [dot(twice, a, x + u * v) for x, v, a in parts] + [dot(once, a, v) for _, v, a in parts]
