"""What each kind of file is read as."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import pyarrow as pa

from fastgd._types import Floats

_MOST_THREADS = 8  # one thread decodes the text, and cannot feed more


class Batch(NamedTuple):
    """Some rows of a file."""

    values: Floats  # a row for each chosen column, with codes for a category and NaN for a gap
    cells: list[Any]  # those columns as they are in the file
    labels: dict[int, str]  # by row, text such as "Total"
    place: Callable[[int], str]  # where a row is in the file
    columns: Iterable[tuple[str, Any]] = ()  # all the file's, with their names, if they are wanted


def map_ahead[Item](function: Callable[[Item], Any], items: Iterable[Item]) -> Iterator[Any]:
    """``map(function, items)`` on threads, which never get far ahead of the reader."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    waiting: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
