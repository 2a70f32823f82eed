"""Adds up segments of complete counts, a range of keys at a time, as their rows are sorted alike.

Continuation counts add up too, but for one word too many wherever two segments have the same
longer n-gram. So each order passes the suffixes of such *repeats* to the order below.
"""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.counts import partitions
from ngramdb.counts.parts import key_orders
from ngramdb.counts.rollup import Destination, Written
from ngramdb.counts.runs import compare
from ngramdb.counts.tables import CountTables, Ngrams
from ngramdb.runtime.kernels import kernel
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Segment

END_KEY = 2**63
Repeats = list[np.ndarray]
"""Columns of n-grams in key order, in sorted runs."""


def sum_sorted(
    segments: Sequence[CountTables], words: pa.Array, destination: Destination, resources: Resources
) -> Segment:
    """`words` spells each id."""
    order, resources = destination.order, resources.holding(len(words))
    starts, rows_each = _plan(segments, order, resources)
    adder, written = _Adder(segments, [*starts, END_KEY], destination), Written()
    surplus = np.zeros(len(words), np.int64)

    def cost(task: object) -> int:
        return rows_each * partitions.row_bytes(order)

    if order > 2:
        for files in resources.map(adder.longer, range(len(starts)), "Adding up", cost):
            written |= files
    owners = [n for n, start in enumerate(starts) if not partitions.continues_word(start)]
    shares = [range(*pair) for pair in pairwise([*owners, len(starts)])] if order > 1 else []
    for files, ids, repeats in resources.map(adder.bigrams, shares, cost=cost):
        written |= files
        surplus[ids] += repeats
    unigrams, _ = _summed([segment.read(1) for segment in segments], [])
    if unigrams.continuations is not None:
        unigrams = replace(
            unigrams, continuations=unigrams.continuations - surplus[unigrams.word(1)]
        )
    return destination.segment(written | destination.write(unigrams, 0, words), unigrams, starts)


def _plan(
    segments: Sequence[CountTables], order: int, resources: Resources
) -> tuple[list[int], int]:
    if order == 1:
        return [0], 0
    rows, fullest = max(
        (sum(s.segment.ngrams[n - 1] for s in segments), n) for n in key_orders(order)
    )
    rows_each = partitions.rows_per_task(rows, order, resources)
    keys = [segment.spaced_keys(fullest, resources) for segment in segments]
    return partitions.plan(keys, rows, rows_each), rows_each


@dataclass(frozen=True)
class _Adder:
    segments: Sequence[CountTables]
    keys: list[int]
    destination: Destination

    def longer(self, partition: int) -> Written:
        """The n-grams of one range that are longer than bigrams."""
        written: Written = {}
        repeats: Repeats = []
        for order in range(self.destination.order, 2, -1):
            ngrams, repeats = _summed(self._read(order, partition, partition + 1), repeats)
            written |= self.destination.write(ngrams, partition)
        np.save(self._repeats_path(partition), np.hstack(repeats))
        return written

    def bigrams(self, shares: range) -> tuple[Written, np.ndarray, np.ndarray]:
        """Those of the ranges that share a word. Also gives the repeats' last words, counted."""
        paths = map(self._repeats_path, shares if self.destination.order > 2 else [])
        ngrams, repeats = _summed(self._read(2, shares.start, shares.stop), map(np.load, paths))
        ids, counts = np.unique(np.hstack(repeats), return_counts=True)
        return self.destination.write(ngrams, shares.start), ids, counts

    def _read(self, order: int, first: int, end: int) -> list[Ngrams]:
        keys = [self.keys[first], self.keys[end]]
        return [next(segment.read_ranges(order, keys)) for segment in self.segments]

    def _repeats_path(self, partition: int) -> Path:
        return self.destination.scratch / f"repeats-{partition}.npy"


def _summed(tables: list[Ngrams], above: Iterable[np.ndarray]) -> tuple[Ngrams, Repeats]:
    """The shortest two first, so that the longest is copied once."""
    order = tables[0].order
    suffix = [*range(order - 2), order - 1]
    heap = sorted((len(table), number, table) for number, table in enumerate(tables))
    repeats = [np.empty((len(suffix), 0), np.uint32)]
    while len(heap) > 1:
        (_, _, short), (_, number, long) = heapq.heappop(heap), heapq.heappop(heap)
        rows, is_repeat = _locate(long.columns, short.columns)
        repeats.append(short.columns[:, is_repeat][suffix])
        both = _interleaved(long, short, rows, is_repeat)
        heapq.heappush(heap, (len(both), number, both))
    ((_, _, summed),) = heap
    for columns in above:
        assert summed.continuations is not None
        np.subtract.at(
            summed.continuations, _locate(summed.columns, np.ascontiguousarray(columns))[0], 1
        )
    return summed, repeats


def _interleaved(long: Ngrams, short: Ngrams, rows: np.ndarray, is_repeat: np.ndarray) -> Ngrams:
    is_new = ~is_repeat
    places, new = rows + np.cumsum(is_new) - is_new, np.flatnonzero(is_new)
    columns = np.empty((long.order, len(long) + len(new)), np.uint32)
    gaps = places.take(new)
    for column, old, added in zip(columns, long.columns, short.columns, strict=True):
        _spread(old, gaps, column)
        column[gaps] = added.take(new)

    def summed(old: np.ndarray, added: np.ndarray) -> np.ndarray:
        _spread(old, gaps, counts := np.zeros(columns.shape[1], np.int64))
        counts[places] += added
        return counts

    continuations = None
    if long.continuations is not None and short.continuations is not None:
        continuations = summed(long.continuations, short.continuations)
    return Ngrams(columns, summed(long.counts, short.counts), continuations)


@kernel
def _spread(values: Any, gaps: Any, spread: Any) -> None:
    """Copy the values into all places but the gaps."""
    start = 0
    for passed in range(len(gaps) + 1):
        end = gaps[passed] if passed < len(gaps) else len(spread)
        for place in range(start, end):
            spread[np.uint64(place)] = values[np.uint64(place - passed)]
        start = end + 1


@kernel
def _locate(table: Any, wanted: Any) -> tuple[Any, Any]:
    """The first row that is not before each n-gram, and whether it is that n-gram.

    Each search gallops from the last, which is near.
    """
    (order, size), count = table.shape, wanted.shape[1]
    rows, found = np.empty(count, np.int64), np.empty(count, np.bool_)
    low = 0
    for i in range(count):
        high, step = low, 1
        while low > 0 and compare(table, low - 1, wanted, i, order) >= 0:
            low, high, step = max(low - step, 0), low - 1, 2 * step
        while high < size and compare(table, high, wanted, i, order) < 0:
            low, high, step = high + 1, min(high + step, size), 2 * step
        while low < high:
            middle = (low + high) >> 1
            if compare(table, middle, wanted, i, order) < 0:
                low = middle + 1
            else:
                high = middle
        rows[i], found[i] = low, low < size and compare(table, low, wanted, i, order) == 0
    return rows, found
