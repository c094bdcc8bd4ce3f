"""A disk cache for kernels, built on Numba's private cache classes.

``cache=True`` is not safe enough for a library:

- it notices changes to the kernel's own file only, and not to the code that the kernel calls;
- processes that compile different signatures at the same time can swap each other's entries;
- it raises if no folder is writable or a file is cut short, and it runs damaged machine code.

Importing this module fails if Numba no longer has these classes. Kernels then have no cache.
"""

import contextlib
import functools
import hashlib
import pickle
from importlib import resources
from importlib.resources.abc import Traversable
from types import FunctionType
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys

from fastgd._runtime.target import LANES


class DiskCache(caching.NullCache):
    """Gives each signature an entry of its own, and treats any failure as a miss."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def _entry(self, signature: Any, codegen: Any) -> _CheckedCache:
        target = f"{signature}{codegen.magic_tuple()}{LANES}"
        key = hashlib.sha256(_kernel_sources() + target.encode())
        alias = FunctionType(self._function.__code__, self._function.__globals__)
        alias.__qualname__ = f"{self._function.__name__}_{key.hexdigest()[:20]}"
        return _CheckedCache(alias)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            # The public load_overload first imports all that compiling needs, which takes 0.3 s.
            rtsys.initialize(context)
            return self._entry(signature, context.codegen())._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            entry = self._entry(signature, compiled.codegen)
            entry.flush()  # replaces a damaged index
            entry.save_overload(signature, compiled)


class _Checksummed(caching.CompileResultCacheImpl):
    """Stores a checksum beside the machine code, and loads none that fails it."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(compiled))
        return hashlib.sha256(payload).digest(), payload

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, payload = stored
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return super().rebuild(context, pickle.loads(payload))


class _CheckedCache(caching.FunctionCache):
    _impl_class = _Checksummed


@functools.cache
def _kernel_sources() -> bytes:
    """The text of every module that can end up in compiled code."""
    package = resources.files("fastgd")
    return b"".join(_sources(package / name) for name in ("_kernels", "_objective", "_runtime"))


def _sources(path: Traversable) -> bytes:
    if path.is_dir() and path.name != "__pycache__":
        return b"".join(map(_sources, sorted(path.iterdir(), key=str)))
    return path.read_bytes() if path.name.endswith(".py") else b""
