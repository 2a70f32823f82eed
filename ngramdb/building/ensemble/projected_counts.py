"""A part's counts: the stored n-grams, with words put in classes or skipped, grouped again.

Each distinct n-gram counts once. As in Kneser-Ney, what is seen with many different words is what
will be seen with new ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.building.selection import TrainingCounts, temporary_segment
from ngramdb.counts.merge import Windows, roll_up
from ngramdb.counts.parts import Part
from ngramdb.counts.tables import ROW_GROUP, CountTables, Ngrams
from ngramdb.models.ensemble.projection import Projection
from ngramdb.runtime.allocators import return_freed_memory
from ngramdb.runtime.arrays import load_mapped
from ngramdb.runtime.open_files import subfolder
from ngramdb.text.special import BOS

ROW_BYTES = 200
"""Peak memory to project and shuffle an n-gram."""


@dataclass(frozen=True)
class _Share:
    """Some row groups of a partition, since the ingest may have had more memory than this job."""

    tables: CountTables
    number: int
    first: int
    step: int

    def rows(self, order: int) -> int:
        return -(-self.tables.rows(order, self.number) // self.step)

    def read(self, order: int) -> Ngrams:
        if self.rows(order):
            file = self.tables.open(order, self.number)
            if groups := range(self.first, file.num_row_groups, self.step):
                return Ngrams.from_arrow(file.read_row_groups(groups, use_threads=False), order)
        return Ngrams.none(order)


def _shares(counts: TrainingCounts, order: int) -> Iterator[_Share]:
    room = max(
        counts.resources.task_memory // (counts.resources.workers + 1), ROW_GROUP * ROW_BYTES
    )
    for number in range(len(counts.tables.segment.partitions)):
        step = counts.tables.rows(order, number) * ROW_BYTES // room + 1
        yield from (_Share(counts.tables, number, first, step) for first in range(step))


@dataclass(frozen=True)
class _ProjectedPart:
    stored: Part
    projection: Projection
    classes_path: Path

    def rows(self, order: int) -> int:
        return self.stored.rows(self.projection.span) if order == self.projection.order else 0

    def read(self, order: int) -> Ngrams:
        """Shorter n-grams come as windows too, so only the highest order has rows."""
        if order != self.projection.order:
            return Ngrams.none(order)
        windows, _ = Windows(self.projection.span, None).rows(self.stored)
        classes = load_mapped(self.classes_path)
        columns = np.empty((order, windows.shape[1]), np.uint32)
        slots = [*self.projection.context, (0, self.projection.target)]
        for column, (distance, grouping) in zip(columns, slots, strict=True):
            classes[grouping].take(windows[distance - 1], out=column, mode="clip")
        for slot in range(1, order - 1):  # a context ends at <s>
            np.putmask(columns[slot], columns[slot - 1] == BOS, BOS)
        return Ngrams(columns, np.ones(columns.shape[1], np.int64), None)


@dataclass(frozen=True)
class _ProjectedCounts(TrainingCounts):
    """Words and classes share the low ids. The model keeps every id, and so renumbers none."""

    names: pa.Array | None = None

    @cached_property
    def words(self) -> pa.Array:
        return self.names

    @property
    def unseen_ids(self) -> np.ndarray:
        return np.arange(len(self.words))


@contextmanager
def projected_counts(
    counts: TrainingCounts, projection: Projection, classes: np.ndarray, spellings: pa.Array
) -> Iterator[TrainingCounts]:
    """`classes[grouping, store id]` is a class, or in grouping 0 the id of one of `spellings`."""
    names = spellings[: max(int(classes[by].max()) for by in projection.groupings) + 1]
    return_freed_memory()
    with subfolder(counts.scratch) as scratch:
        np.save(classes_path := scratch / "classes.npy", classes)
        stored = _shares(counts, projection.span)
        parts = [_ProjectedPart(part, projection, classes_path) for part in stored]
        with temporary_segment(scratch, projection.order) as destination:
            segment = roll_up(parts, names, destination, counts.resources)
        return_freed_memory()
        tables = CountTables(scratch, segment)
        yield _ProjectedCounts(tables, counts.tokenizer, scratch, counts.resources, names=names)
