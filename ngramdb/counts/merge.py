"""Counts again from stored counts: to join segments, or to replace words by `<unk>`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.counts import partitions
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.rollup import Destination, count_windows, window_order
from ngramdb.counts.shuffle import Shuffle, Spill
from ngramdb.counts.tables import CountTables, Ngrams, read_words
from ngramdb.storage.records import Segment
from ngramdb.storage.resources import Resources
from ngramdb.text.special import BOS


def merge(
    root: Path,
    segments: Sequence[Segment],
    destination: Destination,
    resources: Resources,
    replacements: np.ndarray | None = None,
) -> Segment:
    """One segment with the counts of all, up to the destination's order.

    `replacements` gives the id that each id becomes.
    """
    words = read_words(root, segments)
    replacements_path = None
    if replacements is not None:
        replacements_path = destination.scratch / "replacements"
        replacements_path.write_bytes(replacements.astype(np.uint32).data)
    parts = [
        _Part(CountTables(root, segment), number, destination.order, replacements_path)
        for segment in segments
        for number in range(len(segment.partitions) if destination.order > 1 else 1)
    ]
    order = window_order(destination.order)
    rows = sum(segment.ngrams[destination.order - 1] for segment in segments)
    keys = list(resources.map(_Part.sample, parts, "Reading counts", _Part.cost))
    starts = partitions.plan(keys, rows, partitions.rows_per_task(rows, order, resources))
    shuffle = Shuffle(starts, KeyLayout.for_vocabulary(order, len(words)), {"count": pa.int64()})
    tasks = [(shuffle, destination.scratch / f"{i}.windows", part) for i, part in enumerate(parts)]
    spills = resources.map(_spill, tasks, "Partitioning", lambda task: task[-1].cost())
    return count_windows(shuffle.gather(spills), words, destination, resources)


@dataclass(frozen=True)
class _Part:
    """One partition of a stored segment, read back as the windows that it was counted from."""

    tables: CountTables
    number: int
    order: int
    replacements_path: Path | None

    def cost(self) -> int:
        return self.tables.rows(self.order, self.number) * partitions.row_bytes(self.order) // 2

    def sample(self) -> np.ndarray:
        if not self._has(self.order):
            return np.empty(0, np.int64)
        longest = self._read(self.order)
        columns = longest.columns.take(partitions.sample_rows(len(longest)), axis=1)
        return partitions.keys_of(self._replaced(columns))

    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        found = list(self._maximal_ngrams())
        counts = np.concatenate([np.empty(0, np.int64), *(ngrams.counts for ngrams in found)])
        columns = np.full((window_order(self.order), len(counts)), BOS, np.uint32)
        at = 0
        for ngrams in found:
            columns[: ngrams.order - 1, at : at + len(ngrams)] = ngrams.columns[:-1]
            columns[-1, at : at + len(ngrams)] = ngrams.columns[-1]
            at += len(ngrams)
        return self._replaced(columns), counts

    def _maximal_ngrams(self) -> Iterator[Ngrams]:
        """Each token ends one of these: an n-gram of the full order, or a sentence's start."""
        for order in filter(self._has, range(min(2, self.order), self.order + 1)):
            ngrams = self._read(order)
            yield ngrams if order == self.order else ngrams.where(ngrams.word(1) == BOS)

    def _read(self, order: int) -> Ngrams:
        ngrams = self.tables.read(order, self.number)
        return ngrams.where(ngrams.word(1) != BOS) if order == 1 else ngrams

    def _has(self, order: int) -> bool:
        start = self.tables.segment.partitions[self.number]
        return order > 2 or not partitions.continues_word(start)

    def _replaced(self, columns: np.ndarray) -> np.ndarray:
        if self.replacements_path is None:
            return columns
        return np.asarray(np.memmap(self.replacements_path, np.uint32, "r")).take(columns)


def _spill(task: tuple[Shuffle, Path, _Part]) -> Spill:
    shuffle, path, part = task
    columns, counts = part.windows()
    return shuffle.write(path, columns, [counts])
