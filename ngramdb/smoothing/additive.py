"""Maximum likelihood, Laplace and add-k: (c(hw) + k) / (c(h) + kV), at one order only."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ngramdb.smoothing.base import CountsOfCounts, Followers, Interpolating, Settings


@dataclass(frozen=True)
class MaximumLikelihood(Interpolating):
    skips_lower_orders = True
    unseen_backoff = 0.0


@dataclass(frozen=True)
class Laplace(Interpolating):
    skips_lower_orders = True
    k: float = 1.0

    def denominators(self, followers: Followers) -> np.ndarray:
        return followers.totals + self.k * followers.vocabulary_size


@dataclass(frozen=True)
class AddK(Laplace):
    options = ("k", "dev")

    @classmethod
    def create(cls, settings: Settings, counts_of_counts: CountsOfCounts) -> Self:
        return cls() if settings.k is None else cls(settings.k)
