"""Parquet, a batch of rows at a time."""

import base64
import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fastgd._cli.files.batch import Batch
from fastgd._cli.files.cells import find_labels, to_numbers
from fastgd._cli.files.request import Request, Selection
from fastgd._data.conversion.arrays import precision_of

_BATCH_NUMBERS = 1 << 19
_BUFFERS_BYTES = 1 << 24  # for all the columns, so that a huge row group is not read whole
_MAY_BE_NUMBERS = (
    *(pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean),
    *(pa.types.is_string, pa.types.is_large_string, pa.types.is_null),
)


def read_parquet(file: BinaryIO, selection: Selection) -> Iterator[Batch]:
    metadata = parquet.read_metadata(file)
    schema = _written_schema(metadata)
    fields = _choose_fields(schema, selection)
    names = [field.name for field in fields]
    source = parquet.ParquetFile(
        file,
        metadata=metadata,
        buffer_size=max(_BUFFERS_BYTES // len(names), 1 << 12),
        pre_buffer=False,
        page_checksum_verification=True,
    )
    start, stop = 0, metadata.num_rows - (selection.request.skip_footer or 0)
    for cells in source.iter_batches(max(_BATCH_NUMBERS // len(names), 256), columns=names):
        if start >= stop:
            break
        by_name = dict(zip(cells.schema.names, cells.columns, strict=True))
        columns = [by_name[name][: stop - start] for name in names]
        values = np.array([to_numbers(column, Request()) for column in columns])
        labels = {}
        if start + len(cells) == metadata.num_rows == stop:
            labels = find_labels(_last_text_cells(source, set(names)), len(cells) - 1)
        yield Batch(values, columns, labels, functools.partial(_place, start))
        start += len(cells)


def _written_schema(metadata: Any) -> Any:
    """The schema that Arrow stored, if it did: Parquet's own does not show all categories."""
    if stored := (metadata.metadata or {}).get(b"ARROW:schema"):
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    return metadata.schema.to_arrow_schema()


def _choose_fields(schema: Any, selection: Selection) -> list[Any]:
    pandas, names = schema.pandas_metadata or {}, schema.names
    kinds = {str(c.get("field_name")): c.get("pandas_type") for c in pandas.get("columns", [])}
    categorical = {name for name, kind in kinds.items() if kind == "categorical"}
    usual = [j for j, name in enumerate(names) if name not in pandas.get("index_columns", [])]
    chosen = selection.choose(names, usual, order=list(kinds), categorical=categorical)
    fields = [schema.field(j) for j in chosen]
    counts = Counter(names)
    for field in fields:
        if counts[field.name] > 1:
            raise ValueError(f"more than one column is called {field.name!r}. Rename one.")
        if kind := _other_than_numbers(field, target=field.name == selection.chosen[-1]):
            raise ValueError(
                f"column {field.name!r} holds {kind}, not numbers. "
                "Choose other columns with --features and --target."
            )
        if pa.types.is_floating(field.type):
            precision = precision_of(np.dtype(f"f{field.type.bit_width // 8}"))
            selection.precision[field.name] = max(precision, selection.precision.get(field.name, 0))
    return fields


def _other_than_numbers(field: Any, *, target: bool) -> str | None:
    """What a column holds, if its type says that it is no quantity."""
    kind = field.type
    if extension := (field.metadata or {}).get(b"ARROW:extension:name"):
        return extension.decode(errors="replace")
    if pa.types.is_dictionary(kind):
        if not target:
            return "categories"
        kind = kind.value_type
    readable = kind == pa.string_view() or any(test(kind) for test in _MAY_BE_NUMBERS)
    return None if readable else str(kind)


def _last_text_cells(source: Any, selected: set[str]) -> list[Any]:
    """The last row's cell in each text column that was not selected."""
    names = [
        field.name
        for field in source.schema_arrow
        if "string" in str(field.type) and not field.type.num_fields and field.name not in selected
    ]
    groups = [g for g in range(source.num_row_groups) if source.metadata.row_group(g).num_rows]
    last = []
    for cells in source.iter_batches(row_groups=groups[-1:], columns=names) if names else ():
        last = [pa.array([str(column[-1].as_py())]) for column in cells.columns]
    return last


def _place(start: int, row: int) -> str:
    return f"row {start + row + 1}"
