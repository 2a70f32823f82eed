"""Chooses the ranges of keys that become a model's blocks.

They follow from the n-grams alone, so the same model is the same file whatever the threads, the
memory or the partitions of its counts.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramdb.counts import partitions
from ngramdb.counts.key_sample import KeySample
from ngramdb.counts.tables import CountTables
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Key

BLOCK_BYTES = 100 * 10**6
"""The memory to build one block, which must fit the least `--memory`."""


class Span(NamedTuple):
    """Consecutive blocks that one task builds."""

    keys: list[Key]
    """The first key of each, and the end."""
    rows: int
    """About how many n-grams of the fullest order they hold."""


def block_keys(starts: list[Key], words: int) -> list[Key]:
    """The first key of each block, and the end."""
    return [*(key for key in starts if key < [words]), [words]]


def plan_spans(tables: CountTables, order: int, words: int, resources: Resources) -> list[Span]:
    if order == 1:
        return []
    sample = KeySample(
        [tables], range(2, order + 1), BLOCK_BYTES // partitions.row_bytes(order), resources
    )
    keys = block_keys(sample.plan(), words)
    most = partitions.rows_per_task(max(tables.segment.ngrams[1:order]), order, resources)
    most //= 2  # a task holds all orders at once, and fresh memory is slow
    spans: list[Span] = []
    held = np.zeros(order - 1, np.int64)
    ranges = list(pairwise(keys))
    for (first, end), rows in zip(ranges, sample.rows(ranges), strict=True):
        if spans and (held + rows).max() <= most:
            held += rows
            spans[-1] = Span([*spans[-1].keys, end], int(held.max()))
        else:
            held = rows
            spans.append(Span([first, end], int(held.max())))
    return spans
