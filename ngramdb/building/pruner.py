"""Relative-entropy pruning (Stolcke, "Entropy-based pruning of backoff language models", 1998).

An n-gram's *worth* is the relative entropy between the model and the model without it. Its context
and its suffix are worth at least as much, so that whatever is kept has both, as decoders expect.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from ngramdb.building.backoff_weights import (
    LEAST_MASS,
    normalise,
    normalise_unigrams,
    probabilities,
)
from ngramdb.building.builder import Builder, Entries, Stashed, Table, block_memory
from ngramdb.counts.runs import find_runs
from ngramdb.errors import OptionError
from ngramdb.models.interface import LN_10
from ngramdb.models.levels import Level
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.arrays import scratch_array
from ngramdb.runtime.kernels import kernel
from ngramdb.storage.records import ModelRecord
from ngramdb.text import buffers
from ngramdb.text.special import BOS, EOS
from ngramdb.text.vocabulary import Vocabulary

BIN_SHIFT = 11
"""A histogram's bin is a float32 without this many of its last bits."""
BINS = 2 ** (31 - BIN_SHIFT)
LOG_PROB, WORTH = -2, -1


@dataclass(frozen=True)
class Limits:
    threshold: float | None
    max_ngrams: int | None

    def __post_init__(self) -> None:
        if self.threshold is None and self.max_ngrams is None:
            raise OptionError("Say how far to prune: give `--threshold`, `--max-ngrams` or both.")
        if self.threshold is not None and not 0 <= self.threshold < math.inf:
            raise OptionError(f"`--threshold` must be 0 or more, like 1e-8, not {self.threshold}.")

    def least_worth(self, histogram: np.ndarray, unigrams: int) -> float:
        """The lowest cut that both limits allow, given the worths above order 1."""
        least = math.log1p(self.threshold or 0)
        if self.max_ngrams is None:
            return least
        too_many = np.count_nonzero(np.cumsum(histogram[::-1]) > self.max_ngrams - unigrams)
        return max(least, float(np.uint32(too_many << BIN_SHIFT).view(np.float32)))


