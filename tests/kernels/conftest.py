"""Kernels check no bounds, so their arrays are put where a stray read or write is a crash."""

import ctypes
import functools
import mmap
import sys

import numpy as np
import pytest

from fastgd._runtime import buffers

PAGE = mmap.PAGESIZE
NO_ACCESS = 0


def beside_guard_page(array, side):
    """A copy whose first or last byte touches a page that can be neither read nor written."""
    if array is None:
        return None
    array = np.asarray(array)
    size = -(-array.nbytes // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * PAGE), np.uint8)
    if sys.platform != "win32":
        for start in (0, PAGE + size):
            address = ctypes.c_void_p(memory.ctypes.data + start)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(PAGE), NO_ACCESS) == 0
    offset = PAGE if side == "start" else PAGE + size - array.nbytes
    order = "F" if np.isfortran(array) else "C"
    copy = np.ndarray(array.shape, array.dtype, memory, offset, order=order)
    copy[...] = array
    return copy


@pytest.fixture
def nothing_is_small(monkeypatch):
    """Give small arrays the kernels that are meant for large ones."""
    monkeypatch.setattr("fastgd._runtime.timing.SMALL_COLUMNS", 0)


@pytest.fixture(params=["start", "end"])
def fenced(request, monkeypatch):
    """A function that fences an array. The buffers that fastgd makes for kernels are fenced too."""
    fence = functools.partial(beside_guard_page, side=request.param)

    def zeros(*shape, dtype=float):
        return fence(np.zeros(shape, dtype))

    for module in (
        "_data.sources.reduction",
        "_data.sources.table",
        "_data.linalg",
        "_solvers.oracles",
    ):
        monkeypatch.setattr(f"fastgd.{module}.aligned_zeros", zeros)
    monkeypatch.setattr(
        "fastgd._data.sources.dense.padded",
        lambda array: buffers.read_only(fence(buffers.padded(array))),
    )
    return fence
