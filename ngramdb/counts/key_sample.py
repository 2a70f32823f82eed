"""Evenly spaced keys of stored counts, from which ranges of a given size are planned.

They are the same however the tables are divided into files. A farther word of the contexts is
read only where the nearer ones leave too many n-grams together.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from ngramdb.counts import partitions
from ngramdb.counts.layout import table_paths
from ngramdb.counts.tables import CountTables
from ngramdb.runtime.arrays import to_numpy
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Key

LEAST_SAMPLES, USUAL_SAMPLES = 50, 2**20
"""For each range, and in all."""


class _File(NamedTuple):
    path: Path
    order: int
    rows: range
    """Those that are sampled."""


class KeySample:
    def __init__(
        self, segments: Sequence[CountTables], orders: range, rows_each: int, resources: Resources
    ) -> None:
        rows = sum(tables.segment.ngrams[n - 1] for tables in segments for n in orders)
        sparse = min(rows // USUAL_SAMPLES, rows_each // LEAST_SAMPLES)
        self._rate = max(partitions.SAMPLE_RATE, sparse)
        self._most, self._orders = rows_each // self._rate, orders
        width = orders[-1] - 1
        files = self._files(segments, resources)
        keys = [np.zeros((file.order - 1, len(file.rows)), np.uint32) for file in files]
        ends = np.cumsum([len(file.rows) for file in files])
        prefixes, crowded = np.zeros(ends[-1], np.int64), np.full(ends[-1], ends[-1] > self._most)
        for depth in range(width):
            wanted = [
                number
                for number, rows_crowded in enumerate(np.split(crowded, ends[:-1]))
                if depth < len(keys[number]) and rows_crowded.any()
            ]
            read, asked = partial(_words, depth), [files[number] for number in wanted]
            for number, words in zip(wanted, resources.map_many(read, asked), strict=True):
                keys[number][depth] = words
            longer = prefixes << 32 | partitions.stacked(keys, width)[depth]
            _, prefixes, sizes = np.unique(longer, return_inverse=True, return_counts=True)
            crowded = sizes[prefixes] > self._most
        self._keys = [np.hstack([k for k in keys if len(k) == n - 1]) for n in self._orders]

    def plan(self) -> list[Key]:
        """The first key of each range."""
        return partitions.plan(self._keys, self._most)

    def rows(self, ranges: Sequence[tuple[Key, Key]]) -> np.ndarray:
        """About how many n-grams each range needs of each order, with those that it shares."""
        found = []
        for order, keys in zip(self._orders, self._keys, strict=True):
            bounds = [key for pair in ranges for key in partitions.widened(*pair, order)]
            wanted = partitions.sortable(partitions.as_columns(bounds, order - 1))
            places = np.sort(partitions.sortable(keys)).searchsorted(wanted)
            found.append(self._rate * (places[1::2] - places[::2]))
        return np.transpose(found)

    def _files(self, segments: Sequence[CountTables], resources: Resources) -> list[_File]:
        tables = [(n, table_paths(s.root, s.segment, n)) for s in segments for n in self._orders]
        sizes = resources.map_many(_rows, [path for _, paths in tables for path in paths])
        files = []
        for order, paths in tables:
            rows = [next(sizes) for _ in paths]
            for path, size, before in zip(paths, rows, accumulate(rows, initial=0), strict=False):
                files.append(_File(path, order, range(-before % self._rate, size, self._rate)))
        return files


def _rows(path: Path) -> int:
    return int(pq.read_metadata(path).num_rows)


def _words(depth: int, file: _File) -> np.ndarray:
    table = pq.ParquetFile(file.path).read([f"w{file.order - 1 - depth}"], use_threads=False)
    return to_numpy(table[0])[file.rows.start :: file.rows.step].copy()
