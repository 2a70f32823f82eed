"""Kernels that split verbatim text into words and find them in a hash table.

A table is three arrays: `letters`, the words end to end; `ends`, where word i is
`letters[ends[i]:ends[i + 1]]`; and `slots`, open-addressed pairs of (key, length << 32 | i).
A word of up to eight bytes is its own key, so most lookups touch one slot and nothing else.
"""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import inline, kernel, pointer
from ngramdb.text.special import BOS, EOS

KEY_BYTES = 8
SLOT_BYTES = 16
LINE_ENDS = 1 << ord("\n") | 1 << ord("\r")
SEPARATORS = 1 << ord(" ") | 1 << ord("\t") | 1 | LINE_ENDS
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
ID_MASK = 2**32 - 1
ABSENT = -1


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
    while end < limit and not is_separator(text[end]):
        key = key << np.uint64(8) | np.uint64(text[end])
        end += 1
    for i in range(start, end - KEY_BYTES):
        key = (key ^ key >> np.uint64(29)) * MULTIPLIER + np.uint64(text[i])
    return end, key


@inline
def home_slot(key: Any, slot_count: int) -> Any:
    mixed = (key ^ key >> np.uint64(32)) * MULTIPLIER
    return np.int64(mixed >> np.uint64(32)) & (slot_count - 1)


@inline
def find_word(table: Any, text: Any, start: int, end: int, key: Any) -> tuple[Any, int]:
    """The word's number or ABSENT, and the slot that holds or would hold it."""
    slots, slot_count, ends, letters = table
    slot = home_slot(key, slot_count)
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
        slot = (slot + 1) & (slot_count - 1)
    return ABSENT, slot


@inline
def table_of(slots: Any, ends: Any, letters: Any) -> Any:
    return (
        pointer(slots.ctypes.data, np.uint64),
        len(slots) // 2,
        pointer(ends.ctypes.data, np.int64),
        pointer(letters.ctypes.data, np.uint8),
    )


@inline
def _occupy(slots: Any, slot: int, key: Any, length: int, word: int) -> None:
    slots[2 * slot] = key
    slots[2 * slot + 1] = length << 32 | word


@inline
def _add_word(table: Any, size: int, text: Any, start: int, end: int, key: Any) -> tuple[int, int]:
    """The word's number, and the table's size after adding it if it is new."""
    word, slot = find_word(table, text, start, end, key)
    if word != ABSENT:
        return word, size
    slots, _, ends, letters = table
    for i in range(end - start):
        letters[ends[size] + i] = text[start + i]
    ends[size + 1] = ends[size] + end - start
    _occupy(slots, slot, key, end - start, size)
    return size, size + 1


@kernel
def fill_slots(slots: Any, ends: Any, letters: Any, size: int) -> None:
    for word in range(size):
        end, key = scan_word(letters, ends[word], ends[word + 1])
        slot = home_slot(key, len(slots) // 2)
        while slots[2 * slot + 1]:
            slot = (slot + 1) & (len(slots) // 2 - 1)
        _occupy(slots, slot, key, end - ends[word], word)


@kernel
def number_words(
    slots: Any, ends: Any, letters: Any, size: int, text: Any, offsets: Any, add: bool, ids: Any
) -> int:
    """Number the words of an Arrow string array. Returns the table's new size."""
    table, source = table_of(slots, ends, letters), pointer(text.ctypes.data, np.uint8)
    for i in range(len(ids)):
        end, key = scan_word(source, offsets[i], offsets[i + 1])
        if end != offsets[i + 1] or end == offsets[i]:
            ids[i] = ABSENT  # not one word
        elif add:
            ids[i], size = _add_word(table, size, source, offsets[i], end, key)
        else:
            ids[i] = find_word(table, source, offsets[i], end, key)[0]
    return size


@kernel
def encode_sentences(
    slots: Any, ends: Any, letters: Any, size: int, text: Any, at: int, ids: Any, count: int
) -> tuple[int, int, int]:
    """Append each sentence's word numbers and EOS to `ids`, until the text ends or the table is
    half full. Returns the new `size`, `at` and `count`."""
    table, source = table_of(slots, ends, letters), pointer(text.ctypes.data, np.uint8)
    while at < len(text) and 4 * size < len(slots):
        if is_separator(source[at]):
            boundary = is_line_end(source[at])
            at += 1
        else:
            end, key = scan_word(source, at, len(text))
            word, size = _add_word(table, size, source, at, end, key)
            at = end + (end < len(text) and source[end] == 32)
            boundary = BOS <= word <= EOS
            ids[count] = word
            count += not boundary
        if boundary and count > 0 and ids[count - 1] != EOS:
            ids[count] = EOS
            count += 1
    return size, at, count
