"""From the first lines of a text file: what separates its cells, and whether it has a header."""

import csv
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from fastgd._cli.files.request import Empty, Request

SPACES = " "  # as a delimiter, it stands for any run of spaces and tabs
NUMBER = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")

_DELIMITERS = (";", "\t", ",", "|", SPACES)  # a tie goes to the first: 1,5;2,5 is two numbers
_MOST_COLUMNS = 100_000
_YEARS = range(1900, 2101)
_GAP = re.compile(r'("[^"\n]*")|^[ \t]+|[ \t]+$|([ \t]+)', re.MULTILINE)

Row = tuple[int, list[str]]  # a line's number, and its cells


class Dialect(NamedTuple):
    """How to read the rest."""

    delimiter: str
    header: list[str] | None
    width: int
    skip: int  # lines before the first row of data
    comments: bool = False  # whether some of those are comments

    def blank_row(self) -> str:
        """A pattern for a line of bare separators, or a whole row of empty cells."""
        gap, cell = re.escape(self.delimiter), r'(?:"[ \t]*"| *)'
        return f"[ \t{gap}]*|{cell}(?:{gap}{cell}){{{self.width - 1}}}"


def tabulate(text: str) -> str:
    """Turn runs of spaces between cells into tabs."""
    return _GAP.sub(lambda match: match[1] or ("\t" if match[2] else ""), text)


def find_dialect(lines: list[str], request: Request) -> Dialect:
    """From the lines below the skipped ones, take the delimiter that yields the most numbers."""
    candidates = [request.delimiter] if request.delimiter else _DELIMITERS
    splits = {delimiter: _split(lines, request.skip, delimiter) for delimiter in candidates}
    delimiter = max(splits, key=lambda delimiter: _merit(_uncommented(splits[delimiter])))
    rows = splits[delimiter]
    if not rows:
        raise Empty(f"the file has no rows from line {request.skip + 1} on.")
    width = _usual_width(_uncommented(rows))
    if width > _MOST_COLUMNS:
        raise ValueError(
            f"the file has {width:,} columns, and the limit for text is {_MOST_COLUMNS:,}. "
            "Convert it to Parquet."
        )
    rows, comments = _without_comments(rows, width, delimiter)
    (line, first), below = rows[0], [cells for _, cells in rows[1:] if len(cells) == width]
    if request.header is None:
        _refuse_title(rows, width)
    if not (_is_header(line, first, below) if request.header is None else request.header):
        return Dialect(delimiter, None, width, line - 1, comments)
    if len(rows) == 1:
        raise Empty("the file has no rows below its header.", " ".join(" ".join(first).split()))
    if len(first) == width - 1 and all(cells[-1] for cells in below):
        if request.header is None and '"' not in lines[line - 1 - request.skip]:
            _refuse_doubtful_labels(line, first, [cells[0] for cells in below])
        first = ["", *first]  # as R writes row numbers
    if any(first[width:]):
        raise ValueError(
            f"line {line} names {len(first)} columns, but the rows have {width} cells. "
            "Mend the header, or say what separates the cells with --delimiter."
        )
    return Dialect(delimiter, (first + [""] * width)[:width], width, line, comments)


def _uncommented(rows: list[Row]) -> list[Row]:
    """The rows that do not start with #, or all of them if that leaves none."""
    return [row for row in rows if not row[1][0].startswith("#")] or rows


def _without_comments(rows: list[Row], width: int, delimiter: str) -> tuple[list[Row], bool]:
    """Drop leading lines that start with #, and say if any were. The last may be a header.

    If the first column holds text, a whole row such as ``#1,2,5`` is data.
    """
    first_is_text = not any(_is_number(cells[0]) for _, cells in rows)

    def is_comment(cells: list[str]) -> bool:
        is_row = first_is_text and len(cells) == width and any(map(_is_number, cells))
        return cells[0].startswith("#") and not (is_row and cells[0] != "#")

    count = next((i for i, (_, cells) in enumerate(rows) if not is_comment(cells)), 0)
    if count and any(map(_is_number, rows[count][1])):  # so that row is no header
        line, cells = rows[count - 1]
        if delimiter == SPACES and cells[0] == "#" and len(cells) == width + 1:
            cells = cells[1:]  # as np.savetxt writes it
        if len(cells) == width:
            return [(line, cells), *rows[count:]], count > 1
    return rows[count:], count > 0


