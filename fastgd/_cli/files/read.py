"""Read one table from files or from standard input, a batch of rows at a time."""

import contextlib
import csv
import io
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

try:
    import pyarrow as pa
    from tqdm import tqdm
except ImportError as error:
    raise ImportError("reading files needs Arrow and tqdm: pip install pyarrow tqdm") from error

from fastgd._cli.files.batch import Batch
from fastgd._cli.files.delimited import read_delimited
from fastgd._cli.files.kinds import CATEGORIES, IDENTIFIERS, Column, kind_of
from fastgd._cli.files.paths import partitions
from fastgd._cli.files.request import Empty
from fastgd._cli.files.selection import Selection
from fastgd._types import Floats

type Check[Item] = Callable[[Iterator[Batch], Selection], Iterator[Item]]

_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY", "zstd": rb"\x28\xb5\x2f\xfd"}
_PARQUET, _SPREADSHEETS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_files[Item: tuple[Floats, Any]](
    paths: Sequence[str], selection: Selection, check: Check[Item]
) -> Iterator[Item]:
    """Yield what ``check`` makes of each file's batches, which is their values and something more.

    Each path is Parquet, a spreadsheet or delimited text. "-" is standard input.
    """
    sizes = [0 if path == "-" else os.stat(path).st_size for path in paths]
    style: Any = {"unit": "B", "unit_scale": True, "delay": 0.5, "leave": False, "disable": None}
    done, found, empty = 0, False, {}
    folders = _folder_columns(paths, selection)
    with tqdm(total=sum(sizes) or None, desc="reading", **style) as bar:
        for path, size, partition in zip(paths, sizes, folders, strict=True):
            selection.path, selection.partition = path if len(paths) > 1 else "", partition
            try:
                with _opened(path) as (raw, file), contextlib.ExitStack() as stack:
                    for item in check(_read(file, selection, stack), selection):
                        found |= item[0].size > 0
                        bar.update(max(done + raw.tell() - bar.n, 0) if size else item[0].nbytes)
                        yield item
            except ValueError as error:
                if len(paths) == 1:
                    raise
                if not isinstance(error, Empty):
                    raise ValueError(f"{path}: {error}") from error
                empty[path] = error.header
            done += size
    if not found:
        raise ValueError("none of the files has a complete row of numbers.")
    given = {column.name for column in selection.partition}
    for path, header in empty.items():
        if header and not all(name in header for name in selection.chosen if name not in given):
            raise ValueError(f"{path} holds only {header!r:.50}. Mend it, or leave it out.")


def _folder_columns(paths: Sequence[str], selection: Selection) -> list[list[Column]]:
    """For each file, the columns that its folders give. A fit has only those that vary."""
    found, kinds = partitions(paths), {}
    for name in dict.fromkeys(name for values in found for name in values):
        texts = list(dict.fromkeys(values.get(name) for values in found))
        if len(texts) > 1 or not selection.for_fit:
            kind = kind_of(pa.array(texts, pa.string()), selection.request)
            kinds[name] = CATEGORIES if kind == IDENTIFIERS else kind
    return [
        [
            Column(name, kind, pa.array([values[name]], pa.string()))
            for name, kind in kinds.items()
            if name in values
        ]
        for values in found
    ]


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    """The file as it is stored, and as it is once decompressed."""
    stored: Any = sys.stdin.buffer if path == "-" else open(path, "rb", 0)  # noqa: SIM115
    with io.BufferedReader(stored) as raw:
        start = raw.peek(8)
        kind = next((kind for kind, magic in _COMPRESSIONS.items() if re.match(magic, start)), None)
        with io.BufferedReader(pa.CompressedInputStream(raw, kind)) if kind else raw as file:
            yield raw, file


def _read(file: Any, selection: Selection, stack: contextlib.ExitStack) -> Iterator[Batch]:
    """The batches of a file of any kind. Whatever has to be closed afterwards goes on the stack."""
    request = selection.request
    try:
        start = file.peek(4)[:4]
        if start in _SPREADSHEETS:
            from fastgd._cli.files.sheets import sheet_as_text  # noqa: PLC0415 (needs fastexcel)

            decimal = request.decimal or ("," if request.thousands == "." else ".")
            text = sheet_as_text(file.read(), selection, decimal)
            yield from read_delimited(
                text, selection, request._replace(delimiter=",", decimal=decimal)
            )
        elif request.sheet is not None:
            raise ValueError("--sheet is for spreadsheets, and this is none. Leave it out.")
        elif start == _PARQUET:
            from fastgd._cli.files.parquet import read_parquet  # noqa: PLC0415 (slow to import)

            if not file.seekable():  # its index is at its end
                copy = tempfile.TemporaryFile()  # noqa: SIM115 (the stack closes it)
                shutil.copyfileobj(file, file := stack.enter_context(copy))
            yield from read_parquet(file, selection)
        else:
            encoding = request.encoding or json.detect_encoding(start)  # by its byte-order mark
            yield from read_delimited(
                stack.enter_context(io.TextIOWrapper(file, encoding)), selection, request
            )
    except UnicodeError as error:
        raise ValueError(
            f"the file is not {request.encoding or 'utf-8'} text. Name its encoding with "
            "--encoding, such as cp1252 for Western Europe or gbk for China."
        ) from error
    except (csv.Error, pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise ValueError(f"the file cannot be read: {error}") from error
