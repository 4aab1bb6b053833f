"""Calls a user's function on stand-ins that write down what is done to them as a graph."""

import math
import traceback
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from pinnpoint.codegen.graph import Graph, Node
from pinnpoint.equations import functions
from pinnpoint.equations.functions import LOGIC, ON_TRUTHS, UFUNCS, as_number, as_truth
from pinnpoint.equations.namespaces import swapped
from pinnpoint.equations.parts import Formula
from pinnpoint.errors import DefinitionError

_CONSTANTS = Graph()
_ANY_FUNCTION = "arithmetic and NumPy's elementary functions, or np.interp on a fine table of it"
_INDEX = "int, round or an index that varies", "np.floor, np.interp for a table, or np.where for a mask"
_BLANKS = {np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, np.array, np.diag}
_BLANKS |= {np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.copy}


class UntraceableError(DefinitionError):
    def __init__(self, what: str, instead: str = _ANY_FUNCTION) -> None:
        super().__init__(
            f"An equation cannot use {what}, since it is run ahead of time, on symbols. Write {instead}."
        )


class _Recording:
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, (target,) = ufunc.__name__, options.pop("out", (None,))
        options.pop("dtype", None)
        if method == "at":
            for i, *others in np.broadcast(*map(_objects, inputs[1:])):
                inputs[0][i] = ufunc(inputs[0][i], *others)
            return None
        if name == "matmul":
            result = _wrapped(np.matmul(*map(_objects, inputs)))
        elif name in LOGIC:
            result = _each(partial(_on_truths, name), inputs, ufunc.nin, method, options)
        elif name in UFUNCS:
            # NumPy's sums count truths, and np.diff of an array of them is no difference.
            counts = name == "add" and method in ("reduce", "accumulate", "reduceat")
            counts |= name == "subtract" and not any(isinstance(x, np.ndarray) and x.ndim for x in inputs)
            operation = partial(_on_numbers, UFUNCS[name]) if counts else partial(_on_either, name)
            result = _each(operation, inputs, ufunc.nin, method, options)
        else:
            raise UntraceableError(name)
        if not isinstance(target, np.ndarray):
            return result
        target[...] = result
        return target

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _call(function, *arguments, **options)


class Traced(_Recording, NDArrayOperatorsMixin):
    """Stands in for a number."""

    shape, ndim, size = (), 0, 1

    def __init__(self, node: Node) -> None:
        self.node = node

    def __getattr__(self, name: str) -> Any:
        """NumPy looks for a function of a plain array of objects among their methods."""
        if name in UFUNCS:
            return partial(getattr(np, name), self)
        if name == "astype":
            return partial(_as_type, self)
        if name in ("sum", "copy", "item"):
            return lambda *_, **__: self
        raise AttributeError(name)

    def __bool__(self) -> NoReturn:
        instead = "np.where(condition, a, b), with & and | between conditions, or np.maximum and np.minimum"
        raise UntraceableError("if, and, or, max, min or a chain such as a < t < b", instead)

    def __float__(self) -> NoReturn:
        instead = "NumPy's functions, and make an array inside the function, with np.array or np.zeros"
        raise UntraceableError("float, or anything else that needs a plain number", instead)

    def __index__(self) -> NoReturn:
        raise UntraceableError(*_INDEX)

    __round__ = __index__


class TracedArray(_Recording, np.ndarray):
    """Of objects: stand-ins and plain numbers."""

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return _as_type(self, dtype)


def _as_type(x: Any, dtype: Any) -> Any:
    kind = np.dtype(dtype).kind
    return x != 0 if kind == "b" else +np.trunc(x) if kind in "iu" else +x


def _objects(x: Any) -> np.ndarray:
    array = np.empty((), object)
    if isinstance(x, Traced):
        array[()] = x
        return array
    return np.array(x, object)


def _wrapped(x: Any) -> Any:
    if isinstance(x, np.ndarray) and x.dtype == object:
        return x.view(TracedArray) if x.ndim else x.item()
    if isinstance(x, list | tuple):
        return type(x)(map(_wrapped, x))
    return Traced(x) if type(x) is Node else np.float64(x) if type(x) is float else x


