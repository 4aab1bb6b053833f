"""Prints a program as LLVM's intermediate representation, with a varying value as a vector."""

import itertools
from collections import ChainMap
from typing import Any

from pinnpoint.codegen.graph import Kind, Node, Table
from pinnpoint.codegen.program import Block, Program, Statement
from pinnpoint.codegen.schedule import schedule

_TYPES = {"real": "double", "integer": "i64", "truth": "i1", "address": "ptr"}
_SUFFIXES = {"real": "f64", "integer": "i64", "truth": "i1", "address": "p0"}
_INSTRUCTIONS = {
    "real": {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
    | {"less": "fcmp olt", "less_equal": "fcmp ole", "equal": "fcmp oeq"},
    "integer": {"add": "add", "subtract": "sub", "multiply": "mul"}
    | {"less": "icmp slt", "less_equal": "icmp sle", "equal": "icmp eq"},
    "truth": {"logical_and": "and", "logical_or": "or"},
}
_INTRINSICS = {"abs": "fabs", "multiply_add": "fmuladd"} | {op: op for op in ("fma", "sqrt", "floor", "rint")}
_SHARED = "ptr noalias %work, ptr noalias readonly %constants"


class Printer:
    """`text` defines `main(workspace, constants, arguments...)`. Real constants are read from an array, which
    takes half the instructions of literals."""

    def __init__(self, program: Program) -> None:
        self._plan = schedule(program)
        self.workspace_size = self._plan.workspace_size
        self.constants: list[float] = [0.0]
        self._pool: dict[float | Table, int] = {}
        self._declarations: dict[str, None] = {}
        self._numbers = itertools.count()
        self._lines: list[str] = []
        given = "".join(f", {_TYPES[node.kind]} %v{node.id}" for node in program.arguments.values())
        for function, block in self._plan.functions.items():
            head = f"void @main({_SHARED}{given})"
            if function != "main":
                head = f'internal void @"{function} "({_SHARED})'
            self._lines.append(f'define {head} nounwind "min-legal-vector-width"="{64 * program.width}" {{')
            self._known: ChainMap[Any, str] = ChainMap()
            self._block(block, "")
            self._lines.append("ret void\n}")
        self.text = "\n".join([*self._declarations, *self._lines])

    def _block(self, block: Block, leave: str) -> None:
        self._known = self._known.new_child()
        for step in self._plan.steps[block]:
            if isinstance(step, Statement):
                self._statement(step, leave)
                continue
            name = self._known[step, step.varying] = self._node(step)
            if step in self._plan.places:
                place = self._address(self._plan.places[step], 0)
                self._lines.append(
                    f"store {self._type(step.kind, step.varying)} {name}, ptr {place}, align 8"
                )
        self._known = self._known.parents

    def _statement(self, statement: Statement, leave: str) -> None:
        operands, body, write, label = (
            statement.operands,
            statement.body,
            self._lines.append,
            f"b{statement.id}",
        )
        match statement.op:
            case "call":
                write(f'call void @"{operands[0]} "(ptr %work, ptr %constants)')
            case "proceed":
                write(
                    f"br {self._typed(operands[0], 'truth', False)}, label %{label}, label %{leave}\n{label}:"
                )
            case "when" if body:
                write(f"br {self._typed(operands[0], 'truth', False)}, label %{label}, label %{label}.end")
                write(f"{label}:")
                self._block(body, leave)
                write(f"br label %{label}.end\n{label}.end:")
            case "loop" if body:
                counter = f"%v{operands[0].id}" if operands else f"%{label}.count"
                start, step = (self._value(x, "integer", False) for x in operands[1:] or (0, 0))
                write(f"br label %{label}.start\n{label}.start:\nbr label %{label}\n{label}:")
                write(f"{counter} = phi i64 [{start}, %{label}.start], [{counter}.next, %{label}.again]")
                self._block(body, f"{label}.end")
                write(f"br label %{label}.again\n{label}.again:\n{counter}.next = add i64 {counter}, {step}")
                write(f"br label %{label}\n{label}.end:")
            case "prefetch":
                self._call(
                    "void", "llvm.prefetch.p0", f"ptr {self._address(*operands)}", "i32 1", "i32 3", "i32 1"
                )
            case "store" | "store_lanes":
                base, index, value, mask, kind = operands
                scattered = type(index) is Node and index.varying
                varying = statement.width if scattered or statement.op == "store_lanes" else 0
                typed, address = self._typed(value, kind, varying), self._address(base, index)
                if mask is True and not scattered:
                    write(f"store {typed}, ptr {address}, align 8")
                else:
                    name, pointer = self._masked(
                        "scatter" if scattered else "store", kind, varying, scattered, address
                    )
                    self._call("void", name, typed, pointer, "i32 8", self._typed(mask, "truth", varying))

    def _node(self, node: Node) -> str:
        op, operands, kind, varying = node.op, node.operands, node.kind, node.varying
        result = self._type(kind, varying)
        match op:
            case "argument" | "counter":
                return f"%v{node.id}"
            case "lanes":
                return f"<{', '.join(f'i64 {lane}' for lane in range(varying))}>"
            case "load" | "load_lanes":
                return self._load(node, self._address(*operands[:2]), operands[2] if operands[2:] else True)
            case "lookup":
                index = self._emit(
                    f"fptosi {self._typed(operands[1], kind, varying)} to {self._type('integer', varying)}"
                )
                index = self._emit(f"freeze {self._type('integer', varying)} {index}")
                last = self._typed(len(operands[0].values) - 1, "integer", varying)
                whole = self._type("integer", varying)
                index = self._call(
                    whole, f"llvm.umin.{self._suffix('integer', varying)}", f"{whole} {index}", last
                )
                return self._load(
                    node,
                    self._emit(f"getelementptr double, ptr {self._constant(operands[0])}, {whole} {index}"),
                    True,
                )
            case "lane":
                return self._emit(
                    f"load {result}, ptr {self._address(self._plan.places[operands[0]], operands[1])}"
                )
            case "where":
                choices = ", ".join(self._typed(x, kind, varying) for x in operands[1:])
                return self._emit(
                    f"select {self._typed(operands[0], 'truth', operands[0].varying)}, {choices}"
                )
            case "any" | "count":
                width = operands[0].varying or 1
                bits = self._emit(f"bitcast {self._typed(operands[0], 'truth', width)} to i{width}")
                bits = f"i64 {self._emit(f'zext i{width} {bits} to i64')}"
                return (
                    self._emit(f"icmp ne {bits}, 0")
                    if op == "any"
                    else self._call("i64", "llvm.ctpop.i64", bits)
                )
            case "largest":
                width = operands[0].varying or 1
                name = f"llvm.vector.reduce.fmax.{self._suffix(kind, width)}"
                return self._call(result, name, self._typed(operands[0], kind, width), flags="nnan ")
        given = next(x.kind for x in operands if type(x) is Node)
        source, values = self._type(given, varying), [self._value(x, given, varying) for x in operands]
        if op in _INSTRUCTIONS[given]:
            return self._emit(f"{_INSTRUCTIONS[given][op]} {source} {', '.join(values)}")
        typed = [f"{source} {value}" for value in values]
        if op in _INTRINSICS:
            return self._call(result, f"llvm.{_INTRINSICS[op]}.{self._suffix(kind, varying)}", *typed)
        match op:
            case "rounded":
                return values[0]
            case "negative":
                return self._emit(
                    f"fneg {typed[0]}" if kind == "real" else f"sub {source} zeroinitializer, {values[0]}"
                )
            case "logical_not":
                return self._emit(f"xor {typed[0]}, {self._value(True, kind, varying)}")
            case "maximum" | "minimum":
                a, b = values if op == "minimum" else values[::-1]
                first = self._emit(f"{_INSTRUCTIONS[kind]['less']} {source} {a}, {b}")
                return self._emit(f"select {self._type('truth', varying)} {first}, {', '.join(typed)}")
            case "to_real" | "to_integer":
                return self._emit(f"{'sitofp' if kind == 'real' else 'fptosi'} {typed[0]} to {result}")
            case "rough_log2":
                # A float's bits, read as a whole number, are its logarithm to within 0.09. The high half will
                # do.
                whole, half = self._type("integer", varying), source.replace("double", "i32")
                bits = self._emit(f"bitcast {typed[0]} to {whole}")
                bits = self._emit(f"lshr {whole} {bits}, {self._value(32, 'integer', varying)}")
                high = self._emit(
                    f"sitofp {half} {self._emit(f'trunc {whole} {bits} to {half}')} to {result}"
                )
                scaled = self._emit(f"fmul {result} {high}, {self._value(2.0**-20, kind, varying)}")
                return self._emit(f"fsub {result} {scaled}, {self._value(1023.0, kind, varying)}")
            case "negative_if_odd":
                whole = self._type("integer", varying)
                bits, odd = (self._emit(f"bitcast {x} to {whole}") for x in typed)
                sign = self._emit(f"shl {whole} {odd}, {self._value(63, 'integer', varying)}")
                return self._emit(f"bitcast {whole} {self._emit(f'xor {whole} {bits}, {sign}')} to {result}")
            case "exp2_whole":
                # Added to 2^52, a whole number lands in the lowest bits, from where it shifts to the
                # exponent.
                whole = self._type("integer", varying)
                biased = self._emit(f"fadd {typed[0]}, {self._value(2.0**52 + 1023, kind, varying)}")
                bits = self._emit(f"bitcast {source} {biased} to {whole}")
                bits = self._emit(f"shl {whole} {bits}, {self._value(52, 'integer', varying)}")
                return self._emit(f"bitcast {whole} {bits} to {result}")
        return self._from_the_c_library(op, typed, varying) if varying else self._call(result, op, *typed)

    def _from_the_c_library(self, name: str, vectors: list[str], width: int) -> str:
        result = "poison"
        for lane in range(width):
            scalars = [f"double {self._emit(f'extractelement {vector}, i32 {lane}')}" for vector in vectors]
            value = self._call("double", name, *scalars)
            result = self._emit(
                f"insertelement {self._type('real', width)} {result}, double {value}, i32 {lane}"
            )
        return result

    def _load(self, node: Node, address: str, mask: Any) -> str:
        result, gathered = self._type(node.kind, node.varying), node.varying and node.op != "load_lanes"
        if mask is True and not gathered:
            # A flag that another thread sets must be read again each time.
            volatile = "volatile " if node.kind == "integer" and type(node.operands[0]) is Node else ""
            return self._emit(f"load {volatile}{result}, ptr {address}, align 8")
        name, pointer = self._masked(
            "gather" if gathered else "load", node.kind, node.varying, gathered, address
        )
        return self._call(
            result,
            name,
            pointer,
            "i32 8",
            self._typed(mask, "truth", node.varying),
            f"{result} zeroinitializer",
        )

    def _masked(self, access: str, kind: Kind, width: int, each_lane: int, address: str) -> tuple[str, str]:
        pointers = width if each_lane else 0
        name = f"llvm.masked.{access}.{self._suffix(kind, width)}.{self._suffix('address', pointers)}"
        return name, f"{self._type('address', pointers)} {address}"

    def _address(self, base: Node | int, index: Any) -> str:
        if type(base) is int and type(index) is int:
            return self._emit(f"getelementptr double, ptr %work, i64 {base + index}")
        start = self._address(base, 0) if isinstance(base, int) else self._value(base, "address", False)
        offset = self._typed(index, "integer", type(index) is Node and index.varying)
        return self._emit(f"getelementptr double, ptr {start}, {offset}")

    def _constant(self, value: float | Table) -> str:
        if value not in self._pool:
            self._pool[value] = len(self.constants)
            self.constants += value.values.tolist() if isinstance(value, Table) else [value]
        return self._emit(f"getelementptr double, ptr %constants, i64 {self._pool[value]}")

    def _value(self, x: Any, kind: Kind, varying: int) -> str:
        if type(x) is not Node:
            if x == 0:
                return "zeroinitializer"
            if kind != "real":
                literal = "true" if kind == "truth" else str(x)
                return f"splat ({_TYPES[kind]} {literal})" if varying else literal
        if (name := self._known.get((x, varying))) is not None:
            return name
        if varying and not (type(x) is Node and x.varying):
            vector = self._type(kind, varying)
            first = self._emit(f"insertelement {vector} poison, {self._typed(x, kind, False)}, i32 0")
            name = self._emit(
                f"shufflevector {vector} {first}, {vector} poison, <{varying} x i32> zeroinitializer"
            )
        else:
            address = self._address(self._plan.places[x], 0) if type(x) is Node else self._constant(float(x))
            name = self._emit(f"load {self._type(kind, varying)}, ptr {address}, align 8")
        self._known[x, varying] = name
        return name

    def _typed(self, x: Any, kind: Kind, varying: int) -> str:
        return f"{self._type(kind, varying)} {self._value(x, kind, varying)}"

    def _type(self, kind: Kind, varying: int) -> str:
        return f"<{varying} x {_TYPES[kind]}>" if varying else _TYPES[kind]

    def _suffix(self, kind: Kind, varying: int) -> str:
        return f"v{varying}{_SUFFIXES[kind]}" if varying else _SUFFIXES[kind]

    def _call(self, result: str, name: str, *typed: str, flags: str = "") -> str:
        types = (item[: item.index(">") + 1] if item[0] == "<" else item.partition(" ")[0] for item in typed)
        self._declarations[f"declare {result} @{name}({', '.join(types)})"] = None
        call = f"call {flags}{result} @{name}({', '.join(typed)})"
        if result != "void":
            return self._emit(call)
        self._lines.append(call)
        return ""

    def _emit(self, instruction: str) -> str:
        name = f"%t{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name
