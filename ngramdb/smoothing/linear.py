"""Linear interpolation (Jelinek and Mercer): a weighted sum of each order's relative frequency."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ngramdb.runtime.kernels import kernel
from ngramdb.smoothing.base import CountsOfCounts, Interpolating, Settings
from ngramdb.smoothing.dev_counts import COUNT, TOTAL, DevCounts, Tunable

LEAST_SHARE = 1e-6
"""Leaves the uniform distribution a weight, even if the dev text has no unknown word."""
MOST_ROUNDS = 1000
TOLERANCE = 1e-5


@dataclass(frozen=True)
class LinearInterpolation(Interpolating, Tunable):
    options = ("lambdas", "dev")
    lambdas: list[float]
    """The uniform distribution's weight, then one for each order."""

    @classmethod
    def create(cls, settings: Settings, counts_of_counts: CountsOfCounts) -> Self:
        given = list(settings.lambdas or ())
        return cls([0.0] * (settings.order + 1 - len(given)) + given)

    @classmethod
    def tuned(cls, dev: DevCounts, counts_of_counts: CountsOfCounts) -> Self:
        """EM on each order's share of the weights up to it, which rescaling does not change."""
        shares = 1 / np.arange(2, dev.order + 2)
        for _ in range(MOST_ROUNDS):
            taken, offered = dev.sum(_expectations, shares, dev.vocabulary_size)
            before, shares = shares, np.divide(taken, offered, shares.copy(), where=offered > 0)
            shares = shares.clip(LEAST_SHARE, 1 - LEAST_SHARE)
            if np.abs(shares - before).max() < TOLERANCE:
                break
        lambdas = [1.0]
        for share in shares.tolist():
            lambdas = [*(weight * (1 - share) for weight in lambdas), share]
        return cls(lambdas)

    def discounted(self, order: int, counts: np.ndarray) -> np.ndarray:
        # Its share of the weights up to it: this rescales them where longer contexts are unseen.
        so_far = sum(self.lambdas[: order + 1])
        return counts * (self.lambdas[order] / so_far if so_far else 1.0)


@kernel
def _expectations(part: Any, shares: Any, vocabulary_size: int) -> Any:
    """For each order, the tokens that it is expected to have produced, and to have been offered.

    A token is offered to its longest seen context, and passed down until an order takes it.
    """
    sums = np.zeros((2, len(shares)))
    own, probs = np.empty(len(shares)), np.empty(len(shares))
    for token in range(len(part)):
        prob, seen = 1 / vocabulary_size, 0
        while seen < len(shares) and part[token, seen, TOTAL] > 0:
            own[seen] = shares[seen] * part[token, seen, COUNT] / part[token, seen, TOTAL]
            prob = probs[seen] = own[seen] + (1 - shares[seen]) * prob
            seen += 1
        weight = 1 / prob
        for order in range(seen - 1, -1, -1):
            sums[0, order] += weight * own[order]
            sums[1, order] += weight * probs[order]
            weight *= 1 - shares[order]
    return sums
