"""The interface of the `kenlm` package, over any model: `from ngramdb import kenlm`.

As there, text is split at ASCII white space and is not tokenized further, a call scores one
sentence even if that is empty or has line ends, and `<s>` and `</s>` in it are ordinary words.
"""

import os
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, total_ordering
from typing import NamedTuple

import ngramdb
from ngramdb.errors import InputError, StoreError
from ngramdb.files.inputs import read_chunks
from ngramdb.model import load
from ngramdb.models.interface import BackoffModel, BackoffRule
from ngramdb.models.states import STATE_BYTES
from ngramdb.runtime.paths import AnyPath, lasting_folder, user_path
from ngramdb.storage.records import DEFAULT_MODEL
from ngramdb.text.special import BOS, UNK
from ngramdb.text.tokenizers import Tokenizer

DECODER_EXTENSIONS = (".arpa", ".bin", ".binary")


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


class LoadMethod:
    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain:
    ALL, EXPENSIVE, NONE = range(3)


@dataclass
class Config:
    """None of it has an effect: a model is always mapped lazily, and in silence."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class LoadError(StoreError, OSError):
    """Programs for `kenlm` expect an OSError."""


class Model:
    def __init__(
        self, path: AnyPath | bytes, config: Config | str | None = None, model: str = DEFAULT_MODEL
    ) -> None:
        """`path` is a model file, or a store that has the `model`, which may come second."""
        try:
            if not user_path(path := os.fsdecode(path)).is_dir():
                self._use(load(path))
                return
            with ngramdb.open(path) as store:
                self._use(store.model(config if isinstance(config, str) else model))
        except (InputError, StoreError) as error:
            raise LoadError(*error.args) from error

    def _use(self, model: "ngramdb.Model") -> None:
        self._model, self.order = model, model.order
        model.tokenizer = Tokenizer("verbatim")
        self._step, self._id_of = model.layout.step, model.layout.words.id_of

    def __getstate__(self) -> "ngramdb.Model":
        return self._model

    __setstate__ = _use

    def __repr__(self) -> str:
        return f"<Model {self._model.name!r} from {str(self._model.path)!r}>"

    @cached_property
    def path(self) -> bytes:
        """A file for decoders to copy. They know it by its extension, so ours is exported."""
        if self._model.path.suffix in DECODER_EXTENSIONS:
            return os.fsencode(self._model.path)
        path, layout = lasting_folder(None) / "model.bin", self._model.layout
        if isinstance(layout, BackoffModel):
            self._model.export(path, format="kenlm" if layout.rule == BackoffRule() else "ngramdb")
        else:
            with path.open("wb") as file:
                file.writelines(read_chunks(self._model.path))
        return os.fsencode(path)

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
