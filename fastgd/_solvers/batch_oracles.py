"""Python's side of the steps on batches. See ``_kernels/batches.py`` and ``_kernels/lazy.py``."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np

from fastgd._data.linalg import dot
from fastgd._data.sources.in_memory import InMemory, Pass, cost_and_gradient
from fastgd._kernels import lazy, loop
from fastgd._kernels.batches import POSITION, Batches, ByBatch
from fastgd._objective.objective import Point
from fastgd._objective.penalty import NO_PENALTY
from fastgd._runtime import threads, timing
from fastgd._solvers.options import Stepping
from fastgd._solvers.oracles import BOUND_ONLY, Oracle
from fastgd._solvers.problem import Problem
from fastgd._types import Floats, Numbers

_AT_ONCE = 1 << 19  # numbers in the rows that are shuffled or copied in one go
_LAZY_FROM = 8  # times a batch's entries: the columns from which lazy steps are quicker


class Epochs:
    """The order of the rows in the first ``steps`` batches."""

    def __init__(self, source: Any, stepping: Stepping, steps: int) -> None:
        assert isinstance(source, InMemory)
        self.source = source
        rows = source.m - source.dropped_rows
        size = min(stepping.batch_size, rows)
        self.batches = Batches(size, rows, source.weight / rows, np.array([0, rows]))
        self.steps_in_each = -(-rows // size)
        self.step_ns = timing.batch_step(size, source.entries_in_a_row())
        self.rows_at_once = int(_AT_ONCE / max(source.entries_in_a_row(), 8)) + 1
        self.pieces = self._pieces(np.random.default_rng(stepping.seed), steps)

    def _pieces(self, random: np.random.Generator, steps: int) -> Generator[Numbers]:
        """Runs of whole batches."""
        source, (size, rows, _, _) = self.source, self.batches
        epochs, together = -(-steps // self.steps_in_each), self.rows_at_once // rows
        kept = np.flatnonzero(source.complete) if source.dropped_rows else np.arange(rows)  # type: ignore[arg-type]
        if together:
            for done in range(0, epochs, together):
                # This gives what so many calls of random.permutation would.
                orders = np.tile(kept, (min(together, epochs - done), 1))
                yield random.permuted(orders, axis=1).ravel()
            return
        height = max(self.rows_at_once // size, 1) * size if source.copies_rows else rows
        shuffles = (random.permutation(kept) for _ in range(epochs))
        for order in threads.one_ahead(shuffles, source.threads):  # each takes as long as an epoch
            for top in range(0, rows, height):
                yield order[top : top + height]


def batch_oracle(problem: Problem, epochs: Epochs, start: Floats) -> Oracle:
    """The quickest kind for this data, with the first batch evaluated."""
    source, size = epochs.source, epochs.batches.size
    slopes_step_alike = not problem.standardize and problem.penalty.scales is None
    kind = BatchOracle
    if source.copies_rows and size > epochs.rows_at_once:
        kind = LargeBatchOracle
    elif slopes_step_alike and _LAZY_FROM * size * source.entries_in_a_row() < source.n:
        kind = LazyOracle
    oracle = kind(problem, epochs, start)
    oracle.make_pass()
    return oracle


class BatchOracle(Oracle):
    """Hands the compiled oracle more rows whenever it has used up those that it has."""

    def __init__(self, problem: Problem, epochs: Epochs, start: Floats) -> None:
        super().__init__(problem, Point(start.copy(), np.zeros(len(start)), np.zeros(start.shape)))
        self._epochs = epochs

    def save(self) -> None:
        return None

    def make_pass(self) -> None:
        if (order := next(self._epochs.pieces, None)) is not None:  # or else the run is over
            self._evaluate(order)

    def _evaluate(self, order: Numbers) -> None:
        epochs = self._epochs
        epochs.batches.cursor[POSITION] = 0
        self.compiled = self._compiled(epochs.source.shuffled(order, self.problem.shift))
        self.call(loop.evaluate, self.point)

    def _compiled(self, data: Any) -> Any:
        return ByBatch(data, self._epochs.batches, self.problem.loss)


class LargeBatchOracle(BatchOracle):
    """Copies out each batch a part at a time, since the whole would take too much memory."""

    def _evaluate(self, order: Numbers) -> None:
        problem, epochs = self.problem, self._epochs
        sums: Any = 0.0
        for rows in np.array_split(np.sort(order), len(order) // epochs.rows_at_once + 1):
            part = epochs.source.cut(rows)
            request = Pass(self.point.theta, problem.shift, part.y, True, loss=problem.loss)
            sums += part.fused(request)
        weight = len(order) * epochs.batches.mean_weight
        self.point.cost[:], self.point.gradient[:] = cost_and_gradient(sums, weight)


class LazyOracle(BatchOracle):
    """Touches only the slopes of each batch's own columns."""

    has_past = False

    def __init__(self, problem: Problem, epochs: Epochs, start: Floats) -> None:
        k, n = problem.source.k, problem.source.n
        super().__init__(problem, epochs, np.zeros((k, 1 + lazy.UNIT)))
        self.penalty, self.scaling = NO_PENALTY, BOUND_ONLY  # the oracle's cost has the penalty
        self.point.theta[:, lazy.INTERCEPT] = start[:, 0]
        self.point.theta[0, lazy.FIRST] = self.velocity[0, lazy.SECOND] = 1.0
        entries, squares = np.zeros((k, n, 3)), np.zeros((k, 3))
        entries[..., 0], squares[:, 0] = start[:, 1:], dot(start[:, 1:], start[:, 1:])
        # Ending an era costs a step for each map, and using them all up costs one for each column.
        maps = np.tile(np.eye(2), (math.isqrt(n), 1, 1))
        held = 0 if problem.layout.ones_column else -1
        self._slopes = lazy.Slopes(entries, maps, squares, np.zeros(3, np.intp), held)
        self._derivatives = np.empty((k, epochs.batches.size))

    def rates(self, alpha: float) -> Floats:
        return np.array([alpha * self.problem.layout.intercept, alpha, alpha, alpha])

    def parameters(self, states: Floats) -> Floats:
        (state,), (entries, maps, *_) = states, self._slopes
        with np.errstate(all="ignore"):  # a run may have been left to diverge
            by_era = np.einsum("i,eij->ej", state[0, lazy.FIRST : lazy.UNIT], maps)
            slopes = np.einsum("tji,tji->tj", by_era[entries[..., 2].astype(int)], entries[..., :2])
        return np.column_stack([state[:, lazy.INTERCEPT], slopes])[None]

    def _compiled(self, data: Any) -> Any:
        problem, batches = self.problem, self._epochs.batches
        state = self._slopes, self.velocity, self._derivatives
        return lazy.ByLazySlopes(data, batches, problem.loss, problem.penalty.l2, *state)
