"""Counts that already exist, in parts that fit in memory, and their way into a shuffle."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol

import numpy as np

from ngramdb.counts import partitions
from ngramdb.counts.layout import table_name
from ngramdb.counts.shuffle import Shuffle, Spill
from ngramdb.counts.tables import CountTables, Ngrams
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Key, Segment

Rows = tuple[np.ndarray, list[np.ndarray]]
"""The columns and the values that `Shuffle.write` takes."""


class Part(Protocol):
    """Some n-grams of each order. They need not be sorted, and other parts may repeat them."""

    def rows(self, order: int) -> int: ...

    def read(self, order: int) -> Ngrams: ...


@dataclass(frozen=True)
class StoredPart:
    """One partition of a segment."""

    tables: CountTables
    number: int

    def rows(self, order: int) -> int:
        return self.tables.rows(order, self.number)

    def read(self, order: int) -> Ngrams:
        if table_name(order, self.number) in self.tables.segment.files:
            return self.tables.read(order, self.number)
        return Ngrams.none(order)


def stored_parts(root: Path, segments: Sequence[Segment]) -> list[Part]:
    return [
        StoredPart(CountTables(root, segment), number)
        for segment in segments
        for number in range(len(segment.partitions))
    ]


@dataclass(frozen=True)
class Parts:
    """Parts to be shuffled, as far as one order."""

    parts: Sequence[Part]
    order: int
    resources: Resources

    def plan(self, keys_of: Callable[[Part], Iterable[np.ndarray]], growth: int = 1) -> list[Key]:
        """Partitions for `growth` times the rows that the parts give, of any one order."""
        rows = max(sum(part.rows(n + 1) for part in self.parts) for n in range(self.order))
        found = self.resources.map(
            partial(_sample, keys_of), self.parts, "Reading counts", self._cost
        )
        rows_each = partitions.rows_per_task(growth * rows, self.order, self.resources) // growth
        return partitions.plan(
            list(chain.from_iterable(found)), rows_each // partitions.SAMPLE_RATE
        )

    def spill(self, shuffle: Shuffle, rows_of: Callable[[Part], Rows], folder: Path) -> list[Spill]:
        tasks = [(folder / f"part-{number}", part) for number, part in enumerate(self.parts)]
        spill = partial(_spill, shuffle, rows_of)
        return list(self.resources.map(spill, tasks, "Partitioning", lambda t: self._cost(t[1])))

    def _cost(self, part: Part) -> int:
        rows = sum(part.rows(order) for order in range(1, self.order + 1))
        return rows * partitions.row_bytes(self.order) // 4


def _sample(keys_of: Callable[[Part], Iterable[np.ndarray]], part: Part) -> list[np.ndarray]:
    return [keys[:, partitions.sample_rows(keys.shape[1])] for keys in keys_of(part)]


def _spill(shuffle: Shuffle, rows_of: Callable[[Part], Rows], task: tuple[Path, Part]) -> Spill:
    path, part = task
    return shuffle.write(path, *rows_of(part))
