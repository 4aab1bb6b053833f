"""Single calls of `odeint`, which report how far they came, and the budget that one row's calls share."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from pinnpoint.arrays import Array
from pinnpoint.engines.odeint.callbacks import CALLS_BETWEEN_CHECKS, Callbacks
from pinnpoint.engines.outcome import Outcome, UnreachedError
from pinnpoint.equations.equation import Equation
from pinnpoint.threads import Stop

_MOST_WORK, _PROJECT_EVERY, _START_WORK = 30_000_000, 200_000, 300
"""In evaluations of f. Starting afresh takes as long as the last of these."""
_OWN_WARNINGS = ("ignore", None, ODEintWarning, re.compile(re.escape(__name__)), 0)


class Lsoda:
    def __init__(
        self, equation: Equation, parameters: Sequence[float], t_last: float, samples: int, stop: Stop | None
    ) -> None:
        """`samples` are those of the signals, at each of which it is started afresh."""
        self._budget = _Budget(t_last, _MOST_WORK + 2 * _START_WORK * samples, stop)
        self._callbacks = Callbacks(equation, parameters, self._budget.spend)
        self.enter, self.slope = self._callbacks.enter, self._callbacks.slope
        self.steps = 0
        """Evaluations of f."""
        self.was_stiff = False
        # A failure is read from the report. `catch_warnings` would swap the filters of every thread, so one
        # is kept that covers only this module's calls.
        if _OWN_WARNINGS not in warnings.filters:
            warnings.filterwarnings("ignore", category=ODEintWarning, module=re.escape(__name__))

    def begin(self, tolerance: float, sizes: Array) -> None:
        """Of a solve from time 0."""
        self._budget.rewind()
        self._options: dict[str, Any] = self._callbacks.options | {
            "rtol": tolerance,
            "atol": np.maximum(tolerance * sizes, 1e-300),
        }

    def reach(self, y: Array, t: Array, longest: float, patience: int) -> Array:
        """(times, state), from y at the first time, for as many of them as can be reached in `patience`
        steps each. No step is longer than `longest`."""
        local = t - t[0]
        self._budget.spend(t.item(0), _START_WORK)
        # LSODA cannot start towards a time within rounding of 0, where one Euler step is exact.
        early = int(local.searchsorted(max(1e-17 * local.item(-1), 1e-100)))
        with np.errstate(all="ignore"):
            states: Array = y + local[:early, None] * self.slope(y, 0.0)
        if not np.isfinite(states).all():
            return y[None]
        if early == len(t):
            return states
        local[early - 1] = 0.0
        later, report = odeint(
            self.slope,
            y,
            local[early - 1 :],
            tcrit=local[-1:],
            hmax=longest,
            mxstep=patience,
            full_output=True,
            **self._options,
        )
        if report["message"] == "Integration successful." and np.isfinite(later).all():
            count = len(later) - 1
        else:
            # Past the first time that was not reached, the report holds anything.
            reached = (report["tcur"] >= local[early:]) & np.isfinite(later[1:]).all(axis=1)
            count = int(np.argmin(np.append(reached[:-1], False)))
        self.was_stiff |= bool((report["mused"][:count] == 2).any())
        self.steps += int(report["nfe"][count - 1]) if count else 0
        return np.concatenate([states, later[1 : 1 + count]])


class _Budget:
    """Ends a solve that nobody waits for, and one that at its present pace would take far too long."""

    def __init__(self, t_last: float, most: int, stop: Stop | None) -> None:
        self._t_last, self._most, self._stop = t_last, most, stop
        self.rewind()

    def rewind(self) -> None:
        self._spent, self._since, self._mark = 0, 0, 0.0

    def spend(self, t: float, work: int = CALLS_BETWEEN_CHECKS) -> None:
        if self._stop:
            self._stop.check()
        self._since += work
        if self._since >= _PROJECT_EVERY:
            self._spent += self._since
            if (self._t_last - t) * self._since > 10 * (self._most - self._spent) * abs(t - self._mark):
                raise UnreachedError(Outcome.TOO_LONG, t)
            self._since, self._mark = 0, t
