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
        other_cells = functools.partial(_text_cells, source, names, start)
        yield Batch(values, columns, other_cells, functools.partial(_place, start))
        start += len(cells)


def _text_cells(source: Any, selected: list[str], start: int, row: int) -> list[Any]:
    """Read them from their row group, which is done for one row of a file."""
    names = [
        field.name
        for field in source.schema_arrow
        if "string" in str(field.type) and not field.type.num_fields and field.name not in selected
    ]
    row += start
    for group in range(source.num_row_groups if names else 0):
        if row >= (height := source.metadata.row_group(group).num_rows):
            row -= height
            continue
        for cells in source.iter_batches(row_groups=[group], columns=names):
            if row < len(cells):
                return [column[row].as_py() for column in cells.columns]
            row -= len(cells)
    return []


def _place(start: int, row: int) -> str:
    return f"row {start + row + 1}"
