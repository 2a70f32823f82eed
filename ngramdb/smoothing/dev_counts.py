"""What a method is given to tune its parameters on dev text."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ngramdb.runtime.resources import Resources
from ngramdb.smoothing.base import CountsOfCounts

COUNT, TOTAL, ONCE, TWICE, MORE, CUT, FIELDS = range(7)
"""c(hw); c(h); how many words follow h with count 1, 2, and 3 or more; and c(h)'s cut-off part."""
TOO_SHORT = -1
"""The COUNT of an n-gram that would begin before its sentence does."""


@dataclass(frozen=True)
class DevCounts:
    """What the training counts say about each token of a held-out text.

    That fixes the text's probability under any parameters, so a trial needs no model.
    """

    order: int
    vocabulary_size: int
    parts: list[np.ndarray]
    """float32, by token, order (from 0) and field."""
    resources: Resources

    def sum(self, function: Callable[..., np.ndarray], *arguments: object) -> np.ndarray:
        """Add up `function(part, *arguments)`, on all cores."""
        sums = self.resources.map(lambda part: function(part, *arguments), self.parts)
        return np.sum(list(sums), axis=0)


class Tunable(ABC):
    @classmethod
    @abstractmethod
    def tuned(cls, dev: DevCounts, counts_of_counts: CountsOfCounts) -> Self:
        """The method with the parameters that make the dev text likeliest."""
