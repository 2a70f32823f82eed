"""Sends n-grams to their partitions through scratch files.

Each task writes one file, with its rows grouped by partition. A partition then reads its piece of
every file. A row is the packed key and any number of 64-bit values.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.partitions import as_columns, sortable, stacked
from ngramdb.runtime.kernels import kernel
from ngramdb.storage.records import Key

WORD_BITS = 32
BATCH_ROWS = 2**17
CELL_BYTES = 8


@dataclass(frozen=True)
class Spill:
    """One task's file, and the row at which each partition begins."""

    path: Path
    offsets: np.ndarray


@dataclass(frozen=True)
class Shuffle:
    partitions: list[Key]
    layout: KeyLayout
    values: int = 0
    """How many each row has."""
    cuts_contexts: bool = False
    """Whether the last column is part of the key too."""

    def write(self, path: Path, columns: np.ndarray, values: Sequence[np.ndarray] = ()) -> Spill:
        """`columns` holds word ids in key order."""
        partition, sizes = self._route(columns if self.cuts_contexts else columns[:-1])
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        lanes = [*self.layout.pack(columns), *(value.view(np.uint64) for value in values)]
        cells = np.empty(len(lanes) * len(partition), np.uint64)
        for number, lane in enumerate(lanes):
            _scatter(lane, partition, offsets[:-1] * len(lanes) + number * sizes, cells)
        path.write_bytes(cells.data)
        return Spill(path, offsets)

    def _route(self, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's partition, and the partitions' sizes. Two words decide nearly all."""
        starts, width = self.partitions, max(map(len, self.partitions))
        partition = np.zeros(contexts.shape[1], np.uint32)
        if not (len(contexts) and width):
            return partition, np.pad([len(partition)], (0, len(starts) - 1))
        sizes = _route_pairs(sortable(as_columns(starts, 2)), sortable(contexts[:2]), partition)
        if width > 2:
            rows = np.flatnonzero(np.array([len(start) > 2 for start in starts])[partition])
            keys = sortable(stacked([contexts[:width].take(rows, axis=1)], width))
            partition[rows] = sortable(as_columns(starts, width)).searchsorted(keys, "right") - 1
            sizes = np.bincount(partition, minlength=len(starts))
        return partition, sizes

    def gather(self, spills: Iterable[Spill]) -> list["Partition"]:
        spills = list(spills)
        paths = [spill.path for spill in spills]
        offsets = np.stack([spill.offsets for spill in spills], axis=1)
        return [
            Partition(self, number, paths, offsets[number], offsets[number + 1] - offsets[number])
            for number in range(len(self.partitions))
        ]


@dataclass(frozen=True)
class Partition:
    """Where the rows of one partition lie."""

    shuffle: Shuffle
    number: int
    paths: list[Path]
    offsets: np.ndarray
    sizes: np.ndarray

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns, and the values as int64."""
        layout, at = self.shuffle.layout, 0
        columns = np.empty((layout.order, self.rows), np.uint32)
        values = np.empty((self.shuffle.values, self.rows), np.int64)
        for lanes in self.batches():
            span = slice(at, at := at + lanes.shape[1])
            layout.unpack(lanes, columns[:, span])
            values[:, span] = lanes[layout.lanes :].view(np.int64)
        return columns, values

    def split(self, rows: int) -> list["Partition"]:
        """In parts of about so many rows, unless one file has more."""
        pieces = np.flatnonzero(self.sizes)
        parts = np.cumsum(self.sizes[pieces]) // rows
        return [
            replace(
                self,
                paths=[self.paths[at] for at in own],
                offsets=self.offsets[own],
                sizes=self.sizes[own],
            )
            for own in np.split(pieces, np.flatnonzero(np.diff(parts)) + 1)
        ]

    def batches(self) -> Iterator[np.ndarray]:
        """Some rows at a time: the lanes of their keys, and then their values."""
        for part in self.split(BATCH_ROWS):
            lanes = np.empty(
                (self.shuffle.layout.lanes + self.shuffle.values, part.rows), np.uint64
            )
            at = 0
            for piece, size in enumerate(part.sizes):
                part._read_piece(piece, lanes[:, at : (at := at + size)])
            yield lanes

    def _read_piece(self, piece: int, lanes: np.ndarray) -> None:
        with self.paths[piece].open("rb", buffering=0) as file:
            file.seek(self.offsets[piece] * len(lanes) * CELL_BYTES)
            if sum(map(file.readinto, lanes)) != lanes.nbytes:
                raise OSError(f"the scratch file {file.name} is cut short")


@kernel
def _route_pairs(starts: Any, keys: Any, partition: Any) -> Any:
    """Find each key's partition, and return the partitions' sizes."""
    last_word = starts[-1] >> WORD_BITS
    # Most words lie in one partition, so a table by word leaves little to search.
    first = np.empty(last_word + 2, np.uint32)
    number = 0
    for word in range(last_word + 1):
        while number + 1 < len(starts) and starts[number + 1] <= word << WORD_BITS:
            number += 1
        first[word] = number
    first[last_word + 1] = len(starts) - 1
    sizes = np.zeros(len(starts), np.int64)
    for i in range(len(keys)):
        word = min(keys[i] >> WORD_BITS, last_word)
        low = np.int64(first[word])
        span = first[word + 1] - low + 1
        while span > 2:
            half = span >> 1
            low += half * (starts[low + half] <= keys[i])
            span -= half
        low += (span - 1) * (starts[low + span - 1] <= keys[i])
        partition[i] = low
        sizes[low] += 1
    return sizes


@kernel
def _scatter(lane: Any, partition: Any, next_cell: Any, cells: Any) -> None:
    for i in range(len(lane)):
        cells[next_cell[partition[i]]] = lane[i]
        next_cell[partition[i]] += 1
