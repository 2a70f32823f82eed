"""A language model, ready to score, predict and sample."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np

from ngramdb.errors import OptionError, StoreError
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.models import scoring
from ngramdb.models.index import INDEX_FILE, Index
from ngramdb.models.scores import Evaluation, TokenScore, perplexity_of
from ngramdb.models.scoring import SHORT_BYTES, UNSCORED, short_scorer
from ngramdb.models.trie import LN_10
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.records import ModelRecord
from ngramdb.text import rules
from ngramdb.text.special import BOS, EOS, SPECIAL_WORDS, UNK
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.runtime.paths import AnyPath

    Texts: TypeAlias = Iterable[str] | pa.Array | pa.ChunkedArray

Context = str | Sequence[str]
"""Text, or its tokens. It is taken as given: write `<s>` for the start of a sentence."""
TASK_BYTES = 2**18
SCORING_BYTES = 8
"""Peak memory for each byte of text."""


class Model:
    """Safe to share between threads. It pickles as a reference to its file."""

    def __init__(self, root: Path, record: ModelRecord, resources: Resources) -> None:
        self.record = record
        self.index = Index(root / record.folder / INDEX_FILE, record.files[INDEX_FILE].size)
        self.tokenizer = Tokenizer(**record.tokenizer)
        self.name, self.order, self.smoothing = record.name, record.order, record.smoothing
        self.ngrams, self.parameters = record.ngrams, record.parameters
        self._root = root
        self._resources = resources.local()
        self._address = self.index.address

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        if not self.index.path.exists():
            raise StoreError(
                f"Model {self.name!r} was replaced or dropped after it was opened, so it cannot be "
                "sent to another process. Open it again with store.model()."
            )
        return Model, (self._root, self.record, self._resources)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: order {self.order}, {self.smoothing}>"

    def __contains__(self, word: str) -> bool:
        return scoring.word_id(self._address, self.tokenizer.fold(word).encode()) != UNK

    @cached_property
    def vocabulary(self) -> list[str]:
        """Its words, beginning with `<unk>`, `<s>` and `</s>`."""
        return list(self.index.words.to_pylist())

    def summary(self) -> dict[str, Any]:
        """Its name, size and method, and the values that were chosen or estimated for it."""
        facts = {"model": self.name, "order": self.order, "smoothing": self.smoothing}
        return facts | {"ngrams": self.ngrams} | self.parameters

    def log10_prob(self, word: str, context: Context = "") -> float:
        ids = self.ids([*self.context_tokens(context), self.one_token(word)])
        history = np.full(len(ids), UNSCORED, np.int8)
        history[-1] = len(ids) - 1
        return float(scoring.score_stream(self._address, ids, history)[0][-1])

    def prob(self, word: str, context: Context = "") -> float:
        return float(10 ** self.log10_prob(word, context))

    def score(self, text: str, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a text. Each line is a sentence; an empty text scores 0."""
        content = self.tokenizer.normalize(text).encode()
        if len(content) <= SHORT_BYTES:
            return short_scorer()(self._address, content, bos, eos)
        return float(self._totals(*one_record(content), bos, eos)[scoring.LOG10_PROB, 0])

    def full_scores(self, text: str, bos: bool = True, eos: bool = True) -> list[TokenScore]:
        return [score for _, score in self.token_scores(text, bos, eos)]

    def token_scores(
        self, text: str, bos: bool = True, eos: bool = True
    ) -> list[tuple[str, TokenScore]]:
        """Each token as it was written, with its score."""
        normal = self.tokenizer.normalize(text)
        record = one_record(normal.encode())
        ids, history, _ = scoring.encode_records(self._address, *record, bos, eos)
        log_probs, orders = scoring.score_stream(self._address, ids, history)
        words = (word for word in rules.tokens(normal) if word not in SPECIAL_WORDS[BOS:])
        return [
            (SPECIAL_WORDS[EOS] if word == EOS else next(words), TokenScore(p, order, word == UNK))
            for word, p, order in zip(
                ids.tolist(), log_probs.tolist(), orders.tolist(), strict=True
            )
            if word != BOS
        ]

    def perplexity(self, text: str, bos: bool = True, eos: bool = True) -> float:
        """NaN for an empty text."""
        self.require_probabilities()
        totals = self._totals(*one_record(self.tokenizer.normalize(text).encode()), bos, eos)
        return float(perplexity_of(totals[scoring.LOG10_PROB, 0], totals[scoring.TOKENS, 0]))

    def score_many(self, texts: Texts, bos: bool = True, eos: bool = True) -> np.ndarray:
        """`score` of each text, on all cores."""
        return self.totals(texts, bos, eos)[scoring.LOG10_PROB].copy()

    def totals(self, texts: Texts, bos: bool = True, eos: bool = True) -> np.ndarray:
        """Rows `scoring.LOG10_PROB`, `scoring.TOKENS` and so on, with a column for each text."""
        from ngramdb.text.buffers import unpack

        text, offsets = unpack(self.tokenizer.normalize_array(texts))
        if offsets[-1] - offsets[0] < 2 * TASK_BYTES:
            return self._totals(text, offsets, bos, eos)
        cuts = offsets.searchsorted(np.arange(offsets[0] + TASK_BYTES, offsets[-1], TASK_BYTES))
        bounds = sorted({0, *cuts.tolist(), len(offsets) - 1})
        parts = [offsets[start : end + 1] for start, end in pairwise(bounds)]
        work = partial(self._totals, text, bos=bos, eos=eos)
        return np.concatenate(list(self._resources.map(work, parts)), axis=1)

    def evaluate(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        bos: bool = True,
        eos: bool = True,
        **reading: Unpack[ReadKeywords],
    ) -> Evaluation:
        """The perplexity of files, which are streamed."""
        from ngramdb.files.corpus import Corpus

        self.require_probabilities()
        corpus = Corpus(paths, self.tokenizer, ReadOptions(**reading))

        def work(labelled: tuple[int, bytes]) -> tuple[int, np.ndarray]:
            text, _ = self.tokenizer.normalize_block(labelled[1])
            return labelled[0], self._totals(*one_record(text), bos, eos)[:, 0]

        totals = np.zeros((len(corpus.readers), scoring.TOTALS))
        blocks = corpus.blocks("Scoring")
        for file, part in self._resources.map(work, blocks, cost=_scoring_memory):
            totals[file] += part
        corpus.require_text(totals[:, scoring.TOKENS])
        return Evaluation.from_totals(totals.sum(axis=0))

    def distribution(self, context: Context = "") -> np.ndarray:
        """The probability of each word of `vocabulary`."""
        from ngramdb.models.following import log_distribution

        ids = self.ids(self.context_tokens(context))
        return np.exp(LN_10 * log_distribution(self._address, ids))

    def predict(
        self, context: Context = "", limit: int = 10, prefix: str = ""
    ) -> list[tuple[str, float]]:
        """The likeliest next words, which may include `</s>` and `<unk>`."""
        from ngramdb.models import following, sampler

        if limit < 1:
            raise OptionError(f"`--limit` must be at least 1, not {limit}.")
        context_ids = self.ids(self.context_tokens(context))
        if prefix:
            import pyarrow.compute as pc

            matches = pc.starts_with(self.index.words, self.tokenizer.fold(prefix))
            candidates = np.from_dlpack(pc.indices_nonzero(matches)).astype(np.int64)
            log_probs = following.log_distribution(self._address, context_ids)
            ids, log_probs = sampler.best_of(log_probs, candidates, limit)
        else:
            ids, log_probs = sampler.top_words(self.index, context_ids, limit)
        return list(zip(self.index.spell(ids), (10**log_probs).tolist(), strict=True))

    def sample(
        self,
        count: int = 1,
        *,
        prompt: str = "",
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        greedy: bool = False,
        max_words: int = 100,
        allow_unk: bool = False,
    ) -> list[str]:
        """Sentences that begin with `prompt`, and go on for at most `max_words`."""
        from ngramdb.models.sampler import Sampler

        if count < 0:
            raise OptionError(f"`--count` must be 0 or more, not {count}.")
        top_k = 1 if greedy else top_k
        sampler = Sampler(self.index, seed, temperature, top_k, top_p, max_words, allow_unk)
        tokens = self.tokenizer.split(prompt)
        context = self.ids(self.context_tokens([SPECIAL_WORDS[BOS], *tokens]) or SPECIAL_WORDS[1:2])
        shown = [token for token in tokens if token not in SPECIAL_WORDS[BOS:]]
        return [
            self.tokenizer.join(shown + self.index.spell(sampler.continue_from(context)))
            for _ in range(count)
        ]

    def using(self, **resources: Unpack[ResourceOptions]) -> Model:
        """The same model, with other limits on threads and memory."""
        return Model(self._root, self.record, self._resources.updated(**resources))

    def context_tokens(self, context: Context) -> list[str]:
        """The tokens that the model conditions on: its last few, since the last boundary."""
        tokens = self.tokenizer.split(context) if isinstance(context, str) else list(context)
        tokens = tokens[max(len(tokens) - self.order + 1, 0) :]
        for at in range(len(tokens) - 1, -1, -1):
            if tokens[at] in SPECIAL_WORDS[BOS:]:
                return [SPECIAL_WORDS[BOS], *tokens[at + 1 :]]
        return tokens

    def one_token(self, word: str) -> str:
        """A word of the vocabulary as it stands, or else text that is one token."""
        tokens = self.tokenizer.split(word)
        if len(tokens) != 1 and scoring.word_id(self._address, word.encode()) != UNK:
            return word
        if len(tokens) != 1:
            raise OptionError(
                f"{word!r} is {len(tokens)} tokens, not one. Give one word, and put the words "
                "before it in the context; or use `score` for a whole text."
            )
        return tokens[0]

    def ids(self, tokens: Iterable[str]) -> np.ndarray:
        return np.array([scoring.word_id(self._address, t.encode()) for t in tokens], np.uint32)

    @property
    def has_probabilities(self) -> bool:
        return self.smoothing != "stupid-backoff"

    def require_probabilities(self) -> None:
        if not self.has_probabilities:
            raise OptionError(
                f"Model {self.name!r} uses stupid backoff, whose scores are not probabilities, so "
                "it has no perplexity. Use `score` or `rerank`, or choose another `--smoothing`."
            )

    def _totals(self, text: np.ndarray, offsets: np.ndarray, bos: bool, eos: bool) -> np.ndarray:
        ids, history, bounds = scoring.encode_records(self._address, text, offsets, bos, eos)
        log_probs, _ = scoring.score_stream(self._address, ids, history)
        return scoring.total_records(ids, history, log_probs, bounds)


def one_record(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.array([0, len(content)])
    offsets.flags.writeable = False  # as Arrow's are, so that one compiled kernel serves both
    return np.frombuffer(content, np.uint8), offsets


def _scoring_memory(labelled: tuple[int, bytes]) -> int:
    return SCORING_BYTES * len(labelled[1])
