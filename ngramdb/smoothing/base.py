"""What every estimator is given and returns, and the interpolation that most of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ngramdb.counts.runs import run_sums
from ngramdb.runtime.kernels import kernel

CountsOfCounts = Callable[[int], list[int]]
"""For an order, how many n-grams have count 0 (given as none), 1, 2 and so on up to 6."""


@dataclass(frozen=True)
class Followers:
    """The seen n-grams of one order, grouped by context. Unigrams have one context."""

    order: int
    vocabulary_size: int
    """V: the words that can be predicted."""
    counts: np.ndarray
    """Adjusted counts if the method asks for them, else raw counts."""
    starts: np.ndarray
    """The first row of each context, and the end."""
    context_of_row: np.ndarray
    kept: np.ndarray | None = None
    """False for the rows that pruning drops, whose mass must go to the backoff."""

    @cached_property
    def totals(self) -> np.ndarray:
        """c(h)."""
        return run_sums(self.counts, self.context_of_row, len(self.starts) - 1)

    @property
    def types(self) -> np.ndarray:
        """T(h)."""
        return np.diff(self.starts)

    def sum_kept(self, values: np.ndarray) -> np.ndarray:
        values = values if self.kept is None else np.where(self.kept, values, 0)
        return run_sums(values, self.context_of_row, len(self.starts) - 1)


@dataclass(frozen=True)
class Settings:
    """What a user may choose for a method. None means not given."""

    order: int
    k: float | None = None
    discount: float | None = None
    lambdas: Sequence[float] | None = None


class Smoother(ABC):
    """An estimator. Subclasses are frozen dataclasses, whose fields are stored and shown."""

    options: ClassVar[tuple[str, ...]] = ()
    """Which of `k`, `discount`, `lambdas` and `dev` it takes."""
    adjusts_counts: ClassVar[bool] = False
    """Below the highest order, count the words before an n-gram in place of its occurrences."""
    unseen_backoff: ClassVar[float] = 1.0
    skips_lower_orders: ClassVar[bool] = False
    is_normalized: ClassVar[bool] = True
    """If not, it is given no lower-order probabilities."""
    takes_cut_off: ClassVar[bool] = False
    """Whether it can do without the rare n-grams. Their mass comes as a row that is not kept."""

    @classmethod
    def create(cls, settings: Settings, counts_of_counts: CountsOfCounts) -> Self:
        return cls()

    @abstractmethod
    def estimate(self, followers: Followers, lower: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(w | h) for each row and the backoff weight of each context, given each P(w | h')."""


class Interpolating(Smoother):
    """P(w | h) = discounted(c(hw)) / denominator(h) + backoff(h) P(w | h').

    The backoff weight is the mass that the first term leaves.
    """

    def discounted(self, order: int, counts: np.ndarray) -> np.ndarray:
        return counts.astype(np.float64)

    def denominators(self, followers: Followers) -> np.ndarray:
        return followers.totals

    def estimate(self, followers: Followers, lower: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.discounted(followers.order, followers.counts)
        spent = followers.sum_kept(own)
        return _interpolate(
            own, spent, self.denominators(followers), followers.context_of_row, lower
        )


@kernel
def _interpolate(
    own: Any, spent: Any, denominators: Any, context_of_row: Any, lower: Any
) -> tuple[Any, Any]:
    """Overwrites `own` with the probabilities, and `spent` with the backoff weights."""
    for context in range(len(spent)):
        spent[context] = max(denominators[context] - spent[context], 0.0) / denominators[context]
    for i in range(len(own)):
        at = np.uint64(context_of_row[i])
        own[i] = own[i] / denominators[at] + spent[at] * lower[i]
    return own, spent
