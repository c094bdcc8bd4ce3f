"""Parquet, a batch of rows at a time."""

import base64
import functools
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fastgd._cli.files.batch import Batch
from fastgd._cli.files.cells import find_labels
from fastgd._cli.files.kinds import (
    CATEGORIES,
    DATES,
    NUMBERS,
    ROW_LABELS,
    Column,
    kind_of,
    may_label_rows,
)
from fastgd._cli.files.selection import Layout, Selection
from fastgd._data.conversion.arrays import precision_of

_BATCH_NUMBERS = 1 << 19
_BUFFERS_BYTES = 1 << 24  # for all the columns, so that a huge row group is not read whole
_NUMBER_TYPES = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_boolean,
)
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def read_parquet(file: BinaryIO, selection: Selection) -> Iterator[Batch]:
    metadata = parquet.read_metadata(file)
    schema = _written_schema(metadata)
    if not metadata.num_rows:
        return

    def batches(names: list[str], **options: Any) -> Iterator[Any]:
        source = parquet.ParquetFile(
            file,
            metadata=metadata,
            buffer_size=max(_BUFFERS_BYTES // len(names), 1 << 12),
            pre_buffer=False,
            page_checksum_verification=True,
        )
        return source.iter_batches(max(_BATCH_NUMBERS // len(names), 256), columns=names, **options)

    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise ValueError(f"more than one column is called {repeated[0]!r}. Rename one.")
    texts = [field.name for field in schema if field.type in _TEXT_TYPES]
    examined = [f.name for f in schema if f.type in _TEXT_TYPES or _may_be_id(f)]
    first = _by_name(next(batches(examined))) if examined else {}
    plan = selection.plan(_layout(schema, first, selection))

    names = [schema.names[j] for j in plan.own_columns()] if selection.for_fit else schema.names
    start, stop = 0, metadata.num_rows - (selection.request.skip_footer or 0)
    for rows in batches(names):
        if start >= stop:
            break
        cells, count = _by_name(rows[: stop - start]), min(len(rows), stop - start)
        values = plan.read([cells.get(name) for name in schema.names], count)
        labels = {}
        if texts and selection.for_fit and start + len(rows) == metadata.num_rows == stop:
            groups = [g for g in range(metadata.num_row_groups) if metadata.row_group(g).num_rows]
            (last,) = deque(batches(texts, row_groups=groups[-1:]), maxlen=1)
            labels = find_labels((c[-1:].cast(pa.string()) for c in last.columns), count - 1)
        yield Batch(*values, labels, functools.partial(_place, start), cells.items())
        start += len(rows)


def _by_name(rows: Any) -> dict[str, Any]:
    return dict(zip(rows.schema.names, rows.columns, strict=True))


def _may_be_id(field: Any) -> bool:
    return pa.types.is_integer(field.type) and may_label_rows(field.name)


def _written_schema(metadata: Any) -> Any:
    """The schema that Arrow stored, if it did: Parquet's own does not show all categories."""
    if stored := (metadata.metadata or {}).get(b"ARROW:schema"):
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    return metadata.schema.to_arrow_schema()


def _layout(schema: Any, first: dict[str, Any], selection: Selection) -> Layout:
    pandas = schema.pandas_metadata or {}
    types = {str(c.get("field_name")): c.get("pandas_type") for c in pandas.get("columns", [])}
    columns = []
    for field in schema:
        cells = first[field.name].cast(pa.string()) if field.name in first else None
        if field.name in pandas.get("index_columns", []):
            kind = ROW_LABELS
        elif field.type in _TEXT_TYPES:
            kind = kind_of(cells, selection.request)
        else:
            kind = _kind_of_type(field)
        floating = pa.types.is_floating(field.type)
        precision = precision_of(np.dtype(f"f{field.type.bit_width // 8}")) if floating else 0.0
        columns.append(Column(field.name, kind, cells, precision))
    categorical = [name for name, kind in types.items() if kind == "categorical"]
    return Layout(
        columns, functools.partial(_place, 0), selection.request, list(types), categorical
    )


def _kind_of_type(field: Any) -> str:
    if extension := (field.metadata or {}).get(b"ARROW:extension:name"):
        return extension.decode(errors="replace")
    if pa.types.is_dictionary(field.type):
        return CATEGORIES
    if any(test(field.type) for test in _NUMBER_TYPES):
        return NUMBERS
    return DATES if pa.types.is_temporal(field.type) else str(field.type)


def _place(start: int, row: int) -> str:
    return f"row {start + row + 1}"
