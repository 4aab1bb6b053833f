"""Stiff solvers, each compiled with its Jacobian: diffsol's BDF, SUNDIALS' CVODES through CasADi, and LSODA.

Each solves for the states over their typical peaks, so that one absolute tolerance suits a trace species too.
The equations are smooth and rational, and start from constants.
"""

import contextlib
import functools
import tempfile
from collections.abc import Sequence
from typing import Any

import casadi
import numba
import numpy as np
import pydiffsol

from benchmarks.peers import TOLERANCES, Peer, Setting, Solve
from benchmarks.peers.scipy_odeint import odeint
from benchmarks.problem import Problem
from pinnpoint import System
from pinnpoint.arrays import Array
from pinnpoint.codegen.graph import Node, needed

_FORMS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "negative": "(-{})",
}
_Sizes = tuple[float, ...]
_STEPS, _BUILDS = 10**7, tempfile.TemporaryDirectory()


def _texts(system: System, expressions: Sequence[Any], sizes: _Sizes, y: str, p: str) -> list[str]:
    """With formats for the scaled states and the parameters. A compiler finds what the texts share."""
    equation = system.equation
    names = {
        x: f"({size!r} * {y.format(i)})"
        for i, (x, size) in enumerate(zip(equation.state, sizes, strict=True))
    }
    names |= {x: p.format(i) for i, x in enumerate(equation.parameters)}

    def text(x: Any) -> str:
        return names[x] if type(x) is Node else f"({float(x)!r})"

    for node in needed(expressions):
        if node.op == "pow":
            names[node] = f"({' * '.join([text(node.operands[0])] * int(node.operands[1]))})"
        elif node not in names:
            names[node] = _FORMS[node.op].format(*map(text, node.operands))
    return list(map(text, expressions))


def _scaled_rates(system: System, sizes: _Sizes, y: str, p: str) -> list[str]:
    rates = _texts(system, system.equation.rates, sizes, y, p)
    return [f"{rate} * {1 / size!r}" for rate, size in zip(rates, sizes, strict=True)]


def _given(problem: Problem) -> tuple[_Sizes, Array, Array]:
    """The sizes, the scaled start and (rows, parameters)."""
    sizes = np.broadcast_to(problem.sizes, len(problem.starts))
    return (
        tuple(sizes.tolist()),
        problem.starts[:, 0] / sizes,
        np.column_stack(list(problem.parameters.values())),
    )


@functools.cache
def _diffsol_model(system: System, sizes: _Sizes, start: _Sizes, free: tuple[str, ...], sparse: bool) -> Any:
    # The inputs are multiples of the defaults, which puts the sensitivities on the states' scale too.
    inputs = ", ".join(f"q{i} = 1" for i, name in enumerate(system.defaults) if name in free)
    lines = [f"in_i {{ {inputs} }}"] + [
        f"p{i} {{ {value!r}{f' * q{i}' * (name in free)} }}"
        for i, (name, value) in enumerate(system.defaults.items())
    ]
    lines.append(f"u_i {{ {', '.join(f'y{i} = {value!r}' for i, value in enumerate(start))} }}")
    lines.append(f"F_i {{ {', '.join(_scaled_rates(system, sizes, 'y{}', 'p{}'))} }}")
    matrix = pydiffsol.faer_sparse if sparse else pydiffsol.nalgebra_dense
    solver = pydiffsol.lu  # Its KLU crashes the process on these equations, in pydiffsol 0.6.
    model = pydiffsol.Ode(
        "\n".join(lines), matrix_type=matrix, linear_solver=solver, ode_solver=pydiffsol.bdf
    )
    # Its usual limits stop it in a first transient of a picosecond.
    model.options.min_timestep = 1e-40
    model.options.max_error_test_failures = model.options.max_nonlinear_solver_iterations = 10**4
    return model


def diffsol(problem: Problem, setting: Setting, sparse: bool = False) -> Solve:
    (sizes, start, _), free = _given(problem), tuple(problem.columns)
    model = _diffsol_model(problem.system, sizes, tuple(start.tolist()), free, sparse)
    defaults = np.array([problem.system.defaults[name] for name in free])
    rows = np.column_stack(list(problem.columns.values())) / defaults
    units = np.outer(np.append(1, 1 / defaults[: len(problem.gradient)]), sizes).reshape(-1, 1, 1)

    def solve() -> Array:
        output, model.rtol, model.atol = problem.empty_output(), setting.level, setting.level
        for i, row in enumerate(rows):
            if problem.gradient:
                found = model.solve_fwd_sens(row, problem.t)
                output[:, i] = np.concatenate([found.ys, *found.sens])
            else:
                output[:, i] = model.solve_dense(row, problem.t).ys
        output *= units
        return output

    return solve


