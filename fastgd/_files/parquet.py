"""Parquet, a batch of rows at a time."""

import functools
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from pyarrow import parquet

from fastgd._files.cells import Batch, to_numbers
from fastgd._files.request import Selection

_BATCH_NUMBERS = 1 << 19
_BUFFERS_BYTES = 1 << 24  # for all the columns, so that a huge row group is not read whole


def read_parquet(file: BinaryIO, selection: Selection) -> Iterator[Batch]:
    metadata = parquet.read_metadata(file)
    schema = metadata.schema.to_arrow_schema()
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    usual = [j for j, name in enumerate(schema.names) if name not in index]
    names = [schema.names[j] for j in selection.choose(schema.names, usual)]
    if repeated := [name for name in names if schema.names.count(name) > 1]:
        raise ValueError(f"more than one column is called {repeated[0]!r}. Rename one.")

    buffer = max(_BUFFERS_BYTES // len(names), 1 << 12)
    source = parquet.ParquetFile(file, metadata=metadata, buffer_size=buffer, pre_buffer=False)
    start, stop = 0, metadata.num_rows - (selection.request.skip_footer or 0)
    for cells in source.iter_batches(max(_BATCH_NUMBERS // len(names), 256), columns=names):
        if start >= stop:
            break
        columns = [cells[name][: stop - start] for name in names]
        values = np.array([to_numbers(column, ".") for column in columns])
        yield Batch(values, columns, [], functools.partial(_place, start))
        start += len(cells)


def _place(start: int, row: Any) -> str:
    return f"row {start + row + 1}"
