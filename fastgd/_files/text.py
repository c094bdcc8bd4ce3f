"""A text file as runs of whole rows, which can be parsed side by side."""

import csv
import io
import itertools
import re
from collections import deque
from collections.abc import Iterator
from typing import TextIO

from fastgd._files.dialect import SPACES, Dialect, find_dialect, tabulate
from fastgd._files.request import Request

_HEAD_LINES = 60
_RUN_CHARACTERS = 1 << 22
_LONGEST_CELL = 1000  # lines: a quote that is still open after so many was an inch mark


def read_runs(text: TextIO, request: Request) -> tuple[Dialect, Iterator[str]]:
    """The dialect, and all that lies between the header and the footer."""
    head = [
        line.removeprefix("\ufeff") for line in itertools.islice(text, request.skip + _HEAD_LINES)
    ]
    dialect = find_dialect(head, request)
    runs = _runs("".join(head[dialect.skip :]), text)
    if dialect.delimiter == SPACES:
        dialect, runs = dialect._replace(delimiter="\t"), map(tabulate, runs)
    if request.skip_footer:
        runs = _without_footer(runs, request.skip_footer, dialect.delimiter)
    return dialect, runs


def _runs(start: str, text: TextIO) -> Iterator[str]:
    while run := start + text.read(_RUN_CHARACTERS):
        lines = [run, text.readline()]
        quotes = sum(line.count('"') for line in lines if '"' in line)
        while quotes % 2 and len(lines) < _LONGEST_CELL:
            lines.append(text.readline())
            quotes += lines[-1].count('"')
        yield "".join(lines)
        start = ""


def _without_footer(runs: Iterator[str], rows: int, delimiter: str) -> Iterator[str]:
    """Hold back enough runs to have the last ``rows`` rows that are not blank, and drop those."""
    filled = re.compile(f'[^\\s"{re.escape(delimiter)}].*')
    enough = 2 * rows + _LONGEST_CELL  # lines
    held: deque[tuple[str, int]] = deque()
    for run in runs:
        held.append((run, sum(1 for _ in itertools.islice(filled.finditer(run), enough))))
        while sum(count for _, count in held) - held[0][1] >= enough:
            yield held.popleft()[0]
    lines = list(io.StringIO("".join(run for run, _ in held)))
    reader = csv.reader(lines, delimiter=delimiter)
    ends = [reader.line_num for cells in reader if any(map(str.strip, cells))]
    if len(ends) > rows:
        yield "".join(lines[: ends[-rows - 1]])
