"""A kernel as the function f(y, t) that a solver in C calls back, thousands of times for one row.

A Python function around a call of ctypes costs more than the solver's own step. This is a built-in function,
made with Python's stable C interface. It copies t and y into a workspace, and runs the kernel.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.codegen.compiler import Kernel, link

CALLS_BETWEEN_CHECKS = 256
_CALLED = {
    "PyTuple_GetItem": "ptr (ptr, i64)",
    "PyLong_AsVoidPtr": "ptr (ptr)",
    "PyFloat_AsDouble": "double (ptr)",
    "PyErr_Occurred": "ptr ()",
    "PyObject_GetBuffer": "i32 (ptr, ptr, i32)",
    "PyBuffer_Release": "void (ptr)",
    "PyObject_CallObject": "ptr (ptr, ptr)",
    "Py_NewRef": "ptr (ptr)",
}
# `self` is (the address of a context, the result, the check). A Py_buffer starts with data, owner and length.
_TEXT = f"""
%Context = type {{ptr, ptr, ptr, i64, i64}}  ; kernel, workspace, constants, the bytes of y, calls so far
define ptr @main(ptr %self, ptr %arguments) nounwind {{
  %view = alloca [16 x i64]
  %y = call ptr @PyTuple_GetItem(ptr %arguments, i64 0)
  %time = call ptr @PyTuple_GetItem(ptr %arguments, i64 1)
  %t = call double @PyFloat_AsDouble(ptr %time)
  %error = call ptr @PyErr_Occurred()
  %given = icmp eq ptr %error, null
  br i1 %given, label %open, label %fail
open:
  %status = call i32 @PyObject_GetBuffer(ptr %y, ptr %view, i32 0)
  %opened = icmp eq i32 %status, 0
  br i1 %opened, label %run, label %fail
run:
  %number = call ptr @PyTuple_GetItem(ptr %self, i64 0)
  %place = call ptr @PyLong_AsVoidPtr(ptr %number)
  %context = load %Context, ptr %place
  %kernel = extractvalue %Context %context, 0
  %work = extractvalue %Context %context, 1
  %constants = extractvalue %Context %context, 2
  %room = extractvalue %Context %context, 3
  %before = extractvalue %Context %context, 4
  %buffer = load {{ptr, ptr, i64}}, ptr %view
  %data = extractvalue {{ptr, ptr, i64}} %buffer, 0
  %length = extractvalue {{ptr, ptr, i64}} %buffer, 2
  %bytes = call i64 @llvm.umin.i64(i64 %length, i64 %room)
  %state = getelementptr double, ptr %work, i64 1
  store double %t, ptr %work
  call void @llvm.memcpy.p0.p0.i64(ptr %state, ptr %data, i64 %bytes, i1 false)
  call void @PyBuffer_Release(ptr %view)
  call void %kernel(ptr %work, ptr %constants)
  %calls = add i64 %before, 1
  %counter = getelementptr %Context, ptr %place, i32 0, i32 4
  store i64 %calls, ptr %counter
  %phase = urem i64 %calls, {CALLS_BETWEEN_CHECKS}
  %due = icmp eq i64 %phase, 0
  br i1 %due, label %ask, label %answer
ask:
  %check = call ptr @PyTuple_GetItem(ptr %self, i64 2)
  %checked = call ptr @PyObject_CallObject(ptr %check, ptr %arguments)
  ret ptr %checked
answer:
  %result = call ptr @PyTuple_GetItem(ptr %self, i64 1)
  %owned = call ptr @Py_NewRef(ptr %result)
  ret ptr %owned
fail:
  ret ptr null
}}
""" + "".join(f"declare {kinds.replace(' (', f' @{name}(')}\n" for name, kinds in _CALLED.items())
_METH_VARARGS = 1


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def callback(
    kernel: Kernel, workspace: Array, states: int, result: Array, check: Callable[[float], None]
) -> Callable[[Array, float], Array]:
    """For one thread, and a program with no arguments whose workspace starts with t and then y, in float64.
    It returns `result`, which the program writes. `check` is called now and then with t, and may raise. Only
    then can another thread run, or Ctrl-C be heard."""

    def checked(_: Array, t: float) -> Array:
        check(t)
        return result

    context = np.array(
        [kernel.main, workspace.ctypes.data, ctypes.addressof(kernel.constants), 8 * states, 0]
    )
    method, new = _method()
    # All that the machine code reads must live as long as the function.
    own = context.ctypes.data, result, checked, context, workspace, kernel
    function: Callable[[Array, float], Array] = new(method, own, None)
    return function


@functools.cache
def _method() -> tuple[_MethodDef, Any]:
    for name in _CALLED:
        llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    engine, main = link(_TEXT)
    method = _MethodDef(b"kernel", main, _METH_VARARGS, None)
    method.engine = engine
    # A built-in function reads its definition while it is freed, so that is kept for good.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))
    kinds = ctypes.py_object, ctypes.POINTER(_MethodDef), ctypes.py_object, ctypes.c_void_p
    return method, ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
