"""How kernels are compiled. Nothing is compiled before its first call.

Under ``NUMBA_DISABLE_JIT=1``, the same source runs as ordinary Python.
"""

import contextlib
import functools
import math
import os
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
import numpy.ma
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from fastgd._runtime.target import COMPILED


def _supported(**options: Any) -> dict[str, Any]:
    """Those of some private compile options that this Numba has. They affect speed alone."""
    with contextlib.suppress(ImportError):
        from numba.core.cpu import CPUTargetOptions  # noqa: PLC0415 (private to Numba)

        return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}
    return {}


# Kernels allocate nothing, so they need no reference counts (_nrt), for which threads would
# contend. Inlining keeps blocks in registers across calls, and the C wrapper is never used.
# Were fastmath not set, a kernel would take it from a user's function that first calls it.
_OPTIONS = {"error_model": "numpy", "fastmath": False}
_OPTIONS |= _supported(_nrt=False, forceinline=True, no_cfunc_wrapper=True)


def _pipeline(name: str) -> dict[str, Any]:
    """The option that selects a compiler from ``compiler.py``, if this Numba allows it."""
    with contextlib.suppress(ImportError):
        from fastgd._runtime import compiler  # noqa: PLC0415 (uses Numba's private classes)

        return {"pipeline_class": getattr(compiler, name)}
    return {}


_KERNEL = _OPTIONS | _pipeline("KernelCompiler")
_SUBROUTINE = _OPTIONS | _pipeline("SubroutineCompiler")


def kernel(function: Callable[..., Any], *, parallel: bool = False) -> Callable[..., Any]:
    """Compile ``function`` to be called from Python, without the GIL."""
    if not COMPILED:
        return np.errstate(all="ignore")(function)  # compiled code overflows without a warning
    dispatcher = numba.njit(nogil=True, parallel=parallel, **_KERNEL)(function)
    if DiskCache is not None:
        dispatcher._cache = DiskCache(cast(FunctionType, function))
    return dispatcher


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call ``function``."""
    return cast(Function, register_jitable(**_SUBROUTINE)(function))


def inlined(compiled: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel's source as a subroutine, for other kernels to call. That is quicker to compile."""
    return subroutine(compiled.__wrapped__)  # type: ignore[attr-defined]


def for_any_strides(function: Callable[..., Any], *examples: Any, data: int) -> Callable[..., Any]:
    """Compile a kernel now, and once only, for arguments of the same types as ``examples``.

    The first ``data`` of them are arrays that it only reads. Those may have any strides and flags,
    for each of which Numba would otherwise compile again.
    """
    compiled: Any = kernel(function)
    if COMPILED:
        kinds = [numba.typeof(example) for example in examples]
        for j, kind in enumerate(kinds[:data]):
            kinds[j] = types.Array(kind.dtype, kind.ndim, "A", readonly=True, aligned=False)
        compiled.compile(tuple(kinds))
        compiled.disable_compile()
    return compiled


@functools.cache
def method(name: str) -> Callable[..., Any]:
    """Let kernels call a named tuple's method, as ``method(name)(instance, *args)``.

    This is how kernels take a loss, a penalty or a gradient oracle as an argument. The method is
    chosen at compile time, by the tuple's class. Passing a function would prevent caching.
    """

    def call(instance: Any, *args: Any) -> Any:
        return getattr(instance, name)(*args)

    @overload(call, strict=False, jit_options=_SUBROUTINE)
    def _(instance: Any, *args: Any) -> Any:
        return getattr(instance.instance_class, name)

    return call


def entry_or(array: Any, index: Any, default: float) -> float:
    """``array[index]`` as a float, or ``default`` if the array is None.

    In compiled code the test is made once, at compile time. Numba can do that by itself for a
    function's argument, but not for a field of a tuple.
    """
    return np.float64(default if array is None else array[index])


