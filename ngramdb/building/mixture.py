"""Linear interpolation of models, as one backoff model.

It has every n-gram of any part, with exactly the weighted sum of the parts' probabilities. Other
n-grams back off. A part gives no probability to a word that it lacks, and reads it as `<unk>` in
a context.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from ngramdb.building.backoff_weights import (
    logarithms,
    normalise,
    normalise_unigrams,
    probabilities,
)
from ngramdb.building.builder import Builder, Entries, Table
from ngramdb.building.recipe import check_weights
from ngramdb.counts.partitions import key_order
from ngramdb.counts.runs import run_sums
from ngramdb.errors import OptionError
from ngramdb.files.corpus import Corpus
from ngramdb.files.options import ReadOptions
from ngramdb.models.interface import BackoffModel
from ngramdb.models.levels import Level
from ngramdb.models.scores import Scores
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.paths import Paths
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import ModelRecord
from ngramdb.text import buffers
from ngramdb.text.special import UNK
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

MOST_ROUNDS = 1000
LEAST_CHANGE = 1e-6


def shared_tokenizer(models: Sequence[TextModel]) -> Tokenizer:
    """`verbatim` agrees with `spaces` on ordinary text, and splitting sentences changes no word."""
    first = models[0]
    for model in models:
        if model.tokenizer.spelling != first.tokenizer.spelling:
            raise OptionError(
                f"Models {first.name!r} and {model.name!r} cannot be mixed: their tokenizers, "
                f"'{first.tokenizer.describe()}' and '{model.tokenizer.describe()}', disagree. "
                "Import one of them again with the other's `--tokenizer` and `--lowercase`."
            )
    return max((m.tokenizer for m in models), key=lambda t: (t.name != "verbatim", t.revision))


def fit_weights(models: Sequence[TextModel], dev: Corpus, resources: Resources) -> list[float]:
    """The weights under which the dev text is likeliest, by expectation maximisation."""
    tokenizer = shared_tokenizer(models)

    def token_probs(labelled: tuple[int, bytes]) -> tuple[int, np.ndarray]:
        text, _ = tokenizer.normalize_block(labelled[1])
        scores = [Scores(m.layout, m.layout.words.encode_one(text)).by_token() for m in models]
        log_probs, _, unknown = map(np.array, zip(*scores, strict=True))
        return labelled[0], np.where(unknown & ~unknown.all(axis=0), 0, probabilities(log_probs))

    tokens, blocks = [0] * len(dev.readers), []
    for file, probs in resources.map(token_probs, dev.blocks("Scoring")):
        tokens[file] += probs.shape[1]
        blocks.append(probs[:, probs.any(axis=0)])
    dev.require_text(tokens)
    weights = np.full(len(models), 1 / len(models))
    for _ in range(MOST_ROUNDS):
        shares = weights * sum(probs @ (1 / (weights @ probs)) for probs in blocks)
        weights, before = shares / shares.sum(), weights
        if np.abs(weights - before).max() < LEAST_CHANGE:
            break
    return list(weights.tolist())


class Part:
    """One model of a mixture, and how its word ids and the mixture's correspond."""

    def __init__(self, model: BackoffModel, weight: float, vocabulary: Vocabulary) -> None:
        self.model, self.weight = model, weight
        self.mixed_ids = vocabulary.find(model.words.spellings).astype(np.uint32)
        self.keeps_ids = bool((self.mixed_ids == np.arange(len(self.mixed_ids))).all())
        self.own_ids = np.full(len(vocabulary), UNK, np.uint32)
        self.own_ids[self.mixed_ids] = np.arange(len(self.mixed_ids))
        self.knows = np.zeros(len(vocabulary), bool)
        self.knows[self.mixed_ids] = True

    def entries(self, tag: int, order: int, block: int) -> Entries:
        ngrams = self.model.ngrams(order, block)
        words = ngrams.words if self.keeps_ids else self.mixed_ids[ngrams.words]
        return Entries(words.T, ngrams.log_probs, np.broadcast_to(np.uint32(tag), len(words)))

    def weighted_probs(self, columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Its share of the probability of some n-grams, given in key order."""
        positions = key_order(len(columns))[-self.model.order :]
        words = np.empty((len(wanted), len(positions)), np.uint32)
        for at, position in enumerate(positions):
            words[:, at] = self.own_ids.take(columns[position].take(wanted))
        return self.weight * probabilities(self.model.log_probs(words))


def mix(
    models: Sequence[TextModel],
    weights: Sequence[float] | None,
    dev: Paths | None,
    reading: ReadOptions,
    builder: Builder,
) -> ModelRecord:
    if len(models) < 2:
        raise OptionError("Name at least two models to mix.")
    if weights is not None and dev is not None:
        raise OptionError("Give `--weights`, or `--dev` to fit them, but not both.")
    if weights is not None and len(weights) != len(models):
        raise OptionError(f"`--weights` needs one number for each of the {len(models)} models.")
    layouts, tokenizer = [model.as_backoff("mixed") for model in models], shared_tokenizer(models)
    if dev is not None:
        weights = fit_weights(models, Corpus(dev, tokenizer, reading), builder.resources)
    elif weights is None:
        weights = [1 / len(models)] * len(models)
    else:
        weights = check_weights("`--weights`", weights)
    ranked = sorted(range(len(models)), key=lambda at: -sum(models[at].ngrams))
    vocabulary = Vocabulary()
    for words in (layouts[at].words.spellings for at in ranked if weights[at]):
        builder = builder.holding(*buffers.extent(words), tables=2)
        for start, end in buffers.spans(buffers.unpack(words)[1]):
            vocabulary.add(words[start:end])
            builder = builder.holding(*vocabulary.extent, tables=2)
    parts = [
        Part(model, weight, vocabulary)
        for model, weight in zip(layouts, weights, strict=True)
        if weight
    ]
    unigrams = np.zeros(len(vocabulary))
    for part in parts:
        log_probs = part.model.ngrams(1, 0).log_probs
        unigrams[part.mixed_ids] += part.weight * probabilities(log_probs)
    unigram_log_probs = normalise_unigrams(unigrams)
    batches = [
        partial(part.entries, tag, order, block)
        for tag, part in enumerate(parts)
        for order in range(2, part.model.order + 1)
        for block in part.model.blocks(order)
    ]

    def make_levels(tables: Iterable[Table]) -> list[Level]:
        return normalise([_mixed_level(parts, table) for table in tables], unigram_log_probs)

    names = [model.name for model in models]
    builder = builder.described("mixture", tokenizer, models=names, weights=weights)
    return builder.build(vocabulary, unigram_log_probs, batches, make_levels)


def _mixed_level(parts: list[Part], table: Table) -> Level:
    """A part's own n-grams come with their probabilities. It is asked only about the others."""
    columns = table.columns.compress(table.differs, axis=1)
    ngram_of_row, count = np.cumsum(table.differs) - 1, columns.shape[1]
    weights = np.array([part.weight for part in parts])
    shares = probabilities(table.log10s) * weights.take(table.tags)
    probs = run_sums(shares, ngram_of_row, count)
    for tag, part in enumerate(parts):
        is_wanted = part.knows.take(columns[-1])
        is_wanted[ngram_of_row[table.tags == tag]] = False
        wanted = np.flatnonzero(is_wanted)
        probs[wanted] += part.weighted_probs(columns, wanted)
    return Level.from_sorted(columns, logarithms(probs))
