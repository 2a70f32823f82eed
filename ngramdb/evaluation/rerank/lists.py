"""N-best lists as flat arrays, and the rule that picks a candidate from each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramdb.evaluation.rerank.items import Item
from ngramdb.evaluation.rerank.word_errors import NO_REFERENCE, words_and_errors
from ngramdb.models.interface import LN_10
from ngramdb.models.scores import LOG10_PROB, TOKENS
from ngramdb.models.text_model import TextModel
from ngramdb.text import buffers
from ngramdb.text.special import BOS, EOS, SPECIAL_WORDS

LEAST_LOG10_PROB = -1e7
"""Stands for a probability of 0, which a weight of 0 could not multiply."""


class Weights(NamedTuple):
    weight: float
    word_bonus: float


class Lists(NamedTuple):
    sizes: np.ndarray
    """For each item, like `reference_words`. The others have a value for each candidate."""
    reference_words: np.ndarray
    scores: np.ndarray
    log10_probs: np.ndarray
    words: np.ndarray
    errors: np.ndarray

    @classmethod
    def measured(cls, model: TextModel, items: Sequence[Item]) -> "Lists":
        sizes = np.array([len(item.candidates) for item in items])
        candidates = [text for item in items for text in item.candidates]
        texts = buffers.from_words(candidates + [item.reference or "" for item in items])
        count = len(candidates)
        if any(item.token_lists for item in items):
            totals = model.totals(
                [t for item in items for t in item.token_lists or item.candidates]
            )
        else:
            totals = model.totals(texts[:count])
        # An empty text scores 0, which would beat every sentence. It is one that ends at once.
        empty = model.log10_prob(SPECIAL_WORDS[EOS], [SPECIAL_WORDS[BOS]])
        references = np.arange(count, len(texts))
        references[[item.reference is None for item in items]] = NO_REFERENCE
        words, errors = words_and_errors(texts, references.repeat(sizes))
        scores = [score for item in items for score in item.scores or [0] * len(item.candidates)]
        log10_probs = np.where(totals[TOKENS], totals[LOG10_PROB], empty)
        return cls(
            sizes, words[count:], np.array(scores, float), log10_probs, words[:count], errors
        )

    @classmethod
    def joined(cls, parts: Sequence["Lists"]) -> "Lists":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def bounds(self) -> np.ndarray:
        return np.append(0, self.sizes.cumsum())

    @property
    def ln_probs(self) -> np.ndarray:
        return np.asarray(LN_10 * np.maximum(self.log10_probs, LEAST_LOG10_PROB))

    def totals(self, weights: Weights) -> Any:
        return self.scores + weights.weight * self.ln_probs + weights.word_bonus * self.words

    def chosen(self, weights: Weights) -> np.ndarray:
        """The place of each item's best among all the candidates. The first wins a tie."""
        totals, starts = self.totals(weights), self.bounds[:-1]
        highest = np.flatnonzero(totals == np.maximum.reduceat(totals, starts).repeat(self.sizes))
        return np.asarray(highest[highest.searchsorted(starts)])

    def errors_with(self, weights: Weights) -> int:
        return int(self.errors[self.chosen(weights)].sum())
