"""A fit for each group of rows, from one sweep over the rows in the order in which they lie.

A task takes a range of groups, picks out their rows, and adds each to its group's matrix. So a
group's rows are always added in order, whichever thread has it and whatever the range.
"""

from typing import Any, NamedTuple

import numpy as np

from fastgd._kernels.simd import prefetch
from fastgd._kernels.small.accumulators import Results, add_row, clear, copy, fit_into, merge, sizes
from fastgd._kernels.small.fit import GRAM
from fastgd._kernels.small.rows import Rows, copy_shift, pack, root_weight, weigh
from fastgd._runtime.jit import subroutine, view
from fastgd._runtime.target import CACHE_LINE
from fastgd._types import Floats, Numbers

SLOT_ROWS = 1024  # a larger group gets a matrix for each so many, since long sums lose digits
PICKED_ROWS = 64  # to look through at a time
_AHEAD = 2 * PICKED_ROWS  # rows, to prefetch
_CACHED = 1 << 16  # numbers in a task's slots that stay in the L2 cache without prefetching
_LINE = CACHE_LINE // 8  # numbers in a cache line
_MOST_PREFETCHED = 8 * _LINE  # of a slot; the processor follows a longer one by itself


class GroupFits(NamedTuple):
    """The job, whose "rows" are tasks.

    Its scratch has these rows in turn: ``work``, the history, a tile and the task's slots. A slot
    is a shift followed by a matrix.
    """

    rows: Rows
    accumulator: Any
    solver: Any
    results: Results
    codes: Numbers  # each row's group. They are unsigned, which makes indexing quicker
    bounds: Numbers  # each task's first group, and then the number of groups
    slots: Numbers  # the same for each group's first slot; one with none is not to be fitted
    cursors: Numbers  # for each, SLOT_ROWS times its first slot, plus the rows added; or else −1
    picks: Numbers  # room for each task's picked rows
    history_length: int
    history_at: int  # the rows of the scratch at which these begin
    tile_at: int

    def run(
        self, part: int, parts: int, start: int, stop: int, out: Floats, scratch: Floats
    ) -> None:
        _, height, size = sizes(self.accumulator)
        scratch = view(scratch, 0, 0, (len(scratch), size))
        for task in range(start, stop):
            first, last = self.bounds[task], self.bounds[task + 1]
            slots = self.slots[last] - self.slots[first]
            space = view(scratch, self.tile_at + PICKED_ROWS, 0, (slots * (1 + height), size))
            clear(space)
            _add_rows(self, first, last, self.picks[task], space, scratch)
            _fit_groups(self, first, last, space, scratch)


@subroutine
def _add_rows(
    job: GroupFits, first: int, last: int, picks: Numbers, space: Floats, scratch: Floats
) -> None:
    """Add the rows of groups ``first:last`` to their slots in ``space``."""
    rows, codes, slots, cursors = job.rows, job.codes, job.slots, job.cursors
    _, height, size = sizes(job.accumulator)
    tile, base = view(scratch, job.tile_at, 0, (PICKED_ROWS, size)), slots[first]
    for start in range(0, len(codes), PICKED_ROWS):
        count = _pick(codes, start, first, last, picks)
        _prefetch_rows(rows, start + _AHEAD)
        if space.size > _CACHED:
            _prefetch_slots(job, picks, count, base, space)
        pack(rows, 0, picks, count, tile)
        for r in range(count):
            group, root = codes[picks[r]], root_weight(rows, picks[r])
            cursor = cursors[group]
            if root > 0 and cursor >= 0:
                top = _slot_top(cursor, base, height)
                shift = view(space, top, 0, (size,))
                if cursor % SLOT_ROWS == 0:
                    if cursor == slots[group] * SLOT_ROWS:
                        copy_shift(tile, r, shift)
                    else:
                        copy_shift(space, top - 1 - height, shift)
                weigh(tile, r, shift, root)
                add_row(job.accumulator, tile, r, view(space, top + 1, 0, (height, size)))
                cursors[group] = cursor + 1


@subroutine
def _slot_top(cursor: int, base: int, height: int) -> int:
    """The row at which a cursor's slot begins, in a space whose first slot is ``base``."""
    return (cursor // SLOT_ROWS - base) * (1 + height)


@subroutine
def _pick(codes: Numbers, start: int, first: int, last: int, picks: Numbers) -> Any:
    """List those of the next rows that are in groups ``first:last``, and return how many.

    There is no branch on the row, which the processor could not predict.
    """
    count = np.uintp(0)
    for i in range(np.uintp(start), np.uintp(min(start + PICKED_ROWS, len(codes)))):
        picks[count] = i
        count += np.uintp((first <= codes[i]) & (codes[i] < last))
    return np.intp(count)


@subroutine
def _prefetch_rows(rows: Rows, start: int) -> None:
    X, y, w = rows
    prefetch(y, 0, start, 1, PICKED_ROWS)
    if len(w):
        prefetch(w, 0, start, 1, PICKED_ROWS)
    for j in range(X.shape[1]):
        if X.strides[0] < X.strides[1]:
            prefetch(X.T, j, start, 1, PICKED_ROWS)
        else:
            prefetch(X, start, j * PICKED_ROWS, 1, PICKED_ROWS)


@subroutine
def _prefetch_slots(job: GroupFits, picks: Numbers, count: int, base: int, space: Floats) -> None:
    """Ask for the slots of all the picked rows at once, so that their cache misses overlap."""
    _, height, size = sizes(job.accumulator)
    for r in range(count):
        top = _slot_top(job.cursors[job.codes[picks[r]]], base, height)
        for j in range(0, min((1 + height) * size, _MOST_PREFETCHED), _LINE):
            prefetch(space, top, j, 1, 1)


@subroutine
def _fit_groups(job: GroupFits, first: int, last: int, space: Floats, scratch: Floats) -> None:
    """Merge the slots of each of the groups ``first:last``, and fit it."""
    accumulator, slots = job.accumulator, job.slots
    _, height, size = sizes(accumulator)
    total = view(scratch, GRAM + size, 0, (height, size))
    history = view(scratch, job.history_at, 0, (job.history_length,))
    for group in range(first, last):
        count = slots[group + 1] - slots[group]
        if count > 0:
            top = (slots[group] - slots[first]) * (1 + height)
            copy(view(space, top + 1, 0, (height, size)), total)
            for slot in range(1, count):
                merge(
                    accumulator,
                    view(space, top + slot * (1 + height) + 1, 0, (height, size)),
                    total,
                    scratch,
                )
            fit_into(
                job.results,
                group,
                accumulator,
                job.solver,
                view(space, top, 0, (size,)),
                scratch,
                history,
            )
