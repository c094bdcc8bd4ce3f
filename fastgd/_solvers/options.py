"""The options of a run that do not change J."""

from collections.abc import Callable
from typing import Any, NamedTuple

DEFAULT_TOL = 1e-8

Callback = Callable[[int, Any, Any], object]


class RunOptions(NamedTuple):
    """How to run, when to stop and what to report."""

    alpha: float | None
    iters: int
    tol: float | None  # None to take exactly ``iters`` steps
    stop_on_divergence: bool
    record_every: int  # 0 for never
    callback: Callback | None
    progress: bool
    method: str
