"""The record of a run: its cost history and path, with the callback and the progress bar."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._runtime import memory
from fastgd._solvers.options import RunOptions
from fastgd._solvers.problem import Problem
from fastgd._types import Floats, Numbers

_FIRST_ROOM = 1 << 12  # numbers of history to start with, when a run may stop early


class Run(NamedTuple):
    """A finished run. ``theta`` and ``path`` are in the caller's layout and units."""

    problem: Problem
    theta: Floats
    cost: Floats  # for each target
    history: Floats  # with a row for each step
    path: Floats | None
    path_steps: Numbers | None
    method: str
    converged: bool
    stopped: bool  # by the callback
    limit: float | None  # the largest stable rate, if the run ended by diverging
    thresholds: Floats | None = None  # Huber's, for each target, if they were fitted


class Trace:
    """A run in progress, which is now at ``step`` and may go on to ``last``."""

    def __init__(self, problem: Problem, options: RunOptions, start: Floats) -> None:
        self._problem = problem
        self._options = options
        self._recording = options.record_every > 0
        # θ is wanted, for the path or the callback, at each multiple of this; 0 for never.
        self.every = options.record_every or int(options.callback is not None)
        self.last = _affordable_steps(options, *start.shape)
        self.step = 0
        # A step reports J after it or, if it has a batch, that batch's J before it.
        self._lag = 1 if options.stepping.batch_size else 0
        self.stopped = False  # by the callback
        room = self.last if options.tol is None else min(self.last, _FIRST_ROOM // len(start))
        self._history = np.empty((1 + room, len(start)))
        self._path = [problem.to_theta(start[None])] if self._recording else []
        self._bar = _progress_bar(options) if options.progress else None

    def history(self, stop: int) -> Floats:
        """Room for J at each step from the present one to ``stop``."""
        if stop >= len(self._history):
            room = 1 + min(2 * stop, self.last)
            old, self._history = self._history, np.empty((room, self._history.shape[1]))
            self._history[: self.step + 1] = old[: self.step + 1]
        return self._history[self.step : stop + 1]

    def records(self, stop: int) -> int:
        """How many of the steps after the present one, up to ``stop``, need their θ."""
        return stop // self.every - self.step // self.every if self.every else 0

    def advance(self, step: int, path: Floats | None) -> None:
        """Move on to ``step``, whose history is filled in, by way of ``path``."""
        if path is not None and self._recording:
            self._path.append(self._problem.to_theta(path))
        self._show(step)
        self.step = step

    def call_back(self, stop: int, path: Floats | None) -> int | None:
        """Tell the callback of ``path``, as far as ``stop``. Return any step that it stops at."""
        callback = self._options.callback
        if callback is None or path is None:
            return None
        steps = range((self.step // self.every + 1) * self.every, stop + 1, self.every)
        costs = self._history[steps.start - self._lag : steps.stop - self._lag : steps.step]
        reported = costs[:, 0].tolist() if self._problem.layout.flat else costs.copy()
        thetas = self._problem.to_theta(path[: len(steps)])
        for step, theta, cost in zip(steps, thetas, reported, strict=True):
            self._show(step)
            if callback(step, theta, cost):
                self.stopped = True
                return step
        return None

    def _show(self, step: int) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(f"cost {self._history[step].sum():.6g}", refresh=False)
            self._bar.update(step - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def finish(
        self,
        parameters: Floats,
        converged: bool,
        method: str,
        *,
        errors: Floats | None = None,
        limit: float | None = None,
    ) -> Run:
        """End the run at ``parameters``, whose rounding ``errors`` may be known."""
        problem, step = self._problem, self.step
        if errors is None:
            theta = problem.to_theta(parameters)
        else:
            theta = problem.to_theta_exactly(parameters, errors)
        cost, history = self._history[step], self._history[1 - self._lag : 1 - self._lag + step]
        if len(self._history) > step + 1:
            history = history.copy()  # lets the unused room go
        path = steps = None
        if self._recording:
            steps = np.arange(0, step + self.every, self.every).clip(max=step)
            path = np.concatenate([*self._path, theta[None]])[: len(steps)]
            path[-1] = theta
        return Run(
            problem, theta, cost, history, path, steps, method, converged, self.stopped, limit
        )


def _affordable_steps(options: RunOptions, targets: int, parameters: int) -> int:
    """``iters``, unless the records of that many steps would not fit in memory."""
    every = options.record_every
    step_bytes = 8 * targets * (1 + (2 * parameters / every if every else 0))
    most = int(memory.allowance() / step_bytes)
    if options.iters > most and options.tol is None:
        raise ValueError(
            f"iters={options.iters:,} would take {options.iters * step_bytes / 1e9:,.5g} GB to "
            f"record. Ask for at most {most:,} steps, {'raise record_every, ' if every else ''}"
            "or pass tol to stop once the fit has converged."
        )
    return min(options.iters, most)


def _progress_bar(options: RunOptions) -> Any:
    try:
        from tqdm.auto import tqdm  # noqa: PLC0415 (an extra)
    except ImportError as error:
        raise ImportError("progress=True needs tqdm: pip install tqdm") from error

    class Bar(tqdm):
        monitor_interval = 0  # or tqdm would leave a thread running in the caller's process

    return Bar(total=options.iters if options.tol is None else None, unit="step")
