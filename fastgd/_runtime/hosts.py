"""What it takes to be called from someone else's ``@njit`` function.

Code that is compiled through here may allocate and may call Python, unlike a kernel.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, cast

from numba import objmode, types
from numba.core.errors import TypingError
from numba.extending import overload, register_jitable

from fastgd._runtime.openmp import OpenMP

__all__ = ["objmode"]

_OPTIONS = {"fastmath": False}  # or the caller's setting would remove the tests for NaN


def implements(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function of Numba types that returns what compiled callers of ``function`` run."""
    return overload(function, strict=False, jit_options=_OPTIONS)


def callable_by_hosts[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, register_jitable(**_OPTIONS)(function))


def is_none(kind: Any) -> bool:
    """Whether an argument of this type is None, or was left out with that default."""
    return getattr(kind, "value", kind) is None or kind == types.none


def read_text(
    kind: Any, name: str, allowed: tuple[str, ...], *, or_flag: bool = False
) -> str | None:
    """The value of an argument that is constant text, or None if it is a flag."""
    if or_flag and isinstance(kind, types.Boolean):
        return None
    text = getattr(kind, "literal_value", getattr(kind, "value", kind))
    if not (isinstance(text, str) and text in allowed):
        choices = " or ".join([*map(repr, allowed), *(["a bool"] if or_flag else [])])
        raise TypingError(f"In compiled code, {name} must be {choices}, written in the call.")
    return text


def require_array(kind: Any, name: str, dimensions: tuple[int, ...]) -> str:
    """Check an argument's type, and return the name of its dtype."""
    real = isinstance(getattr(kind, "dtype", None), types.Float | types.Integer | types.Boolean)
    if not (real and isinstance(kind, types.Array) and kind.ndim in dimensions):
        shapes = " or ".join(f"{count}-D" for count in dimensions)
        raise TypingError(
            f"In compiled code, {name} must be a {shapes} array of real numbers, not {kind}."
        )
    return kind.dtype.name


def inside_prange() -> bool:
    """Whether the function that asks was called, in object mode, from a parallel loop.

    In Numba's worker threads, no Python function has called it. OpenMP also uses the first thread.
    """
    if sys._getframe(1).f_back is None:
        return True
    openmp = _openmp()
    return openmp is not None and openmp.in_parallel_region()


_openmp = functools.cache(OpenMP.find)
