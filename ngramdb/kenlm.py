"""The interface of the `kenlm` package, over any model: `from ngramdb import kenlm`.

As there, text is split at ASCII white space and is not tokenized further, a call scores one
sentence even if that is empty or has line ends, and `<s>` and `</s>` in it are ordinary words.
"""

import os
from collections.abc import Iterator
from copy import deepcopy
from functools import total_ordering
from pathlib import Path
from typing import NamedTuple

import ngramdb
from ngramdb.model import load
from ngramdb.models.interface import STATE_BYTES
from ngramdb.runtime.paths import user_path
from ngramdb.storage.records import DEFAULT_MODEL
from ngramdb.text.special import BOS, UNK
from ngramdb.text.tokenizers import Tokenizer


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


@total_ordering
class State:
    """The last words, as far back as they can matter. Equal states score any ending alike."""

    __slots__ = ("_cells",)

    def __init__(self) -> None:
        self._cells = bytearray(STATE_BYTES)

    def __copy__(self) -> "State":
        return deepcopy(self)

    def __eq__(self, other: object) -> bool:
        return self._cells == other._cells if isinstance(other, State) else NotImplemented

    def __lt__(self, other: "State") -> bool:
        return self._cells[::-1] < other._cells[::-1]

    def __hash__(self) -> int:
        return hash(bytes(self._cells))


class Model:
    def __init__(self, path: str | bytes | os.PathLike[str], model: str = DEFAULT_MODEL) -> None:
        """`path` is a model file, or a store that has the `model`."""
        if Path(name := os.fsdecode(path)).is_file():
            self._model = load(name)
        else:
            with ngramdb.open(name) as store:
                self._model = store.model(model)
        self._model.tokenizer = Tokenizer("verbatim")
        self._step, self._id_of = self._model.layout.step, self._model.layout.words.id_of
        self.path = os.fsencode(user_path(name).resolve())
        self.order = self._model.order

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return Model, (self.path, self._model.name)

    def __repr__(self) -> str:
        return f"<Model {self._model.name!r} from {os.fsdecode(self.path)!r}>"

    def __contains__(self, word: str | bytes) -> bool:
        return self._id_of(_as_bytes(word)) != UNK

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
        self._step(self._model.layout.new_state(), BOS, state._cells)

    def NullContextWrite(self, state: State) -> None:
        state._cells = self._model.layout.new_state()

    def BaseScore(self, in_state: State, word: str | bytes, out_state: State) -> float:
        """The log10 probability of a word. `out_state` becomes the state after it."""
        return self._step(in_state._cells, self._id_of(_as_bytes(word)), out_state._cells)[0]

    def BaseFullScore(
        self, in_state: State, word: str | bytes, out_state: State
    ) -> FullScoreReturn:
        return FullScoreReturn(*self._advance(in_state, word, out_state))

    def _advance(self, before: State, word: str | bytes, after: State) -> tuple[float, int, bool]:
        word_id = self._id_of(_as_bytes(word))
        return *self._step(before._cells, word_id, after._cells), word_id == UNK


LanguageModel = Model


def _as_bytes(text: str | bytes) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"Expected str or bytes, not {type(text).__name__}.")
    return text.encode() if isinstance(text, str) else text


def _is_one_plain_sentence(text: str) -> bool:
    """Whether the text rules of a store and those of kenlm agree on it."""
    line = text.rstrip("\n")
    return line.isprintable() and "s>" not in line and bool(line.strip(" "))
