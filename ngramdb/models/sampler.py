"""Draws sentences from a model, in proportion or reshaped by temperature, top-k and top-p."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngramdb.errors import OptionError
from ngramdb.models.interface import LN_10, LanguageModel
from ngramdb.runtime.kernels import kernel
from ngramdb.text.special import BOS, EOS, UNK

MOST_WORDS = 10**7


@kernel
def uniform(seed: Any) -> float:
    """The next number in [0, 1) from SplitMix64, whose state is one word."""
    seed[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (seed[0] ^ seed[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float((mixed ^ mixed >> np.uint64(31)) >> np.uint64(11)) / 2.0**53


@dataclass
class Sampler:
    """Temperature applies first, then top-k, then top-p."""

    model: LanguageModel
    seed: int | None = None
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    max_words: int = 100
    allow_unk: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise OptionError(f"`--temperature` must be 0 or more, not {self.temperature}.")
        if self.top_k is not None and self.top_k < 1:
            raise OptionError(f"`--top-k` must be at least 1, not {self.top_k}.")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise OptionError(f"`--top-p` must be above 0 and at most 1, not {self.top_p}.")
        if not 1 <= self.max_words <= MOST_WORDS:
            raise OptionError(
                f"`--max-words` must be from 1 to {MOST_WORDS}, not {self.max_words}."
            )
        if self.temperature == 0:
            self.temperature, self.top_k = 1.0, 1
        self._first_word = UNK if self.allow_unk else BOS
        self._reshapes = (self.temperature, self.top_k, self.top_p or 1) != (1, None, 1)
        seed = int.from_bytes(os.urandom(8)) if self.seed is None else self.seed
        self._state = np.array([seed % 2**64], np.uint64)

    def continue_from(self, context: np.ndarray) -> np.ndarray:
        """The ids of the words that follow, up to the end of the sentence."""
        ids = np.empty(len(context) + self.max_words, np.uint32)
        ids[: len(context)] = context
        length = len(context)
        while True:
            if not self._reshapes:
                length = self.model.draw(ids, length, self._first_word, self._state)
            if length == len(ids) or ids[length - 1] == EOS:
                break
            word = self._draw(ids[:length])
            if word is None and length == len(context):
                raise OptionError(
                    "No word can follow this prompt under this model. "
                    "Try another prompt, a smoothed model, or `--allow-unk`."
                )
            ids[length] = EOS if word is None else word
            length += 1
        return ids[len(context) : length - (ids[length - 1] == EOS)]

    def _draw(self, context: np.ndarray) -> int | None:
        if self.top_k:
            ids, log_probs = self.model.top_words(context, self.top_k, self._first_word)
        else:
            log_probs = self.model.distribution(context)[self._first_word :]
            ids = np.arange(self._first_word, len(self.model.words))
        if (best := log_probs.max(initial=-np.inf)) == -np.inf:
            return None
        weights = np.exp((log_probs - best) * (LN_10 / self.temperature))
        if self.top_p is not None and self.top_p < 1:
            kept = _nucleus(weights, self.top_p)
            ids, weights = ids[kept], weights[kept]
        totals = np.cumsum(weights)
        return int(ids[totals.searchsorted(uniform(self._state) * totals[-1], "right")])


def _nucleus(weights: np.ndarray, share: float) -> np.ndarray:
    """The fewest of the heaviest entries that hold this share of the weight."""
    total = weights.sum()
    # Entries below this bound cannot add up to the rest, so they need no sorting.
    heavy = np.flatnonzero(weights >= (1 - share) * total / len(weights))
    heavy = heavy[np.argsort(-weights[heavy], kind="stable")]
    return heavy[: np.cumsum(weights[heavy]).searchsorted(share * total) + 1]
