"""How n-grams are divided into partitions that can be counted and smoothed on their own.

The *key order* of an n-gram w1 … wn is w(n-1), w(n-2), … w1, wn. In a table sorted that way the
followers of a context are adjacent. Its *key* is the first two of those, w(n-1) << 32 | w(n-2),
and a partition is a range of keys, so an n-gram and its suffixes share one. Partitions hold whole
words, except that a very frequent word has several to itself. Its bigrams belong to the first.
"""

from collections.abc import Sequence

import numpy as np

from ngramdb.runtime.resources import Resources

WORD_BITS = 32
WORD_MASK = 2**WORD_BITS - 1
SAMPLE_RATE = 500
"""Partitions are planned from one key in this many."""
LEAST_ROWS = 50_000
USUAL_BYTES = 240 * 10**6
"""The memory of one task. Larger ones are no faster."""
MOST_TASKS = 2000
"""Every partition reads a piece from every task, so beyond this tasks grow, if memory allows."""


def key_order(order: int) -> list[int]:
    """The position in the n-gram, from 0, of each column in key order. It is its own inverse."""
    return [*range(order - 2, -1, -1), order - 1]


def keys_of(columns: np.ndarray) -> np.ndarray:
    """The key of each n-gram, from word ids in key order with one row a column."""
    keys = columns[0].astype(np.int64) << WORD_BITS
    return keys | columns[1] if len(columns) > 2 else keys


def sample_rows(rows: int) -> np.ndarray:
    """Which rows to plan from. They are drawn at random because text can be periodic."""
    return np.random.default_rng(rows).integers(rows or 1, size=-(-rows // SAMPLE_RATE))


def row_bytes(order: int) -> int:
    """The peak memory of counting or smoothing, for each n-gram of the highest order."""
    return 90 + 30 * order


def rows_per_task(rows: int, order: int, resources: Resources) -> int:
    """Small enough to keep every core busy within the memory limit."""
    workers = 1 if resources.executor else resources.workers
    fitting = resources.task_memory // (workers + 1) // row_bytes(order)
    wanted = max(USUAL_BYTES // row_bytes(order), rows // MOST_TASKS)
    return max(min(wanted, fitting, rows // (2 * resources.workers)), LEAST_ROWS)


def plan(sampled_keys: Sequence[np.ndarray], rows: int, rows_each: int) -> list[int]:
    """The first key of each partition."""
    keys = np.sort(np.concatenate(sampled_keys))
    words = keys >> WORD_BITS
    step = max(1, len(keys) * rows_each // max(rows, 1))
    starts = {0}
    at = step
    while at < len(keys):
        word = int(words[at])
        first, end = np.searchsorted(words, [word, word + 1]).tolist()
        if end - first > step:
            pieces = np.linspace(first, end, -(-(end - first) // step), endpoint=False, dtype=int)
            starts.update(keys[pieces[1:]].tolist())
            starts.add(word + 1 << WORD_BITS)
            at = end + step
        else:
            at = first + step
        starts.add(word << WORD_BITS)
    return sorted(starts)


def continues_word(start: int) -> bool:
    """Whether a partition holds a further share of the previous one's word."""
    return start & WORD_MASK != 0


def word_owner(starts: Sequence[int], partition: int) -> int:
    """The partition that holds this one's bigrams."""
    while continues_word(starts[partition]):
        partition -= 1
    return partition
