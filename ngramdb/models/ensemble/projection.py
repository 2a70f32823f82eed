"""What a part of an ensemble sees of the text, and what all parts report about a token."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramdb.models.trie.trace import BATCH

WORDS = 0
"""The grouping in which each word is its own class."""
LANES = BATCH
BREADTH, NOVELTY, MASS, TERM, FIELDS = range(5)
"""*Evidence* is float32 `[block, field, source, lane]`, with a token in each lane.

A *source* is one distribution: an order of a part, or a cache. BREADTH and NOVELTY describe its
context, and MASS is its weight before the gate. TERM is that times its probability of the token.
"""
WIDTH, TARGET, DETAIL, FIRST_SLOT = range(4)
"""The columns of a `plan`. Each slot then has two: its distance and its grouping."""


class Projection(NamedTuple):
    context: Sequence[Sequence[int]]
    """How far back each slot is, and its grouping. The last slot is the first to be given up."""
    target: int = WORDS
    """The grouping whose classes it predicts."""

    @property
    def order(self) -> int:
        return len(self.context) + 1

    @property
    def span(self) -> int:
        """The order of the word n-grams that hold all it sees."""
        return 1 + max((distance for distance, _ in self.context), default=0)

    @property
    def groupings(self) -> set[int]:
        return {self.target, *(grouping for _, grouping in self.context)}

    def describe(self, sizes: Sequence[int]) -> str:
        """As in `word | w1 c2:150`, given the number of classes of each grouping."""
        slots = (f"c{far}:{sizes[by]}" if by else f"w{far}" for far, by in self.context)
        target = f"class:{sizes[self.target]}" if self.target else "word"
        return " ".join([target, "|", *slots]) if self.context else target


class Cache(NamedTuple):
    projection: Projection
    decay: int
    """A token's weight falls by a factor of e in so many tokens."""

    def describe(self, sizes: Sequence[int]) -> str:
        return f"cache:{self.decay} {self.projection.describe(sizes)}"


def plan(projections: Sequence[Projection], details: Sequence[int]) -> np.ndarray:
    """A row for each, as kernels take them."""
    slots = max((len(projection.context) for projection in projections), default=0)
    rows = np.zeros((len(projections), FIRST_SLOT + 2 * slots), np.int64)
    for row, (context, target), detail in zip(rows, projections, details, strict=True):
        row[: FIRST_SLOT + 2 * len(context)] = len(context), target, detail, *np.ravel(context)
    return rows
