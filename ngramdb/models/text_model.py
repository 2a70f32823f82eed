"""A model with its tokenizer, which scores, predicts and samples text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, Unpack

import numpy as np

from ngramdb.errors import OptionError
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.models.contexts import conditioning, context_tokens
from ngramdb.models.interface import LN_10, SHORT_BYTES, BackoffModel, LanguageModel, best_of
from ngramdb.models.sampler import Sampler
from ngramdb.models.scores import (
    LOG10_PROB,
    TOKENS,
    TOTALS,
    Evaluation,
    Scores,
    TokenScore,
    perplexity_of,
)
from ngramdb.runtime.arguments import check, checked_methods
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.records import ModelRecord
from ngramdb.text.special import BOS, SPECIAL_WORDS, UNK
from ngramdb.text.tokenizers import Tokenizer

Text = str | Sequence[str]
"""A text, or the tokens of one sentence."""

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.runtime.paths import Paths

    Texts: TypeAlias = Iterable[Text] | pa.Array | pa.ChunkedArray

Context = str | Sequence[str]
"""Text, or its tokens. It is taken as given: write `<s>` for the start of a sentence."""
TASK_BYTES = 2**17
SCORING_BYTES = 8
"""Peak memory for each byte of text."""


class OpenFile(Protocol):
    """A model file of any format. It pickles as a reference."""

    @property
    def path(self) -> Path: ...

    @property
    def record(self) -> ModelRecord: ...

    def checksum(self) -> str:
        """Of the model as it is mapped, whatever is at its path by now."""

    @property
    def layout(self) -> LanguageModel: ...


@checked_methods(unless=("score", "prob", "log10_prob", "ngram_ids"))
class TextModel:
    """Safe to share between threads. It pickles as a reference to its file."""

    def __init__(self, file: OpenFile, resources: Resources) -> None:
        self.file, self.resources = file, resources.local()
        self.path, self.layout, self.record = file.path, file.layout, file.record
        self.tokenizer = Tokenizer(**file.record.tokenizer)
        self.name, self.order, self.smoothing = (
            file.record.name,
            file.record.order,
            file.record.smoothing,
        )
        self.ngrams, self.parameters = file.record.ngrams, file.record.parameters

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.file, self.resources)

    def __contains__(self, word: str) -> bool:
        if not isinstance(word, str):
            check(TextModel.__contains__, (self, word), {})
        return self.layout.words.id_of(self.tokenizer.fold(word).encode()) != UNK

    @cached_property
    def vocabulary(self) -> list[str]:
        """Its words, beginning with `<unk>`, `<s>` and `</s>`."""
        return list(self.layout.words.spellings.to_pylist())

    def summary(self) -> dict[str, Any]:
        """Its name, size and method, and the values that were chosen or estimated for it."""
        facts = {"model": self.name, "order": self.order, "smoothing": self.smoothing}
        return facts | {"ngrams": self.ngrams} | self.parameters

    def log10_prob(self, word: str, context: Context = "") -> float:
        return float(self.layout.log_probs(self.ngram_ids(word, context)[None])[0])

    def prob(self, word: str, context: Context = "") -> float:
        return float(10 ** self.log10_prob(word, context))

    def score(self, text: Text, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a text. Each line is a sentence; an empty text scores 0."""
        if not (type(bos) is type(eos) is bool):
            check(TextModel.score, (self, text, bos, eos), {})
        content = self.tokenizer.normalize(text).encode()
        if len(content) <= SHORT_BYTES:
            return self._score_short(content, bos, eos)
        return float(self._scores(content, bos, eos).totals()[LOG10_PROB, 0])

    def full_scores(self, text: Text, bos: bool = True, eos: bool = True) -> list[TokenScore]:
        scores = self._scores(self.tokenizer.normalize(text).encode(), bos, eos)
        return list(map(TokenScore, *(column.tolist() for column in scores.by_token())))

    def perplexity(self, text: Text, bos: bool = True, eos: bool = True) -> float:
        """NaN for an empty text."""
        self.require_probabilities()
        totals = self._scores(self.tokenizer.normalize(text).encode(), bos, eos).totals()
        return float(perplexity_of(totals[LOG10_PROB, 0], totals[TOKENS, 0]))

    def score_many(self, texts: Texts, bos: bool = True, eos: bool = True) -> np.ndarray:
        """`score` of each text, on all cores."""
        return self.totals(texts, bos, eos)[LOG10_PROB].copy()

    def totals(self, texts: Texts, bos: bool = True, eos: bool = True) -> np.ndarray:
        """`Scores.totals`, with a column for each text."""
        from ngramdb.text.batches import as_strings
        from ngramdb.text.buffers import spans, unpack

        def work(part: pa.Array) -> np.ndarray:
            text, offsets = unpack(tokenizer.normalize_array(part))
            return Scores(self.layout, self.layout.words.encode(text, offsets, bos, eos)).totals()

        rows, tokenizer = as_strings(texts, self.tokenizer)
        offsets = unpack(rows)[1]
        if offsets[-1] - offsets[0] < 2 * TASK_BYTES:
            return work(rows)
        parts = [rows[start:end] for start, end in spans(offsets, TASK_BYTES)]
        return np.concatenate(list(self.resources.map(work, parts)), axis=1)

    def evaluate(
        self,
        paths: Paths,
        *,
        bos: bool = True,
        eos: bool = True,
        **reading: Unpack[ReadKeywords],
    ) -> Evaluation:
        """The perplexity of files, which are streamed."""
        from ngramdb.files.corpus import Corpus
        from ngramdb.models.documents import document_streams, document_totals

        self.require_probabilities()
        corpus = Corpus(paths, self.tokenizer, ReadOptions(**reading))

        def work(labelled: tuple[int, bytes]) -> tuple[int, np.ndarray]:
            text, _ = self.tokenizer.normalize_block(labelled[1])
            return labelled[0], self._scores(text, bos, eos).totals()[:, 0]

        totals = np.zeros((len(corpus.readers), TOTALS))
        if self.layout.remembers:
            words, resources = self.layout.words, self.resources
            pieces = document_streams(corpus, self.tokenizer, words, resources, bos, eos)
            parts = document_totals(self.layout, pieces, resources)
        else:
            parts = self.resources.map(work, corpus.blocks("Scoring"), cost=_scoring_memory)
        for file, part in parts:
            totals[file] += part
        corpus.require_text(totals[:, TOKENS])
        return Evaluation.from_totals(totals.sum(axis=0))

    def distribution(self, context: Context = "") -> np.ndarray:
        """The probability of each word of `vocabulary`."""
        return np.exp(LN_10 * self.layout.distribution(self._context_ids(context)))

    def predict(
        self, context: Context = "", limit: int = 10, prefix: str = ""
    ) -> list[tuple[str, float]]:
        """The likeliest next words, which may include `</s>` and `<unk>`."""
        if limit < 1:
            raise OptionError(f"`--limit` must be at least 1, not {limit}.")
        words, context_ids = self.layout.words, self._context_ids(context)
        if prefix:
            import pyarrow.compute as pc

            matches = pc.starts_with(words.spellings, self.tokenizer.fold(prefix))
            candidates = np.from_dlpack(pc.indices_nonzero(matches)).astype(np.int64)
            ids, log_probs = best_of(self.layout.distribution(context_ids), candidates, limit)
        else:
            ids, log_probs = self.layout.top_words(context_ids, limit, UNK)
        return list(zip(words.spell(ids), (10**log_probs).tolist(), strict=True))

    def sample(
        self,
        count: int = 1,
        *,
        prompt: Context = "",
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        greedy: bool = False,
        max_words: int = 100,
        allow_unk: bool = False,
    ) -> list[str]:
        """Sentences that begin with `prompt`, and go on for at most `max_words`."""
        if count < 0:
            raise OptionError(f"`--count` must be 0 or more, not {count}.")
        top_k = 1 if greedy else top_k
        sampler = Sampler(self.layout, seed, temperature, top_k, top_p, max_words, allow_unk)
        tokens = context_tokens(self.layout, self.tokenizer, prompt, "The prompt")
        start, words = SPECIAL_WORDS[BOS], self.layout.words
        context = words.ids(conditioning(self.layout, [start, *tokens]) or [start])
        shown = [token for token in tokens if token not in SPECIAL_WORDS[BOS:]]
        return [
            self.tokenizer.join(shown + words.spell(sampler.continue_from(context)))
            for _ in range(count)
        ]

    def using(self, **resources: Unpack[ResourceOptions]) -> Self:
        """The same model, with other limits on threads and memory."""
        return type(self)(self.file, self.resources.updated(**resources))

    def ngram_ids(self, word: str, context: Context) -> np.ndarray:
        """What the model conditions on, and then the word."""
        return self.layout.words.ids([*self._context_tokens(context), self._one_token(word)])

    @property
    def has_probabilities(self) -> bool:
        return self.smoothing != "stupid-backoff"

    def require_probabilities(self) -> None:
        if not self.has_probabilities:
            raise OptionError(
                f"Model {self.name!r} uses stupid backoff, whose scores are not probabilities, so "
                "it has no perplexity. Use `score` or `rerank`, or choose another `--smoothing`."
            )

    @property
    def listing(self) -> BackoffModel:
        if self.smoothing == "ensemble":
            raise OptionError(
                f"Model {self.name!r} is an ensemble, not one list of n-grams, so ARPA and KenLM's "
                "formats cannot hold it, and it cannot be listed, mixed, pruned or made compact. "
                "Export it to an .ngram file as it is, or train one with the default `--smoothing`."
            )
        if not isinstance(self.layout, BackoffModel):
            raise OptionError(f"Model {self.name!r} is not a list of n-grams. Choose another.")
        return self.layout

    def as_backoff(self, action: str) -> BackoffModel:
        """The `listing`, unless its n-grams and their backoff weights leave something out."""
        layout = self.listing
        if layout.rule.skips_lower_orders:
            cause = "it backs off straight to the uniform distribution, not to a shorter context"
        elif unseen := layout.rule.unseen_backoff:
            cause = f"it weights an unseen context by {10**unseen:.3g}, not by 1"
        else:
            return layout
        raise OptionError(
            f"Model {self.name!r} ({self.smoothing}) cannot be {action}, because ARPA's backoff "
            f"form cannot express it: {cause}. Train one with the default `--smoothing`."
        )

    @cached_property
    def _score_short(self) -> Callable[[bytes, bool, bool], float]:
        return self.layout.short_scorer()

    def _scores(self, text: bytes, bos: bool, eos: bool) -> Scores:
        return Scores(self.layout, self.layout.words.encode_one(text, bos, eos))

    def _context_ids(self, context: Context) -> np.ndarray:
        return self.layout.words.ids(self._context_tokens(context))

    def _context_tokens(self, context: Context) -> list[str]:
        tokens = context_tokens(self.layout, self.tokenizer, context, "The context")
        return conditioning(self.layout, tokens)

    def _one_token(self, word: str) -> str:
        """A word of the vocabulary as it stands, or else text that is one token."""
        tokens = self.tokenizer.split(word)
        if len(tokens) != 1 and self.layout.words.id_of(word.encode()) != UNK:
            return word
        if len(tokens) != 1:
            raise OptionError(
                f"{word!r} is {len(tokens)} tokens, not one. Give one word, and put the words "
                "before it in the context; or use `score` for a whole text."
            )
        return tokens[0]


def _scoring_memory(labelled: tuple[int, bytes]) -> int:
    return SCORING_BYTES * len(labelled[1])
