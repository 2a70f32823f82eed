"""Chooses the ranges of keys that become a model's blocks.

They follow from the n-grams alone, so the same model is the same file whatever the threads, the
memory or the partitions of its counts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramdb.counts import partitions
from ngramdb.counts.parts import key_orders
from ngramdb.counts.tables import CountTables
from ngramdb.models.trie.layout import WORD_BITS
from ngramdb.runtime.resources import Resources

BLOCK_BYTES = 100 * 10**6
"""The memory to build one block, which must fit the least `--memory`."""


class Span(NamedTuple):
    """Consecutive blocks that one task builds."""

    keys: list[int]
    """The first key of each, and the end."""
    rows: int
    """About how many n-grams of the fullest order they hold."""


def block_keys(sample: Sequence[np.ndarray], rows: int, row_bytes: int, words: int) -> list[int]:
    """The first key of each block, and the end, from a sample of the keys of all the rows."""
    end, rows_each = words << WORD_BITS, BLOCK_BYTES // row_bytes
    return [*(key for key in partitions.plan(sample, rows, rows_each) if key < end), end]


def plan_spans(tables: CountTables, order: int, words: int, resources: Resources) -> list[Span]:
    if order == 1:
        return []
    rows, fullest = max((tables.segment.ngrams[n - 1], n) for n in key_orders(order))
    sample = tables.spaced_keys(fullest, resources)
    keys = block_keys([sample], rows, partitions.row_bytes(order), words)
    rows_before = (partitions.SAMPLE_RATE * sample.searchsorted(keys)).tolist()
    most, spans, first = partitions.rows_per_task(rows, order, resources), [], 0
    for last in range(1, len(keys)):
        if last == len(keys) - 1 or rows_before[last + 1] - rows_before[first] > most:
            spans.append(Span(keys[first : last + 1], rows_before[last] - rows_before[first]))
            first = last
    return spans
