"""Writes a KenLM trie with 8-bit values and compressed indices, from the lowest order up.

An order is sorted by counting: each n-gram goes among the extensions of its suffix, whose row is
already known. Only those few are then sorted, by their first word.
"""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from ngramdb.formats.kenlm.quantiser import BIN_SHIFT, Quantiser
from ngramdb.formats.kenlm.writer import Writer
from ngramdb.models.interface import Rows
from ngramdb.models.kenlm import geometry as g
from ngramdb.runtime.arrays import scratch_array
from ngramdb.runtime.kernels import inline, kernel, pointer, prefetch

WORD, SLOT, LOG_PROB, LOG_BACKOFF, COLUMNS = range(5)
"""An *item* is an n-gram on its way to its row. The two values are the bits of a float32."""
SORTED_ROWS = 2**20
INSERTION_ROWS = 32
AHEAD = 16


class TrieWriter(Writer):
    def write(self, file: BinaryIO) -> None:
        found, unigrams = self.geometry, self.layout.ngrams(1, 0)
        our_ids = np.append(0, 1 + np.argsort(self.hashes[1:]))  # KenLM's go by hash
        self._their_ids = np.argsort(our_ids).astype(np.uint32)
        self._index = np.uint32 if self.layout.slot_count < 2**32 else np.uint64
        self._rows = scratch_array(self.scratch, self.layout.slot_count, self._index)
        """By slot, an n-gram's row in its order."""
        self._rows[unigrams.slots] = self._their_ids
        suffixes, starts = self._link(2)
        table = np.zeros(len(our_ids) + 2, g.TRIE_UNIGRAM)
        table["prob"][:-2], table["backoff"][:-2] = (w[our_ids] for w in self.weights(unigrams))
        table["next"][:-1] = starts
        quantisers, tables = [], [table]
        for order in range(2, self.order + 1):
            items, coded = self._sort(order, suffixes, starts)
            suffixes, starts = self._link(order + 1) if order < self.order else (starts[:0],) * 2
            quantisers += [values for values, _ in coded]
            tables += self._pack(order, items, coded[0][1], coded[-1][1], starts)
            del items
        file.writelines([found.header, struct.pack("<Q", len(our_ids) - 1)])
        file.write(np.append(self.hashes[our_ids[1:]], np.uint64(0)).data)
        file.write(struct.pack("3B5x", g.QUANTISER_VERSION, found.prob_bits, found.backoff_bits))
        file.writelines(array.data for array in (*quantisers, *tables))
        self.write_words(file, our_ids)

    def _link(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """The row of each n-gram's suffix, and where each suffix's extensions start."""
        shorter, count = self.geometry.counts[order - 2 : order]
        suffixes = scratch_array(self.scratch, count, self._index)
        starts, done = scratch_array(self.scratch, shorter + 1, self._index), 0
        for rows in self.map_blocks(
            lambda n: self._rows.take(self.suffix_slots(n)), order, "Linking"
        ):
            suffixes[done : (done := done + len(rows))] = rows
            _count(starts, rows)
        return suffixes, np.cumsum(starts, dtype=self._index, out=starts)

    def _sort(
        self, order: int, suffixes: np.ndarray, starts: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """The items by row, and what `Quantiser.finish` gives for their values."""
        quantisers = [Quantiser(self.geometry.prob_bits, keeps_zeros=False)]
        if order < self.order:
            quantisers.append(Quantiser(self.geometry.backoff_bits, keeps_zeros=True))
        items, done = self.table(len(suffixes), COLUMNS, self._index), 0
        for block, values in self.map_blocks(self._items, order, "Sorting"):
            _scatter(items, block, suffixes[done : (done := done + len(block))], starts)
            for quantiser, column in zip(quantisers, values, strict=True):
                quantiser.add(column)
        ends = starts[:-1]  # which is what they have become
        cuts = np.unique(
            ends.searchsorted(np.arange(0, len(items), SORTED_ROWS).astype(self._index))
        )
        spans = zip(cuts, [*cuts[1:], len(ends)], strict=False)
        is_suffix = order < self.order
        list(
            self.resources.map(lambda s: _order_runs(items, ends, *s, self._rows, is_suffix), spans)
        )
        return items, [quantiser.finish() for quantiser in quantisers]

    def _items(self, ngrams: Rows) -> tuple[np.ndarray, list[np.ndarray]]:
        items, values = np.zeros((len(ngrams.slots), COLUMNS), self._index), self.weights(ngrams)
        items[:, WORD], items[:, SLOT] = self._their_ids.take(ngrams.words[:, 0]), ngrams.slots
        for column, value in enumerate(values, start=LOG_PROB):
            items[:, column] = value.view(np.uint32)
        return items, values

    def _pack(
        self,
        order: int,
        items: np.ndarray,
        probs: np.ndarray,
        backoffs: np.ndarray,
        starts: np.ndarray,
    ) -> Iterator[np.ndarray]:
        found = self.geometry
        shape, before = found.tables[order - 1], found.tables[order - 2].end
        if shape.highs:
            head = np.zeros(shape.start - before, np.uint8)
            head[:2] = g.ARRAY_VERSION, found.most_high_bits
            firsts = (np.arange(shape.high_count) << shape.index_bits).astype(self._index)
            highs = starts.searchsorted(firsts).astype(np.uint64).view(np.uint8)
            head[shape.highs - before :][: len(highs)] = highs
            yield head
        packed = scratch_array(self.scratch, shape.end - shape.start, np.uint8)
        backoff_bits = found.backoff_bits if order < self.order else 0
        sizes = found.word_bits, backoff_bits, found.prob_bits, shape.index_bits
        _pack_rows(packed, items, probs, backoffs, starts, sizes)
        yield packed


@inline
def _prefetch_row(array: Any, row: int) -> None:
    prefetch(np.int64(array.ctypes.data) + array.strides[0] * np.int64(row))


@kernel
def _count(starts: Any, suffixes: Any) -> None:
    for i in range(len(suffixes)):
        _prefetch_row(starts, suffixes[min(i + AHEAD, len(suffixes) - 1)])
        starts[np.int64(suffixes[i]) + 1] += 1


@kernel
def _scatter(items: Any, block: Any, suffixes: Any, starts: Any) -> None:
    last = len(suffixes) - 1
    for i in range(len(suffixes)):
        _prefetch_row(starts, suffixes[min(i + 2 * AHEAD, last)])
        _prefetch_row(items, starts[suffixes[min(i + AHEAD, last)]])
        row = starts[suffixes[i]]
        starts[suffixes[i]] += 1
        for column in range(COLUMNS):
            items[row, column] = block[i, column]


@kernel
def _order_runs(items: Any, ends: Any, first: int, end: int, rows: Any, is_suffix: bool) -> None:
    """Sort the extensions of some suffixes, and if they are suffixes too, note their rows."""
    start = lowest = np.int64(ends[first - 1]) if first else 0
    for suffix in range(first, end):
        stop = np.int64(ends[suffix])
        if stop - start > INSERTION_ROWS:
            run = items[start:stop].copy()
            for at, row in enumerate(np.argsort(run[:, WORD].copy())):
                for column in range(COLUMNS):
                    items[start + at, column] = run[row, column]
        for row in range(start + 1, stop):
            while row > start and items[row - 1, WORD] > items[row, WORD]:
                for column in range(COLUMNS):
                    items[row - 1, column], items[row, column] = (
                        items[row, column],
                        items[row - 1, column],
                    )
                row -= 1
        start = stop
    for row in range(lowest, start if is_suffix else 0):
        _prefetch_row(rows, items[min(row + AHEAD, start - 1), SLOT])
        rows[items[row, SLOT]] = row


@inline
def _put(packed: Any, bit: int, size: int, value: Any) -> int:
    cell = pointer(np.int64(packed.ctypes.data) + (bit >> 3), np.int64)
    cell[0] |= (np.int64(value) & (1 << size) - 1) << (bit & 7)
    return bit + size


@kernel
def _pack_rows(packed: Any, items: Any, probs: Any, backoffs: Any, starts: Any, sizes: Any) -> None:
    """Below the highest order, one more row closes the extensions of the last."""
    (word_bits, backoff_bits, prob_bits, index_bits), bit = sizes, 0
    for row in range(len(items)):
        backoff = (
            np.int64(backoffs[np.int64(items[row, LOG_BACKOFF]) >> BIN_SHIFT])
            if backoff_bits
            else 0
        )
        codes = (
            np.int64(probs[np.int64(items[row, LOG_PROB]) >> BIN_SHIFT]) << backoff_bits | backoff
        )
        size = word_bits + backoff_bits + prob_bits
        bit = _put(packed, bit, size, codes << word_bits | np.int64(items[row, WORD]))
        if index_bits:
            bit = _put(packed, bit, index_bits, starts[row])
    if index_bits:
        _put(packed, bit + word_bits + backoff_bits + prob_bits, index_bits, starts[-1])
