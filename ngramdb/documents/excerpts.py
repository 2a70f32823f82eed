"""Finds many excerpts, of any lengths, in one pass over kept text that is spelt out.

An excerpt's anchor is its length rounded down to a power of two, and some bytes from the ends and
the middle of so much of it. A Bloom filter of the anchors rules out almost every place at once.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ngramdb.documents.edges import Edges, pieces
from ngramdb.documents.forms import Forms
from ngramdb.documents.text import Text
from ngramdb.documents.volume_table import places_between, tokens_at
from ngramdb.kept.packing import read
from ngramdb.runtime.kernels import Address, inline, kernel, leading_zeros, pointer
from ngramdb.runtime.resources import Resources
from ngramdb.text.words import MULTIPLIER

PIECE = 2**17
STEP = 7
"""The bytes of one read."""


class Hits(NamedTuple):
    """In the order of the text."""

    kinds: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


class Excerpts:
    def __init__(self, letters: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
        size = 1 << max(2 * len(starts), 2**12).bit_length()
        filters = np.zeros((2, size // 8), np.int64)  # of the anchors, and of whole excerpts
        slots, lengths = np.full(size, -1, np.int32), np.zeros((size, 2), np.int64)
        self._table = letters, starts, stops, slots, lengths, filters
        self.kinds, self._sizes = _enter(*self._table)
        """For each excerpt, the first that equals it."""
        self._longest = int((stops - starts).max(initial=0))

    def hits(self, text: Text, forms: Forms, edges: Edges, resources: Resources) -> Iterator[Hits]:
        """Each lies within a document and a stretch, and has whole words."""

        def search(task: tuple[np.ndarray, np.ndarray, np.ndarray, int]) -> Hits:
            places, ids, is_first, old = task
            letters, begins, offsets = forms.take(ids, is_first)
            found = _find(*self._table, self._sizes, letters, begins, offsets[old])
            kinds, starts, stops = found[found[:, 1].argsort(kind="stable")].T.copy()
            firsts, ends = offsets.searchsorted(starts, "right") - 1, offsets.searchsorted(stops)
            return Hits(kinds, places[firsts], places[ends - 1] + 1)

        tasks = self._overlapping(text, forms.are_filled, edges)
        return resources.map(search, tasks, "Searching", lambda task: 100 * len(task[0]))

    def _overlapping(self, text: Text, has_form: np.ndarray, edges: Edges) -> Iterator[Any]:
        """Each piece begins with enough of the one before for any excerpt."""
        carried: list[np.ndarray] = [np.empty(0, kind) for kind in (np.int64, np.uint32, bool)]
        bounds, end = text.rows.bounds, -1
        for piece in pieces(edges, max(PIECE, self._longest)):
            places = places_between(piece[::2].copy(), piece[1::2].copy())
            ids, is_first = tokens_at(text.table, places), np.zeros(len(places), bool)
            documents = bounds[slice(*bounds.searchsorted(piece[[0, -1]]))]
            starts = np.append(documents, piece[:-1:2][int(piece[0] == end) :])
            is_first[places.searchsorted(starts)] = True
            task = [np.append(*pair) for pair in zip(carried, (places, ids, is_first), strict=True)]
            yield *task, len(carried[0])
            kept = _last_tokens(has_form, task[1], task[2], self._longest)
            carried, end = [column[kept] for column in task], piece[-1]


@kernel
def _last_tokens(has_form: Any, ids: Any, is_first: Any, most: int) -> Any:
    """So many of the last document's tokens that have a form."""
    kept, count = np.empty(most, np.int64), 0
    for at in range(len(ids) - 1, -1, -1):
        if count < most and has_form[ids[at]]:
            count += 1
            kept[most - count] = at
        if is_first[at] or count == most:
            break
    return kept[most - count :]


@inline
def _mix(key: Any, value: int) -> Any:
    mixed = (key ^ np.uint64(value)) * MULTIPLIER
    return mixed ^ mixed >> np.uint64(32)


@inline
def _ends_key(letters: Address, at: int, length: int) -> int:
    count = min(length, STEP)
    key = _mix(np.uint64(length) << np.uint64(56), read(letters, 8, at, count))
    key = _mix(key, read(letters, 8, at + (length - count >> 1), count))
    return int(np.int64(_mix(key, read(letters, 8, at + length - count, count)) >> np.uint64(1)))


@inline
def _bits(key: int, cells: int) -> tuple[int, int]:
    """A cell of a filter, and the key's bits in it."""
    return key >> 24 & cells - 1, 1 << (key & 63) | 1 << (key >> 6 & 63) | 1 << (key >> 12 & 63)


