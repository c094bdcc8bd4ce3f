"""How much memory one fit may allocate."""

import contextlib
import functools
import os
from pathlib import Path

_ASSUMED = 8 << 30  # where the system will not say
_COPIES = 3  # of a matrix, while it is summed or factored
_TRIFLE = 1 << 27  # bytes that nobody minds
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def allowance() -> int:
    """A quarter, in bytes, of the least of the machine's, container's and process's memory.

    It does not depend on what is free just now, so a fit takes the same route every time.
    """
    if not hasattr(os, "sysconf"):
        return _ASSUMED // 4
    import resource  # noqa: PLC0415 (absent on Windows)

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_bytes()))
    return min(limit for limit in limits if limit > 0) // 4


def fits_matrix(size: int) -> bool:
    """Whether a few square matrices of this size fit in the allowance."""
    return _COPIES * 8 * size * size <= allowance()


def suits_matrix(size: int, data_bytes: int) -> bool:
    """Whether they also would not dwarf the data, as they can when it is sparse or wide."""
    return fits_matrix(size) and 8 * size * size <= max(2 * data_bytes, _TRIFLE)


def require_matrix(
    size: int, user: str = "method='gram'", remedy: str = "Use method='auto' or 'fused'."
) -> None:
    """Raise ValueError unless they fit."""
    if not fits_matrix(size):
        raise ValueError(
            f"{user} needs a few {size:,} × {size:,} matrices of "
            f"{8 * size**2 / 1e9:,.1f} GB each, which is too much here. {remedy}"
        )
