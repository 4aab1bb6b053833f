"""What becomes of the rows that no network vouches for: the integrator, then `odeint`, then a refusal."""

import dataclasses
import functools
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pinnpoint.engines import Answer
from pinnpoint.engines.draft import NO_ROWS, Draft, excess, keep_better, untrusted_rows
from pinnpoint.engines.outcome import Outcome, UnreachedError
from pinnpoint.engines.placement import Placement
from pinnpoint.engines.refusal import over_tolerance
from pinnpoint.equations.system import System
from pinnpoint.errors import RequestError, SolveError
from pinnpoint.prediction import Verification
from pinnpoint.requests.limits import PERIODS_A_SAMPLE, Limits
from pinnpoint.requests.query import Query

if TYPE_CHECKING:
    from pinnpoint.engines.integrator import Integrator

_WORTH_ODEINT = 10.0
"""The integrator's order is the higher, so `odeint` cannot mend a row that it misses by more than this."""


class Solvers:
    """One system's. Each is imported and compiled when first needed, and before any clock starts."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._integrator: Integrator | None = None
        self._loading = threading.Lock()

    def integrator(
        self, gradient: tuple[str, ...] = (), measures: bool = False, rows: int = 1
    ) -> "Integrator":
        if self._integrator is None:
            from pinnpoint.engines.integrator import Integrator

            with self._loading:
                self._integrator = self._integrator or Integrator(self._system, rows)
        self._integrator.warm(gradient, measures, rows)
        return self._integrator

    def _integrator_on(self, device: str) -> object:
        from pinnpoint.engines.gpu.integrator import GpuIntegrator

        return GpuIntegrator(self._system, self.integrator(), device) if "cuda" in device else None

    def integrate(self, draft: Draft, placement: Placement) -> None:
        query, rows = draft.query, draft.untrusted
        integrator = self.integrator(query.gradient, bool(query.measures), len(rows))
        started = time.perf_counter()
        if answer := integrator.at_once(query, draft.limits):
            draft.timings_ms["integrator"] = (time.perf_counter() - started) * 1e3
            draft.answer, draft.solved_by_integrator, draft.untrusted = answer, [0], NO_ROWS
            return
        part = query if len(rows) == query.rows else query.only(rows)
        with draft.timed("integrator", started):
            solved = placement.run(
                "integrator",
                integrator,
                self._integrator_on,
                part,
                lambda engine, some: engine.solve(some, draft.limits),
            )
        left = untrusted_rows(part, solved.answer)
        draft.solved_by_integrator = (np.delete(rows, left) if len(left) else rows).tolist()
        if draft.answer is None:
            draft.answer = solved.answer
        else:
            keep_better(query, draft.answer, rows, solved.answer)
        draft.integrated, draft.untrusted = True, NO_ROWS
        if not len(left):
            return
        outcomes = solved.outcomes[left]
        for i in left[outcomes != Outcome.DONE].tolist():
            draft.unreached[int(rows[i])] = UnreachedError(
                Outcome(int(solved.outcomes[i])), solved.reached[i]
            )
        # A derived output may vary faster than the state that sets the steps, and odeint's is sampled as it
        # needs.
        derived = any(measure.output not in self._system.state for measure in query.measures)
        near = (outcomes == Outcome.DONE) & (derived | (excess(part, solved.answer)[left] < _WORTH_ODEINT))
        hopeful = near | (outcomes == Outcome.STIFF) | (outcomes == Outcome.TOO_LONG)
        draft.unanswered = rows[left[~hopeful]].tolist()
        if query.partial or not draft.unanswered:
            draft.untrusted = rows[left[hopeful]]
            # Periods say nothing of a stiff row's work, whose steps are counted as they are taken.
            periods = np.broadcast_to(query.periods, query.rows)[rows[left]] * (outcomes != Outcome.STIFF)
            samples = 0 if query.segments is None else len(query.segments)
            spans = float(np.sum(1 + periods[hopeful] + PERIODS_A_SAMPLE * samples))
            hint = "Allow a larger tolerance, or ask for fewer rows or earlier times at once."
            solves, count = 1 + len(query.gradient), len(draft.untrusted)
            draft.limits.check_solver(spans * solves, count, len(query.t) * solves, "tolerance", hint)

    def fall_back(self, draft: Draft, scale_floor: float, attempt: Callable[[Query, Limits], Draft]) -> None:
        """Gives `odeint` the rows that are left, and refuses or blanks those that it cannot answer either.
        `attempt` takes another query as far as the integrator."""
        query, answer, failures = draft.query, draft.answer, dict[int, SolveError]()
        assert answer is not None
        if len(draft.untrusted):
            from pinnpoint.engines import odeint

            odeint.prepare(self._system, bool(query.gradient))
            with draft.timed("fallback"):
                self._solve_rows(draft, answer, scale_floor, failures)
        if draft.unanswered and not query.partial:
            row = draft.unanswered[0]
            raise failures.get(row) or self._refusal(draft, answer, row, scale_floor, attempt)
        if draft.unanswered:
            draft.unanswered.sort()
            if answer.measures is not None:
                answer.measures[:, :, draft.unanswered] = np.nan
            answer.values[:, :, draft.unanswered] = answer.estimate[draft.unanswered] = np.nan

    def _solve_rows(
        self, draft: Draft, answer: Answer, scale_floor: float, failures: dict[int, SolveError]
    ) -> None:
        from pinnpoint.engines.odeint.rows import Reference

        query, steps = draft.query, 0
        for row in draft.untrusted.tolist():
            # A stiff row is solved no more tightly than it must be. The others have failed at that already.
            first = [query.tolerance * 1e-3] if row in draft.unreached and query.tolerance > 1e-9 else []
            reference = Reference(self._system, query, row, scale_floor, answer=True)
            try:
                for tolerance in (*(min(x, 1e-7) for x in first), None):
                    keep_better(query, answer, np.array([row]), found := reference.solve(tolerance))
                    if trusted := excess(query, found)[0] <= 1:
                        break
            except SolveError as error:
                failures[row], trusted = error, False
            draft.limits.check_solver_steps(steps := steps + reference.steps, "tolerance")
            (draft.solved_by_odeint if trusted else draft.unanswered).append(row)
            if not trusted and not query.partial:
                break
        draft.untrusted = NO_ROWS

    def verify(self, draft: Draft, scale_floor: float) -> Verification:
        from pinnpoint.engines.odeint.cross_check import cross_check

        return cross_check(self._system, draft, scale_floor)

    def _refusal(
        self,
        draft: Draft,
        answer: Answer,
        row: int,
        scale_floor: float,
        attempt: Callable[[Query, Limits], Draft],
    ) -> RequestError:
        query, unit, label = draft.query, self._system.time_unit, row if draft.query.batch else None
        unreached = draft.unreached.get(row)
        if unreached and unreached.outcome in (Outcome.SINGULAR, Outcome.STICKS):
            return unreached.refusal(query.t_last, unit, label)

        def holds(t_last: float) -> bool:
            if t_last <= query.t_start:
                return False
            shorter = query.only(np.array([row])).until(t_last)
            found = attempt(dataclasses.replace(shorter, tolerance=query.tolerance * 0.7), draft.limits)
            if unreached and len(found.untrusted) and found.answer:
                self._solve_rows(found, found.answer, scale_floor, {})
            return not (found.unanswered or len(found.untrusted))

        return over_tolerance(query, answer, row, holds, unit)


solvers_of = functools.lru_cache(maxsize=1024)(Solvers)
