"""How much memory one fit may allocate."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

_ASSUMED = 8 << 30  # bytes, where the system will not say
_FOR_LIBRARIES = 192 << 20  # bytes that compiling, and the buffers of BLAS, may still need
_GRAM_COPIES = 3  # of an n × n matrix, while it is summed or inverted
_QR_COPIES = 36  # the same, at worst, while pieces with nearly dependent columns are merged
_ALWAYS_ACCEPTABLE = 1 << 27  # bytes for a matrix or a basis, however small the data is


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
    """The bytes that the process holds already, by a field of Linux's status, up to 1 GB."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/status").read_text("latin-1").splitlines():
            if line.startswith(field):
                return min(int(line.split()[1]) * 1024, 1 << 30) + _FOR_LIBRARIES
    return _FOR_LIBRARIES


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
    """Whether such matrices fit, and are not far larger than the data, which may be sparse."""
    return fits_matrix(size) and 8 * size * size <= max(2 * data_bytes, _ALWAYS_ACCEPTABLE)


def basis_bytes(data_bytes: int) -> int:
    """How large the basis of a Krylov space may grow. While it grows, it is held twice."""
    return min(max(data_bytes, _ALWAYS_ACCEPTABLE), allowance() // 2)


def widest_r_factor() -> int:
    """The most columns that can be reduced to an R factor, if that takes all the memory."""
    return math.isqrt(4 * allowance() // (8 * _QR_COPIES))


def suits_r_factor(n: int) -> bool:
    """Whether data in pieces should be reduced to an R factor by default."""
    return n <= widest_r_factor() and suits_matrix(n, 0)


def require_matrix(size: int) -> None:
    """Raise ValueError unless `fits_matrix`."""
    if not fits_matrix(size):
        raise ValueError(
            f"method='gram' needs a few {size:,} × {size:,} matrices of {8 * size**2 / 1e9:,.1f} "
            "GB each, which is too much here. Use method='auto' or 'fused'."
        )


def require_r_factor(n: int, user: str, remedy: str) -> None:
    """Raise ValueError beyond `widest_r_factor`."""
    if n > widest_r_factor():
        raise ValueError(
            f"{user} needs up to {_QR_COPIES} matrices of {n:,} × {n:,}, which is too much here: "
            f"there is memory for {widest_r_factor():,} columns. {remedy}"
        )


def require_array(shape: tuple[int, int], user: str) -> None:
    """Raise ValueError unless a float64 array of this shape fits in half of the memory."""
    if (size := 8 * math.prod(shape)) > 2 * allowance():
        raise ValueError(
            f"{user} needs X as one array of {shape[0]:,} × {shape[1]:,}, which would take "
            f"{size / 1e9:,.1f} GB. Leave out any category that has many levels."
        )
