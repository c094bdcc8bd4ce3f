"""What a run writes down, and whom it tells."""

from typing import Any

import numpy as np

from fastgd import _memory
from fastgd._inputs.options import Schedule
from fastgd._problem import Problem
from fastgd._result import FitResult, FittedObjective
from fastgd._types import Floats

_FIRST_ROOM = 1 << 12  # numbers of history to start with, when a run may stop early


class Trace:
    """The history, path, callback and progress bar of one run, which is now at ``step``."""

    def __init__(self, problem: Problem, schedule: Schedule, start: Floats) -> None:
        self._problem, self._schedule = problem, schedule
        self._recording = schedule.record_every > 0
        # θ is wanted, for the path or the callback, at each multiple of this; 0 for never.
        self.every = schedule.record_every or int(schedule.callback is not None)
        self.last = _affordable_steps(schedule, *start.shape)
        self.step = 0
        self.stopped = False  # by the callback
        room = self.last if schedule.tol is None else min(self.last, _FIRST_ROOM // len(start))
        self._history = np.empty((1 + room, len(start)))
        self._path = [problem.write(start[None])] if self._recording else []
        self._bar = _progress_bar(schedule) if schedule.progress else None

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
            self._path.append(self._problem.write(path))
        self._show(step)
        self.step = step

    def call_back(self, stop: int, path: Floats | None) -> int | None:
        """Tell the callback of ``path``, as far as ``stop``. Return any step that it stops at."""
        callback = self._schedule.callback
        if callback is None or path is None:
            return None
        steps = range((self.step // self.every + 1) * self.every, stop + 1, self.every)
        costs = self._history[steps.start : steps.stop : steps.step]
        told = costs[:, 0].tolist() if self._problem.layout.flat else costs.copy()
        thetas = self._problem.write(path[: len(steps)])
        for step, theta, cost in zip(steps, thetas, told, strict=True):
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

    def result(
        self, parameters: Floats, converged: bool, method: str, errors: Floats | None = None
    ) -> FitResult:
        """The run so far, which has reached ``parameters``, plus any rounding ``errors``."""
        problem, layout, step = self._problem, self._problem.layout, self.step
        if errors is None:
            theta = problem.write(parameters)
        else:
            theta = problem.write_exactly(parameters, errors)
        history = self._history[1 : step + 1]
        if len(self._history) > step + 1:
            history = history.copy()  # lets the unused room go
        path = steps = None
        if self._recording:
            steps = np.arange(0, step + self.every, self.every).clip(max=step)
            path = np.concatenate([*self._path, theta[None]])[: len(steps)]
            path[-1] = theta
        intercept = theta[:1] if layout.intercept else np.zeros_like(theta[:1])
        coef = theta[layout.added :]
        if layout.own:
            coef = coef.copy()
            coef[0] = 0
        return FitResult(
            theta=theta,
            coef=coef,
            intercept=float(intercept[0]) if layout.flat else intercept[0],
            cost=layout.per_target(self._history[step]),
            cost_history=history[:, 0] if layout.flat else history,
            n_iter=step,
            converged=converged,
            alpha=self._schedule.alpha,
            method=method,
            path=path,
            path_steps=steps,
            feature_names=problem.data.columns.names,
            _target_names=problem.data.columns.target_names,
            _objective=FittedObjective(layout.intercept, problem.l2, problem.source.weighted),
        )


def _affordable_steps(schedule: Schedule, targets: int, parameters: int) -> int:
    """``iters``, unless the records of that many steps would not fit in memory."""
    every = schedule.record_every
    step_bytes = 8 * targets * (1 + (2 * parameters / every if every else 0))
    most = int(_memory.allowance() / step_bytes)
    if schedule.iters > most and schedule.tol is None:
        raise ValueError(
            f"iters={schedule.iters:,} would take {schedule.iters * step_bytes / 1e9:,.5g} GB to "
            f"record. Ask for at most {most:,} steps, {'raise record_every, ' if every else ''}"
            "or pass tol to stop once the fit has converged."
        )
    return min(schedule.iters, most)


def _progress_bar(schedule: Schedule) -> Any:
    try:
        from tqdm.auto import tqdm  # noqa: PLC0415 (an extra)
    except ImportError as error:
        raise ImportError("progress=True needs tqdm: pip install tqdm") from error

    class Bar(tqdm):
        monitor_interval = 0  # or tqdm would leave a thread running in the caller's process

    return Bar(total=schedule.iters if schedule.tol is None else None, unit="step")
