"""Arrays with the alignment, padding and flags that kernels expect."""

import math
from typing import Any

import numpy as np

from fastgd._runtime.target import CACHE_LINE, LANES
from fastgd._types import Floats

_ALIGN_FROM = 2048  # numbers; for a smaller buffer, finding its address costs more than it saves


def whole_registers(count: int) -> int:
    """Round up to a multiple of ``LANES``."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> Floats:
    """``np.zeros(shape, dtype)``, starting on a cache line, where loads are twice as fast."""
    size = math.prod(shape)
    if size < _ALIGN_FROM:
        return np.zeros(shape, dtype)
    buffer = np.zeros(size + CACHE_LINE, dtype)
    start = -buffer.ctypes.data % CACHE_LINE // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


def read_only(array: Any) -> Any:
    """A read-only view, so that one compiled kernel serves writable and read-only arrays."""
    if array is not None:
        array = array.view()
        array.setflags(False)
    return array


def padded(array: Any) -> Any:
    """``array``, read-only, and padded with zeros if its last axis is shorter than a register."""
    if array is not None and array.shape[-1] < LANES:
        short = array
        array = np.zeros((*short.shape[:-1], LANES), short.dtype)
        array[..., : short.shape[-1]] = short
    return read_only(array)