@inline
def _may_have(cells: Any, size: int, key: int) -> bool:
    cell, bits = _bits(key, size)
    return bool(cells[cell] & bits == bits)


@inline
def _slot(table: Any, size: int, letters: Address, at: int, length: int) -> int:
    """The one that holds this excerpt, or would."""
    known, starts, stops, slots = table
    key = np.uint64(length)
    for done in range(0, length, STEP):
        key = _mix(key, read(letters, 8, at + done, min(length - done, STEP)))
    slot = np.int64(key >> np.uint64(1)) & size - 1
    while slots[slot] >= 0:
        start, differences = starts[slots[slot]], 0
        if stops[slots[slot]] - start == length:
            for done in range(0, length, STEP):
                count = min(length - done, STEP)
                differences |= read(letters, 8, at + done, count) ^ read(
                    known, 8, start + done, count
                )
            if differences == 0:
                break
        slot = slot + 1 & size - 1
    return int(slot)


@inline
def _row(lengths: Any, anchor: int) -> int:
    row = anchor >> 24 & len(lengths) - 1
    while lengths[row, 1] and lengths[row, 0] != anchor:
        row = row + 1 & len(lengths) - 1
    return row


@inline
def _pointers(letters: Any, starts: Any, stops: Any, slots: Any) -> Any:
    bounds = pointer(starts.ctypes.data, np.int64), pointer(stops.ctypes.data, np.int64)
    return np.int64(letters.ctypes.data), bounds[0], bounds[1], pointer(slots.ctypes.data, np.int32)


@kernel
def _enter(letters: Any, starts: Any, stops: Any, slots: Any, lengths: Any, filters: Any) -> Any:
    """Returns the excerpts' kinds, and the sum of the anchors' distinct sizes.

    A row of `lengths` has an anchor, and a bit for the length of each of its excerpts, modulo 64.
    """
    kinds = np.empty(len(starts), np.int64)
    sizes = 0
    table = _pointers(letters, starts, stops, slots)
    for i in range(len(starts)):
        at, length = starts[i], stops[i] - starts[i]
        slot = _slot(table, len(slots), table[0], at, length)
        if slots[slot] < 0:
            slots[slot], size = i, 1 << 63 - leading_zeros(length)
            anchor, sizes = _ends_key(table[0], at, size), sizes | size
            row = _row(lengths, anchor)
            lengths[row, 0], lengths[row, 1] = anchor, lengths[row, 1] | 1 << (length & 63)
            for number, key in enumerate((anchor, _ends_key(table[0], at, length))):
                cell, bits = _bits(key, filters.shape[1])
                filters[number, cell] |= bits
        kinds[i] = slots[slot]
    return kinds, sizes


@kernel
def _find(
    known: Any,
    starts: Any,
    stops: Any,
    slots: Any,
    lengths: Any,
    filters: Any,
    sizes: int,
    text: Any,
    begins: Any,
    old: int,
) -> Any:
    """The kind, the start and the stop of each hit that reaches beyond the `old` letters."""
    table, letters = _pointers(known, starts, stops, slots), np.int64(text.ctypes.data)
    end, count, starting = len(begins) - 1, 0, np.empty(len(begins), np.int64)
    cells, firsts = filters.shape[1], pointer(starting.ctypes.data, np.int64)
    anchors = pointer(filters.ctypes.data, np.int64)
    wholes = pointer(filters[1].ctypes.data, np.int64)
    for at in range(end):
        firsts[count] = at
        count += begins[at]
    found, passed = [0][:0], np.empty(count, np.int64)  # Numba cannot type a bare []
    while sizes:
        size, candidates = sizes & -sizes, 0
        sizes -= size
        for i in range(np.searchsorted(starting[:count], end - size, side="right")):
            passed[candidates] = firsts[i]
            candidates += _may_have(anchors, cells, _ends_key(letters, firsts[i], size))
        possible = np.empty(candidates, np.int64)
        for i in range(candidates):  # apart from the next loop, so that the reads overlap
            possible[i] = lengths[_row(lengths, _ends_key(letters, passed[i], size)), 1]
        for i in range(candidates):
            at, stop = passed[i], min(2 * size, end - passed[i] + 1) * (possible[i] != 0)
            for length in range(max(size, old - at + 1), stop):
                is_possible = possible[i] >> (length & 63) & begins[at + length]
                if is_possible and _may_have(wholes, cells, _ends_key(letters, at, length)):
                    kind = slots[_slot(table, len(slots), letters, at, length)] + 0
                    if kind >= 0:
                        found.extend((kind, at, at + length))
    return np.array(found).reshape(-1, 3)
