"""A text file as runs of whole rows, which can be parsed side by side."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import TextIO

from fastgd._cli.files.dialect import SPACES, Dialect, find_dialect, tabulate
from fastgd._cli.files.request import Request

_SEPARATOR = re.compile(r'"?sep=([\t -~])"?\s*')  # a first line that Excel understands
_HEAD_LINES = 60  # from which the dialect is found,
_HEAD_CHARACTERS = 1 << 19  # but no more than this after the first few
_FEWEST_HEAD_LINES = 4
_RUN_CHARACTERS = 1 << 22
_LONGEST_LINE = 1 << 22  # characters
_LONGEST_CELL = 1 << 22  # characters: a quote that is open for so long was left so by mistake


def read_runs(text: TextIO, request: Request) -> tuple[Dialect, Iterator[str]]:
    """The dialect, and all that lies between the header and the footer."""
    skipped = sum(1 for _ in itertools.islice(iter(lambda: _read_line(text), ""), request.skip))
    head, filled, size = [], 0, 0
    while filled < (_HEAD_LINES if size < _HEAD_CHARACTERS else _FEWEST_HEAD_LINES):
        if not (line := _read_line(text)):
            break
        head.append(line.removeprefix("\ufeff"))
        if not head[-1].startswith("#") or size >= _HEAD_CHARACTERS:  # comments do not count
            filled += any(map(str.isalnum, line))
        size += len(line)
    csv.field_size_limit(_LONGEST_LINE + _LONGEST_CELL)
    if head and (hint := _SEPARATOR.fullmatch(head[0])):
        request = request._replace(delimiter=request.delimiter or hint[1])
        head[0] = "\n"
    dialect = find_dialect(head, request)
    if head and hint:
        dialect = dialect._replace(notes=[f"line {skipped + 1}: {hint[0].strip()}", *dialect.notes])
    tidy: Callable[[str], str] = str
    if dialect.delimiter == SPACES:
        dialect, tidy = dialect._replace(delimiter="\t"), tabulate
    runs = _runs("".join(head[dialect.skip - skipped :]), text, tidy, dialect.delimiter)
    if request.skip_footer:
        runs = _without_footer(runs, request.skip_footer, dialect)
    return dialect, filter(None, runs)


def _read_line(text: TextIO) -> str:
    line = text.readline(_LONGEST_LINE)
    if len(line) == _LONGEST_LINE and not line.endswith("\n"):
        raise ValueError(
            f"the file has a line of more than {_LONGEST_LINE:,} characters, which is the limit. "
            "Check that it is a table with one row on each line, or convert it to Parquet."
        )
    return line


def in_quotes(text: str, delimiter: str, before: bool = False) -> bool:
    """Whether ``text`` ends inside a quoted cell, given whether it began in one.

    Going backwards, it need only reach a quote in the middle of a cell. That one either
    closed the cell or was an inch mark, and both leave us outside.
    """
    inside, end = False, len(text)
    while (last := text.rfind('"', 0, end)) >= 0:
        end = last
        while end and text[end - 1] == '"':
            end -= 1
        if (last - end) % 2 == 0:  # doubled quotes change nothing
            if end and text[end - 1] not in (delimiter, "\n"):
                return inside
            inside = not inside
    return inside != before


def _runs(start: str, text: TextIO, tidy: Callable[[str], str], delimiter: str) -> Iterator[str]:
    while run := start + text.read(_RUN_CHARACTERS) + _read_line(text):
        parts, room = [tidy(run)], _LONGEST_CELL
        inside = in_quotes(parts[0], delimiter)
        while inside and room > 0 and (line := _read_line(text)):
            parts.append(tidy(line))
            inside, room = in_quotes(parts[-1], delimiter, before=True), room - len(line)
        yield "".join(parts)
        start = ""


def _without_footer(runs: Iterator[str], rows: int, dialect: Dialect) -> Iterator[str]:
    """Hold back enough runs to have the last ``rows`` rows that are not blank, and drop those."""
    held: deque[tuple[str, int]] = deque()
    below = 0  # rows after the first run that is held
    for run in runs:
        count = sum(1 for _ in itertools.islice(_row_starts(run, dialect), rows))
        below += count if held else 0
        held.append((run, count))
        while below >= rows:
            yield held.popleft()[0]
            below -= held[0][1]
    if held:
        run = held[0][0]
        footer = deque(_row_starts(run, dialect), maxlen=rows - below)
        yield run[: footer[0]] if footer else run


def _row_starts(run: str, dialect: Dialect) -> Iterator[int]:
    """Where each row that is not blank starts. A quote that is never closed joins no lines."""
    quoted = '"' in run and not in_quotes(run, dialect.delimiter)
    inside, done = False, 0
    for match in re.finditer(f"^(?!(?:{dialect.blank_row()})$).", run, re.MULTILINE):
        if quoted:
            inside = in_quotes(run[done : match.start()], dialect.delimiter, inside)
            done = match.start()
        if not inside:
            yield match.start()
