"""Maximum likelihood, Laplace and add-k: (c(hw) + k) / (c(h) + kV), at one order only."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ngramdb.smoothing.base import CountsOfCounts, Followers, Interpolating, Settings
from ngramdb.smoothing.dev_counts import COUNT, TOO_SHORT, TOTAL, DevCounts, Tunable

K_RANGE = (1e-8, 1e3)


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
class AddK(Laplace, Tunable):
    options = ("k", "dev")

    @classmethod
    def create(cls, settings: Settings, counts_of_counts: CountsOfCounts) -> Self:
        return cls() if settings.k is None else cls(settings.k)

    @classmethod
    def tuned(cls, dev: DevCounts, counts_of_counts: CountsOfCounts) -> Self:
        """Search a grid, and then finer ones around its best point."""
        counts, count_tokens = _tally(dev, COUNT)
        totals, total_tokens = _tally(dev, TOTAL)

        def likelihood(k: float) -> float:
            numerators = count_tokens @ np.log(counts + k)
            return float(numerators - total_tokens @ np.log(totals + k * dev.vocabulary_size))

        low, high = K_RANGE
        for _ in range(4):
            grid = np.geomspace(low, high, 61)
            best = int(np.argmax([likelihood(k) for k in grid]))
            low, high = grid.take([best - 1, best + 1], mode="clip")
        return cls(float(grid[best]))


def _tally(dev: DevCounts, field: int) -> tuple[np.ndarray, np.ndarray]:
    """The values of a field at each token's longest n-gram, and how many tokens have each."""

    def tally(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        longest = np.count_nonzero(part[:, :, COUNT] != TOO_SHORT, axis=1) - 1
        return np.unique(part[np.arange(len(part)), longest, field], return_counts=True)

    values, tokens = np.hstack(list(dev.resources.map(tally, dev.parts)))
    distinct, at = np.unique(values, return_inverse=True)
    return distinct, np.bincount(at, tokens)
