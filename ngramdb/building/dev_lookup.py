"""Looks up the n-grams of a held-out text in the counts, a partition at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ngramdb.building.estimation import counts_to_smooth
from ngramdb.building.selection import TrainingCounts, with_cut_mass
from ngramdb.counts import partitions
from ngramdb.counts.chunks import TOKENIZING_BYTES
from ngramdb.counts.cutoff import CUT_MASS
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.rollup import window_order
from ngramdb.counts.runs import compare
from ngramdb.counts.shuffle import Partition, Shuffle, Spill
from ngramdb.counts.tables import CountTables, Ngrams
from ngramdb.counts.vocabulary_size import stored_extent
from ngramdb.counts.windows import windows
from ngramdb.files.corpus import Corpus
from ngramdb.runtime.arrays import load_mapped
from ngramdb.runtime.kernels import kernel
from ngramdb.runtime.open_files import subfolder
from ngramdb.smoothing.dev_counts import (
    COUNT,
    CUT,
    FIELDS,
    MORE,
    ONCE,
    TOO_SHORT,
    TOTAL,
    TWICE,
    DevCounts,
)
from ngramdb.text import buffers
from ngramdb.text.special import BOS, UNK
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary


@contextmanager
def dev_counts(
    counts: TrainingCounts, corpus: Corpus, tokenizer: Tokenizer, order: int, adjusted: bool
) -> Iterator[DevCounts]:
    """The result lies in mapped scratch files, so the text may be larger than memory."""
    if counts.tables.segment.cutoff:
        counts = with_cut_mass(counts, order, with_implied=True)
    resources = counts.resources.holding(
        *stored_extent(counts.tables.root, [counts.tables.segment]), tables=2
    )
    counts = replace(counts, resources=resources)
    unigrams = counts.tables.read(1)
    with subfolder(counts.scratch) as folder:
        predicted = unigrams.where(unigrams.word(1) != BOS)
        lookup = _Lookup(counts.tables, predicted, order, adjusted, folder)
        known_ids = np.append(predicted.word(1), counts.unseen_ids)
        shares = _partitioned(counts, corpus, tokenizer, order, known_ids, folder)
        found = counts.resources.map(lookup.write, shares, "Looking up", lookup.cost)
        parts = [load_mapped(path) for paths in found for path in paths]
        yield DevCounts(order, counts.vocabulary_size(unigrams), parts, counts.resources.local())


def _partitioned(
    counts: TrainingCounts,
    corpus: Corpus,
    tokenizer: Tokenizer,
    order: int,
    known_ids: np.ndarray,
    folder: Path,
) -> list[Partition]:
    """The window that ends at each token, in the partition that holds its counts."""
    known = Vocabulary()
    store_ids = np.full(len(counts.words) + 1, UNK, np.uint32)  # the last serves "not found"
    store_ids[known.add(buffers.take(counts.words, known_ids))] = known_ids
    layout = KeyLayout(window_order(order), len(counts.words))
    shuffle = Shuffle(counts.tables.segment.partitions if order > 1 else [[]], layout)

    def spill(task: tuple[int, tuple[int, bytes]]) -> tuple[int, Spill]:
        number, (file, block) = task
        words = Vocabulary()
        numbers = words.encode(tokenizer.normalize_block(block)[0])
        ids = store_ids.take(known.find(words.words)).take(numbers)
        return file, shuffle.write(folder / f"{number}.windows", windows(ids, window_order(order)))

    def cost(task: tuple[int, tuple[int, bytes]]) -> int:
        return (TOKENIZING_BYTES + 2 * order) * len(task[1][1])

    spills, tokens = [], [0] * len(corpus.readers)
    blocks = enumerate(corpus.blocks("Reading"))
    for file, written in counts.resources.local().map(spill, blocks, cost=cost):
        tokens[file] += int(written.offsets[-1])
        spills.append(written)
    corpus.require_text(tokens)
    return [share for share in shuffle.gather(spills) if share.rows]


@dataclass(frozen=True)
class _Lookup:
    tables: CountTables
    unigrams: Ngrams
    order: int
    adjusted: bool
    folder: Path

    def cost(self, share: Partition) -> int:
        return self.tables.rows(self.order, share.number) * partitions.row_bytes(self.order) // 2

    def write(self, share: Partition) -> list[Path]:
        paths: list[Path] = []
        for lanes in share.batches():
            columns = np.empty((window_order(self.order), lanes.shape[1]), np.uint32)
            share.shuffle.layout.unpack(lanes.take(np.lexsort(lanes[::-1]), axis=1), columns)
            paths.append(self.folder / f"{share.number}-{len(paths)}.npy")
            np.save(paths[-1], self._find(columns, share.number))
        return paths

    def _find(self, columns: np.ndarray, partition: int) -> np.ndarray:
        found = np.empty((columns.shape[1], self.order, FIELDS), np.float32)
        for order in range(1, self.order + 1):
            ngrams = self.unigrams if order == 1 else self.tables.read(order, partition)
            counts = counts_to_smooth(ngrams, self.adjusted and order < self.order)
            _join(columns, ngrams.columns, counts, found)
            if order > 2:
                found[columns[order - 3] == BOS, order - 1, COUNT] = TOO_SHORT
        return found


@kernel
def _join(tokens: Any, ngrams: Any, counts: Any, found: Any) -> None:
    """Fill in one order of `found`, by merging two tables that are sorted in key order.

    With NumPy's binary searches in its place, tuned training takes 40% longer.
    """
    depth, rows = len(ngrams) - 1, len(counts)
    start = end = total = once = twice = more = cut = 0
    for i in range(len(found)):
        if i == 0 or compare(tokens, i, tokens, i - 1, depth):
            while end < rows and compare(ngrams, end, tokens, i, depth) < 0:
                end += 1
            start, total, once, twice, more, cut = end, 0, 0, 0, 0, 0
            while end < rows and compare(ngrams, end, tokens, i, depth) == 0:
                total += counts[end]
                count = counts[end] * (ngrams[depth, end] != CUT_MASS)
                once, twice, more = once + (count == 1), twice + (count == 2), more + (count > 2)
                cut += counts[end] - count
                end += 1
        row, span = start, end - start
        while span > 1:
            half = span >> 1
            row += half * (ngrams[depth, row + half] <= tokens[-1, i])
            span -= half
        found[i, depth, COUNT] = counts[row] if span and ngrams[depth, row] == tokens[-1, i] else 0
        found[i, depth, TOTAL], found[i, depth, MORE], found[i, depth, CUT] = total, more, cut
        found[i, depth, ONCE], found[i, depth, TWICE] = once, twice
