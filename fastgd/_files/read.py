"""Read one table from files or from standard input, a batch of rows at a time."""

import contextlib
import csv
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

try:
    import pyarrow as pa
    from tqdm import tqdm
except ImportError as error:
    raise ImportError("reading files needs Arrow and tqdm: pip install pyarrow tqdm") from error

from fastgd._files.cells import checked
from fastgd._files.delimited import read_delimited
from fastgd._files.paths import COMPRESSIONS
from fastgd._files.request import Empty, Selection
from fastgd._types import Floats


def read_values(paths: Sequence[str], selection: Selection) -> Iterator[tuple[Floats, int]]:
    """Yield arrays with a row for each selected column, and how many rows each has lost.

    Each path is Parquet or delimited text. "-" is standard input.
    """
    sizes = [0 if path == "-" else os.stat(path).st_size for path in paths]
    style: Any = {"unit": "B", "unit_scale": True, "delay": 0.5, "leave": False, "disable": None}
    done, found = 0, False
    with tqdm(total=sum(sizes) or None, desc="reading", **style) as bar:
        for path, size in zip(paths, sizes, strict=True):
            with _blamed(path if len(paths) > 1 else None), _opened(path) as (raw, file):
                for values, dropped in _read(file, selection):
                    found |= values.size > 0
                    bar.update(max(done + raw.tell() - bar.n, 0) if size else values.nbytes)
                    yield values, dropped
            done += size
    if not found:
        raise ValueError("none of the files has a complete row of numbers.")


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    """The file as it is stored, and as it is once decompressed."""
    with sys.stdin.buffer if path == "-" else open(path, "rb", 0) as raw:
        compression = COMPRESSIONS.get(os.path.splitext(path)[1])
        stream: Any = pa.CompressedInputStream(raw, compression) if compression else raw
        with io.BufferedReader(stream) as file:
            yield raw, file


@contextlib.contextmanager
def _blamed(path: str | None) -> Iterator[None]:
    """Name the file in an error if it is one of several, which may also be empty."""
    try:
        yield
    except ValueError as error:
        if path is None:
            raise
        if not isinstance(error, Empty):
            raise ValueError(f"{path}: {error}") from error


def _read(file: Any, selection: Selection) -> Iterator[tuple[Floats, int]]:
    request = selection.request
    try:
        if file.peek(4)[:4] != b"PAR1":
            with io.TextIOWrapper(file, request.encoding) as text:
                yield from checked(read_delimited(text, selection), selection)
            return
        from fastgd._files.parquet import read_parquet  # noqa: PLC0415 (slow to import)

        with contextlib.ExitStack() as stack:
            if not file.seekable():  # its index is at its end
                shutil.copyfileobj(file, file := stack.enter_context(tempfile.TemporaryFile()))
            yield from checked(read_parquet(file, selection), selection)
    except UnicodeError as error:
        raise ValueError(
            f"the file is not {request.encoding} text. Name its encoding with --encoding, "
            "such as cp1252, gbk or utf-16; save a spreadsheet as CSV first."
        ) from error
    except (csv.Error, pa.ArrowInvalid, OSError) as error:
        raise ValueError(f"the file cannot be read: {error}") from error
