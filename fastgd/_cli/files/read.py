"""Read one table from files or from standard input, a batch of rows at a time."""

import contextlib
import csv
import io
import os
import re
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

from fastgd._cli.files.cells import checked
from fastgd._cli.files.delimited import read_delimited
from fastgd._cli.files.paths import partitions
from fastgd._cli.files.request import Empty, Selection
from fastgd._types import Floats

_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY", "zstd": rb"\x28\xb5\x2f\xfd"}


def read_values(paths: Sequence[str], selection: Selection) -> Iterator[tuple[Floats, int]]:
    """Yield arrays with a row for each selected column, and how many rows each has lost.

    Each path is Parquet or delimited text. "-" is standard input.
    """
    sizes = [0 if path == "-" else os.stat(path).st_size for path in paths]
    style: Any = {"unit": "B", "unit_scale": True, "delay": 0.5, "leave": False, "disable": None}
    done, found, empty = 0, False, {}
    with tqdm(total=sum(sizes) or None, desc="reading", **style) as bar:
        for path, size, partition in zip(paths, sizes, partitions(paths), strict=True):
            selection.path, selection.partition = path if len(paths) > 1 else "", partition
            try:
                with _opened(path) as (raw, file):
                    for values, dropped in _read(file, selection):
                        found |= values.size > 0
                        bar.update(max(done + raw.tell() - bar.n, 0) if size else values.nbytes)
                        yield values, dropped
            except ValueError as error:
                if len(paths) == 1:
                    raise
                if not isinstance(error, Empty):
                    raise ValueError(f"{path}: {error}") from error
                empty[path] = error.header
            done += size
    if not found:
        raise ValueError("none of the files has a complete row of numbers.")
    for path, header in empty.items():
        named = [name for name in selection.chosen if name not in selection.partition]
        if header and not all(name in header for name in named):
            raise ValueError(f"{path} holds only {header!r:.50}. Mend it, or leave it out.")


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    """The file as it is stored, and as it is once decompressed."""
    stored: Any = sys.stdin.buffer if path == "-" else open(path, "rb", 0)  # noqa: SIM115
    with io.BufferedReader(stored) as raw:
        start = raw.peek(8)
        kind = next((kind for kind, magic in _COMPRESSIONS.items() if re.match(magic, start)), None)
        with io.BufferedReader(pa.CompressedInputStream(raw, kind)) if kind else raw as file:
            yield raw, file


def _read(file: Any, selection: Selection) -> Iterator[tuple[Floats, int]]:
    request = selection.request
    try:
        if file.peek(4)[:4] != b"PAR1":
            with io.TextIOWrapper(file, request.encoding) as text:
                yield from checked(read_delimited(text, selection), selection)
            return
        from fastgd._cli.files.parquet import read_parquet  # noqa: PLC0415 (slow to import)

        with contextlib.ExitStack() as stack:
            if not file.seekable():  # its index is at its end
                shutil.copyfileobj(file, file := stack.enter_context(tempfile.TemporaryFile()))
            yield from checked(read_parquet(file, selection), selection)
    except UnicodeError as error:
        raise ValueError(
            f"the file is not {request.encoding} text. Name its encoding with --encoding, "
            "such as cp1252, gbk or utf-16; save a spreadsheet as CSV first."
        ) from error
    except (csv.Error, pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise ValueError(f"the file cannot be read: {error}") from error
