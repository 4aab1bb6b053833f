"""Bounds on what one request may ask for."""

import math
from dataclasses import dataclass

from pinnpoint.errors import LimitError

PERIODS_A_SAMPLE = 0.3
"""`odeint` starts afresh at each sample of a signal, which takes as long as this."""


@dataclass(frozen=True)
class Limits:
    """A network's work is known beforehand, in periods of the fastest natural frequency, summed over rows. A
    row counts at least one, and once more for each derivative. A solver's is counted in steps, as it runs.
    Both count once for every two measures."""

    values: float = math.inf
    """Numbers in one reply."""
    periods: float = math.inf
    """Work for the network."""
    solver_periods: float = 500_000
    """Work for `odeint`: rows over the tolerance, and the cross-check. Each period allows it a thousand
    steps, and a signal's samples count too."""
    steps: float = math.inf
    """Work for the integrator: its steps over all rows and passes, times the system's states."""
    samples: float = math.inf
    """Rows in one study, with those for its Sobol indices. Each batch of them is held to the limits above."""
    seconds: float = math.inf
    """For one study, fit or optimisation."""
    solver_times: float = math.inf
    """The times of one row that `odeint` solves, and again for each derivative. Each takes about 150 bytes,
    twenty times what it does in the reply."""

    def check_samples(self, rows: int) -> None:
        if rows > self.samples:
            rule = f"makes {rows:,} rows, over the limit of {self.samples:,.0f}"
            raise LimitError(
                "samples",
                rule,
                "Ask for fewer. Sensitivity takes 2 more than there are distributions for each.",
            )

    def check_seconds(self, seconds: float) -> None:
        if seconds > self.seconds:
            rule = f"takes longer than the limit of {self.seconds:g} s"
            raise LimitError(
                "request", rule, "Ask for fewer samples, parameters or times, or run it without a server."
            )

    def check_steps(self, steps: float) -> None:
        if steps > self.steps:
            count = f"about {steps:,.0f}" if steps < math.inf else "too many"
            rule = f"needs {count} steps of the integrator in all states, over the limit of {self.steps:,.0f}"
            raise LimitError("t", rule, "Ask for fewer rows or measures, earlier times or a shorter signal.")

    def check_solver_steps(self, steps: int, field: str) -> None:
        if steps > 1000 * self.solver_periods:
            rule = f"needs more steps of odeint than the limit of {1000 * self.solver_periods:,.0f}"
            raise LimitError(field, rule, "Ask for fewer rows or earlier times at once.")

    def check_values(self, values: int, field: str) -> None:
        if values > self.values:
            raise LimitError(
                field,
                f"makes a reply of {values:,} values, over the limit of {self.values:,.0f}",
                "Ask for fewer rows, times, outputs or derivatives at once.",
            )

    def check_periods(self, periods: float, field: str) -> None:
        if periods > self.periods:
            raise LimitError(
                field,
                f"makes {periods:,.0f} periods over all rows, derivatives and measures, over the limit of "
                f"{self.periods:,.0f}",
                "Ask for fewer rows or measures, or earlier times, at once.",
            )

    def check_solver(self, periods: float, rows: int, times: int, field: str, hint: str) -> None:
        if periods > self.solver_periods:
            raise LimitError(
                field,
                f"needs odeint for {rows:,} rows and {periods:,.0f} periods in all, over the limit of "
                f"{self.solver_periods:,.0f} periods",
                hint,
            )
        if rows and times > self.solver_times:
            raise LimitError(
                field,
                f"needs odeint at {times:,} times in one row and its derivatives, over the limit of "
                f"{self.solver_times:,.0f}",
                "Ask for fewer times or derivatives at once.",
            )
