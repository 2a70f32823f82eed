"""Draws sentences from a model, in proportion or reshaped by temperature, top-k and top-p."""

import math
import os
from dataclasses import dataclass

import numpy as np

from ngramdb.errors import OptionError
from ngramdb.models import following
from ngramdb.models.index import Index
from ngramdb.models.trie import LN_10
from ngramdb.text.special import BOS, EOS, UNK

SHORT_LIST = 300
"""Up to this many top words come from the runs; more, from the whole distribution."""
MOST_WORDS = 10**7


def top_words(
    index: Index, context: np.ndarray, limit: int, first_word: int = UNK
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest ids from `first_word` up, best first, and their log10 probabilities."""
    if limit <= SHORT_LIST:
        return following.top_words(index.address, context, limit, first_word)
    log_probs = following.log_distribution(index.address, context)
    return best_of(log_probs, np.arange(first_word, len(log_probs)), limit)


def best_of(log_probs: np.ndarray, ids: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    scores = log_probs[ids]
    least = np.partition(scores, -limit)[-limit] if limit < len(ids) else -np.inf
    ids = ids[(scores >= least) & (scores > -np.inf)]
    ids = ids[np.argsort(-log_probs[ids], kind="stable")[:limit]]
    return ids, log_probs[ids]


@dataclass
class Sampler:
    """Temperature applies first, then top-k, then top-p."""

    index: Index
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
                address = self.index.address
                length = following.extend(address, ids, length, self._first_word, self._state)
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
            ids, log_probs = top_words(self.index, context, self.top_k, self._first_word)
        else:
            log_probs = following.log_distribution(self.index.address, context)[self._first_word :]
            ids = np.arange(self._first_word, self.index.word_count)
        if (best := log_probs.max(initial=-np.inf)) == -np.inf:
            return None
        weights = np.exp((log_probs - best) * (LN_10 / self.temperature))
        if self.top_p is not None and self.top_p < 1:
            kept = _nucleus(weights, self.top_p)
            ids, weights = ids[kept], weights[kept]
        totals = np.cumsum(weights)
        return int(ids[totals.searchsorted(following.uniform(self._state) * totals[-1], "right")])


def _nucleus(weights: np.ndarray, share: float) -> np.ndarray:
    """The fewest of the heaviest entries that hold this share of the weight."""
    total = weights.sum()
    # Entries below this bound cannot add up to the rest, so they need no sorting.
    heavy = np.flatnonzero(weights >= (1 - share) * total / len(weights))
    heavy = heavy[np.argsort(-weights[heavy], kind="stable")]
    return heavy[: np.cumsum(weights[heavy]).searchsorted(share * total) + 1]
