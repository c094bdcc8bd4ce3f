"""Predictions for Dask data, which are themselves a Dask array."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._data.dask.columns import is_frame, one_row, selected, whole_rows
from fastgd._data.dataset import Names
from fastgd._data.pieces import located
from fastgd._types import Floats


def map_blocks(predict: Callable[[Any], Floats], X: Any, wanted: Names) -> Any:
    """``predict(X)``, block by block. Wrong columns are an error now, and wrong values later."""
    X = whole_rows(selected(X, wanted))
    meta = predict(one_row(X))[:0]
    if is_frame(X):
        on_partition = functools.partial(_on_partition, predict)
        return X.map_partitions(on_partition, meta=meta, enforce_metadata=False)
    starts = list(itertools.accumulate(X.chunks[0], initial=0))
    # Each block keeps its axes, since Dask would try to join sparse blocks along a dropped one.
    dropped = meta.ndim < X.ndim
    shape = (1,) if dropped else meta.shape[1:]
    predictions = X.map_blocks(
        functools.partial(_on_block, predict, starts, shape),
        chunks=(X.chunks[0], *shape),
        new_axis=list(range(X.ndim, meta.ndim)) or None,
        meta=np.empty((0, *shape)),
    )
    return predictions[:, 0] if dropped else predictions


def _on_partition(
    predict: Callable[[Any], Floats], rows: Any, partition_info: Any = None
) -> Floats:
    with located(None, partition_info["number"]):
        return predict(rows)


def _on_block(
    predict: Callable[[Any], Floats],
    starts: list[Any],
    shape: tuple[int, ...],
    rows: Any,
    block_id: Any = None,
) -> Floats:
    start = starts[block_id[0]]
    with located(None if math.isnan(start) else start, block_id[0]):
        return np.reshape(predict(rows), (-1, *shape))