def _refuse_doubtful_labels(line: int, names: list[str], labels: list[str]) -> None:
    """A line with one name too few is a header only if the first column plainly labels rows."""
    counts = [[str(i + start) for i in range(len(labels))] for start in (0, 1)]
    if all(map(_is_number, labels)) and labels not in counts:
        raise ValueError(
            f"line {line} has {len(names)} names, but the rows have {len(names) + 1} cells. If it "
            f"is a title, pass --skip {line}; if the first column labels the rows, pass --header."
        )


def _split(lines: list[str], skip: int, delimiter: str) -> list[Row]:
    if delimiter == SPACES:
        lines, delimiter = [tabulate(line) for line in lines], "\t"
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [(skip + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def _is_number(cell: str) -> bool:
    """Also with a decimal comma or thousands, which get their own message later."""
    return bool(re.fullmatch(NUMBER, re.sub(r"(?<=\d)[,.](?=\d)", "", cell)))


def _usual_width(rows: list[Row]) -> int:
    with_numbers = [cells for _, cells in rows if any(map(_is_number, cells))]
    return Counter(map(len, with_numbers or [cells for _, cells in rows])).most_common(1)[0][0]


def _merit(rows: list[Row]) -> tuple[int, bool]:
    """How many numbers a split gives, and failing those, whether it splits anything."""
    width = _usual_width(rows) if rows else 0
    return sum(
        sum(map(_is_number, cells)) for _, cells in rows if len(cells) == width > 1
    ), width > 1


def _refuse_title(rows: list[Row], width: int) -> None:
    """Above the first row that looks like data, there is room for a header only."""
    rows = [row for row in rows if any(cell.lower() not in MISSING for cell in row[1])]
    start = next(
        (
            i
            for i, (_, cells) in enumerate(rows)
            if len(cells) == width and sum(map(_is_number, cells)) > 1
        ),
        0,
    )
    lone = start == 1 and sum(map(bool, rows[0][1])) == 1 and not any(map(_is_number, rows[0][1]))
    if lone or (start > 1 and not any(map(_is_number, rows[start - 1][1]))):
        skip = rows[start - (not lone)][0] - 1
        raise ValueError(
            f"line {rows[0][0]} looks like a title or an extra header: "
            f"{next(filter(None, rows[0][1]))!r:.50}. Pass --skip {skip} to start below it."
        )


def _is_header(line: int, first: list[str], below: list[list[str]]) -> bool:
    filled = [cell for cell in first if cell.lower() not in MISSING]
    if not any(map(_is_number, filled)):
        return True
    numeric = [any(map(_is_number, column)) for column in zip(*below, strict=True)]
    odd = [
        cell
        for cell, is_numeric in zip(first, numeric, strict=False)
        if is_numeric and cell.lower() not in MISSING and not _is_number(cell)
    ]
    if odd:
        raise ValueError(
            f"line {line} has numbers, but also {odd[0]!r:.40}. If that is a typo, mend it; "
            "if the line names the columns, pass --header."
        )
    if filled == [str(j) for j in range(len(filled))] and len(filled) > 1:
        raise ValueError(
            f"line {line} counts {', '.join(filled[:3])}: it may be data, or the names that "
            "pandas gives to columns. Pass --header or --no-header."
        )
    if _counts_unlike_the_rows(first, below):
        raise ValueError(
            f"line {line} counts {', '.join(first[:3])}, unlike the rows below: it may name the "
            "columns, or be data. Pass --header or --no-header."
        )
    return False


def _counts_unlike_the_rows(first: list[str], below: list[list[str]]) -> bool:
    """Whether the first row is evenly rising whole numbers, such as years, far from the others."""
    if not (below and all(map(str.isdecimal, first)) and len(first) == len(below[0])):
        return False
    try:
        head, values = np.array(first, float), np.array(below, float)
    except ValueError:
        return False
    steps = set(np.diff(head))
    counts = len(steps) == 1 and min(steps) > 0 and (len(head) > 2 or head[0] in _YEARS)
    low, high = values.min(axis=0), values.max(axis=0)
    gap = np.maximum(low - head, head - high)
    return counts and len(below) > 2 and bool((gap > high - low).any())
