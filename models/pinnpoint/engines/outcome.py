"""Why a solver did not reach the end of a row."""

from enum import IntEnum

from pinnpoint.errors import SolveError

LOST = 0.1
"""Past this estimate no digit is certain: the solves that were compared may all have gone one wrong way."""
RELATIVE = 1e-250
"""What is left of an absolute tolerance under relative control. Below it a state is still lost."""


class Outcome(IntEnum):
    DONE = 0
    STIFF = 1
    TOO_LONG = 2
    SINGULAR = 3
    STICKS = 4


_REASONS = {
    Outcome.TOO_LONG: ("the steps are too many to go on from {}", "Ask for earlier times."),
    Outcome.SINGULAR: (
        "the solution blows up, or leaves the equation's domain, at {}",
        "Ask for earlier times, or check that the equation has a solution for these values.",
    ),
    Outcome.STICKS: (
        "the motion sticks at {}, where a jump in the equation holds it from both sides",
        "Ask for earlier times, or smooth the jump, as np.tanh(v / 1e-4) does for np.sign(v).",
    ),
}


class UnreachedError(ArithmeticError):
    def __init__(self, outcome: Outcome, t: float) -> None:
        self.outcome, self.t = outcome, t

    def refusal(self, t_last: float, unit: str, row: int | None) -> SolveError:
        reason, hint = _REASONS[self.outcome]
        return SolveError(
            "t",
            f"cannot be reached: {reason.format(f't = {self.t:.6g} {unit}'.strip())}",
            hint,
            t_last,
            row,
        )
