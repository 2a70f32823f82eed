"""Linear interpolation of models, as one backoff model.

It has every n-gram of any part, with exactly the weighted sum of the parts' probabilities. Other
n-grams back off. A part gives no probability to a word that it lacks, and reads it as `<unk>` in
a context.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ngramdb.building.backoff_weights import (
    logarithms,
    normalise,
    normalise_unigrams,
    probabilities,
)
from ngramdb.building.builder import Builder, Entries, Table
from ngramdb.counts.partitions import key_order
from ngramdb.counts.runs import run_sums
from ngramdb.errors import OptionError
from ngramdb.files.corpus import Corpus
from ngramdb.models import rows, scoring
from ngramdb.models.levels import Level
from ngramdb.models.model import Model, one_record
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import ModelRecord
from ngramdb.text.special import UNK
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

WEIGHT_TOLERANCE = 1e-3
MOST_ROUNDS = 1000
LEAST_CHANGE = 1e-6


def shared_tokenizer(models: Sequence[Model]) -> Tokenizer:
    """`verbatim` agrees with `spaces` on ordinary text, and splitting sentences changes no word."""

    def words_of(model: Model) -> Tokenizer:
        name = "spaces" if model.tokenizer.name == "verbatim" else model.tokenizer.name
        return replace(model.tokenizer, name=name, split_sentences=False)

    first = models[0]
    for model in models:
        if words_of(model) != words_of(first):
            raise OptionError(
                f"Models {first.name!r} and {model.name!r} cannot be mixed: their tokenizers, "
                f"'{first.tokenizer.describe()}' and '{model.tokenizer.describe()}', disagree. "
                "Import one of them again with the other's `--tokenizer` and `--lowercase`."
            )
    return next((m for m in models if m.tokenizer.name != "verbatim"), first).tokenizer


def check_weights(weights: Sequence[float] | None, count: int) -> list[float]:
    if weights is None:
        return [1 / count] * count
    if len(weights) != count:
        raise OptionError(f"`--weights` needs one number for each of the {count} models.")
    if min(weights) < 0 or not math.isclose(sum(weights), 1, abs_tol=1.01 * WEIGHT_TOLERANCE):
        shown = ",".join(f"{weight:g}" for weight in weights)
        raise OptionError(f"`--weights` must be 0 or more and sum to 1, which {shown} do not.")
    return [float(weight / sum(weights)) for weight in weights]


def fit_weights(models: Sequence[Model], dev: Corpus, resources: Resources) -> list[float]:
    """The weights under which the dev text is likeliest, by expectation maximisation."""
    tokenizer = shared_tokenizer(models)

    def token_probs(labelled: tuple[int, bytes]) -> tuple[int, np.ndarray]:
        text, bounds = one_record(tokenizer.normalize_block(labelled[1])[0])
        probs, unknown = [], []
        for model in models:
            address = model.index.address
            ids, history, _ = scoring.encode_records(address, text, bounds, True, True)
            scored = history != scoring.UNSCORED
            probs.append(probabilities(scoring.score_stream(address, ids, history)[0][scored]))
            unknown.append(ids[scored] == UNK)
        return labelled[0], np.where(unknown & ~np.all(unknown, axis=0), 0, probs)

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

    def __init__(self, model: Model, weight: float, vocabulary: Vocabulary) -> None:
        self.index, self.weight = model.index, weight
        self.mixed_ids = vocabulary.find(model.index.words).astype(np.uint32)
        self.keeps_ids = bool((self.mixed_ids == np.arange(len(self.mixed_ids))).all())
        self.own_ids = np.full(len(vocabulary), UNK, np.uint32)
        self.own_ids[self.mixed_ids] = np.arange(len(self.mixed_ids))
        self.knows = np.zeros(len(vocabulary), bool)
        self.knows[self.mixed_ids] = True

    def entries(self, tag: int, order: int, block: int) -> Entries:
        ngrams = rows.read_rows(self.index, order, block)
        words = ngrams.words if self.keeps_ids else self.mixed_ids[ngrams.words]
        return Entries(words.T, ngrams.log_probs, np.broadcast_to(np.uint32(tag), len(words)))

    def weighted_probs(self, columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Its share of the probability of some n-grams, given in key order."""
        positions = key_order(len(columns))[-self.index.order :]
        words = np.empty((len(wanted), len(positions)), np.uint32)
        for at, position in enumerate(positions):
            words[:, at] = self.own_ids.take(columns[position].take(wanted))
        return self.weight * probabilities(rows.log_probs_of(self.index, words))


def mix_models(models: Sequence[Model], weights: list[float], builder: Builder) -> ModelRecord:
    used = [(model, weight) for model, weight in zip(models, weights, strict=True) if weight]
    vocabulary = Vocabulary()
    for model, _ in sorted(used, key=lambda pair: -sum(pair[0].ngrams)):
        vocabulary.add(model.index.words)
    parts = [Part(model, weight, vocabulary) for model, weight in used]
    unigrams = np.zeros(len(vocabulary))
    for part in parts:
        log_probs = rows.read_rows(part.index, 1, 0).log_probs
        unigrams[part.mixed_ids] += part.weight * probabilities(log_probs)
    unigram_log_probs = normalise_unigrams(unigrams)
    batches = [
        partial(part.entries, tag, order, block)
        for tag, part in enumerate(parts)
        for order in range(2, part.index.order + 1)
        for block in rows.parts(part.index, order)
    ]

    def make_levels(tables: Iterable[Table]) -> list[Level]:
        return normalise([_mixed_level(parts, table) for table in tables], unigram_log_probs)

    parameters = {"models": [model.name for model in models], "weights": weights}
    return builder.build(vocabulary, unigram_log_probs, batches, make_levels, parameters)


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
