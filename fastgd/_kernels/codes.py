"""Number the distinct values of a column, and count the rows that have each."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._runtime.addresses import integer_at
from fastgd._runtime.jit import entry_or, kernel, subroutine
from fastgd._types import Floats, Numbers

_MULTIPLIER = np.int64(-0x61C8864680B583EB)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing

# How keys are stored: with a fixed width, or in one of Arrow's three layouts for text.
FIXED, OFFSETS, LARGE_OFFSETS, VIEWS = range(4)
_INLINE = 12  # the most bytes that a view holds itself

HASH, CODE = range(2)  # the columns of the hash table
ROW, ADDRESS, LENGTH = range(3)  # the columns of ``firsts``


class Keys(NamedTuple):
    """Some rows of a column, each of which is a string of bytes."""

    layout: int
    address: int  # of the first row's key, offset or view
    stride: int  # from there to the next row's
    width: int  # of a fixed key
    buffers: Numbers  # the addresses of those that hold the text
    present: Numbers  # which rows are not null; it is empty if all


@kernel
def number_keys(
    keys: Keys, start: int, count: int, table: Numbers, firsts: Numbers, codes: Numbers
) -> tuple[int, int]:
    """Give equal keys equal ``codes``, from row ``start`` on, in order of appearance. Null is −1.

    ``firsts`` tells where the first key with each code is, and ``count`` of those are known.
    ``table`` has more rows than that, a power of two, and −1 as the code of each empty one.
    Returns the row that was reached, which is the end unless ``firsts`` became full, and the count.
    """
    for i in range(start, len(codes)):
        if len(keys.present) and not keys.present[i]:
            codes[i] = -1
            continue
        address, length = _locate(keys, i)
        mixed = _hash(address, length)
        place = _home(mixed, table)
        while (table[place, CODE] >= 0) and not (
            table[place, HASH] == mixed and _equal(address, length, firsts[table[place, CODE]])
        ):
            place = (place + 1) & (len(table) - 1)
        if table[place, CODE] < 0:
            if count == len(firsts):
                return i, count
            table[place, HASH], table[place, CODE] = mixed, count
            firsts[count, ROW], firsts[count, ADDRESS], firsts[count, LENGTH] = i, address, length
            count += 1
        codes[i] = table[place, CODE]
    return len(codes), count


@kernel
def rehash(old: Numbers, table: Numbers) -> None:
    """Put the entries of a hash table into a larger, empty one."""
    for i in range(len(old)):
        if old[i, CODE] >= 0:
            place = _home(old[i, HASH], table)
            while table[place, CODE] >= 0:
                place = (place + 1) & (len(table) - 1)
            table[place, HASH], table[place, CODE] = old[i, HASH], old[i, CODE]


@subroutine
def _locate(keys: Keys, i: int) -> tuple[Any, Any]:
    """The address and the length of row i's key."""
    entry = keys.address + i * keys.stride
    if keys.layout == FIXED:
        return entry, keys.width
    if keys.layout == VIEWS:
        length = integer_at(entry, 4)
        if length <= _INLINE:
            return entry + 4, length
        return keys.buffers[integer_at(entry + 8, 4)] + integer_at(entry + 12, 4), length
    if keys.layout == OFFSETS:
        first, last = integer_at(entry, 4), integer_at(entry + 4, 4)
    else:
        first, last = integer_at(entry, 8), integer_at(entry + 8, 8)
    return keys.buffers[0] + first, last - first


@subroutine
def _hash(address: Any, length: Any) -> Any:
    """A hash of the bytes. Keys of one length, up to 8, all have different hashes."""
    mixed = np.int64(0)
    for start in range(0, length - 8, 8):
        mixed = _mix(mixed ^ integer_at(address + start, 8))
    # The last word is read in pieces that may overlap, so as not to read beyond the key.
    if length >= 8:
        mixed ^= integer_at(address + length - 8, 8)
    elif length >= 4:
        mixed = integer_at(address, 4) | integer_at(address + length - 4, 4) << 32
    elif length:
        ends = integer_at(address, 1) | integer_at(address + length - 1, 1) << 8
        mixed = ends | integer_at(address + length // 2, 1) << 16
    return _mix(mixed)


@subroutine
def _mix(word: Any) -> Any:
    return (word ^ ((word >> 32) & 0xFFFFFFFF)) * _MULTIPLIER


@subroutine
def _home(mixed: Any, table: Numbers) -> Any:
    """Where linear probing starts. The highest bits are the best mixed."""
    return (((mixed >> 33) & 0x7FFFFFFF) * len(table)) >> 31


@subroutine
def _equal(address: Any, length: Any, first: Numbers) -> Any:
    """Whether a key is the same as one that has its hash. The hash vouches for the last word."""
    equal = length == first[LENGTH]
    if equal and length > 8:
        for start in range(0, length - 8, 8):
            equal &= integer_at(address + start, 8) == integer_at(first[ADDRESS] + start, 8)
    return equal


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
