"""Gives each context the backoff weight that makes its distribution sum to 1."""

from dataclasses import replace

import numpy as np

from ngramdb.counts.runs import run_sums, suffix_values
from ngramdb.models.interface import LN_10
from ngramdb.models.levels import Level, link_levels
from ngramdb.text.special import BOS

LEAST_MASS = 1e-7
"""A smaller remainder of float32 probabilities is only their rounding."""
SUM_TOLERANCE = 1e-6


def probabilities(log10s: np.ndarray) -> np.ndarray:
    scaled = np.multiply(log10s, LN_10, dtype=np.float64)
    return np.exp(scaled, out=scaled)


def logarithms(probs: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log10(probs, out=np.empty(probs.shape, np.float32), casting="same_kind")


def normalise_unigrams(probs: np.ndarray) -> np.ndarray:
    """Log10 probabilities. Some tools give `<s>` a share, but it is never predicted."""
    probs[BOS] = 0
    return logarithms(probs / probs.sum())


def normalise(levels: list[Level], unigram_log_probs: np.ndarray) -> list[Level]:
    """The weight is what a context leaves over, divided by what its parent gives other words."""
    levels, links = link_levels(levels, 0.0)
    levels[1:] = [replace(level, parents=p) for level, p in zip(levels[1:], links, strict=True)]
    for depth, level in enumerate(levels, 1):
        level.log_probs[level.words == BOS] = -np.inf
        count = len(level.log_backoffs)
        contexts = np.repeat(np.arange(count), np.diff(level.starts))
        lower = _lower_log_probs(levels[:depth], unigram_log_probs, contexts, level.words)
        listed, lower_listed = (
            run_sums(probabilities(log_probs), contexts, count)
            for log_probs in (level.log_probs, lower)
        )
        # No weight helps if the followers take more than all, or leave no word to back off to.
        is_stuck = (listed > 1) | ((lower_listed > 1 - SUM_TOLERANCE) & (listed > 0))
        is_stuck &= abs(listed - 1) > SUM_TOLERANCE
        if is_stuck.any():
            level.log_probs[:] -= logarithms(np.where(is_stuck, listed, 1))[contexts]
            listed[is_stuck] = 1
        left, lower_left = (np.maximum(1 - mass, LEAST_MASS) for mass in (listed, lower_listed))
        level.log_backoffs[:] = logarithms(left / lower_left)
    return levels


def _lower_log_probs(
    levels: list[Level], unigrams: np.ndarray, contexts: np.ndarray, words: np.ndarray
) -> np.ndarray:
    """The log10 probability of each word after the parent of its context in the last level."""
    if (parents := levels[-1].parents) is None:
        return unigrams[words]
    lower = levels[-2]
    suffixes = lower.starts, lower.words, lower.log_probs
    log_probs = suffix_values(words, contexts, parents, suffixes, len(unigrams))
    if len(absent := np.flatnonzero(np.isnan(log_probs))):
        contexts, words = parents[contexts[absent]], words[absent]
        log_probs[absent] = lower.log_backoffs[contexts]
        log_probs[absent] += _lower_log_probs(levels[:-1], unigrams, contexts, words)
    return log_probs
