"""The interface of the `kenlm` package, over a store's model: `from ngramdb import kenlm`.

As there, text is split at ASCII white space and is not tokenized further, a call scores one
sentence even if that is empty or has line ends, and `<s>` and `</s>` in it are ordinary words.
"""

import os
from collections.abc import Iterator
from functools import total_ordering
from typing import Any, NamedTuple

import numpy as np

from ngramdb.models import scoring, trie
from ngramdb.runtime.kernels import inline, kernel
from ngramdb.storage.records import DEFAULT_MODEL
from ngramdb.store import open as open_store
from ngramdb.text.special import BOS, UNK
from ngramdb.text.tokenizers import Tokenizer

ID_BYTES = 4


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


@total_ordering
class State:
    """The last words, as far back as they can matter. Equal states score any ending alike."""

    __slots__ = ("_ids",)

    def __init__(self) -> None:
        self._ids = b""

    def __eq__(self, other: object) -> bool:
        return self._ids == other._ids if isinstance(other, State) else NotImplemented

    def __lt__(self, other: "State") -> bool:
        return (len(self._ids), self._ids) < (len(other._ids), other._ids)

    def __hash__(self) -> int:
        return hash(self._ids)


class Model:
    def __init__(self, path: str | bytes | os.PathLike[str], model: str = DEFAULT_MODEL) -> None:
        with open_store(os.fsdecode(path)) as store:
            self._model = store.model(model)
        self._model.tokenizer = Tokenizer("verbatim")
        self._address = self._model.index.address
        self.path = os.fsencode(store.path)
        self.order = self._model.order
        self._start = BOS.to_bytes(ID_BYTES, "little") if self.order > 1 else b""

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return Model, (self.path, self._model.name)

    def __repr__(self) -> str:
        return f"<Model {self._model.name!r} from {os.fsdecode(self.path)!r}>"

    def __contains__(self, word: str | bytes) -> bool:
        return bool(scoring.word_id(self._address, _as_bytes(word)) != UNK)

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence."""
        if isinstance(sentence, str) and _is_one_plain_sentence(sentence):
            return self._model.score(sentence, bool(bos), bool(eos))
        return sum((log_prob for log_prob, _, _ in self.full_scores(sentence, bos, eos)), 0.0)

    def perplexity(self, sentence: str | bytes) -> float:
        return float(10 ** (-self.score(sentence) / (len(_as_bytes(sentence).split()) + 1)))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each word: its log10 probability, the length of the match, and whether it is OOV."""
        state = State()
        if bos:
            self.BeginSentenceWrite(state)
        for word in _as_bytes(sentence).split() + ([b"</s>"] if eos else []):
            yield self._advance(state, word, state)

    def BeginSentenceWrite(self, state: State) -> None:
        state._ids = self._start

    def NullContextWrite(self, state: State) -> None:
        state._ids = b""

    def BaseScore(self, in_state: State, word: str | bytes, out_state: State) -> float:
        """The log10 probability of a word. `out_state` becomes the state after it."""
        return self._advance(in_state, word, out_state)[0]

    def BaseFullScore(
        self, in_state: State, word: str | bytes, out_state: State
    ) -> FullScoreReturn:
        return FullScoreReturn(*self._advance(in_state, word, out_state))

    def _advance(self, before: State, word: str | bytes, after: State) -> tuple[float, int, bool]:
        log_prob, matched, word_id, kept = _step(self._address, before._ids, _as_bytes(word))
        ids = before._ids + word_id.to_bytes(ID_BYTES, "little")
        after._ids = ids[len(ids) - ID_BYTES * kept :]
        return log_prob, matched, word_id == UNK


LanguageModel = Model


def _as_bytes(text: str | bytes) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"Expected str or bytes, not {type(text).__name__}.")
    return text.encode() if isinstance(text, str) else text


def _is_one_plain_sentence(text: str) -> bool:
    """Whether the text rules of a store and those of kenlm agree on it."""
    line = text.rstrip("\n")
    return line.isprintable() and "s>" not in line and bool(line.strip(" "))


@inline
def _context(model: int, ids: Any) -> tuple[int, float]:
    """How many of the last words can bear on the next, and the sum of their log10 backoffs."""
    order = trie.field(model, trie.ORDER)
    length = min(len(ids), order - 1)
    if length == 0 or trie.skips_lower_orders(model) or trie.unseen_weight(model, 1) != 0:
        return length, 0.0  # here even a context that was never seen has a cost
    block = trie.find_block(model, ids[-1], ids[-2] if length > 1 else UNK)
    node = trie.first_node(model, block, ids[-1])
    depth, needed, backoff = 1, 0, 0.0
    while node:
        followers = trie.run_of(node, trie.node_cells(depth, order), trie.FIRST_FOLLOWER)[1]
        if followers or trie.log10_at(node) != 0:
            needed, backoff = depth, backoff + trie.log10_at(node)
        if depth == length:
            break
        children, size = trie.child_run(model, block, depth, node)
        depth += 1
        node = trie.find(children, size, trie.node_cells(depth, order), ids[-depth])
    return needed, backoff


@kernel
def _step(model: int, state: bytes, word: bytes) -> tuple[float, int, int, int]:
    """A word's log10 probability, matched order and id, and the length of the state after it."""
    length = len(state) // ID_BYTES
    ids, history = np.empty(length + 1, np.uint32), np.full(length + 1, scoring.UNSCORED, np.int8)
    for at in range(length):
        ids[at] = 0
        for byte in range(ID_BYTES):
            ids[at] |= np.uint32(state[ID_BYTES * at + byte]) << 8 * byte
        if ids[at] >= trie.field(model, trie.WORD_COUNT):
            raise ValueError("The state belongs to another model.")
    ids[length], history[length] = scoring.word_id(model, word), length
    if ids[length] == BOS:  # lmplz gives it a log probability of 0
        return _context(model, ids[:length])[1], 1, BOS, _context(model, ids[length:])[0]
    log_probs, matched = scoring.score_stream(model, ids, history)
    return log_probs[length], matched[length], ids[length], _context(model, ids)[0]
