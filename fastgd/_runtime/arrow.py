"""The buffers of a column, through Arrow's C stream interface, which needs no library.

See https://arrow.apache.org/docs/format/CStreamInterface.html.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np

from fastgd._runtime.addresses import array_at
from fastgd._types import Numbers

_Release = ctypes.CFUNCTYPE(None, c_void_p)
_Get = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Owned(ctypes.Structure):
    """A structure that the exporting library fills in, and that we have to hand back."""

    def __del__(self) -> None:
        if self.release:
            self.release(self.address)

    def fill(self, get: Any, stream: Any) -> bool:
        """Return whether there was anything more to get."""
        self.address = ctypes.addressof(self)
        if error := get(ctypes.addressof(stream), self.address):
            raise OSError(error, "A column could not be read through Arrow's interface")
        return bool(self.release)


class _Schema(_Owned):
    _fields_ = (
        ("format", c_char_p),
        ("name", c_char_p),
        ("metadata", c_void_p),
        ("flags", c_int64),
        ("n_children", c_int64),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class Chunk(_Owned):
    """An ``ArrowArray``: ``length`` entries, from entry ``offset`` of its buffers on."""

    _fields_ = (
        ("length", c_int64),
        ("null_count", c_int64),
        ("offset", c_int64),
        ("n_buffers", c_int64),
        ("n_children", c_int64),
        ("buffers", POINTER(c_void_p)),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )

    def values(self, dtype: Any) -> Numbers:
        """The entries of a type of fixed width. The view keeps the chunk alive."""
        if dtype == np.bool_:
            return self._bits(1)
        start = self.buffers[1] + self.offset * np.dtype(dtype).itemsize
        return array_at(start, self.length, dtype, owner=self)

    def present(self) -> Numbers | None:
        """Which entries are not null, or None if all."""
        return self._bits(0) if self.null_count and self.buffers[0] else None

    def _bits(self, buffer: int) -> Numbers:
        skipped, first = divmod(self.offset, 8)
        count = first + self.length
        packed = array_at(self.buffers[buffer] + skipped, -(-count // 8), np.uint8)
        return np.unpackbits(packed, count=count, bitorder="little")[first:].view(bool)


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _Get), ("get_next", _Get))  # the capsule deals with the rest


def export(column: Any, formats: Any) -> tuple[bytes, list[Chunk]] | None:
    """The column's format and its chunks that have rows, if that is among ``formats``."""
    if not hasattr(type(column), "__arrow_c_stream__"):
        return None
    capsule = column.__arrow_c_stream__()
    stream = _Stream.from_address(_capsule_pointer(capsule, b"arrow_array_stream"))
    schema = _Schema()
    schema.fill(stream.get_schema, stream)
    # An extension type, such as a period, has metadata and the format of its storage.
    if schema.format not in formats or schema.dictionary or schema.metadata:
        return None
    chunks = []
    while (chunk := Chunk()).fill(stream.get_next, stream):
        if chunk.length:
            chunks.append(chunk)
    return schema.format, chunks
