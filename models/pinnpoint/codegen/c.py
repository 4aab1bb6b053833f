"""Prints a program of one lane as C99 that needs only math.h, allocates nothing and keeps no state."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from pinnpoint.codegen.graph import Graph, Kind, Node, Table
from pinnpoint.codegen.program import Block, Memory, Program, Statement
from pinnpoint.codegen.schedule import schedule

TYPES = {"real": "double", "integer": "long long", "truth": "int"}
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_OPERATORS |= {"less": "<", "less_equal": "<=", "equal": "==", "logical_and": "&", "logical_or": "|"}
_FORMS = {
    **{op: f"{{0}} {sign} {{1}}" for op, sign in _OPERATORS.items()},
    **dict.fromkeys(("rounded", "any", "count", "largest", "to_real"), "{0}"),
    "negative": "-{0}",
    "logical_not": "!{0}",
    "abs": "fabs({0})",
    "minimum": "{0} < {1} ? {0} : {1}",
    "maximum": "{1} < {0} ? {0} : {1}",
    "multiply_add": "MULTIPLY_ADD({0}, {1}, {2})",
    # A cast of NaN, or of what does not fit, is undefined.
    "to_integer": "fabs({0}) < 9e18 ? (long long){0} : 0",
    "rough_log2": "(double)(bits_of({0}) >> 32) / 1048576.0 - 1023.0",
    "negative_if_odd": "from_bits(bits_of({0}) ^ (bits_of({1}) << 63))",
    "exp2_whole": "from_bits(bits_of({0} + 4503599627371519.0) << 52)",
}
_HELPERS = {
    "bits_of": "unsigned long long bits_of(double x) "
    "{ union { double real; unsigned long long bits; } u; u.real = x; return u.bits; }",
    "from_bits": "double from_bits(unsigned long long x) "
    "{ union { double real; unsigned long long bits; } u; u.bits = x; return u.real; }",
}
_PRELUDE = """\
#include <math.h>

#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "The error estimate needs IEEE arithmetic, with its infinities and NaN. Build without fast math."
#endif
typedef char needs_doubles_of_64_bits[sizeof(double) == 8 && sizeof(long long) == 8 ? 1 : -1];