@overload(entry_or, strict=False, jit_options=_SUBROUTINE)
def _compile_entry_or(array: Any, index: Any, default: Any) -> Any:
    if array == types.none:
        return lambda array, index, default: default
    return lambda array, index, default: np.float64(array[index])


def is_given(value: Any) -> bool:
    """``value is not None``, which in compiled code is settled at compile time."""
    return value is not None


@overload(is_given, strict=False, jit_options=_SUBROUTINE)
def _compile_is_given(value: Any) -> Any:
    given = value != types.none
    return lambda value: given


def view(array: Any, i: int, j: int, shape: tuple[int, ...]) -> Any:
    """An array of this shape, in the memory of a C-ordered matrix from ``array[i, j]`` on.

    This is how a kernel cuts its buffers out of one block, which is all that its caller allocates.
    A 1-D array is one row.
    """
    return np.atleast_2d(array)[i:].reshape(-1)[j : j + math.prod(shape)].reshape(shape)


@intrinsic
def _view(_: Any, array: types.Array, i: Any, j: Any, shape: types.BaseTuple) -> Any:
    kind = types.Array(array.dtype, len(shape), "C")

    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        sizes, strides = cgutils.unpack_tuple(builder, values[3]), [whole.itemsize]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(size, strides[0]))
        part = context.make_array(kind)(context, builder)
        start = cgutils.get_item_pointer(context, builder, array, whole, values[3 - array.ndim : 3])
        context.populate_array(
            part, data=start, shape=sizes, strides=strides, itemsize=whole.itemsize, meminfo=None
        )
        return part._getvalue()

    return kind(array, types.intp, types.intp, types.UniTuple(types.intp, len(shape))), codegen


def local_matrix(rows: int, columns: int) -> Any:
    """``np.zeros((rows, columns))`` for constant sizes, which lasts until its kernel returns.

    In compiled code it is on the stack, from where LLVM can move its entries into registers.
    """
    return np.zeros((rows, columns))


@intrinsic(prefer_literal=True)
def _local_matrix(_: Any, rows: types.IntegerLiteral, columns: types.IntegerLiteral) -> Any:
    kind = types.Array(types.float64, 2, "C")

    def codegen(context: Any, builder: Any, _: Any, sizes: Any) -> Any:
        number = context.get_data_type(kind.dtype)
        entries = ir.ArrayType(number, rows.literal_value * columns.literal_value)
        start = builder.bitcast(
            cgutils.alloca_once_value(builder, entries(None)), number.as_pointer()
        )
        strides = [cgutils.intp_t(8 * columns.literal_value), cgutils.intp_t(8)]
        matrix = context.make_array(kind)(context, builder)
        context.populate_array(
            matrix, data=start, shape=sizes, strides=strides, itemsize=8, meminfo=None
        )
        return matrix._getvalue()

    return kind(rows, columns), codegen


if COMPILED:
    view, local_matrix = _view, _local_matrix


@intrinsic
def by_reference(_: Any, kind: types.Type) -> Any:
    """A pointer to a value, which is valid until the calling function returns.

    Numba cannot pass nested tuples into a ``prange`` loop, but it can pass a pointer to them.
    """

    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        slot = cgutils.alloca_once(builder, context.get_data_type(kind))
        context.pack_value(builder, kind, values[0], slot)
        return slot

    return types.CPointer(kind)(kind), codegen


def _disk_cache() -> Any:
    with contextlib.suppress(ImportError, AttributeError):
        from fastgd._runtime.cache import DiskCache  # noqa: PLC0415 (uses Numba's private classes)

        return DiskCache
    return None


def _compiler_lock() -> Any:
    """Numba's private lock on compiling, which forks are made to wait for, or else None.

    A child that was forked while another thread held the lock would wait for it for ever.
    """
    try:
        from numba.core.compiler_lock import global_compiler_lock as lock  # noqa: PLC0415
    except ImportError:
        return None
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


DiskCache = _disk_cache()
COMPILER_LOCK = _compiler_lock()
