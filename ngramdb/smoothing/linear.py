"""Linear interpolation (Jelinek and Mercer): a weighted sum of each order's relative frequency."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ngramdb.smoothing.base import CountsOfCounts, Interpolating, Settings


@dataclass(frozen=True)
class LinearInterpolation(Interpolating):
    options = ("lambdas", "dev")
    lambdas: list[float]
    """The uniform distribution's weight, then one for each order."""

    @classmethod
    def create(cls, settings: Settings, counts_of_counts: CountsOfCounts) -> Self:
        given = settings.lambdas or [1 / (settings.order + 1)] * (settings.order + 1)
        return cls([0.0] * (settings.order + 1 - len(given)) + given)

    def discounted(self, order: int, counts: np.ndarray) -> np.ndarray:
        # Its share of the weights up to it: this rescales them where longer contexts are unseen.
        so_far = sum(self.lambdas[: order + 1])
        return counts * (self.lambdas[order] / so_far if so_far else 1.0)