#if defined(FP_FAST_FMA) || defined(__FMA__)
#define MULTIPLY_ADD(a, b, c) fma(a, b, c)
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif
"""
_PER_LINE = 4


class Scalar(Program):
    """A program of one lane. With `own_functions` it writes sin, cos and exp out, as a vector's does. That
    needs a fused multiply-add in hardware, so portable code leaves them to the C library."""

    def __init__(self, own_functions: bool = False) -> None:
        super().__init__(1)
        self._own_functions = own_functions
        self.sizes: dict[int, int] = {}
        """Of each part of the workspace, by where it starts."""

    def apply(self, op: str, *operands: Any) -> Any:
        if op in ("sin", "cos", "exp", "tanh") and not self._own_functions:
            return Graph.apply(self, op, *operands)
        return super().apply(op, *operands)

    def scratch(self, size: int, kind: Kind = "real", varying: bool = True) -> Memory:
        self.sizes[self.workspace_size] = size = max(size, 1)
        return super().scratch(size, kind, varying)


def literal(x: Any, kind: Kind = "real") -> str:
    if kind != "real":
        return str(int(x))
    if not math.isfinite(x):
        return "NAN" if math.isnan(x) else "INFINITY" if x > 0 else "-INFINITY"
    return repr(float(x))


def table(name: str, values: Iterable[Any], kind: Kind = "real", storage: str = "static const") -> str:
    numbers = [literal(x, kind) for x in values] or ["0"]
    lines = (", ".join(numbers[i : i + _PER_LINE]) for i in range(0, len(numbers), _PER_LINE))
    return f"{storage} {TYPES[kind]} {name}[{len(numbers)}] = {{\n    " + ",\n    ".join(lines) + "\n};"


def helpers(text: str, storage: str = "static") -> list[str]:
    return [f"{storage} {source}" for name, source in _HELPERS.items() if f"{name}(" in text]


def prelude(text: str) -> str:
    """What stands once in a file, ahead of this text of its printers."""
    return "\n".join([_PRELUDE, *helpers(text)])


class Printer:
    """`text` defines the function `name`, with the program's arguments. Its workspace is a struct on the
    stack, of `workspace_bytes`. All else that it defines begins with that name."""

    storage = "static const"

    def __init__(self, program: Scalar, name: str) -> None:
        self._program, self._name, self._plan = program, name, schedule(program)
        self._routines = {routine: f"{name}_{i}" for i, routine in enumerate(self._plan.functions)}
        self._members: dict[str, tuple[str, int]] = {}
        """Of the workspace: each one's declaration and size."""
        self._tables: dict[Table, str] = {}
        self._pointers = dict(self._pointer_types())
        self._bodies: dict[str, list[str]] = {}
        """Of the functions that are called, each after those that it calls."""
        self._function = "main"
        self._print("main")
        self.workspace_bytes = 8 * sum(size for _, size in self._members.values())
        tables = [table(name, found.values, storage=self.storage) for found, name in self._tables.items()]
        self.text = "\n".join([*tables, *self._functions(), ""])

    def _functions(self) -> Iterator[str]:
        yield f"struct {self._name}_work {{"
        yield from (f"    {declaration};" for declaration, _ in self._members.values() or [("int none", 0)])
        yield "};"
        for routine, body in self._bodies.items():
            if routine == "main":
                given = ", ".join(self._declared(node) for node in self._program.arguments.values())
                yield f"\nstatic void {self._name}({given})\n{{"
                yield f"    struct {self._name}_work work = {{0}}, *const w = &work;"
                yield "    " + " ".join(f"(void)v{node.id};" for node in self._program.arguments.values())
            else:
                yield f"\n/* {routine} */"
                yield f"static void {self._routines[routine]}(struct {self._name}_work *const restrict w)\n{{"
            yield from ("    (void)w;", *body, "}")

    def _call(self, routine: str) -> str:
        return f"{self._routines[routine]}(w);"

    def _member(self, name: str) -> str:
        return f"w->{name}"

    def _pointer_types(self) -> Iterator[tuple[Node, str]]:
        steps = [step for steps in self._plan.steps.values() for step in steps]
        for step in steps:
            if isinstance(step, Node) and step.op in ("load", "load_lanes"):
                yield step.operands[0], f"const {TYPES[step.kind]} *"
        for step in steps:
            if step.op in ("store", "store_lanes"):
                yield step.operands[0], f"{TYPES[step.operands[-1]]} *"

    def _declared(self, node: Node) -> str:
        if node.kind == "address":
            return f"{self._pointers.get(node, 'const void *')}v{node.id}"
        return f"{TYPES[node.kind]} v{node.id}"

    def _print(self, routine: str) -> None:
        if routine not in self._bodies:
            caller, self._function = self._function, routine
            self._bodies[routine] = self._block(self._plan.functions[routine])
            self._function = caller

    def _block(self, block: Block) -> list[str]:
        lines: list[str] = []
        for step in self._plan.steps[block]:
            if isinstance(step, Statement):
                lines += self._statement(step)
                continue
            if step.op not in ("argument", "counter"):
                lines.append(f"const {self._declared(step)} = {self._node(step)};")
            if step in self._plan.places:
                lines.append(f"{self._kept(step)} = v{step.id};")
        return [f"    {line}" for line in lines]

    def _statement(self, statement: Statement) -> list[str]:
        operands, body = statement.operands, statement.body
        match statement.op:
            case "call":
                self._print(operands[0])
                return [self._call(operands[0])]
            case "proceed":
                return [f"if (!{self._value(operands[0], 'truth')}) break;"]
            case "when" if body:
                return [f"if ({self._value(operands[0], 'truth')}) {{", *self._block(body), "}"]
            case "loop" if body and operands:
                counter, start, step = (
                    f"v{operands[0].id}",
                    *(self._value(x, "integer") for x in operands[1:]),
                )
                head = f"for (long long {counter} = {start};; {counter} += {step}) {{"
                return [head, f"    (void){counter};", *self._block(body), "}"]
            case "loop" if body:
                return ["for (;;) {", *self._block(body), "}"]
            case "prefetch":
                return [f"(void){self._value(operands[1], 'integer')};"]
            case "store" | "store_lanes":
                base, index, value, mask, kind = operands
                line = f"{self._element(base, index, kind)} = {self._value(value, kind)};"
                return [line if mask is True else f"if ({self._value(mask, 'truth')}) {{ {line} }}"]
        return []

    def _node(self, node: Node) -> str:
        op, operands, kind = node.op, node.operands, node.kind
        match op:
            case "lanes":
                return "0"
            case "load" | "load_lanes":
                element, mask = self._element(operands[0], operands[1], kind), (*operands, True)[2]
                return element if mask is True else f"{self._value(mask, 'truth')} ? {element} : 0"
            case "lookup":
                name = self._tables.setdefault(operands[0], f"{self._name}_table_{len(self._tables)}")
                index, last = self._value(operands[1], "real"), len(operands[0].values) - 1
                return f"{name}[{index} > -1 && {index} < {last} ? (long long){index} : {last}]"
            case "lane":
                return f"((void){self._value(operands[1], 'integer')}, {self._value(operands[0], kind)})"
            case "where":
                choices = " : ".join(self._value(x, kind) for x in operands[1:])
                return f"{self._value(operands[0], 'truth')} ? {choices}"
        given = next(x.kind for x in operands if type(x) is Node)
        values = [self._value(x, given) for x in operands]
        return _FORMS[op].format(*values) if op in _FORMS else f"{op}({', '.join(values)})"

    def _element(self, base: Node | int, index: Any, kind: Kind) -> str:
        if isinstance(base, Node):
            return f"{self._value(base, 'address')}[{self._value(index, 'integer')}]"
        name, size = f"m{base}", self._program.sizes[base]
        self._members[name] = f"{TYPES[kind]} {name}[{size}]", size
        return f"{self._member(name)}[{self._value(index, 'integer')}]"

    def _kept(self, node: Node) -> str:
        """Where a value waits for another function."""
        self._members[f"k{node.id}"] = self._declared(node).replace(f"v{node.id}", f"k{node.id}"), 1
        return self._member(f"k{node.id}")

    def _value(self, x: Any, kind: Kind) -> str:
        if type(x) is not Node:
            text = literal(x, kind)
            return f"({text})" if text[0] == "-" else text
        return f"v{x.id}" if self._plan.homes[x] == self._function else self._kept(x)