def _cvodes(problem: Problem, setting: Setting) -> Solve:
    sizes, system = _given(problem)[0], problem.system
    y, p = casadi.SX.sym("y", len(sizes)), casadi.SX.sym("p", len(system.defaults))
    rates = casadi.cse(
        casadi.vertcat(
            *(eval(text, {"y": y, "p": p}) for text in _scaled_rates(system, sizes, "y[{}]", "p[{}]"))
        )
    )
    options = {
        "reltol": setting.level,
        "abstol": setting.level,
        "max_num_steps": _STEPS,
        "jit": True,
        "compiler": "shell",
    }
    options |= {"jit_options": {"flags": ["-O2", "-march=native"], "cleanup": False}, "jit_cleanup": False}
    with contextlib.chdir(_BUILDS.name):  # It compiles in the working folder.
        return _mapped(problem, y, p, rates, options)


def _mapped(problem: Problem, y: Any, p: Any, rates: Any, options: dict[str, Any]) -> Solve:
    (sizes, start, rows), system = _given(problem), problem.system
    integrator = casadi.integrator("solver", "cvodes", {"x": y, "p": p, "ode": rates}, 0, problem.t, options)
    given = casadi.MX.sym("p", rows.shape[1])
    states = integrator(x0=start, p=given)["xf"]
    along = [np.eye(rows.shape[1])[list(system.defaults).index(name)] for name in problem.gradient]
    slopes = (
        casadi.forward([states], [given], [[casadi.MX(direction)] for direction in along]) if along else []
    )
    every = casadi.Function("rows", [given], [casadi.vertcat(states, *(slope for (slope,) in slopes))]).map(
        len(rows)
    )
    units = np.tile(sizes, 1 + len(along))[:, None, None]
    return lambda: every(rows.T).full().reshape(len(units), len(rows), -1) * units


@functools.cache
def _compiled(system: System, sizes: _Sizes) -> tuple[Any, Any, dict[str, int]]:
    """f, its Jacobian, and the band of that if it is narrow."""
    size, jacobian = len(sizes), system.equation.jacobian
    places = [(i, j) for i in range(size) for j in range(size) if jacobian[i][j] != 0]
    entries = _texts(system, [jacobian[i][j] for i, j in places], sizes, "y[{}]", "p[{}]")
    width = max(abs(i - j) for i, j in places)
    banded = 4 * width < size
    lines = [
        "def f(y, t, p):",
        f"    return np.array([{', '.join(_scaled_rates(system, sizes, 'y[{}]', 'p[{}]'))}])",
    ]
    lines += ["def jacobian(y, t, p):", f"    J = np.zeros(({2 * width + 1 if banded else size}, {size}))"]
    lines += [
        f"    J[{i - j + width if banded else i}, {j}] = {entry} * {sizes[j] / sizes[i]!r}"
        for (i, j), entry in zip(places, entries, strict=True)
    ]
    namespace: dict[str, Any] = {"np": np}
    exec("\n".join([*lines, "    return J"]), namespace)
    return (
        numba.njit(namespace["f"]),
        numba.njit(namespace["jacobian"]),
        dict.fromkeys(("ml", "mu") * banded, width),
    )


def _lsoda(problem: Problem, setting: Setting) -> Solve:
    sizes, start, rows = _given(problem)
    f, jacobian, band = _compiled(problem.system, sizes)
    options = {"Dfun": jacobian, "rtol": setting.level, "atol": setting.level, "mxstep": _STEPS, **band}

    def solve() -> Array:
        output = problem.empty_output()
        for i, row in enumerate(rows):
            output[:, i] = odeint(f, start, problem.t, (row,), **options).T
        output *= np.array(sizes)[:, None, None]
        return output

    return solve


_LEVELS = tuple(level for level in TOLERANCES if 1e-12 <= level <= 1e-5)
DIFFSOL = Peer("diffsol", diffsol, _LEVELS, "{:.0e}", matched_rows=64)
SPARSE_DIFFSOL = Peer(
    "diffsol, sparse", functools.partial(diffsol, sparse=True), _LEVELS, "{:.0e}", matched_rows=64
)
CVODES = Peer("CVODES", _cvodes, _LEVELS, "{:.0e}", matched_rows=64)
LSODA = Peer("odeint, compiled", _lsoda, _LEVELS, "{:.0e}", matched_rows=64)
