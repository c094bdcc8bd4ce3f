"""Small float64 matrices that live in vector registers.

A *block* has a compile-time number of rows, each one register of ``LANES`` numbers.
Blocks add, subtract and multiply like NumPy arrays, broadcasting against numbers and
one-row blocks. ``None`` stands for an absent operand, such as the weights of an
unweighted fit: it loads as ``None`` and leaves the other operand as it is.

Spelling the vectors out fixes the order of every sum, whatever LLVM makes of the loop
around it, and lets one kernel read any numeric dtype and any strides in place.

Each operation is defined here in NumPy, and runs so when the JIT is disabled. In compiled code,
the intrinsic of the same name takes its place, and checks no bounds. A 1-D array is one row.
``rows`` is a constant, or a tuple with an entry for each row of the array.
"""

from collections.abc import Callable, Sized
from typing import Any

import numpy as np

from fastgd._runtime import intrinsics
from fastgd._runtime.addresses import DTYPES, array_at
from fastgd._runtime.target import COMPILED, LANES, REGISTER_BYTES
from fastgd._types import Floats, Numbers

Rows = int | Sized


class Block:
    """A block outside compiled code. Unlike an array, it accepts None as an operand."""

    def __init__(self, values: Any) -> None:
        self.values: Floats = np.array(values, float, ndmin=2)

    def _apply(self, operator: np.ufunc, other: Block | float | None) -> Block:
        if other is None:
            return self
        return Block(operator(self.values, other.values if isinstance(other, Block) else other))

    def __add__(self, other: Block | float | None) -> Block:
        return self._apply(np.add, other)

    def __sub__(self, other: Block | float | None) -> Block:
        return self._apply(np.subtract, other)

    def __mul__(self, other: Block | float | None) -> Block:
        return self._apply(np.multiply, other)

    def clip(self, low: float, high: float) -> Block:
        return Block(self.values.clip(low, high))


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return getattr(intrinsics, definition.__name__) if COMPILED else definition


def _count(rows: Rows) -> int:
    return rows if isinstance(rows, int) else len(rows)


def _window(array: Numbers, i: int, j: int, height: int, width: int) -> Numbers:
    """``array[i : i + height, j : j + width]``, all of which must lie inside the array."""
    window = np.atleast_2d(array)[i : i + height, j : j + width]
    if min(i, j) < 0 or window.shape != (height, width):
        raise IndexError(f"{height} × {width} numbers at ({i}, {j}) are outside {array.shape}.")
    return window


@_operation
def zeros(rows: Rows) -> Block:
    return Block(np.zeros((_count(rows), LANES)))


@_operation
def load(array: Numbers | None, i: int, j: int, rows: Rows) -> Block | None:
    """``array[i : i + rows, j : j + LANES].astype(float)``"""
    return None if array is None else Block(_window(array, i, j, _count(rows), LANES))


@_operation
def load_at(address: int, stride: int, dtype: int, ahead: int) -> Block:
    """``LANES`` numbers of the type ``DTYPES[dtype]``, which are ``stride`` bytes apart.

    It also prefetches what lies ``ahead`` bytes further on.
    """
    return Block(array_at(address, LANES, DTYPES[dtype], stride))


@_operation
def load_column(array: Floats | None, i: int, j: int, rows: Rows) -> Block | None:
    """``array[i, j : j + rows, None]``, repeated in every lane, of a float64 array."""
    if array is None:
        return None
    return Block(_window(array, i, j, 1, _count(rows)).T.repeat(LANES, axis=1))


@_operation
def store(array: Floats | None, i: int, j: int, block: Block) -> None:
    """``array[i : i + len(block), j : j + LANES] = block``, in a C-ordered array of floats."""
    if array is not None:
        _window(array, i, j, len(block.values), LANES)[:] = block.values


@_operation
def prefetch(array: Numbers | None, i: int, j: int, rows: Rows, width: int) -> None:
    """Start ``array[i : i + rows, j : j + width]`` on its way to the cache. Any index is safe."""


@_operation
def keep(block: Block, start: int, stop: int) -> Block:
    """``block`` with zeros outside lanes ``start:stop``, which may overshoot at either end."""
    lanes = np.arange(LANES)
    return Block(np.where((start <= lanes) & (lanes < stop), block.values, 0.0))


@_operation
def sqrt(block: Block | None) -> Block | None:
    return None if block is None else Block(np.sqrt(block.values))


@_operation
def transpose(block: Block) -> Block:
    """``block.T``, for a square block. One row becomes a column, repeated in every lane."""
    return Block(np.broadcast_to(block.values.T, (LANES, LANES)))


@_operation
def stack(top: Block, bottom: Block) -> Block:
    return Block(np.vstack([top.values, bottom.values]))


@_operation
def pairs(block: Block) -> Block:
    """``block[i] * block[j]`` for each ``i <= j``, in the order of ``np.triu_indices``."""
    i, j = np.triu_indices(len(block.values))
    return Block(block.values[i] * block.values[j])


@_operation
def add_pairs(array: Floats, i: int, columns: Sized, out: Floats) -> None:
    """Add the upper triangle of ``np.outer(row, row)`` to ``out.flat``, row after row.

    ``row`` is ``array[i, : len(columns)]``. Both it and ``out`` are padded to whole registers, and
    what is added to the padding is not to be used.
    """
    left, right = np.triu_indices(len(columns))
    out.flat[: len(left)] += array[i, left] * array[i, right]


@_operation
def column_sums(block: Block) -> Block:
    return Block(block.values.sum(axis=0))


@_operation
def row_sums(block: Block) -> Block:
    """``block.sum(axis=1)``, padded with zeros and folded into rows of ``LANES``."""
    sums = block.values.sum(axis=1)
    return Block(np.append(sums, np.zeros(-len(sums) % LANES)).reshape(-1, LANES))


@_operation
def dot_products(array: Numbers, i: int, j: int, rows: Rows, length: int) -> Block:
    """``array[i : i + rows, :length] @ array[j : j + LANES, :length].T``

    The array is C-ordered, and the arithmetic is in its own float type. ``length`` is rounded up to
    whole registers of that type.
    """
    length += -length % (REGISTER_BYTES // array.itemsize)
    return Block(_window(array, i, 0, _count(rows), length) @ _window(array, j, 0, LANES, length).T)


@_operation
def total(block: Block) -> float:
    """The sum of the first row."""
    return block.values[0].sum()
