"""The choice between reading the data where it lies, and reducing it to its R factor first."""

import contextlib

from fastgd._data.accumulator import TooManyLevels
from fastgd._data.dataset import Data, DataWithRows
from fastgd._data.opening import Input
from fastgd._objective.objective import Objective
from fastgd._runtime import memory, timing
from fastgd._solvers.options import RunOptions

_CACHED_SPEED = 2  # of a pass over rows that an earlier one has just read


def read(given: Input, method: str = "auto") -> Data:
    """Reduce data in pieces to its R factor, in one read, if ``method`` and memory allow that."""
    if not given.in_pieces or method in ("fused", "krylov"):
        return given.for_passes()
    if method == "gram":
        memory.require_r_factor(given.columns.n, "method='gram'", "Use method='auto' or 'fused'.")
    elif not memory.suits_r_factor(given.columns.n):
        return given.for_passes()
    try:
        return given.reduce().data(given.threads, given.wanted)
    except TooManyLevels:
        if method == "gram":
            raise
    return given.for_passes()


def read_for_fit(given: Input, objective: Objective, options: RunOptions) -> Data:
    """The data for a fit. Batches and Huber's loss need the rows, and so keep them."""
    if options.stepping.batch_size:
        if given.lazy or not isinstance(data := given.for_passes(), DataWithRows):
            raise ValueError(
                "batch_size needs the rows in memory, to shuffle them, and not Dask data or "
                "Moments. Pass arrays or a table, or leave batch_size out."
            )
        return data
    return read_rows(given) if objective.huber else read(given, options.method)


def read_rows(given: Input) -> DataWithRows:
    """The data where it lies, for Huber's loss."""
    if not isinstance(data := given.for_passes(), DataWithRows):
        raise ValueError(
            "huber needs each row's residual, and Moments no longer have their rows. "
            "Pass the data itself, or leave huber out."
        )
    return data


def read_for_one_pass(given: Input) -> Data:
    """The data for one pass and y's statistics. Only Dask data is reduced first."""
    return read(given) if given.lazy else given.for_passes()


def read_for_costs(given: Input, count: int) -> Data:
    """The data for J at so many points, which may be quicker to get from the R factor."""
    if given.lazy or not isinstance(data := given.for_passes(), DataWithRows):
        return read(given)
    source = data.source
    direct_ns = count * source.k * source.pass_ns / _CACHED_SPEED
    reducible = source.n < source.m and memory.suits_r_factor(source.n)
    if reducible and 2 * source.gram_ns() + timing.NOT_WORTH_PLANNING < direct_ns:
        with contextlib.suppress(TooManyLevels):
            return given.reduce().data(given.threads, given.wanted)
    return data
