"""From the first lines of a text file: what separates its cells, and whether it has a header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastgd._cli.files.request import Empty, Request

SPACES = " "  # as a delimiter, it stands for any run of spaces and tabs
NUMBER = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")

_DELIMITERS = (";", "\t", ",", "|", SPACES)  # a tie goes to the first: 1,5;2,5 is two numbers
_MOST_COLUMNS = 100_000
_YEARS = range(1900, 2101)
_SYMBOLS = re.compile(r"(?<=\d)[,.'’ \xa0\u202f](?=\d)|\s*[$¢-¥\u20a0-\u20bf%]\s*")
_GAP = re.compile(r'("[^"\n]*")|^[ \t]+|[ \t]+$|([ \t]+)', re.MULTILINE)

Row = tuple[int, list[str]]  # a line's number, and its cells


class Dialect(NamedTuple):
    """How to read the rest."""

    delimiter: str
    header: list[str] | None
    width: int
    skip: int  # lines before the first row of data
    notes: Sequence[str] = ()  # on those of them that are not the header
    beside: int | None = None  # the first column of any cells that are no part of the table
    keeps_gaps: bool = False  # whether a row of empty cells counts as a row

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
    names = {name.casefold() for name in request.named() if not name.isdecimal()}
    splits = {delimiter: _split(lines, request.skip, delimiter) for delimiter in candidates}
    delimiter = max(splits, key=lambda delimiter: _merit(_uncommented(splits[delimiter]), names))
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
    notes = ["comments at the top"] if comments else []
    skip = None
    if request.header is None:
        kept, skip = _without_titles(rows, width, names, request.na)
        notes += _describe_titles([row for row in rows if row not in kept], kept[0][0])
        rows = kept
    (line, first), below = rows[0], [cells for _, cells in rows[1:] if len(cells) == width]
    if not (_is_header(line, first, below) if request.header is None else request.header):
        return Dialect(delimiter, None, width, line - 1, notes)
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
    header = (first + [""] * width)[:width]
    return Dialect(delimiter, header, width, skip or line, notes, _first_beside(header, below))


def _first_beside(header: list[str], rows: list[list[str]]) -> int | None:
    """Where scattered cells, such as a spreadsheet's report, start beyond an empty column."""
    columns = list(zip(*rows, strict=True))
    gaps = (j for j in range(1, len(columns)) if not (header[j] or any(columns[j])))
    gap = next((j for j in gaps if sum(map(bool, header[:j])) > 1), None)
    if gap is None:
        return None
    beyond = [j for j in range(gap + 1, len(columns)) if header[j] or any(columns[j])]
    table = [cells for cells in rows if any(cells[:gap])]
    scattered = not any(all(cells[j] for cells in table) for j in beyond)
    unnamed = 2 * sum(not header[j] for j in beyond) > len(beyond)
    return gap + 1 if scattered and unnamed else None


def _uncommented(rows: list[Row]) -> list[Row]:
    """The rows that do not start with #, or all of them if that leaves none."""
    return [row for row in rows if not row[1][0].startswith("#")] or rows


def _without_comments(rows: list[Row], width: int, delimiter: str) -> tuple[list[Row], bool]:
    """Drop leading lines that start with #, and say if any were. The last may be a header.

    If the first column holds text, a whole row such as ``#1,2,5`` is data.
    """
    first_is_text = not any(is_number(cells[0]) for _, cells in rows)

    def is_comment(cells: list[str]) -> bool:
        is_row = first_is_text and len(cells) == width and any(map(is_number, cells))
        return cells[0].startswith("#") and not (is_row and cells[0] != "#")

    count = next((i for i, (_, cells) in enumerate(rows) if not is_comment(cells)), 0)
    if count and any(map(is_number, rows[count][1])):  # so that row is no header
        line, cells = rows[count - 1]
        if delimiter == SPACES and cells[0] == "#" and len(cells) == width + 1:
            cells = cells[1:]  # as np.savetxt writes it
        if len(cells) == width:
            cells = [cells[0].removeprefix("# "), *cells[1:]]
            return [(line, cells), *rows[count:]], count > 1
    return rows[count:], count > 0


def _refuse_doubtful_labels(line: int, names: list[str], labels: list[str]) -> None:
    """A line with one name too few is a header only if the first column plainly labels rows."""
    counts = [[str(i + start) for i in range(len(labels))] for start in (0, 1)]
    if all(map(is_number, labels)) and labels not in counts:
        raise ValueError(
            f"line {line} has {len(names)} names, but the rows have {len(names) + 1} cells. If it "
            f"is a title, pass --skip {line}; if the first column labels the rows, pass --header."
        )


