"""The attempts of `Job.attempt` within a program of one lane, for where no Python is at hand: in exported C,
and in a GPU's thread. It makes no last attempt under relative control."""

import math
from typing import Any

from pinnpoint.codegen.program import Program
from pinnpoint.engines.batch import Block
from pinnpoint.engines.integrator import attempts
from pinnpoint.engines.integrator.passes import ABSOLUTE, OUTCOME, SIZES, TOLERANCE, Passes
from pinnpoint.engines.integrator.pilot import Pilot
from pinnpoint.engines.outcome import LOST, Outcome
from pinnpoint.equations.system import System


def prepare(block: Block, lines: int, pilot: Pilot, tolerance: Any) -> None:
    """Fills in the lines of the table that follow the parameters."""
    block.write(lines + TOLERANCE, tolerance)
    block.write(lines + ABSOLUTE, 1.0)
    for i, size in enumerate(pilot.sizes.ravel().tolist()):
        block.write(lines + SIZES + i, size)


class Unaided(Passes):
    """It stands before a method among a class's bases. It also takes the estimate that is `allowed`, and a
    guess at its `amplification` over the tolerance."""

    def __init__(self, program: Program, system: System, pilot: Pilot) -> None:
        self._pilot, self._allowed = pilot, program.argument("allowed", "real")
        self._amplification = program.argument("amplification", "real")
        super().__init__(program, system, False)

    def _run(self, block: Block) -> None:
        k, lines, allowed = self._k, self._lines, self._allowed
        prepare(block, lines, self._pilot, attempts.first_tolerance(k, allowed, self._amplification))
        retries, unconfirmed = k.variable(0.0), k.variable(0.0)
        with k.loop() as proceed:
            used = [block.read(lines + SIZES + i) for i in range(self._size)]
            super()._run(block)
            found, tolerance = k.maximum(unconfirmed.value, block.estimate), block.read(lines + TOLERANCE)
            left = ~(found <= allowed) & k.equal(block.read(lines + OUTCOME), float(Outcome.DONE))
            block.estimate = k.where(left & (found > LOST), math.inf, found)
            magnified = (retries.value > 0) & (tolerance < allowed / attempts.MAGNIFIED)
            confirm = magnified & (found <= allowed) & k.equal(unconfirmed.value, 0.0)
            hopeful = (retries.value < 1) | (tolerance > attempts.TIGHTEST)
            for i, size in enumerate(used):
                hopeful |= block.read(lines + SIZES + i) < 1e-3 * size
            proceed(k.any(confirm | (left & hopeful & (retries.value < attempts.ATTEMPTS - 1))))
            tighter = attempts.next_tolerance(k, tolerance, allowed, found)
            block.write(lines + TOLERANCE, k.where(confirm, tolerance * attempts.CONFIRMING, tighter))
            retries.value = retries.value + k.where(confirm, 0.0, 1.0)
            unconfirmed.value = k.where(confirm, found, 0.0)