class Pruner:
    def __init__(self, model: TextModel, limits: Limits, builder: Builder) -> None:
        self._model, self._layout = model, model.as_backoff("pruned")
        self._limits = limits
        self._builder = builder.holding(*buffers.extent(self._layout.words.spellings))
        if limits.max_ngrams is not None and limits.max_ngrams < model.ngrams[0]:
            raise OptionError(
                f"`--max-ngrams` must be at least {model.ngrams[0]}: every word of {model.name!r} "
                "is kept. For a smaller model, train with `--max-vocab`."
            )
        scratch, slots = builder.scratch, self._layout.slot_count
        self._worths = scratch_array(scratch, slots, np.float32)
        self._joints = scratch_array(scratch, slots, np.float32)
        """The log10 probability of each n-gram as a whole, by slot."""

    def write(self) -> ModelRecord:
        layout = self._layout
        unigrams = layout.ngrams(1, 0)
        self._joints[unigrams.slots] = unigrams.log_probs
        self._joints[unigrams.slots[BOS]] = unigrams.log_probs[EOS]  # one of each a sentence
        candidates, least = self._select(self._weigh())
        unigram_log_probs = normalise_unigrams(probabilities(unigrams.log_probs))

        def make_levels(tables: Iterable[Table]) -> list[Level]:
            levels = [Level.from_sorted(t.columns, t.log10s.copy()) for t in tables]
            return normalise(levels, unigram_log_probs)

        batches = [partial(_kept, stashed, least) for stashed in candidates]
        given = {name: value for name, value in asdict(self._limits).items() if value is not None}
        limits = {name: np.asarray(value).tolist() for name, value in given.items()}  # for JSON
        model = self._model
        builder = self._builder.described(
            "pruned", model.tokenizer, pruned_from=model.name, **limits
        )
        vocabulary = Vocabulary(layout.words.spellings)
        return builder.build(vocabulary, unigram_log_probs, batches, make_levels)

    def _map_blocks(self, task: Callable[[int, int], Any], order: int, verb: str) -> Iterator[Any]:
        blocks, description = self._layout.blocks(order), f"{verb} {order}-grams"
        return self._builder.resources.map(partial(task, order), blocks, description, block_memory)

    def _weigh(self) -> float:
        """Store each n-gram's own worth, and return a cut that the final one cannot be below."""
        histogram = np.zeros(BINS, np.int64)
        for order in range(2, self._layout.order + 1):
            for worths in self._map_blocks(self._weigh_block, order, "Weighing"):
                _tally(histogram, worths)
        return self._limits.least_worth(histogram, len(self._layout.words))

    def _weigh_block(self, order: int, block: int) -> np.ndarray:
        layout = self._layout
        ngrams = layout.ngrams(order, block)
        starts, context_of_row = find_runs(ngrams.words[:, :-1].T)
        contexts = ngrams.words.take(starts[:-1], axis=0)[:, :-1]
        joints = self._joints.take(layout.slots(contexts))
        lower_log_probs = layout.log_probs(ngrams.words[:, 1:])
        probs = map(probabilities, (joints, ngrams.log_probs, lower_log_probs))
        with np.errstate(invalid="ignore"):  # both may be minus infinity
            worths = _relative_entropies(starts, *probs, ngrams.log_probs - lower_log_probs)
        self._worths[ngrams.slots] = worths
        if order < layout.order:
            self._joints[ngrams.slots] = joints.take(context_of_row) + ngrams.log_probs
        return worths

    def _select(self, least: float) -> tuple[list[Stashed], float]:
        """The n-grams that reach a cut, with what they need; and the final cut."""
        histogram, candidates = np.zeros(BINS, np.int64), []
        for order in range(self._layout.order, 1, -1):
            select = partial(self._select_block, least)
            for stashed, worths, needed in self._map_blocks(select, order, "Choosing"):
                candidates.append(stashed)
                _tally(histogram, worths)
                for slots in needed:
                    np.maximum.at(self._worths, slots, worths)
        return candidates, self._limits.least_worth(histogram, len(self._layout.words))

    def _select_block(
        self, least: float, order: int, block: int
    ) -> tuple[Stashed, np.ndarray, list[np.ndarray]]:
        ngrams = self._layout.ngrams(order, block)
        worths = self._worths.take(ngrams.slots)
        chosen = np.flatnonzero(worths >= least)
        words, worths = ngrams.words.take(chosen, axis=0), worths[chosen]
        values = np.stack([ngrams.log_probs[chosen], worths]).view(np.uint32)
        stashed = self._builder.stash(np.vstack([words.T, values]))
        shorter = (words[:, :-1], words[:, 1:]) if order > 2 else ()
        return stashed, worths, [self._layout.slots(part) for part in shorter]


def _kept(stashed: Stashed, least: float) -> Entries:
    cells = np.asarray(stashed())
    cells = cells.compress(cells[WORTH].view(np.float32) >= least, axis=1)
    return Entries(cells[:LOG_PROB], cells[LOG_PROB].view(np.float32), cells[WORTH])


@kernel
def _tally(histogram: Any, worths: Any) -> None:
    for bits in worths.view(np.uint32):
        histogram[bits >> np.uint32(BIN_SHIFT)] += 1


@kernel
def _relative_entropies(starts: Any, joints: Any, probs: Any, lower_probs: Any, gains: Any) -> Any:
    """In nats. Dropping an n-gram changes its own probability, and its context's backoff weight.

    `gains` is the log10 of each probability over its lower one.
    """
    worths = np.empty(len(probs), np.float32)
    for context in range(len(joints)):
        followers = range(np.uint64(starts[context]), np.uint64(starts[context + 1]))
        left = lower_left = 1.0
        for i in followers:
            left, lower_left = left - probs[i], lower_left - lower_probs[i]
        left, lower_left = max(left, LEAST_MASS), max(lower_left, LEAST_MASS)
        backoff, joint = np.log(left / lower_left), joints[context]
        for i in followers:
            new_backoff = np.log((left + probs[i]) / (lower_left + lower_probs[i]))
            loss = LN_10 * gains[i] - new_backoff
            entropy = joint * (probs[i] * loss + left * (backoff - new_backoff))
            worths[i] = min(entropy, 1e30) if entropy > 0 else 0
    return worths
