"""What each kind of file is read as."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastgd._types import Floats


class Batch(NamedTuple):
    """Some rows of a file."""

    values: Floats  # a row for each selected column
    cells: list[Any]  # those columns as they are in the file
    labels: dict[int, str]  # by row, text such as "Total" in the columns that were not selected
    place: Callable[[int], str]  # where a row is in the file