def _split(lines: list[str], skip: int, delimiter: str) -> list[Row]:
    if delimiter == SPACES:
        lines, delimiter = [tabulate(line) for line in lines], "\t"
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(skip + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def is_number(cell: str) -> bool:
    """Also with a decimal comma, marks between thousands, or the symbol of a currency."""
    return bool(re.fullmatch(NUMBER, _SYMBOLS.sub("", cell)))


def _usual_width(rows: list[Row]) -> int:
    with_numbers = [cells for _, cells in rows if any(map(is_number, cells))]
    return Counter(map(len, with_numbers or [cells for _, cells in rows])).most_common(1)[0][0]


def _merit(rows: list[Row], names: set[str]) -> tuple[int, bool, int, bool]:
    """How good a split is, by each of these tests in turn.

    They are how many of the ``names`` it gives, whether it gives numbers under a header, how many
    numbers, and whether the first row fits.
    """
    width = _usual_width(rows) if rows else 0
    named = max((_count_names(cells, names) for _, cells in rows if len(cells) == width), default=0)
    counts = [sum(map(is_number, cells)) for _, cells in rows if len(cells) == width > 1]
    return (
        named,
        0 in counts and any(counts),
        sum(counts),
        bool(counts) and len(rows[0][1]) == width,
    )


def _count_names(cells: list[str], names: set[str]) -> int:
    return sum(cell.casefold() in names for cell in cells)


def _without_titles(
    rows: list[Row], width: int, names: set[str], na: Sequence[str]
) -> tuple[list[Row], int | None]:
    """The header, if any, and the data. Also the last line of any further header, as of units.

    Of several rows that could be the header, it is the one with the ``names`` that the user gave,
    or else the fullest, or else the first.
    """
    counts = [sum(map(is_number, cells)) if len(cells) == width else 0 for _, cells in rows]
    if not any(counts):
        return rows[max(range(len(rows)), key=lambda i: _count_names(rows[i][1], names)) :], None
    enough = min(2, Counter(filter(None, counts)).most_common(1)[0][0])
    start = next(i for i, count in enumerate(counts) if count >= enough)
    numeric = [j - width for j, cell in enumerate(rows[start][1]) if is_number(cell)]

    def could_be_header(cells: list[str]) -> bool:
        if len(cells) not in (width, width - 1) or any(map(is_number, cells)):
            return False
        named = sum(["", *cells][j].lower() not in MISSING for j in numeric)
        return 2 * named > len(numeric)

    def is_title(row: Row) -> bool:
        first, *others = cells = row[1]
        if any(map(is_number, cells)):
            return len(cells) < width and not is_number(first) and bool(others)
        return len(cells) != width or not (any(others) or first.lower() in MISSING)

    headers = [i for i in range(start) if could_be_header(rows[i][1])]
    if not headers:
        return list(itertools.dropwhile(is_title, rows)), None
    last = headers[-1]
    adjoining = [i for i in headers if rows[last][0] - rows[i][0] < len(headers) - headers.index(i)]
    header = max(
        adjoining, key=lambda i: (_count_names(rows[i][1], names), sum(map(bool, rows[i][1])))
    )

    def could_be_units(cells: list[str]) -> bool:
        """A row of data whose numbers are all missing has labels in its other columns."""
        labels = (cell for j, cell in enumerate(cells, -len(cells)) if j not in numeric)
        return all(cell.lower() in MISSING for cell in labels) and set(na).isdisjoint(
            filter(None, cells)
        )

    units = list(
        itertools.takewhile(lambda row: could_be_units(row[1]), rows[header + 1 : last + 1])
    )
    return [rows[header], *rows[header + 1 + len(units) :]], rows[header + len(units)][0]


def _describe_titles(rows: list[Row], top: int) -> list[str]:
    """For the report, the rows that were skipped above line ``top``, and those below it."""
    notes = []
    for what, lines in (
        ("above the table", [row for row in rows if row[0] < top]),
        ("units or a second header", [row for row in rows if row[0] > top]),
    ):
        if lines:
            (first, cells), last = lines[0], lines[-1][0]
            where = f"line {first}" if first == last else f"lines {first} to {last}"
            notes.append(f"{where}: {what} ({', '.join(filter(None, cells))!r:.50})")
    return notes


def _is_header(line: int, first: list[str], below: list[list[str]]) -> bool:
    filled = [cell for cell in first if cell.lower() not in MISSING]
    if not any(map(is_number, filled)):
        return True
    numeric = [any(map(is_number, column)) for column in zip(*below, strict=True)]
    odd = [
        cell
        for cell, is_numeric in zip(first, numeric, strict=False)
        if is_numeric and cell.lower() not in MISSING and not is_number(cell)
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
