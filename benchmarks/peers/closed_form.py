"""The limits that need no stepping: the oscillators' normal modes in NumPy, and writing the output."""

import numpy as np

from benchmarks.normal_modes import normal_modes, trajectories
from benchmarks.peers import Peer, Problem, Solve
from pinnpoint.arrays import Array

_VALUES_IN_CACHE = 16_384


def _modes_for_each_row(problem: Problem, _: float) -> Solve:
    """An amplitude and a phase leave one sine for each mode and time."""
    block = 1 + _VALUES_IN_CACHE // len(problem.t)

    def solve() -> Array:
        modes, output = normal_modes(problem.parameters), problem.empty_output()
        # A free mode is a very slow one. Its sine starts near 0, where it keeps all its digits.
        frequencies = np.maximum(modes.frequencies, 1e-100)
        swing = modes.velocities / frequencies
        sign = np.where(swing < 0, -1, 1)
        phases = np.arctan2(sign * modes.positions, np.abs(swing))
        weights = (modes.shapes * sign * np.hypot(modes.positions, swing)).transpose(2, 0, 1).copy()
        for start in range(0, problem.rows, block):
            part = slice(start, start + block)
            waves = frequencies.T[part, :, None] * problem.t
            waves += phases.T[part, :, None]
            np.matmul(weights[part], np.sin(waves, out=waves), out=output[:, part].swapaxes(0, 1))
        return output

    return solve


def _shared_modes(problem: Problem, _: float) -> Solve:
    """When only the initial state varies, every row is a sum of the same four motions."""
    system = problem.system
    fixed = {name: np.full(4, column[0]) for name, column in problem.parameters.items()}
    modes = normal_modes(fixed | dict(zip(system.initial_values, np.eye(4), strict=True)))
    return lambda: problem.starts.T @ np.asarray(trajectories(modes, problem.t)[:2], np.float64)


def _write(problem: Problem, _: float) -> Solve:
    def solve() -> Array:
        output = problem.empty_output()
        output.fill(1.0)
        return output

    return solve


MODES = Peer("NumPy normal modes", _modes_for_each_row, describe="".format, off_the_shelf=False)
SHARED_MODES = Peer(MODES.name, _shared_modes, describe="one matrix product".format, off_the_shelf=False)
WRITING = Peer("writing the output array", _write, describe="".format, off_the_shelf=False)
