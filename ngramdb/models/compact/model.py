"""The compact layout behind the model interface."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from ngramdb.models.compact import descent, layout, rows, sampler
from ngramdb.models.compact.codebook import plain_values, ranked_words
from ngramdb.models.interface import ABSENT, BackoffModel, BackoffRule, Rows
from ngramdb.models.states import State
from ngramdb.models.words import Stream, Words
from ngramdb.runtime.kernels import Address, entry_point
from ngramdb.text.special import WordId

BLOCK_ROWS = 2**17


class CompactModel(BackoffModel):
    """Only its codebooks and the table that finds its words are in the process's own memory."""

    def __init__(self, body: np.ndarray) -> None:
        self._body = body
        trailer = body[-8 * layout.TRAILER_FIELDS :].view(np.int64)
        self.order = int(trailer[layout.ORDER])
        size = layout.LEVEL_FIELDS * self.order
        tables = body[-8 * (layout.TRAILER_FIELDS + size) : -trailer.nbytes].view(np.int64)
        self._fields = np.concatenate([trailer, tables])
        self._address: Address = self._fields.ctypes.data
        levels = self._fields[layout.TRAILER_FIELDS :].reshape(self.order, -1)
        self._counts: list[int] = levels[:, layout.NODES].tolist()
        *self._first_slots, self.slot_count = accumulate(self._counts, initial=ABSENT + 1)
        unseen_backoff = float(trailer.view(np.float64)[layout.UNSEEN_BACKOFF])
        self.rule = BackoffRule(unseen_backoff, bool(trailer[layout.SKIPS]))
        self.words = Words.of_lines(body[trailer[layout.LETTERS] :][: trailer[layout.LETTER_COUNT]])

        distinct = self._log10s(levels[0], layout.VALUES, layout.VALUE_COUNT)
        self._codebooks = [array for level in levels for array in self._open_level(level)]
        codes = rows.unigram_codes(self._address)
        self._unigrams, self._ranked = distinct.take(codes), ranked_words(codes)
        self._ranks = np.empty_like(self._ranked)
        self._ranks[self._ranked] = np.arange(len(codes))
        self._fields[layout.RANKS] = self._ranks.ctypes.data
        self._fields[layout.RANKED] = self._ranked.ctypes.data

    def score(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        return descent.score_stream(self._address, stream.ids, stream.history)

    def step(self, before: State, word: WordId, after: State) -> tuple[float, int]:
        return self._step(self._address, before, word, after)

    def distribution(self, context: np.ndarray) -> np.ndarray:
        context = context[max(len(context) - self.order + 1, 0) :]
        return rows.distribution(self._address, context, self._unigrams)

    def short_scorer(self) -> Callable[[bytes, bool, bool], float]:
        addresses = self._address, self.words.address
        return partial(entry_point(descent.score_short, *addresses, b"", True, True), *addresses)

    def draw(self, ids: np.ndarray, length: int, first_word: WordId, seed: np.ndarray) -> int:
        if self.rule.skips_lower_orders:
            return length
        return sampler.draw(self._address, self._unigram_sums, ids, length, first_word, seed)

    def blocks(self, order: int) -> list[int]:
        return list(range(len(self._cuts[order - 1]) - 1))

    def ngrams(self, order: int, block: int) -> Rows:
        spans = [self._cuts[order - 1][block : block + 2]]
        for depth in range(order - 1, 0, -1):
            first, end = spans[0]
            spans.insert(0, [self._context_of(depth, first), self._context_of(depth, end - 1) + 1])
        paths = np.arange(*spans[0])[:, None]
        words, log_probs = paths.astype(np.uint32), self._unigrams[paths[:, 0]]
        for first, end in spans[1:]:
            words, paths, probs = rows.expand(self._address, words, paths, first, end)
            with np.errstate(divide="ignore"):
                log_probs = np.log10(probs).astype(np.float32)
        return Rows(words, log_probs, self._first_slots[order - 1] + paths[:, -1])

    def log_backoffs(self, contexts: np.ndarray) -> np.ndarray:
        if contexts.shape[1] >= self.order:
            return np.full(len(contexts), self.rule.unseen_backoff or -0.0, np.float32)
        return descent.find_log_backoffs(self._address, contexts.shape[1], self._nodes(contexts))

    def slots(self, ngrams: np.ndarray) -> np.ndarray:
        if ngrams.shape[1] > self.order:
            return np.full(len(ngrams), ABSENT, np.int64)
        nodes, first = self._nodes(ngrams), self._first_slots[ngrams.shape[1] - 1]
        return np.where(nodes == layout.NO_NODE, ABSENT, first + nodes)

    @cached_property
    def _step(self) -> Callable[[Address, State, WordId, State], tuple[float, int]]:
        return entry_point(descent.step, self._address, State(), 0, State())

    @cached_property
    def _unigram_sums(self) -> np.ndarray:
        return np.cumsum(plain_values(self._unigrams))

    @cached_property
    def _cuts(self) -> list[list[int]]:
        """For each order, the first node of each block, and the end.

        A block also ends where that of its contexts does, so that those are few too.
        """
        cuts = [[0, self._counts[0]]]
        for depth, count in enumerate(self._counts[1:], start=1):
            contexts = {self._context_of(depth, node) for node in range(0, count, BLOCK_ROWS)}
            contexts.update(cuts[-1], range(0, self._counts[depth - 1], BLOCK_ROWS))
            cuts.append(sorted({rows.first_follower(self._address, depth, c) for c in contexts}))
        return cuts

    def _context_of(self, depth: int, node: int) -> int:
        first = partial(rows.first_follower, self._address, depth)
        return bisect_right(range(self._counts[depth - 1]), node, key=first) - 1

    def _nodes(self, ngrams: np.ndarray) -> np.ndarray:
        return descent.find_nodes(self._address, np.ascontiguousarray(ngrams, np.uint32))

    def _open_level(self, level: np.ndarray) -> list[np.ndarray]:
        """Make its places absolute, and return what must live as long as they are used."""
        values = self._log10s(level, layout.VALUES, layout.VALUE_COUNT)
        backoffs = self._log10s(level, layout.BACKOFFS, layout.BACKOFF_COUNT)
        is_added = np.arange(len(values)) >= level[layout.FIRST_ADDED]
        pairs = [
            np.column_stack([plain_values(values), is_added]),
            np.column_stack([backoffs, plain_values(backoffs)]),
        ]
        level[[layout.VALUES, layout.BACKOFFS]] = [array.ctypes.data for array in pairs]
        places = [layout.DIRECTORY, layout.PAGES]
        level[places] = 8 * (level[places] + self._body.ctypes.data)
        return pairs

    def _log10s(self, level: np.ndarray, place: int, count: int) -> np.ndarray:
        return np.frombuffer(self._body, np.float32, level[count], level[place])
