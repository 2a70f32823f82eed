"""Writes a segment of cut-off counts, which lack their rare n-grams.

Their longest n-grams do not imply the shorter ones, so each order is summed on its own, highest
first. A continuation count tells how many of the n-grams that were kept end in this one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ngramdb.counts.grouping import VALUES, count_rows
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.partitions import is_shared, row_bytes
from ngramdb.counts.parts import Part, Parts, Rows
from ngramdb.counts.rollup import Destination, Written
from ngramdb.counts.runs import find_runs
from ngramdb.counts.shuffle import Partition, Shuffle, Spill
from ngramdb.counts.tables import Ngrams
from ngramdb.runtime.open_files import subfolder
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Key, Segment
from ngramdb.text.special import BOS

CUT_MASS = BOS
"""Stands for all the followers of a context that were cut off. No real follower has this id."""


def sum_orders(
    parts: Sequence[Part],
    words: pa.Array,
    destination: Destination,
    resources: Resources,
    cutoff: int,
    min_count: int = 1,
    with_cut_mass: bool = False,
    with_implied: bool = False,
) -> Segment:
    """`with_cut_mass`, for training, makes the followers of each context sum to its own count.

    `with_implied` also raises each count to that of the longer n-grams that begin or end in it,
    so that each has a context and a suffix to back off to. It leaves no true continuation counts.
    """
    given = Parts(parts, destination.order, resources)
    starts = (
        given.plan(partial(_contexts, destination.order), growth=2)
        if destination.order > 1
        else [Key()]
    )

    def shuffle_of(order: int) -> Shuffle:
        layout = KeyLayout(order, len(words))
        return Shuffle(starts if order > 1 else [[]], layout, len(VALUES))

    written: Written = {}
    suffixes: list[Spill] = []
    is_used = np.zeros(len(words), bool)
    for order in range(destination.order, 0, -1):
        memory = resources.task_memory
        step = _Step(order, destination, memory, min_count, with_cut_mass, with_implied)
        shuffle = shuffle_of(order)
        with subfolder(destination.scratch) as folder:
            found = shuffle.gather([*given.spill(shuffle, step.rows, folder), *suffixes])
            if order == 1:
                (unigrams,) = resources.map(step.sum, found)
                break
            tasks = [
                (partition, shuffle_of(order - 1), len(words))
                for partition, start in zip(found, starts, strict=True)
                if not is_shared(start, order)
            ]
            suffixes = []
            for files, spill, ids in resources.map(step.write, tasks, "Counting", step.cost):
                written |= files
                suffixes.append(spill)
                is_used[ids] = True
    unigrams = _spelling_all(unigrams, is_used, min_count)
    written |= destination.write(unigrams, 0, words)
    return replace(destination.segment(written, unigrams, starts), cutoff=cutoff)


@dataclass(frozen=True)
class _Step:
    """The work on one order."""

    order: int
    destination: Destination
    memory: int
    min_count: int
    with_cut_mass: bool
    with_implied: bool

    def rows(self, part: Part) -> Rows:
        ngrams = part.read(self.order)
        columns, counts = ngrams.columns, ngrams.counts
        if self.with_cut_mass and self.order > 1:
            contexts = part.read(self.order - 1)
            key = [contexts.word(position) for position in range(contexts.order, 0, -1)]
            last = np.full(len(contexts), CUT_MASS, np.uint32)
            columns = np.hstack([columns, np.stack([*key, last])])
            counts = np.concatenate([counts, contexts.counts])
        return columns, [counts, np.zeros_like(counts)]

    def cost(self, task: tuple[Partition, Shuffle, int]) -> int:
        return task[0].rows * row_bytes(self.order)

    def sum(self, partition: Partition) -> Ngrams:
        ngrams = count_rows(partition, self.memory)
        if self.with_implied and ngrams.continuations is not None:
            return replace(ngrams, counts=np.maximum(ngrams.counts, ngrams.continuations))
        return ngrams

    def write(self, task: tuple[Partition, Shuffle, int]) -> tuple[Written, Spill, np.ndarray]:
        """Also returns the suffixes, for the order below, and the ids that the table uses."""
        partition, lower, vocabulary_size = task
        ngrams = self.sum(partition)
        kept = _less_followers(ngrams) if self.with_cut_mass else ngrams
        kept = kept.where(kept.counts >= self.min_count)
        spill = lower.write(
            self.destination.scratch / f"suffixes-{self.order}-{partition.number}",
            *(_implied(ngrams) if self.with_implied else _suffixes(kept)),
        )
        is_used = np.zeros(vocabulary_size, bool)
        is_used[kept.columns] = True
        return self.destination.write(kept, partition.number), spill, np.flatnonzero(is_used)


def _contexts(order: int, part: Part) -> Iterator[np.ndarray]:
    return (part.read(n).columns[:-1] for n in range(2, order + 1))


def _suffixes(ngrams: Ngrams) -> Rows:
    ones = np.ones(len(ngrams), np.int64)
    return np.delete(ngrams.columns, -2, axis=0), [np.zeros_like(ones), ones]


def _implied(ngrams: Ngrams) -> Rows:
    """The count that each context lacks, and as continuations, the counts of the suffixes."""
    starts = find_runs(ngrams.columns[:-1])[0][:-1]
    is_own = ngrams.columns[-1] == CUT_MASS
    lack = np.add.reduceat(np.where(is_own, -ngrams.counts, ngrams.counts), starts)
    contexts = np.roll(ngrams.columns[:-1, starts[lack > 0]], -1, axis=0)
    real = ngrams.where(~is_own)
    columns = np.hstack([contexts, np.delete(real.columns, -2, axis=0)])
    before = contexts.shape[1]
    return columns, [np.pad(lack[lack > 0], (0, len(real))), np.pad(real.counts, (before, 0))]


def _less_followers(ngrams: Ngrams) -> Ngrams:
    """Take the followers' counts out of each context's own. One without followers needs none."""
    starts, run_of_row = find_runs(ngrams.columns[:-1])
    is_own = ngrams.columns[-1] == CUT_MASS
    followed = np.add.reduceat(ngrams.counts * ~is_own, starts[:-1]).take(run_of_row)
    return replace(ngrams, counts=(ngrams.counts - followed * is_own) * (followed > 0))


def _spelling_all(unigrams: Ngrams, is_used: np.ndarray, min_count: int) -> Ngrams:
    """The unigram table spells the ids, so it lists a word of longer n-grams even at count 0."""
    assert unigrams.continuations is not None
    counts, continuations = np.zeros((2, len(is_used)), np.int64)
    counts[unigrams.word(1)] = unigrams.counts
    continuations[unigrams.word(1)] = unigrams.continuations
    every = Ngrams(np.arange(len(is_used), dtype=np.uint32)[None], counts, continuations)
    return every.where(is_used | (counts >= min_count))
