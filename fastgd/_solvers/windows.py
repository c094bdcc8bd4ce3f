"""The window that ends at each row, and how their fits are shared out among tasks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd._data.accumulator import Accumulator, reduce_piece
from fastgd._data.dataset import Data, DataInMemory
from fastgd._data.pieces import weigh
from fastgd._data.sources.dense import Dense
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.reduction import run_tasks
from fastgd._kernels.small.accumulators import Results
from fastgd._kernels.small.fit import work_shape
from fastgd._kernels.small.windows import SUFFIXES, WindowFits
from fastgd._runtime import memory, timing
from fastgd._solvers.many import RowSets
from fastgd._solvers.small import SmallSolver
from fastgd._types import Numbers

_CHUNK_BYTES, _CHUNK_ROWS = 1 << 19, 256  # the suffixes of a chunk should stay in the L2 cache
_TASK_NS = 1_000_000
_TASKS_PER_WINDOW = 4  # at most, since each task begins by adding up a whole window
_LONG = 1 << 15  # rows of an expanding window, beyond which their R factor is quicker to fit


class Windows(RowSets):
    """The last ``window`` rows up to each, or as many as there are.

    A window is fitted if it has ``min_rows`` rows that were not dropped. If that is None, it only
    has to span ``window`` rows.
    """

    def __init__(self, window: int, min_rows: int | None, source: InMemory) -> None:
        first = (min_rows or window) - 1
        self._window = window = min(window, source.m)
        self.keys = np.arange(source.m)
        if source.w is None:
            self.counts = np.full(source.m, window)
            self.counts[:window] = np.arange(1, 1 + window)
        else:
            self.counts = self._count(source.w > 0)
        self.fitted = self.counts > 0
        self.fitted[:first] = False
        if min_rows and source.complete is not None:
            self.fitted &= self._count(source.complete) >= min_rows

    def _count(self, rows: Numbers) -> Numbers:
        """How many of each window's rows are true."""
        counts = np.cumsum(rows)
        counts[self._window :] -= counts[: -self._window].copy()
        return counts

    def fit_compiled(
        self, source: Dense, accumulator: Any, solver: SmallSolver, steps: int, results: Results
    ) -> None:
        m, n, window = source.m, source.n, self._window
        work_rows, size = work_shape(n)
        matrix_rows = accumulator.sizes()[1]
        matrix_bytes = 8 * matrix_rows * size
        chunk = max(math.isqrt(window), min(window, _CHUNK_ROWS, _CHUNK_BYTES // matrix_bytes))
        matrices = SUFFIXES + chunk + 1 + -(-window // chunk)
        if matrices * matrix_bytes > memory.allowance() // 4:
            return

        # The tasks depend on the shape alone, because where one begins changes the last bits.
        window_ns = 4 * timing.small_row(n) + timing.small_fit(n, steps)
        length = max(math.ceil(_TASK_NS / window_ns), window // _TASKS_PER_WINDOW)
        tasks = -(-m // length)
        bounds = np.arange(tasks + 1) * m // tasks
        job = WindowFits(
            source.rows(), accumulator, solver, results, window, bounds, chunk, matrices, work_rows
        )
        height = work_rows + 2 + chunk + matrices * matrix_rows
        run_tasks(job, tasks, (height, size), m * window_ns, source.threads)

    def cut(self, data: DataInMemory, chosen: Numbers) -> Iterator[Data]:
        earlier, reached = Accumulator(), 0
        for stop in chosen + 1:
            if _LONG < stop <= self._window:
                piece = data.cut(slice(reached, stop))
                if piece.source.weight:
                    earlier = earlier.plus(weigh(piece, reduce_piece), data.source.threads)
                reached = stop
                yield earlier.data(data.source.threads)
            else:
                yield data.cut(slice(max(stop - self._window, 0), stop))

    def describe(self, index: int) -> str:
        return f"the window that ends at row {index}"
