"""Kernels that find the words of verbatim text in a hash table.

A table is three arrays: `letters`, the words end to end; `ends`, where word i is
`letters[ends[i]:ends[i + 1]]`; and `slots`, open-addressed pairs of (key, length << 32 | i).
A word of up to eight bytes is its own key, so most lookups touch one slot and nothing else.
"""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import Address, inline, kernel, leading_zeros, pointer, prefetch
from ngramdb.text.special import WordId

KEY_BYTES = 8
SLOT_BYTES = 16
LINE_ENDS = 1 << ord("\n") | 1 << ord("\r")
SEPARATORS = 1 << ord(" ") | 1 << ord("\t") | 1 | LINE_ENDS
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
TOP_BITS, ABOVE_SPACE = np.uint64(0x8080808080808080), np.uint64(0x5F5F5F5F5F5F5F5F)
"""Adding the second to seven bits sets the top bit of each byte that is above a space."""
ID_MASK = 2**32 - 1
ABSENT = -1
AHEAD = 64
"""So many words are read before one is looked up, so that their cache misses overlap."""

Table = tuple[Address, int, Address, Address]
"""The slots and their number, the ends, and the letters."""


@inline
def is_separator(byte: int) -> bool:
    return byte <= 32 and SEPARATORS >> byte & 1 == 1


@inline
def is_line_end(byte: int) -> bool:
    return byte <= 32 and LINE_ENDS >> byte & 1 == 1


@inline
def scan_word(text: Any, start: int, limit: int) -> tuple[int, Any]:
    """The end and the key of the word that begins at `start`."""
    end = start
    key = np.uint64(0)
    if start + KEY_BYTES <= limit:  # most words end within one load, which spares a branch a letter
        for i in range(KEY_BYTES):
            key = key << np.uint64(8) | np.uint64(text[np.uint64(start) + np.uint64(i)])
        low_bytes = ~((key & ~TOP_BITS) + ABOVE_SPACE | key) & TOP_BITS
        letters = int(np.int64(leading_zeros(low_bytes))) >> 3
        half = np.uint64(4 * (KEY_BYTES - letters))
        end, key = start + letters, key >> half >> half
    while end < limit and not is_separator(text[end]):
        key = key << np.uint64(8) | np.uint64(text[end])
        end += 1
    for i in range(start, end - KEY_BYTES):
        key = (key ^ key >> np.uint64(29)) * MULTIPLIER + np.uint64(text[i])
    return end, key


def table_of(slots: np.ndarray, ends: np.ndarray, letters: np.ndarray) -> Table:
    return slots.ctypes.data, len(slots) // 2, ends.ctypes.data, letters.ctypes.data


@inline
def _arrays(table: Table) -> Any:
    return pointer(table[0], np.uint64), pointer(table[2], np.int64), pointer(table[3], np.uint8)


@inline
def _home_slot(table: Table, key: Any) -> Any:
    mixed = (key ^ key >> np.uint64(32)) * MULTIPLIER
    return np.int64(mixed >> np.uint64(32)) & (table[1] - 1)


@inline
def home_address(table: Table, key: Any) -> Address:
    return table[0] + SLOT_BYTES * _home_slot(table, key)


@inline
def room(table: Table, size: int) -> int:
    """How many more words it takes until it is half full."""
    return table[1] // 2 - size


@inline
def find_word(table: Table, text: Any, start: int, end: int, key: Any) -> tuple[Any, int]:
    """The word's number or ABSENT, and the slot that holds or would hold it."""
    (slots, ends, letters), slot = _arrays(table), _home_slot(table, key)
    while slots[2 * slot + 1]:
        entry = np.int64(slots[2 * slot + 1])
        if slots[2 * slot] == key and entry >> 32 == end - start:
            word = entry & ID_MASK
            differences = 0
            if end - start > KEY_BYTES:
                for i in range(end - start):
                    differences |= letters[ends[word] + i] ^ text[start + i]
            if differences == 0:
                return word, slot
        slot = (slot + 1) & (table[1] - 1)
    return ABSENT, slot


@inline
def add_word(
    table: Table, size: int, text: Any, start: int, end: int, key: Any
) -> tuple[WordId, int]:
    """The word's number, and the table's size after adding it if it is new."""
    word, slot = find_word(table, text, start, end, key)
    if word != ABSENT:
        return word, size
    slots, ends, letters = _arrays(table)
    for i in range(end - start):
        letters[ends[size] + i] = text[start + i]
    ends[size + 1] = ends[size] + end - start
    slots[2 * slot], slots[2 * slot + 1] = key, (end - start) << 32 | size
    return size, size + 1


@kernel
def number_words(table: Table, size: int, text: Any, offsets: Any, add: bool, ids: Any) -> int:
    """Number the words of an Arrow string array. Returns the table's new size."""
    source = pointer(text.ctypes.data, np.uint8)
    for i in range(len(ids)):
        ahead = min(i + AHEAD, len(ids) - 1)
        prefetch(home_address(table, scan_word(source, offsets[ahead], offsets[ahead + 1])[1]))
        end, key = scan_word(source, offsets[i], offsets[i + 1])
        if end != offsets[i + 1] or end == offsets[i]:
            ids[i] = ABSENT  # not one word
        elif add:
            ids[i], size = add_word(table, size, source, offsets[i], end, key)
        else:
            ids[i] = find_word(table, source, offsets[i], end, key)[0]
    return size


@kernel
def fill_slots(table: Table, size: int) -> None:
    """Enter the words that `ends` and `letters` already hold."""
    _, ends, letters = _arrays(table)
    for word in range(size):
        end, key = scan_word(letters, ends[word], ends[word + 1])
        add_word(table, word, letters, ends[word], end, key)
