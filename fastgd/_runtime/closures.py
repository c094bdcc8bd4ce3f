"""Calling compiled code through a pointer, so that the caller need not be compiled for it.

A closure is a method's machine code, and a copy of the named tuple that it belongs to. Nothing is
checked: it has to be called with arguments of the types that it was made for, and whoever holds it
has to keep the tuple's arrays alive.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastgd._runtime.target import COMPILED

CLOSURE_WORDS = 128  # room for the largest tuple


def _entry_type(context: Any) -> ir.FunctionType:
    """That of Numba's own functions, for the addresses of the tuple and of the arguments."""
    return context.call_conv.get_function_type(types.none, (types.voidptr, types.voidptr))


def close(function: Any, instance: Any, memory: Any, examples: tuple[Any, ...]) -> Any:
    """``functools.partial(function, instance)``, for arguments like ``examples``.

    In compiled code it is an address, and the instance is copied to the int64 array ``memory``.
    """
    return functools.partial(function, instance)


def call(code: Any, memory: Any, arguments: tuple[Any, ...]) -> None:
    """Call what `close` returned."""
    code(*arguments)


@intrinsic
def _close(typing: Any, function: Any, instance: Any, memory: Any, examples: Any) -> Any:
    signature = typing.resolve_function_type(function, (instance, *examples), {})

    def codegen(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        stored, given = map(context.get_data_type, (instance, examples))
        assert context.get_abi_sizeof(stored) <= 8 * CLOSURE_WORDS
        data = context.make_array(memory)(context, builder, values[2]).data
        context.pack_value(builder, instance, values[1], builder.bitcast(data, stored.as_pointer()))

        name = builder.module.get_unique_name("closure")
        entry = ir.Function(builder.module, _entry_type(context), name)
        entry.linkage = "internal"
        body = ir.IRBuilder(entry.append_basic_block())
        first, second = context.call_conv.get_arguments(entry)
        own = context.unpack_value(body, instance, body.bitcast(first, stored.as_pointer()))
        rest = context.unpack_value(body, examples, body.bitcast(second, given.as_pointer()))
        context.get_function(function, signature)(body, [own, *cgutils.unpack_tuple(body, rest)])
        context.call_conv.return_native_none(body)
        return builder.ptrtoint(entry, cgutils.intp_t)

    return types.intp(function, instance, memory, examples), codegen


@intrinsic
def _call(_: Any, code: Any, memory: Any, arguments: Any) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        slot = cgutils.alloca_once(builder, context.get_data_type(arguments))
        context.pack_value(builder, arguments, values[2], slot)
        pointers = context.make_array(memory)(context, builder, values[1]).data, slot
        entry = builder.inttoptr(values[0], _entry_type(context).as_pointer())
        # The first two parameters are for a result and an exception, and a job has neither.
        unused = [cgutils.alloca_once(builder, cgutils.voidptr_t) for _ in range(2)]
        kinds = _entry_type(context).args
        builder.call(entry, list(map(builder.bitcast, [*unused, *pointers], kinds, strict=True)))
        return context.get_dummy_value()

    return types.none(code, memory, arguments), codegen


if COMPILED:
    close, call = _close, _call
