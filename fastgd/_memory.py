"""How much memory one fit may allocate."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

_ASSUMED = 8 << 30  # bytes, where the system will not say
_FOR_COMPILING = 1 << 27  # bytes that Numba may still need
_GRAM_COPIES = 3  # of an n × n matrix, while it is summed or inverted
_QR_COPIES = 36  # the same, at worst, while pieces with nearly dependent columns are merged
_TRIFLE = 1 << 27  # bytes that nobody minds


@functools.cache
def allowance() -> int:
    """A quarter, in bytes, of the least of the machine's, container's and process's memory.

    It is settled once, so a fit takes the same route however much is free at the time.
    """
    if not hasattr(os, "sysconf"):
        return _ASSUMED // 4
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = list(_process_limits())
    limits += [(limit, "VmRSS") for limit in _container_limits(Path("/"))]
    # Under a tight limit, the interpreter and its libraries are much of what there is.
    left = [max(limit - _overhead(field), limit // 8) for limit, field in limits]
    return min([machine, *left]) // 4


def _process_limits() -> Iterator[tuple[int, str]]:
    import resource  # noqa: PLC0415 (absent on Windows)

    for kind, field in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (limit := resource.getrlimit(kind)[0]) > 0:
            yield limit, field


def _overhead(field: str) -> int:
    """What the process holds by this measure of Linux's, short of any sizeable data."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/status").read_text("latin-1").splitlines():
            if line.startswith(field):
                return min(int(line.split()[1]) * 1024, 1 << 30) + _FOR_COMPILING
    return _FOR_COMPILING


def _container_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control groups and of all their parents."""
    groups = ["/"]
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text("latin-1").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                groups.append(path)
    for group in map(Path, groups):
        for folder in (group, *group.parents):
            below = folder.relative_to(folder.anchor)
            for file in (below / "memory.max", "memory" / below / "memory.limit_in_bytes"):
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    yield int((root / "sys/fs/cgroup" / file).read_bytes())


def fits_matrix(size: int) -> bool:
    """Whether a few square matrices of this size fit in the allowance."""
    return _GRAM_COPIES * 8 * size * size <= allowance()


def suits_matrix(size: int, data_bytes: int) -> bool:
    """Whether they also would not dwarf the data, as they can when it is sparse or wide."""
    return fits_matrix(size) and 8 * size * size <= max(2 * data_bytes, _TRIFLE)


def widest_digest() -> int:
    """The most columns that can be reduced to a digest, which may take all of the memory."""
    return math.isqrt(4 * allowance() // (8 * _QR_COPIES))


def suits_digest(n: int) -> bool:
    """Whether data in pieces should be reduced to a digest unasked."""
    return n <= widest_digest() and suits_matrix(n, 0)


def require_matrix(size: int) -> None:
    """Raise ValueError unless `fits_matrix`."""
    if not fits_matrix(size):
        raise ValueError(
            f"method='gram' needs a few {size:,} × {size:,} matrices of {8 * size**2 / 1e9:,.1f} "
            "GB each, which is too much here. Use method='auto' or 'fused'."
        )


def require_digest(n: int, user: str, remedy: str) -> None:
    """Raise ValueError beyond `widest_digest`."""
    if n > widest_digest():
        raise ValueError(
            f"{user} needs up to {_QR_COPIES} matrices of {n:,} × {n:,}, which is too much here: "
            f"there is memory for {widest_digest():,} columns. {remedy}"
        )
