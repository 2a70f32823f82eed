"""Counts again from counts: to join segments, to import files, or to replace words by `<unk>`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.counts.cutoff import sum_orders
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.parts import Part, Parts, Rows, stored_parts
from ngramdb.counts.rollup import Destination, count_windows, window_order
from ngramdb.counts.shuffle import Shuffle
from ngramdb.counts.sorted_sum import sum_sorted, sum_table
from ngramdb.counts.tables import CountTables, Ngrams, read_words
from ngramdb.counts.vocabulary_size import stored_extent
from ngramdb.runtime.paths import temporary_folder
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Segment
from ngramdb.storage.sums import Sums, Table
from ngramdb.text.special import BOS


def kept_sum(
    sums: Sums, segments: Sequence[Segment], resources: Resources, table: Table | None = None
) -> Segment:
    """With all the tables, or at least with that one."""
    if any(segment.cutoff for segment in segments):
        table = None

    def write(folder: Path) -> Segment:
        with temporary_folder(resources.temp_dir or folder) as scratch:
            destination = Destination(folder, "", "", sums.state.order, scratch)
            if table is None:
                return merge(sums.root, segments, destination, resources)
            stored = [CountTables(sums.root, segment) for segment in segments]
            return sum_table(stored, table, destination, resources)

    return sums.keep(segments, table, write, resources.temp_dir)


def merge(
    root: Path,
    segments: Sequence[Segment],
    destination: Destination,
    resources: Resources,
    replacements: np.ndarray | None = None,
) -> Segment:
    """One segment with the counts of all, up to the destination's order.

    `replacements` gives the id that each id becomes. Only complete counts can have them.
    """
    resources = resources.holding(*stored_extent(root, segments))
    parts, words = stored_parts(root, segments), read_words(root, segments)
    if cutoff := max(segment.cutoff for segment in segments):
        assert replacements is None
        return sum_orders(parts, words, destination, resources, cutoff)
    if replacements is None:
        tables = [CountTables(root, segment) for segment in segments]
        return sum_sorted(tables, words, destination, resources)
    return roll_up(parts, words, destination, resources, replacements)


def roll_up(
    parts: Sequence[Part],
    words: pa.Array,
    destination: Destination,
    resources: Resources,
    replacements: np.ndarray | None = None,
) -> Segment:
    """A segment from complete counts, whose longest n-grams imply all the others."""
    replacements_path = None
    if replacements is not None:
        replacements_path = destination.scratch / "replacements"
        replacements_path.write_bytes(replacements.astype(np.uint32).data)
    order = window_order(destination.order)
    windows = Windows(destination.order, replacements_path)
    given = Parts(parts, destination.order, resources)
    starts = given.plan(windows.contexts)
    shuffle = Shuffle(starts, KeyLayout(order, len(words)), values=1)
    spills = given.spill(shuffle, windows.rows, destination.scratch)
    return count_windows([shuffle.gather(spills)], words, destination, resources)


@dataclass(frozen=True)
class Windows:
    """Turns counts back into the windows that they were counted from."""

    order: int
    replacements_path: Path | None

    def rows(self, part: Part) -> Rows:
        found = [(self._columns(ngrams), ngrams.counts) for ngrams in self._ends(part)]
        columns, counts = (np.hstack(arrays) for arrays in zip(*found, strict=True))
        return columns, [counts]

    def contexts(self, part: Part) -> Iterator[np.ndarray]:
        return (self._columns(ngrams)[:-1] for ngrams in self._ends(part))

    def _ends(self, part: Part) -> Iterator[Ngrams]:
        """Each token ends one of these: an n-gram of the full order, or a sentence's start."""
        for order in range(min(self.order, 2), self.order + 1):
            ngrams = part.read(order)
            if order < self.order or order == 1:
                ngrams = ngrams.where((ngrams.word(1) == BOS) == (order > 1))
            yield ngrams

    def _columns(self, ngrams: Ngrams) -> np.ndarray:
        columns = ngrams.columns
        if missing := window_order(self.order) - ngrams.order:
            filling = np.full((missing, len(ngrams)), BOS, np.uint32)
            columns = np.vstack([columns[:-1], filling, columns[-1:]])
        if self.replacements_path is None:
            return columns
        return np.asarray(np.memmap(self.replacements_path, np.uint32, "r")).take(columns)
