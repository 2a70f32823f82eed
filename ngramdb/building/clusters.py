"""Word classes from the bigram table."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.building.class_search import AFTER, BEFORE, FIRST_CLASS, Neighbours, exchange
from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import TrainingCounts, select_counts
from ngramdb.building.word_choice import by_frequency
from ngramdb.counts.parts import stored_parts
from ngramdb.errors import OptionError
from ngramdb.options import Sources
from ngramdb.runtime.arrays import scratch_array, to_arrow
from ngramdb.runtime.kernels import kernel
from ngramdb.runtime.paths import temporary_folder
from ngramdb.runtime.resources import MB, Resources
from ngramdb.storage.records import State
from ngramdb.text import buffers
from ngramdb.text.special import BOS, EOS


def cluster_table(
    root: Path, state: State, sources: Sources, size: int, resources: Resources
) -> pa.Table:
    """`word class count`. Classes are numbered from 1, in the order of their commonest words."""
    if size < 1:
        raise OptionError(f"`--classes` must be at least 1, not {size}.")
    if state.order < 2:
        raise OptionError(
            "Classes come from bigrams, and the store has order 1. "
            "Ingest the text into a new store with `--order 2`."
        )
    with temporary_folder(resources.temp_dir) as scratch:
        recipe = Recipe(2, "absolute", sources=sources)  # a method that takes any counts
        counts = select_counts(root, state, recipe, scratch, resources)
        ids, frequencies = _ranked_words(counts)
        (classes,) = word_classes(counts, [min(size, max(len(ids), 1))])
    _, leaders, members = np.unique(classes[ids], return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(leaders))[members] + 1
    rows = np.argsort(numbers, kind="stable")
    words = buffers.take(counts.words, ids[rows])
    columns = [words, to_arrow(numbers[rows]), to_arrow(frequencies[rows])]
    return pa.Table.from_arrays(columns, ["word", "class", "count"])


def word_classes(counts: TrainingCounts, sizes: Sequence[int]) -> list[np.ndarray]:
    """For each number of classes, the class of each id of `counts.words`."""
    if (needed := _memory(max(sizes))) > counts.resources.task_memory:
        raise OptionError(
            f"{max(sizes):,} classes need {needed // MB:,}MB for their pairs. "
            "Raise `--memory`, or lower `--classes`."
        )
    cluster = partial(exchange, _neighbours(counts), _ranked_words(counts)[0])
    return list(counts.resources.local().map(cluster, sizes, "Clustering", _memory))


def _ranked_words(counts: TrainingCounts) -> tuple[np.ndarray, np.ndarray]:
    """Ids and counts, most frequent first."""
    unigrams = counts.tables.read(1)
    unigrams = unigrams.where(~np.isin(unigrams.word(1), [BOS, EOS]) & (unigrams.counts > 0))
    ids = unigrams.word(1).astype(np.int64)
    order = by_frequency(unigrams.counts, counts.words, ids)
    return ids[order], unigrams.counts[order]


def _memory(size: int) -> int:
    return 16 * (FIRST_CLASS + size) ** 2


def _neighbours(counts: TrainingCounts) -> Neighbours:
    """In mapped files, so they need not fit in memory."""
    parts = stored_parts(counts.tables.root, [counts.tables.segment])
    starts = np.zeros(2 * len(counts.words) + 1, np.int64)
    for part in parts:
        for side, words in enumerate(part.read(2).columns):
            starts[1 + side :: 2] += np.bincount(words, minlength=len(counts.words))
    np.cumsum(starts, out=starts)
    arrays = (scratch_array(counts.scratch, starts[-1], kind) for kind in (np.uint32, np.float64))
    neighbours, ends = Neighbours(starts, *arrays), starts.copy()
    for part in parts:
        bigrams = part.read(2)
        _add_bigrams(bigrams.columns, bigrams.counts, ends, *neighbours[1:])
    return neighbours


@kernel
def _add_bigrams(columns: Any, counts: Any, ends: Any, words: Any, weights: Any) -> None:
    for i in range(len(counts)):
        for side in (AFTER, BEFORE):
            run = 2 * columns[side, i] + side
            words[ends[run]], weights[ends[run]] = columns[1 - side, i], counts[i]
            ends[run] += 1
