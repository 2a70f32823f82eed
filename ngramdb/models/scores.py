"""What scoring returns."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ngramdb.models import scoring


class TokenScore(NamedTuple):
    log10_prob: float
    order: int
    """The length of the n-gram that matched."""
    oov: bool


def perplexity_of(log10_prob: Any, tokens: Any) -> Any:
    """Of numbers or arrays. NaN where there are no tokens."""
    with np.errstate(all="ignore"):
        return 10 ** -np.divide(log10_prob, tokens)


@dataclass(frozen=True)
class Evaluation:
    """How well a model predicts a text. Tokens are its words and one `</s>` a sentence."""

    perplexity: float
    perplexity_excluding_oov: float
    log10_prob: float
    bits_per_token: float
    tokens: int
    oov: int
    oov_rate: float
    sentences: int
    zero_prob_tokens: int

    @classmethod
    def from_totals(cls, totals: np.ndarray) -> "Evaluation":
        log10_prob = float(totals[scoring.LOG10_PROB])
        tokens, oov = int(totals[scoring.TOKENS]), int(totals[scoring.OOV])
        known = float(perplexity_of(totals[scoring.KNOWN_LOG10_PROB], tokens - oov))
        return cls(
            perplexity=float(perplexity_of(log10_prob, tokens)),
            perplexity_excluding_oov=known,
            log10_prob=log10_prob,
            bits_per_token=-log10_prob / tokens * math.log2(10),
            tokens=tokens,
            oov=oov,
            oov_rate=oov / tokens,
            sentences=int(totals[scoring.SENTENCES]),
            zero_prob_tokens=int(totals[scoring.ZERO_PROB_TOKENS]),
        )
