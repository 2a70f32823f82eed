"""The groups of keyword arguments that several methods take."""

from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

from ngramdb.files.options import ReadKeywords
from ngramdb.runtime.paths import AnyPath, Paths
from ngramdb.runtime.resources import ResourceOptions

Sources = str | Iterable[str] | None
Rows = Iterable[Any]
"""A list, an Arrow table, a data frame, or a dict of columns."""


class JobOptions(ReadKeywords, ResourceOptions, total=False):
    """How to read text, and the limits on the work."""


class WordRules(TypedDict, total=False):
    """See docs/input.md."""

    tokenizer: str | None
    lowercase: bool | None
    stem: str | None
    language: str | None


class TextRules(WordRules, total=False):
    split_sentences: bool | None


class Keeping(TypedDict, total=False):
    keep_text: bool | None
    """Store the tokens in order, and the documents' fields. See docs/corpus-questions.md."""


class StoreOptions(TextRules, Keeping, ResourceOptions, total=False):
    """A new store's settings, and the limits on its work."""


class ModelFileOptions(WordRules, ResourceOptions, total=False):
    """The tokenizer is for the text to score, if the file holds none. It changes no word."""


class Estimation(TypedDict, total=False):
    """See docs/methods.md."""

    k: float | None
    discount: float | None
    lambdas: Sequence[float] | None
    dev: Paths | None
    cache: bool
    min_count: int | None
    max_vocab: int | None
    vocab: AnyPath | None
    shared_vocab: bool


class TrainOptions(Estimation, JobOptions, total=False):
    """The options for reading text apply to `dev`."""


class Choice(TypedDict, total=False):
    source: Sources
    where: str | None
    """A SQL condition on `documents`."""


class ConcordanceOptions(Choice, total=False):
    width: int
    """8 by default."""
    limit: int | None
    """20 by default; None for all."""
    show: str | Iterable[str] | None


class Leaks(Choice, total=False):
    order: int | None
    loose: bool
    """Ignore case and punctuation."""


class OverlapOptions(Leaks, ReadKeywords, total=False):
    """What to look for, and how to read the records."""


class Labelling(Choice, total=False):
    by: str | None
    """The field whose values are the labels. Without it, the sources are."""
    order: int | None
    smoothing: str | None
    k: float | None
    discount: float | None
    shared_weight: float | None
    """The share of each word's probability that comes from the model of all labels."""


class ClassifyOptions(Labelling, ReadKeywords, total=False):
    """The models, and how to read the records."""


class CrossvalOptions(TextRules, TrainOptions, total=False):
    """Those of a store and of its training."""


class ScoreColumns(TypedDict, total=False):
    per_token: bool
    """Adds `token_scores`: each token with its `log10_prob`, `order` and `oov`."""
    bos: bool
    eos: bool


class SelectionOptions(TypedDict, total=False):
    min_perplexity: float | None
    max_perplexity: float | None
    keep_best: float | None
    """The share of records to keep: by cross-entropy or, with `minus`, by its difference."""
    buckets: int | None
    """Adds `bucket`: equal shares of the kept records, from 1 for the lowest perplexities."""


class ScoreOptions(ScoreColumns, SelectionOptions, JobOptions, total=False):
    """What to add to each record, and which to keep."""
