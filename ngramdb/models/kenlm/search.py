"""The steps through a KenLM file that `geometry` describes. No read leaves the file.

Kernels name a file by the address of its *fields*: those below, then a `Table` for each order with
addresses for places. Words are KenLM's ids. A *node* is where an n-gram's extensions are: in a trie
their first and end row, and in a probing file its hash and whether there are any.
"""

from typing import Any

import numpy as np

from ngramdb.errors import DamagedModelError
from ngramdb.models.kenlm.geometry import Table
from ngramdb.runtime.kernels import Address, inline, pointer, prefetch
from ngramdb.text.special import WordId

IS_TRIE, ORDER, WORD_COUNT, THEIR_IDS, WORD_BITS, PROB_BITS, BACKOFF_BITS, FIELDS = range(8)
START, ROWS, WIDTH, END, INDEX_BITS, HIGHS, HIGH_COUNT, PROBS, BACKOFFS = range(len(Table._fields))
TABLE_FIELDS = len(Table._fields)
DAMAGE = "The KenLM file is damaged: it holds an impossible value. Get a fresh copy."
GUESSES = 8
"""Ids are hashed, so a few guesses by proportion find a word. After these, the range is halved."""

Node = tuple[int, int]
Entry = tuple[bool, float, float, int, int]
"""Whether an n-gram is there, its log10 probability and backoff, and its node."""


@inline
def field(file: Address, name: int) -> Any:
    return pointer(file, np.int64)[name]


@inline
def table_of(file: Address, order: int) -> Any:
    return pointer(file + 8 * (FIELDS + TABLE_FIELDS * (order - 1)), np.int64)


@inline
def extended_hash(suffix: Any, word: Any) -> Any:
    """The hash of an n-gram, from its first word and the hash or the id of the rest."""
    mixed = np.uint64(suffix) * np.uint64(8978948897894561157)
    return mixed ^ (np.uint64(word) + np.uint64(1)) * np.uint64(17894857484156487943)


@inline
def has_extensions(file: Address, first: int, second: int) -> Any:
    return first < second if field(file, IS_TRIE) else second != 0


@inline
def unigram(file: Address, word: WordId) -> Entry:
    table = table_of(file, 1)
    at = table[START] + table[WIDTH] * word
    if not field(file, IS_TRIE):
        return _weights(at, word, True)
    values, indices = pointer(at, np.float32), pointer(at + 8, np.int64)
    first, end = _within(file, 2, indices[0], indices[2])
    return True, np.float64(values[0]), np.float64(values[1]), first, end


@inline
def prefetch_extension(file: Address, order: int, first: int, second: int, word: WordId) -> None:
    table = table_of(file, order)
    if field(file, IS_TRIE):
        row = first + (second - first) * word // field(file, WORD_COUNT)
        prefetch(table[START] + (row * table[WIDTH] >> 3))
    else:
        bucket = np.int64(extended_hash(first, word) % np.uint64(table[ROWS]))
        prefetch(table[START] + table[WIDTH] * bucket)
        prefetch(table[START] + table[WIDTH] * bucket + 48)


@inline
def extension(file: Address, order: int, first: int, second: int, word: WordId) -> Entry:
    """The n-gram of this order that is a node's with `word` before it."""
    table = table_of(file, order)
    if field(file, IS_TRIE):
        row = _find_row(file, table, first, second, word)
        if row >= 0:
            prob, backoff = row_values(file, order, row)
            first, second = row_node(file, order, row) if order < field(file, ORDER) else (0, 0)
            return True, prob, backoff, first, second
    else:
        key = extended_hash(first, word)
        bucket: Any = np.int64(key % np.uint64(table[ROWS]))
        for _ in range(table[ROWS]):
            at = table[START] + table[WIDTH] * bucket
            found = pointer(at, np.uint64)[0]
            if found == key:
                return _weights(at + 8, np.int64(key), order < field(file, ORDER))
            if found == 0:
                break
            bucket = bucket + 1 if bucket + 1 < table[ROWS] else 0
    return False, 0.0, 0.0, 0, 0


@inline
def _weights(at: Address, key: Any, has_backoff: bool) -> Any:
    values, extends = pointer(at, np.float32), pointer(at, np.int32)[0] >= 0
    backoff = np.float64(values[1]) if has_backoff else 0.0
    return True, -abs(np.float64(values[0])), backoff, key, np.int64(extends)


@inline
def _bits(table: Any, row: int, skipped: int, size: int) -> Any:
    bit = row * table[WIDTH] + skipped
    return pointer(table[START] + (bit >> 3), np.int64)[0] >> (bit & 7) & (1 << size) - 1


@inline
def _as_float(bits: int) -> Any:
    return np.float64(np.uint32(bits).view(np.float32))


@inline
def row_word(file: Address, table: Any, row: int) -> WordId:
    return _bits(table, row, 0, field(file, WORD_BITS))


@inline
def row_values(file: Address, order: int, row: int) -> tuple[float, float]:
    table, at = table_of(file, order), field(file, WORD_BITS)
    has_backoff = order < field(file, ORDER)
    if not table[PROBS]:
        backoff = _as_float(_bits(table, row, at + 31, 32)) if has_backoff else 0.0
        return -_as_float(_bits(table, row, at, 31)), backoff
    size, backoff = field(file, BACKOFF_BITS) * has_backoff, 0.0
    if has_backoff:
        backoff = np.float64(pointer(table[BACKOFFS], np.float32)[_bits(table, row, at, size)])
    code = _bits(table, row, at + size, field(file, PROB_BITS))
    return np.float64(pointer(table[PROBS], np.float32)[code]), backoff


@inline
def row_node(file: Address, order: int, row: int) -> Node:
    table = table_of(file, order)
    size = table[INDEX_BITS]
    first = _bits(table, row, table[WIDTH] - size, size)
    end = _bits(table, row + 1, table[WIDTH] - size, size)
    if table[HIGHS]:
        highs, high, span = pointer(table[HIGHS], np.int64), 0, table[HIGH_COUNT]
        while span > 1:
            half = span >> 1
            high, span = high + half * (highs[high + half] <= row), span - half
        first |= high << size
        while high + 1 < table[HIGH_COUNT] and highs[high + 1] <= row + 1:
            high += 1
        end |= high << size
    return _within(file, order + 1, first, end)


@inline
def _within(file: Address, order: int, first: int, end: int) -> Node:
    if not 0 <= first <= end <= table_of(file, order)[ROWS] or end - first > field(
        file, WORD_COUNT
    ):
        raise DamagedModelError(DAMAGE)
    return first, end


@inline
def _find_row(file: Address, table: Any, first: int, end: int, word: WordId) -> int:
    low, high, guesses = 0, field(file, WORD_COUNT), 0
    while first < end and low <= word < high:
        share = (end - first) * (word - low) // (high - low)
        row = first + (share if guesses < GUESSES else (end - first) >> 1)
        found, guesses = row_word(file, table, row), guesses + 1
        if found == word:
            return row
        if found < word:
            first, low = row + 1, found + 1
        else:
            end, high = row, found
    return -1