def _plain(x: Any) -> Any:
    while isinstance(x, np.ndarray | np.generic):
        x = x.item()
    return x.node if isinstance(x, Traced) else x


def _on_graph(operation: Callable[..., Any], *items: Any) -> Any:
    plain = list(map(_plain, items))
    return _wrapped(operation(next((x.graph for x in plain if type(x) is Node), _CONSTANTS), *plain))


def _on_numbers(operation: Callable[..., Any], g: Graph, *items: Any) -> Any:
    if any(isinstance(item, complex) for item in items):
        raise UntraceableError("complex numbers", "the real and imaginary parts apart")
    return operation(g, *(as_number(g, item) for item in items))


def _is_truth(x: Any) -> bool:
    return x.kind == "truth" if type(x) is Node else type(x) is bool


def _on_either(name: str, g: Graph, *items: Any) -> Any:
    """Two true comparisons add up to True in NumPy, and to 2 between Python's floats. A function may be
    given either kind, so the sum is refused, and what NumPy keeps as a truth stays one."""
    if all(map(_is_truth, items)):
        if name in ("add", "subtract"):
            what = f"{'a sum' if name == 'add' else 'a difference'} of comparisons, such as (x > 0) + (v > 0)"
            raise DefinitionError(
                f"An equation cannot use {what}, which is a truth in NumPy and a number in Python. "
                "Write 1.0 * (x > 0) + (v > 0) to count them, or (x > 0) | (v > 0) for either."
            )
        if name in ON_TRUTHS:
            return ON_TRUTHS[name](g, *items)
    return _on_numbers(UFUNCS[name], g, *items)


def _on_truths(name: str, g: Graph, *items: Any) -> Any:
    numbers = not all(map(_is_truth, items))
    if numbers and name == "bitwise_xor":
        raise UntraceableError("^ between numbers", "** for a power")
    if numbers and not name.startswith("logical"):
        raise UntraceableError("&, | or ~ on numbers", "each comparison in brackets, as in (t > 1) & (t < 2)")
    return LOGIC[name](g, *(as_truth(g, item) for item in items))


def _each(operation: Any, inputs: Any, count: int, method: str = "__call__", options: Any = None) -> Any:
    if method == "__call__" and all(isinstance(x, Traced | float | int) for x in inputs):
        return _on_graph(operation, *inputs)
    ufunc = np.frompyfunc(partial(_on_graph, operation), count, 1, identity=None)
    result = getattr(ufunc, method)(*map(_objects, inputs), **options or {})
    known = isinstance(result, np.ndarray) and all(type(x) is bool for x in result.flat)
    return result.astype(bool) if known else _wrapped(result)


def _where(condition: Any, yes: Any, no: Any) -> Any:
    def choose(g: Graph, condition: Any, yes: Any, no: Any) -> Any:
        condition = as_truth(g, condition)
        if _is_truth(yes) and _is_truth(no):
            return g.logical_or(g.logical_and(condition, yes), g.logical_and(g.logical_not(condition), no))
        return g.where(condition, as_number(g, yes), as_number(g, no))

    return _each(choose, (condition, yes, no), 3)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _where(condition, choice, default)
    return default


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    if period is not None:
        raise UntraceableError("np.interp with a period", "np.interp(t % period, ...)")
    given = [*xp, *fp, fp[0] if left is None else left, fp[-1] if right is None else right]

    def at(g: Graph, x: Any, *items: Any) -> Any:
        return functions.interp(g, x, items[: len(xp)], items[len(xp) : -2], *items[-2:])

    one = np.frompyfunc(lambda item: _on_graph(partial(_on_numbers, at), item, *given), 1, 1)
    return _wrapped(one(_objects(x)))


