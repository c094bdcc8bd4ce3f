"""What Numba compiles for: whether it compiles at all, and the width of a vector register."""

import os

import numba
from llvmlite import binding

COMPILED = not numba.config.DISABLE_JIT
CACHE_LINE = 64  # bytes


def _lanes() -> int:
    """How many float64 numbers a register of Numba's target holds. Narrower ones count as 4."""
    forced = os.environ.get("FASTGD_LANES")  # lets the tests run both widths on any processor
    if forced in ("4", "8"):
        return int(forced)
    features = numba.config.CPU_FEATURES  # "" for the generic target, and None for the host's
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten() if numba.config.ENABLE_AVX else ""
        except RuntimeError:  # LLVM cannot tell on this platform
            features = ""
    return 8 if "+avx512f" in features else 4


LANES = _lanes()
REGISTER_BYTES = 8 * LANES
