"""What anything that gives probabilities must do. All else reaches a model through this.

Words are ids of the model's `words`, and every probability and weight is a log10.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngramdb.models.states import STATE_BYTES, State
from ngramdb.models.words import Stream, Words
from ngramdb.text.special import WordId

LN_10 = float(np.log(10))
SHORT_BYTES = 2000
"""The longest text that a `short_scorer` takes."""
SHORT_TOKENS = 2 * SHORT_BYTES
ABSENT = 0
"""The slot of an n-gram that a model does not list."""


class LanguageModel(ABC):
    """Safe to share between threads."""

    order: int
    words: Words
    remembers = False
    """Whether all of a document so far can bear on a word, and not only its sentence's last few."""
    is_nested = False
    """Whether the context and the suffix of each n-gram are known to be n-grams too."""

    @abstractmethod
    def score(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """Each token's probability, and the order of the n-gram that gave it, as float64 and int8.

        No document bears on another. A token that is only context gets 0.
        """

    @abstractmethod
    def step(self, before: State, word: WordId, after: State) -> tuple[float, int]:
        """`score` for one word, without allocating. It overwrites `after`, which may be `before`.

        As in KenLM, `<s>` is a word here. Unless the model gives it a probability, that is 1.
        """

    @abstractmethod
    def distribution(self, context: np.ndarray) -> np.ndarray:
        """The probability of each word after some uint32 ids."""

    def new_state(self) -> State:
        """With no words before."""
        return State(STATE_BYTES)

    def tail(self, ids: np.ndarray) -> np.ndarray:
        """The end of a document so far, which scores what follows as the whole would."""
        return ids[max(len(ids) - self.order + 1, 0) :]

    # The rest follows from the above. A layout overrides what it can do faster.

    def short_scorer(self) -> Callable[[bytes, bool, bool], float]:
        """A function of verbatim text, `bos` and `eos` that gives the total."""
        return lambda *text: float(self.score(self.words.encode_one(*text))[0].sum())

    def log_probs(self, ngrams: np.ndarray) -> np.ndarray:
        """The probability of each row's last word after the others."""
        stream = Stream.of_rows(ngrams)
        return self.score(stream)[0][stream.bounds[1:] - 1]

    def top_words(
        self, context: np.ndarray, limit: int, first_word: WordId
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest ids from `first_word` up, and their probabilities. Ties go by id."""
        return best_of(self.distribution(context), np.arange(first_word, len(self.words)), limit)

    def draw(self, ids: np.ndarray, length: int, first_word: WordId, seed: np.ndarray) -> int:
        """Add sampled words to the first `length` ids, up to EOS, and return the new length.

        It may stop at any point: the sampler then draws a word from the `distribution`.
        """
        return length


def best_of(log_probs: np.ndarray, ids: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    scores = log_probs[ids]
    least = np.partition(scores, -limit)[-limit] if limit < len(ids) else -np.inf
    ids = ids[(scores >= least) & (scores > -np.inf)]
    ids = ids[np.argsort(-log_probs[ids], kind="stable")[:limit]]
    return ids, log_probs[ids]


@dataclass(frozen=True)
class BackoffRule:
    """What a model does where its tables have no entry."""

    unseen_backoff: float = 0.0
    """The backoff weight of a context that was never seen."""
    skips_lower_orders: bool = False
    """Back off straight to the uniform distribution."""


class Rows(NamedTuple):
    """N-grams of one order. Those of a context are adjacent; otherwise they are in no order."""

    words: np.ndarray
    """uint32 ids, a row for each n-gram, w1 first."""
    log_probs: np.ndarray
    """float32."""
    slots: np.ndarray
    """A number for each n-gram, unique in the model and below its `slot_count`."""


class Links(NamedTuple):
    """The `Rows` of an order above 1, by context, and what ties them to the order below."""

    contexts: np.ndarray
    """Contiguous uint32 ids, a row for each context that has followers."""
    log_backoffs: np.ndarray
    starts: np.ndarray
    """The first n-gram of each context, and the end."""
    log_probs: np.ndarray
    slots: np.ndarray
    suffix_log_probs: np.ndarray
    """float32, backed off if the suffix is absent."""
    suffix_slots: np.ndarray


class BackoffModel(LanguageModel):
    """A model that is a list of n-grams, and so can be exported, mixed and pruned."""

    rule: BackoffRule
    slot_count: int

    @abstractmethod
    def blocks(self, order: int) -> list[int]:
        """The parts, each small enough for memory, that hold every n-gram of an order once."""

    @abstractmethod
    def ngrams(self, order: int, block: int) -> Rows: ...

    @abstractmethod
    def log_backoffs(self, contexts: np.ndarray) -> np.ndarray:
        """The float32 backoff weight of each row; -0.0 if it costs nothing and has no followers."""

    @abstractmethod
    def slots(self, ngrams: np.ndarray) -> np.ndarray:
        """The slot of each row, or ABSENT."""

    def links(self, order: int, block: int) -> Links:
        words, log_probs, slots = self.ngrams(order, block)
        is_first = np.ones(len(words), bool)
        is_first[1:] = (words[1:, :-1] != words[:-1, :-1]).any(axis=1)
        contexts, starts = words[is_first, :-1].copy(), np.flatnonzero(np.append(is_first, True))
        suffixes = self.log_probs(words[:, 1:]).astype(np.float32), self.slots(words[:, 1:])
        return Links(contexts, self.log_backoffs(contexts), starts, log_probs, slots, *suffixes)