def _solve(a: Any, b: Any, **_: Any) -> Any:
    a, b = _objects(a), _objects(b)
    if a.ndim != 2 or not len(a) == a.shape[1] == len(b):
        raise DefinitionError(f"solve needs a square matrix and as many rows, not {a.shape} and {b.shape}.")
    both = np.column_stack([a, b])

    def solve(g: Graph, *items: Any) -> Any:
        return functions.solve(g, np.array(items, object).reshape(both.shape).tolist())

    return _wrapped(_objects(_on_graph(partial(_on_numbers, solve), *both.flat)).reshape(b.shape))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, options = _wrapped(_objects(x)), {"axis": axis, "keepdims": keepdims}
    if ord is None or (ord == 2 and (np.ndim(x) == 1 or type(axis) is int)):
        return np.sqrt(np.sum(np.square(x), **options))
    if ord not in (1, np.inf) or np.ndim(x) != 1:
        raise UntraceableError(f"np.linalg.norm of order {ord} for this shape")
    return (np.sum if ord == 1 else np.max)(abs(x), **options)


def _piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    choices = [*(choice(x) if callable(choice) else choice for choice in funclist), 0.0]
    count = len(conditions)  # The last that holds counts.
    return _select(conditions[::-1], choices[:count][::-1], choices[count])


def _gradient(f: Any, spacing: Any = 1.0, edge_order: Any = 1) -> Any:
    if np.ndim(f) != 1:
        raise UntraceableError("np.gradient in several dimensions", "differences of slices")
    if isinstance(spacing, Traced):
        return _gradient(f, 1.0, edge_order) / spacing
    return np.gradient(np.eye(len(f)), _as_floats(spacing), axis=0, edge_order=edge_order) @ _wrapped(
        _objects(f)
    )


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return start + np.multiply.outer(np.linspace(0, 1, num, endpoint), stop - start)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "select": _select,
    "interp": _interp,
    "solve": _solve,
    "inv": lambda a: _solve(a, np.eye(len(a))),
    "norm": _norm,
    "piecewise": _piecewise,
    "gradient": _gradient,
    "linspace": _linspace,
    "zeros_like": lambda a, *_, **__: _wrapped(np.zeros(np.shape(a)).astype(object)),
    "real": lambda val: val,
    "round": lambda x, decimals=0: np.rint(x * 10.0**decimals) / 10.0**decimals,
    "sinc": lambda x: _where(x == 0, 1.0, np.sin(np.pi * x) / (np.pi * x)),
}


def _is_traced(x: Any) -> bool:
    if isinstance(x, np.ndarray):
        return x.dtype == object and any(map(_is_traced, x.flat))
    return any(map(_is_traced, x)) if isinstance(x, list | tuple) else isinstance(x, Traced)


def _call(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """A function of NumPy or SciPy, on whatever the user gave it."""
    name = function.__name__
    if not _is_traced([*arguments, *options.values()]):
        plain = list(map(_as_floats, arguments))
        result = function(*plain, **options)
        if result is None and arguments and isinstance(arguments[0], TracedArray):
            arguments[0][...] = plain[0]  # It works in place, as np.fill_diagonal does.
        # It may be filled in later, as in rates = np.zeros(3); rates[0] = ...
        return _wrapped(result.astype(object)) if function in _BLANKS and result.dtype == float else result
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](*arguments, **options)
    if function.__module__.startswith("scipy") and not isinstance(function, np.ufunc):
        raise UntraceableError(f"scipy.linalg.{name}")
    if name in ("array", "asarray", "asanyarray"):
        array = _wrapped(np.array(arguments[0], object, ndmin=options.get("ndmin", 0)))
        dtype = np.dtype(options.get("dtype", (*arguments, object)[1]) or object)
        return array if dtype.kind == "O" else _as_type(array, dtype)
    if isinstance(function, np.ufunc):
        return _Recording().__array_ufunc__(function, "__call__", *arguments, **options)
    given = tuple(_objects(x).view(TracedArray) if _is_flat(x) and name != "block" else x for x in arguments)
    try:
        # Whatever only moves, adds and multiplies elements works on objects as it is.
        return _wrapped(np.empty(0).__array_function__(function, (np.ndarray,), given, options))
    except (TypeError, UntraceableError) as error:
        raise UntraceableError(f"{function.__module__}.{name}") from error


