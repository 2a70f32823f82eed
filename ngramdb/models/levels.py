"""The one form of a model in memory: log probabilities and backoff weights, grouped by context."""

from dataclasses import dataclass

import numpy as np

from ngramdb.counts.row_order import sort_rows
from ngramdb.counts.runs import find_parents, find_runs


@dataclass(frozen=True)
class Level:
    """The n-grams of one order above 1, in one range of keys."""

    contexts: np.ndarray
    """uint32 word ids, a row for each position from the nearest word backwards. Sorted."""
    starts: np.ndarray
    """Context i is followed by `words[starts[i]:starts[i + 1]]`, which may be none."""
    words: np.ndarray
    """uint32, rising within each context."""
    log_probs: np.ndarray
    """float32, one for each word."""
    log_backoffs: np.ndarray
    """float32, one for each context."""
    parents: np.ndarray | None = None
    """`find_parents` of the contexts in the level below, if it is already known."""

    @classmethod
    def from_sorted(cls, columns: np.ndarray, log_probs: np.ndarray) -> "Level":
        """From distinct n-grams sorted in key order. Every backoff weight is 1."""
        starts, _ = find_runs(columns[:-1])
        contexts = columns[:-1].take(starts[:-1], axis=1)
        log_backoffs = np.zeros(contexts.shape[1], np.float32)
        return cls(contexts, starts, columns[-1].copy(), log_probs, log_backoffs)

    def with_contexts(self, extra: np.ndarray, log_backoff: float) -> "Level":
        """Add contexts that nothing follows."""
        contexts = np.ascontiguousarray(np.hstack([self.contexts, extra]))
        order, differs = sort_rows(contexts)
        order = order[differs]
        sizes = np.pad(np.diff(self.starts), (0, extra.shape[1]))[order]
        log_backoffs = np.pad(self.log_backoffs, (0, extra.shape[1]), constant_values=log_backoff)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        contexts = contexts.take(order, axis=1)
        return Level(contexts, starts, self.words, self.log_probs, log_backoffs[order])


def link_levels(levels: list[Level], unseen_backoff: float) -> tuple[list[Level], list[np.ndarray]]:
    """Give every context a parent, adding those that are missing, as in some ARPA files.

    Returns the levels, and the parents of the contexts of each level but the first.
    """
    levels = list(levels)
    links = []
    for upper in range(len(levels) - 1, 0, -1):
        contexts, parents = levels[upper].contexts, levels[upper].parents
        if parents is None:
            parents = find_parents(contexts, levels[upper - 1].contexts)
        if len(parents) and parents.min() < 0:
            missing = contexts[:-1, parents < 0]
            levels[upper - 1] = levels[upper - 1].with_contexts(missing, unseen_backoff)
            parents = find_parents(contexts, levels[upper - 1].contexts)
        links.append(parents)
    return levels, links[::-1]
