"""Katz backoff: Good-Turing discounts free some mass, which goes to the unseen words alone."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from ngramdb.smoothing.base import CountsOfCounts, Followers, Settings, Smoother

RELIABLE_ABOVE = 5


@dataclass(frozen=True)
class Katz(Smoother):
    takes_cut_off = True
    ratios: list[list[float]]
    """For each order, the share that an n-gram keeps of count 1, 2, … 5."""

    @classmethod
    def create(cls, settings: Settings, counts_of_counts: CountsOfCounts) -> Self:
        return cls([_ratios(counts_of_counts(order)) for order in range(1, settings.order + 1)])

    def discounted(self, order: int, counts: np.ndarray) -> np.ndarray:
        own = np.take([1.0, *self.ratios[order - 1], 1.0], counts, mode="clip")
        return np.multiply(counts, own, out=own)

    def estimate(self, followers: Followers, lower: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.discounted(followers.order, followers.counts)
        spent = followers.sum_kept(own)
        # A context that frees nothing is counted as if it had once been followed by a new word.
        denominators = followers.totals + (spent >= followers.totals)
        seen = followers.types if followers.kept is None else followers.sum_kept(followers.kept)
        complete = np.flatnonzero(seen == followers.vocabulary_size)
        denominators[complete] = spent[complete]  # there is no unseen word to give to
        unseen_lower = np.maximum(1 - followers.sum_kept(lower), np.finfo(np.float64).eps)
        backoffs = (denominators - spent) / denominators / unseen_lower
        backoffs[complete] = 1.0
        own /= denominators.take(followers.context_of_row)
        return own, backoffs


def _ratios(n: list[int]) -> list[float]:
    """Katz (1987). A count whose estimate is undefined or outside (0, 1] is not discounted."""
    ratios = [1.0] * RELIABLE_ABOVE
    common = Fraction((RELIABLE_ABOVE + 1) * n[RELIABLE_ABOVE + 1], n[1]) if n[1] else 1
    for count in range(1, RELIABLE_ABOVE + 1):
        if n[count] and common < 1:
            good_turing = Fraction((count + 1) * n[count + 1], count * n[count])
            if 0 < (ratio := (good_turing - common) / (1 - common)) <= 1:
                ratios[count - 1] = float(ratio)
    return ratios
