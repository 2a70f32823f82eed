"""The trie behind the model interface."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ngramdb.counts.partitions import as_key, groups
from ngramdb.models.interface import ABSENT, BackoffModel, BackoffRule, Links, Rows
from ngramdb.models.states import State
from ngramdb.models.trie import chain, descent, layout, rows
from ngramdb.models.words import Stream, Words
from ngramdb.runtime.kernels import Address, Kernel, entry_point
from ngramdb.storage.records import Key
from ngramdb.text.special import WordId

SHORT_LIST = 300
"""Up to this many top words come from the runs; more, from the whole distribution."""


class Trie(BackoffModel):
    def __init__(self, body: np.ndarray) -> None:
        self._body = body
        trailer = body[-8 * layout.TRAILER_FIELDS :].view(np.int64)
        fields = self._fields = trailer.tolist()
        self.address: Address = trailer.ctypes.data
        self.order = fields[layout.ORDER]
        ends = self._section(layout.WORD_ENDS, fields[layout.WORD_COUNT] + 1, np.int64)
        self.words = Words(
            self._section(layout.WORD_SLOTS, 2 * fields[layout.WORD_SLOT_COUNT], np.uint64),
            ends,
            self._section(layout.WORD_LETTERS, ends[-1], np.uint8),
        )
        unseen_backoff = float(trailer.view(np.float64)[layout.UNSEEN_BACKOFF])
        self.rule = BackoffRule(unseen_backoff, fields[layout.UNIFORM] != 0)
        self.slot_count = len(body) // layout.FOLLOWER_BYTES

    def score(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        return descent.score_stream(self.address, self.is_nested, stream.ids, stream.history)

    def step(self, before: State, word: WordId, after: State) -> tuple[float, int]:
        return self._step(self.address, before, word, after)

    def distribution(self, context: np.ndarray) -> np.ndarray:
        return chain.distribution(self.address, context)

    def short_scorer(self) -> Callable[[bytes, bool, bool], float]:
        given = self.address, self.is_nested, self.words.address
        return partial(entry_point(descent.score_short, *given, b"", True, True), *given)

    def log_probs(self, ngrams: np.ndarray) -> np.ndarray:
        return self._fill(descent.find_log_probs, ngrams, np.empty(len(ngrams)))

    def top_words(
        self, context: np.ndarray, limit: int, first_word: WordId
    ) -> tuple[np.ndarray, np.ndarray]:
        if limit > SHORT_LIST:
            return super().top_words(context, limit, first_word)
        return chain.top_words(self.address, context, limit, first_word)

    def draw(self, ids: np.ndarray, length: int, first_word: WordId, seed: np.ndarray) -> int:
        return chain.draw(self.address, ids, length, first_word, seed)

    def blocks(self, order: int) -> list[int]:
        return [group.start for group in groups(self._keys, order)] if order > 1 else [0]

    def ngrams(self, order: int, block: int) -> Rows:
        if order == 1:
            words = np.arange(len(self.words), dtype=np.uint32)[:, None]
            return Rows(words, self.log_probs(words).astype(np.float32), self.slots(words))
        return rows.block_rows(self.address, block, self._words_of(block), order)

    def links(self, order: int, block: int) -> Links:
        if order > 2:
            found = rows.block_links(self.address, block, self._words_of(block), order)
            if (found.suffix_slots != ABSENT).all():
                return found
        return super().links(order, block)

    def log_backoffs(self, contexts: np.ndarray) -> np.ndarray:
        unseen = np.full(len(contexts), self.rule.unseen_backoff or -0.0, np.float32)
        is_short = contexts.shape[1] < self.order
        return self._fill(descent.find_log_backoffs, contexts, unseen) if is_short else unseen

    def slots(self, ngrams: np.ndarray) -> np.ndarray:
        if ngrams.shape[1] == 1:
            first = self._fields[layout.UNIGRAMS] // layout.FOLLOWER_BYTES
            return first + ngrams[:, 0].astype(np.int64)
        return self._fill(descent.find_slots, ngrams, np.full(len(ngrams), ABSENT, np.int64))

    @cached_property
    def _keys(self) -> list[Key]:
        """The first of each block."""
        count, fields = self._fields[layout.BLOCK_COUNT], self._fields
        cells = self._body[fields[layout.BLOCK_KEYS] : fields[layout.BLOCK_LEVELS]].view(np.uint32)
        pairs, further = (
            part.reshape(count, len(part) // (count or 1)) for part in np.split(cells, [2 * count])
        )
        return list(map(as_key, np.hstack([pairs[:, ::-1], further]).tolist()))

    @cached_property
    def _step(self) -> Callable[[Address, State, WordId, State], tuple[float, int]]:
        return entry_point(chain.step, self.address, State(), 0, State())

    def _words_of(self, block: int) -> range:
        return layout.words_between(*[*self._keys[block : block + 2], [len(self.words)]][:2])

    def _fill(self, find: Kernel, words: np.ndarray, values: np.ndarray) -> np.ndarray:
        find(self.address, np.ascontiguousarray(words, np.uint32), values)
        return values

    def _section(self, name: int, length: int, dtype: type) -> np.ndarray:
        return np.frombuffer(self._body, dtype, length, self._fields[name])
