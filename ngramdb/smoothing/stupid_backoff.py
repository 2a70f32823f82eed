"""Stupid backoff (Brants and others, 2007): scores that rank, but do not sum to 1."""

from dataclasses import dataclass

import numpy as np

from ngramdb.smoothing.base import Followers, Smoother


@dataclass(frozen=True)
class StupidBackoff(Smoother):
    unseen_backoff = 0.4
    is_normalized = False
    takes_cut_off = True

    def estimate(self, followers: Followers, lower: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = followers.counts / followers.totals.take(followers.context_of_row)
        return scores, np.full(len(followers.totals), self.unseen_backoff)
