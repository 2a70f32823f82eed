"""Sorts the n-grams of one partition.

Each column is sorted only within the runs that the earlier ones leave tied, and most runs soon
have one row. That is four times as fast as DuckDB's sort, which would take half of an ingest.
"""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import Address, bit_length, inline, kernel, pointer, stack

WORD_BITS = 32
FEW_ITEMS = 48
"""So few are placed by counting the smaller ones, which has no branch to mispredict."""
DIGIT_BITS = 11
DIGITS = 2**DIGIT_BITS


def sort_rows(columns: np.ndarray, presorted: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of the rows, and whether each row in it differs from the one before.

    `columns` is contiguous uint32 below 2**31, with a row for each column. The rows are already in
    the order of the first `presorted`.
    """
    rows = ties = columns.shape[1]
    order, tied = np.arange(rows, dtype=np.uint32), np.arange(rows, dtype=np.uint32)
    differs = np.zeros(rows + 1, bool)
    differs[0] = differs[rows] = True
    for column in columns[:presorted]:
        differs[1:-1] |= column[1:] != column[:-1]
    arrays = order, differs, tied, np.empty(rows, np.int64), np.empty(rows, np.int64)
    for column in columns[presorted:]:
        ties = _sort_ties(column.ctypes.data, tuple(array.ctypes.data for array in arrays), ties)
    return order, differs[:rows]


@kernel
def _sort_ties(words: Address, arrays: tuple[Address, ...], candidates: int) -> int:
    """Sort each run by one more column. `tied` lists the places that may be in a run of several."""
    column, order = pointer(words, np.uint32), pointer(arrays[0], np.uint32)
    differs, tied = pointer(arrays[1], np.uint8), pointer(arrays[2], np.uint32)
    items, spare = pointer(arrays[3], np.int64), pointer(arrays[4], np.int64)
    places, ties, first, before = stack(DIGITS, np.int64), 0, 0, 0
    for i in range(candidates):
        tied[ties] = at = tied[i]
        ties += 1 - (differs[at] & differs[at + 1])
    for i in range(ties):
        row = order[tied[i]]
        items[i] = np.int64(column[row]) << WORD_BITS | row
    while first < ties:
        size = 2
        while not differs[tied[first] + size]:
            size += 1
        sort_items(pointer(arrays[3] + 8 * first, np.int64), spare, size, places)
        first += size
    for i in range(ties):
        order[tied[i]] = items[i]
        differs[tied[i]] |= items[i] >> WORD_BITS != before
        before = items[i] >> WORD_BITS
    return ties


@inline
def sort_items(items: Any, spare: Any, size: int, places: Any) -> None:
    """By their upper halves. The lower halves must rise. `places` has DIGITS cells."""
    if size == 2:
        items[0], items[1] = min(items[0], items[1]), max(items[0], items[1])
    elif size <= FEW_ITEMS:
        for i in range(size):
            spare[i] = items[i]
        for i in range(size):
            item, rank = spare[i], 0
            for j in range(size):
                rank += spare[j] < item
            items[rank] = item
    else:
        varying = 0
        for i in range(size):
            varying |= items[i] ^ items[0]
        if varying >> WORD_BITS:
            _radix_sort(items, spare, size, bit_length(varying >> WORD_BITS), places)


@inline
def _radix_sort(items: Any, spare: Any, size: int, bits: int, places: Any) -> None:
    """Sort by the lowest `bits` of each item's upper half."""
    passes = -(-bits // min(bit_length(size), DIGIT_BITS))
    width = -(-bits // passes)
    mask = (1 << width) - 1
    for shift in range(WORD_BITS, WORD_BITS + bits, width):
        for digit in range(mask + 1):
            places[digit] = 0
        for i in range(size):
            places[items[i] >> shift & mask] += 1
        total = 0
        for digit in range(mask + 1):
            places[digit], total = total, total + places[digit]
        for i in range(size):
            digit = items[i] >> shift & mask
            spare[places[digit]] = items[i]
            places[digit] += 1
        items, spare = spare, items
    for i in range(size * (passes % 2)):
        spare[i] = items[i]
