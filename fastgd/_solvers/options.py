"""The options of a run that do not change J."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastgd._kernels.update import PLAIN, HeavyBall, Momentum, Nesterov
from fastgd._types import Floats

DEFAULT_TOL = 1e-8
DESCENT_CAP = 100_000  # steps, when the caller gives no number
SOLVER_CAP = 10_000  # the same without alpha, where each step goes much further

Callback = Callable[[int, Any, Any], object]


class Stepping(NamedTuple):
    """How the steps differ from the textbook's."""

    momentum: float = 0.0
    nesterov: bool = False
    batch_size: int = 0  # 0 for all the rows
    seed: int = 0

    def update_rule(self) -> Momentum:
        if not self.momentum:
            return PLAIN
        return (Nesterov if self.nesterov else HeavyBall)(self.momentum)

    def stable_limit(self, curvature: float) -> float:
        """The largest stable rate for steps on all the rows, given the Hessian's norm."""
        mu = self.momentum
        return 2 * (1 + mu) / (1 + 2 * mu if self.nesterov else 1) / curvature


class RunOptions(NamedTuple):
    """How to run, when to stop and what to report."""

    alpha: float | None  # with a schedule, its largest rate
    iters: int
    tol: float | None  # None to take exactly ``iters`` steps
    stop_on_divergence: bool
    record_every: int  # 0 for never
    callback: Callback | None
    progress: bool
    method: str
    stepping: Stepping = Stepping()
    schedule: Floats | None = None  # the rate of each step

    @property
    def given_alpha(self) -> float | Floats | None:
        return self.alpha if self.schedule is None else self.schedule


TO_SOLUTION = RunOptions(
    alpha=None,
    iters=SOLVER_CAP,
    tol=DEFAULT_TOL,
    stop_on_divergence=True,
    record_every=0,
    callback=None,
    progress=False,
    method="auto",
)
