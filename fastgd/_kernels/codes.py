"""Number the distinct values of a column, and count the rows that have each."""

from typing import Any

import numpy as np

from fastgd._runtime.jit import entry_or, kernel, subroutine
from fastgd._types import Floats, Numbers

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing
_HALF = np.uint64(32)


@kernel
def number_rows(
    words: Numbers, start: int, count: int, table: Numbers, firsts: Numbers, codes: Numbers
) -> tuple[int, int]:
    """Give equal rows of ``words`` equal ``codes``, from row ``start`` on, in order of appearance.

    ``firsts`` holds the first row with each code, and ``count`` of those are known already.
    ``table`` has more rows than that, a power of two, each for a hash and a code. It is all −1.
    Returns the row that was reached, which is the end unless ``firsts`` became full, and the count.
    """
    for code in range(count):
        table[_find(words, firsts[code], table, firsts), 1] = code
    for i in range(start, len(words)):
        place = _find(words, i, table, firsts)
        if table[place, 1] < 0:
            if count == len(firsts):
                return i, count
            table[place, 1] = count
            firsts[count] = i
            count += 1
        codes[i] = table[place, 1]
    return len(words), count


@subroutine
def _find(words: Numbers, i: int, table: Numbers, firsts: Numbers) -> Any:
    """Row i's place in the hash table, by linear probing. An empty place gets its hash."""
    mixed = np.uint64(0)
    for j in range(words.shape[1]):
        mixed ^= np.uint64(words[i, j])
        mixed = (mixed ^ (mixed >> _HALF)) * _MULTIPLIER
    signed = np.int64(mixed)
    place = (signed >> 32) & (len(table) - 1)
    while table[place, 1] >= 0:
        equal = table[place, 0] == signed
        if equal and words.shape[1] > 1:  # the hash of a single word is unique to it
            for j in range(words.shape[1]):
                equal &= words[i, j] == words[firsts[table[place, 1]], j]
        if equal:
            return place
        place = (place + 1) & (len(table) - 1)
    table[place, 0] = signed
    return place


@kernel
def number_integers(values: Numbers, least: int, firsts: Numbers, codes: Numbers) -> None:
    """``codes[:] = values - least``. Each code that occurs gets its first row in ``firsts``."""
    for i in range(len(values) - 1, -1, -1):
        codes[i] = code = np.int64(values[i]) - least
        firsts[code] = i


@kernel
def renumber(codes: Numbers, new: Numbers) -> None:
    """``codes[:] = new[codes]``, without NumPy's copy of the codes as 64-bit integers."""
    for i in range(len(codes)):
        codes[i] = new[codes[i]]


@kernel
def count_codes(codes: Numbers, w: Floats | None, counts: Numbers) -> None:
    """``counts += np.bincount(codes[w > 0])``"""
    for i in range(len(codes)):
        counts[codes[i]] += entry_or(w, i, 1.0) > 0


@kernel
def sort_rows(codes: Numbers, w: Floats | None, places: Numbers, order: Numbers) -> None:
    """A counting sort: put each row with weight in ``order``, at the next place for its code.

    Codes whose place is −1 are left out.
    """
    for i in range(len(codes)):
        if places[codes[i]] >= 0 and entry_or(w, i, 1.0) > 0:
            order[places[codes[i]]] = i
            places[codes[i]] += 1
