"""Memory by its address. That lets one compiled kernel read any number of arrays of any types.

Nothing is checked. Whoever passes an address to a kernel has to keep its array alive meanwhile.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastgd._runtime.target import COMPILED
from fastgd._types import Numbers

DTYPES = tuple(map(np.dtype, ["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1"]))
"""The types that can be read by address. A kernel knows each by its place here."""


class _Memory:
    """A read-only array at an address, in the form that NumPy takes. It keeps its owner alive."""

    def __init__(self, address: int, length: int, dtype: Any, stride: int, owner: Any) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (int(address), True),
            "shape": (int(length),),
            "strides": (int(stride),),
            "typestr": np.dtype(dtype).str,
        }


def address_of(array: Numbers) -> int:
    return array.__array_interface__["data"][0]


def array_at(
    address: int, length: int, dtype: Any, stride: int | None = None, owner: Any = None
) -> Numbers:
    """A view of the memory, with its entries ``stride`` bytes apart, or else side by side."""
    stride = np.dtype(dtype).itemsize if stride is None else stride
    return np.asarray(_Memory(address, length, dtype, stride, owner))


def text_at(address: int, length: int) -> str:
    return ctypes.string_at(address, length).decode()


def integer_at(address: int, size: int) -> Any:
    """The integer of ``size`` bytes there, as an int64. It is unsigned unless ``size`` is 8.

    In compiled code, ``size`` has to be a constant.
    """
    return array_at(address, 1, f"u{size}").astype(np.int64)[0]


@intrinsic(prefer_literal=True)
def _integer_at(_: Any, address: Any, size: types.IntegerLiteral) -> Any:
    def codegen(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], ir.IntType(8 * size.literal_value).as_pointer())
        return builder.zext(builder.load(pointer, align=1), ir.IntType(64))

    return types.int64(types.int64, size), codegen


if COMPILED:
    integer_at = _integer_at