def _is_flat(x: Any) -> bool:
    """Whether it is a stand-in, or a list of numbers with one among them."""
    items = x if isinstance(x, list | tuple) else [x]
    return _is_traced(items) and all(isinstance(item, Traced | float | int) for item in items)


def _as_floats(x: Any) -> Any:
    if isinstance(x, list | tuple):
        return type(x)(map(_as_floats, x))
    return np.array(x.tolist()) if isinstance(x, TracedArray) else x


class _Module:
    """Stands in for NumPy or `math` in the user's file. A list of stand-ins, or an array made from one,
    has no way to take over a function that it is passed to."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _stand_in(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return (
            _Module(value)
            if value.__name__ in ("numpy", "numpy.linalg", "math", "scipy", "scipy.linalg")
            else value
        )
    home = str(getattr(value, "__module__", ""))
    if isinstance(value, type) or not callable(value) or not hasattr(value, "__name__"):
        return value
    if home == "math":
        return partial(_from_math, value)
    if not home.startswith(("numpy", "scipy.linalg")):
        return value
    call: Any = partial(_call, value)
    if isinstance(value, np.ufunc):
        vars(call).update({name: getattr(value, name) for name in ("reduce", "outer", "accumulate", "at")})
    return call


def _from_math(function: Any, *arguments: Any) -> Any:
    name = function.__name__
    if _is_traced(arguments):
        raise UntraceableError(f"math.{name}", *([f"np.{name}"] if hasattr(np, name) else []))
    return function(*arguments)


def trace(function: Callable[..., Any], graph: Graph, quantities: Mapping[str, Any]) -> list[Any]:
    """The nodes and numbers that a function of named quantities returns. A quantity is a node, or a list."""
    with swapped(function, _stand_in):
        first, second = (_run(function, graph, quantities) for _ in range(2))
    if first != second:
        what = "random numbers, or anything else that changes from one call to the next"
        raise UntraceableError(what, "a Signal that holds the samples")
    return first


def _run(function: Callable[..., Any], graph: Graph, quantities: Mapping[str, Any]) -> list[Any]:
    # Python spells an argument's name in this form.
    given = {
        unicodedata.normalize("NFKC", name): _wrapped(_objects(_wrapped(value)))
        for name, value in quantities.items()
    }
    try:
        result = Formula(function)(given)
    except (TypeError, ValueError, IndexError, UntraceableError) as error:
        _blame_a_library(error)
        raise
    if result is None:
        raise DefinitionError("The function returns nothing. Is a return missing?")
    return [as_number(graph, item) for item in _flattened(result)]


def _flattened(result: Any) -> list[Any]:
    if isinstance(result, list | tuple) or (isinstance(result, np.ndarray) and result.ndim):
        return [item for part in result for item in _flattened(part)]
    if type(item := _plain(result)) is not Node and not (
        isinstance(item, float | int) and not math.isnan(item)
    ):
        raise DefinitionError(f"The function returns {item!r}, which is not a number.")
    return [item]


def _blame_a_library(error: Exception) -> None:
    """A stand-in fails somewhere inside SciPy, and the user needs to hear what they called."""
    if isinstance(error, IndexError) and "integer" in str(error):
        raise UntraceableError(*_INDEX).with_traceback(error.__traceback__) from None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").split(".")
        if package[0] in ("scipy", "pandas"):
            owner = frame.f_locals.get("self")
            name = ".".join([*package[:2], frame.f_code.co_name if owner is None else type(owner).__name__])
            instead = "np.interp(x, points, values) on a fine table of it, or a Signal if x is the time"
            raise UntraceableError(name, instead).with_traceback(error.__traceback__) from None
    if isinstance(error.__cause__, UntraceableError) and not isinstance(error, UntraceableError):
        raise error.__cause__.with_traceback(error.__traceback__) from None
