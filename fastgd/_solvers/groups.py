"""Groups of rows, and how their fits are shared out among tasks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd._data.conversion.labels import Encoded
from fastgd._data.dataset import Data, DataInMemory
from fastgd._data.sources.dense import Dense
from fastgd._data.sources.in_memory import InMemory
from fastgd._data.sources.reduction import run_tasks
from fastgd._kernels.codes import count_codes, sort_rows
from fastgd._kernels.loop import NEEDS_PASS
from fastgd._kernels.small.accumulators import Results
from fastgd._kernels.small.fit import work_shape
from fastgd._kernels.small.groups import PICKED_ROWS, SLOT_ROWS, GroupFits
from fastgd._runtime import threads, timing
from fastgd._solvers.many import RowSets
from fastgd._solvers.small import SmallSolver
from fastgd._types import Numbers

# The matrices of the groups in hand may take this share of X's size, or else this many bytes.
_SHARE_OF_X, _ALWAYS_ACCEPTABLE = 1 / 8, 1 << 24
_MOST_ROUNDS = 8  # of tasks, for Ctrl-C's sake alone; each task reads all the codes


class Groups(RowSets):
    """The rows that have each label."""

    def __init__(self, labels: Encoded, source: InMemory) -> None:
        self._codes, self.keys = labels.codes.view(np.uint32), labels.labels
        self.counts = np.zeros(len(self.keys), np.intp)
        count_codes(self._codes, source.w, self.counts)
        self.fitted = self.counts > 0

    def fit_compiled(
        self, source: Dense, accumulator: Any, solver: SmallSolver, steps: int, results: Results
    ) -> None:
        n, counts = source.n, self.counts
        nanoseconds = counts * timing.small_row(n) + timing.small_fit(n, steps)
        chosen = results.status == NEEDS_PASS
        if n > timing.SMALL_COLUMNS:
            chosen &= nanoseconds - steps * timing.gram_step(n) < timing.general_fit(counts, n)
        if not chosen.any():
            return
        slots = np.append(0, np.cumsum(-(-counts // SLOT_ROWS) * chosen))
        times = np.append(0, np.cumsum(nanoseconds * chosen))

        history_at, size = work_shape(n)
        tile_at = history_at + steps // size + 1
        slot_height = 1 + accumulator.sizes()[1]
        bounds = _share_out(times, slots * (8 * slot_height * size), source)
        tasks = len(bounds) - 1
        height = tile_at + PICKED_ROWS + slot_height * int(np.diff(slots[bounds]).max())
        cursors = np.where(chosen, slots[:-1] * SLOT_ROWS, -1)
        # The rows are twice as long as they need be, so that tasks share no cache line.
        picks = np.empty((tasks, 2 * PICKED_ROWS), np.intp)
        job = GroupFits(
            source.rows(),
            accumulator,
            solver,
            results,
            self._codes,
            bounds,
            slots,
            cursors,
            picks,
            1 + steps,
            history_at,
            tile_at,
        )
        run_tasks(job, tasks, (height, size), times[-1], source.threads)

    def cut(self, data: DataInMemory, chosen: Numbers) -> Iterator[Data]:
        if not len(chosen):
            return
        sizes = np.zeros(len(self.keys), np.intp)
        sizes[chosen] = self.counts[chosen]
        places = np.where(sizes > 0, np.cumsum(sizes) - sizes, -1)
        order = np.empty(sizes.sum(), np.intp)
        sort_rows(self._codes, data.source.w, places, order)
        for group in chosen:
            yield data.cut(order[places[group] - sizes[group] : places[group]])

    def describe(self, index: int) -> str:
        return f"group {self.keys[index : index + 1].tolist()[0]!r:.60}"


def _share_out(times: Numbers, memory: Numbers, source: Dense) -> Numbers:
    """Each task's first group, and then the number of groups, from running totals of the needs."""
    workers = threads.most_threads(source.threads) if times[-1] > timing.TASKS_PARALLEL_FROM else 1
    rounds = min(math.ceil(times[-1] / workers / timing.INTERRUPT_INTERVAL), _MOST_ROUNDS)
    for_memory = math.ceil(memory[-1] / max(_SHARE_OF_X * source.nbytes, _ALWAYS_ACCEPTABLE))
    shares = times / times[-1]
    if for_memory > 1:
        shares = (shares + memory / memory[-1]) / 2
    tasks = workers * max(rounds, for_memory)
    return np.append(np.searchsorted(shares, np.arange(tasks) / tasks), len(shares) - 1)
