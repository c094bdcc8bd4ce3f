"""Predictions for Dask data, which are as lazy as it is."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._data.dask.columns import is_frame, one_row, selected, whole_rows
from fastgd._data.dataset import Names, Wanted
from fastgd._data.pieces import located
from fastgd._types import Floats


def map_blocks(predict: Callable[[Any], Floats], X: Any, n: int, wanted: Wanted) -> Any:
    """``predict(X)``, block by block. Wrong columns are an error now, and wrong values later.

    A frame gives a series with its index, or a frame if there are several targets.
    """
    X = whole_rows(selected(X, wanted.features))
    meta = predict(np.zeros((1, n)) if wanted.categories and is_frame(X) else one_row(X))[:0]
    if is_frame(X):
        on_partition = functools.partial(_on_partition, predict, wanted.targets)
        example = _labelled(meta, X._meta.index, wanted.targets)
        return X.map_partitions(on_partition, meta=example, enforce_metadata=False)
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
    predict: Callable[[Any], Floats], targets: Names, rows: Any, partition_info: Any = None
) -> Any:
    with located(None, partition_info["number"]):
        return _labelled(predict(rows), rows.index, targets)


def _labelled(predictions: Floats, index: Any, targets: Names) -> Any:
    import pandas  # noqa: PLC0415 (Dask arrays do not need it)

    if predictions.ndim == 1:
        return pandas.Series(predictions, index, name="prediction")
    return pandas.DataFrame(predictions, index, targets and list(targets))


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
