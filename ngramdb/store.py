"""The public handle on a store, and the ways to get one.

Each method imports what it needs, so that short commands start quickly.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from operator import index
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from ngramdb.errors import StoreError
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.files.overview import Overview, counted
from ngramdb.options import (
    ClassifyOptions,
    ConcordanceOptions,
    Estimation,
    JobOptions,
    Keeping,
    Labelling,
    Leaks,
    ModelFileOptions,
    OverlapOptions,
    Rows,
    Sources,
    StoreOptions,
    TextRules,
    TrainOptions,
    WordRules,
)
from ngramdb.runtime.arguments import check, checked, checked_methods
from ngramdb.runtime.keywords import by_group
from ngramdb.runtime.paths import AnyPath, Paths, is_store, user_path
from ngramdb.runtime.resources import ResourceOptions, Resources, parse_size
from ngramdb.sql.readers import Readers
from ngramdb.storage import maintenance, settings
from ngramdb.storage.checksums import counted_segments
from ngramdb.storage.folder import StoreFolder, Transaction
from ngramdb.storage.records import (
    DEFAULT_MODEL,
    DEFAULT_ORDER,
    DEFAULT_SOURCE,
    State,
    check_name,
    listed,
)
from ngramdb.text import token_lists
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    import duckdb
    import numpy as np
    import pyarrow as pa
    from matplotlib.figure import Figure

    from ngramdb.building.store_models import ModelMaker
    from ngramdb.counts.additions import IngestSummary
    from ngramdb.counts.compaction import CompactSummary
    from ngramdb.evaluation.classifier import Classifier, ClassifySummary
    from ngramdb.evaluation.filter.job import ScoreSummary
    from ngramdb.evaluation.leaks import LeakCheck, OverlapSummary
    from ngramdb.files.corpus import Corpus
    from ngramdb.formats.count_files.exchange import ExportedCounts, ImportedCounts
    from ngramdb.formats.count_files.forms import Years
    from ngramdb.model import Model
    from ngramdb.models.file import ModelFile
    from ngramdb.models.text_model import Texts
    from ngramdb.sql.database import Parameters, Session


@checked_methods(unless=("count",))
class Store:
    """A folder of n-gram counts and the models made from them.

    It shows the store as it was when opened, until `refresh` or a write of its own.
    It works after a fork, and pickles as a reference to its folder.
    """

    def __init__(self, folder: StoreFolder, **resources: Unpack[ResourceOptions]) -> None:
        self._folder, self._resources = folder, Resources().updated(**resources)
        self._readers = Readers(folder, self._resources)
        self._limits = {name: value for name, value in resources.items() if name != "executor"}
        self.path: Path = folder.root

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Store, **self._limits), (self._folder,)  # type: ignore[arg-type]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        info = self.info()
        parts = [
            counted(info["words"], "word"),
            counted(len(info["sources"]), "source"),
            counted(len(info["models"]), "model"),
        ]
        kept = ", kept text" if info["keep_text"] else ""
        return f"<Store {str(self.path)!r}: order {self.order}, {', '.join(parts)}{kept}>"

    def _repr_html_(self) -> str:
        return Overview.of_store(self.info(), self.tokenizer.describe()).html(f"Store {self.path}")

    @property
    def order(self) -> int:
        return self._state.order

    @property
    def tokenizer(self) -> Tokenizer:
        return self._state.rules

    def refresh(self) -> None:
        """See what other processes have committed since the store was opened or last written."""
        self._folder.refresh()

    def close(self) -> None:
        """Let go of the store's files. Models that were opened stay usable."""
        self._readers.close()
        self._folder.close()

    # Counts in and out

    def info(self) -> dict[str, Any]:
        """The store's settings and size, with a row for each source and model."""
        return maintenance.describe(self._state)

    def files(self, source: str | None = None) -> list[str]:
        """The paths from which a source, or any source, was read."""
        return [entry.path for entry in self._state.inputs if source in (None, entry.source)]

    def ingest(
        self,
        paths: Paths,
        *,
        source: str = DEFAULT_SOURCE,
        allow_duplicates: bool = False,
        **options: Unpack[JobOptions],
    ) -> IngestSummary:
        """Count files, folders or globs into a source, in one commit."""
        from ngramdb.counts.additions import add_files

        reading, resources = by_group(options, ReadKeywords, ResourceOptions)
        corpus = self._corpus(paths, reading, as_documents=self._state.keep_text)
        with self._write(resources) as transaction:
            return add_files(transaction, corpus, check_name("source", source), allow_duplicates)

    def ingest_texts(
        self,
        texts: Texts,
        *,
        source: str = DEFAULT_SOURCE,
        **resources: Unpack[ResourceOptions],
    ) -> IngestSummary:
        """Count texts in one commit. Each line of a string is a sentence, as is a token list."""
        from ngramdb.counts.additions import add_texts

        with self._write(resources) as transaction:
            return add_texts(transaction, texts, check_name("source", source))

    def import_counts(
        self,
        paths: Paths,
        *,
        source: str = DEFAULT_SOURCE,
        order: int | None = None,
        min_count: int = 1,
        layout: str | None = None,
        years: Years = None,
        encoding: str = "utf-8",
        skip_bad_records: bool = False,
        allow_duplicates: bool = False,
        **resources: Unpack[ResourceOptions],
    ) -> ImportedCounts:
        """Add count files, folders or globs to a source, in one commit.

        Without `order`, a store that this creates gets no higher order than the files have.
        `layout="books"` reads Google Books, summed over `years`, such as `"1900-1999"`.
        """
        from ngramdb.formats.count_files.exchange import books_layout, import_counts
        from ngramdb.formats.count_files.reader import CountReader

        check_name("source", source)
        self._state.check_takes_counts()
        reading = ReadOptions(encoding=encoding, skip_bad_records=skip_bad_records, format="text")
        reader = CountReader(paths, self.tokenizer, reading, books_layout(layout, years))
        with self._write(resources) as transaction:
            return import_counts(transaction, reader, source, order, min_count, allow_duplicates)

    def export_counts(
        self,
        folder: AnyPath,
        *,
        layout: str = "srilm",
        order: int | None = None,
        min_count: int = 1,
        source: Sources = None,
        **resources: Unpack[ResourceOptions],
    ) -> ExportedCounts:
        """Write the counts of every order up to `order`, sorted, into a new or empty folder."""
        from ngramdb.formats.count_files.exchange import export_counts

        segments = counted_segments(self.path, self._state, source)
        order, limits = self._state.check_order(order), self._resources.updated(**resources)
        return export_counts(self.path, segments, folder, layout, order, min_count, limits)

    def drop(
        self, *, source: str | None = None, model: str | None = None
    ) -> maintenance.DropSummary:
        """Remove a source or a model. It works on damaged ones too."""
        return maintenance.drop(self._folder, self._resources, source, model)

    def compact(
        self, source: Sources = None, **resources: Unpack[ResourceOptions]
    ) -> list[CompactSummary]:
        """Join the segments of each source, in one commit. No count or model changes."""
        from ngramdb.counts.compaction import compact

        with self._write(resources) as transaction:
            return compact(transaction, source)

    def verify(self, **resources: Unpack[ResourceOptions]) -> list[maintenance.Damage]:
        """Read every file, and return those that are not as they were written."""
        return maintenance.verify(self.path, self._state, self._resources.updated(**resources))

    # Questions about the counts

    def sql(
        self,
        query: str,
        parameters: Parameters = None,
        *,
        source: Sources = None,
        tables: Mapping[str, Any] | None = None,
    ) -> duckdb.DuckDBPyRelation:
        """Query the views and macros. `tables` names data frames or Arrow tables for it."""
        return self._readers.database(source).sql(query, parameters, tables)

    def sql_session(self, *, source: Sources = None) -> Session:
        """Its `sql` keeps temporary tables, views and macros from one call to the next."""
        return self._readers.database(source).session()

    def schema(self, *, source: Sources = None) -> str:
        """A script that makes the views and macros over the counts in plain DuckDB."""
        from ngramdb.sql.schema import plain_script

        return plain_script(self._readers.scans(source), self._readers.documents(source))

    def count(
        self, ngram: str | Sequence[str], *, source: Sources = None, where: str | None = None
    ) -> int:
        """How often an n-gram occurs. It is text, or a list of tokens."""
        if where is not None or (source is not None and not isinstance(source, str)):
            check(Store.count, (self, ngram), {"source": source, "where": where})
        return self._readers.counter(source).count(
            ngram if isinstance(ngram, str) else tuple(token_lists.checked(ngram, "The n-gram")),
            where,
        )

    def count_many(
        self, ngrams: Texts, *, source: Sources = None, where: str | None = None
    ) -> np.ndarray:
        """`count` of each text. They may differ in length."""
        from ngramdb.sql.batches import count_many

        return count_many(self._readers.counter(source), ngrams, where)

    def backoff(self, ngram: str | Sequence[str], source: Sources = None) -> pa.Table:
        """The counts of each suffix of a text or a list of tokens, longest first."""
        tokens = self.tokenizer.query_tokens(ngram, "The n-gram")
        return self._readers.database(source).backoff(tokens)

    def top(
        self,
        order: int = 1,
        limit: int | None = 20,
        *,
        source: Sources = None,
        where: str | None = None,
    ) -> pa.Table:
        """The most frequent n-grams of one order."""
        from ngramdb.sql.rankings import top

        return top(self._readers.database(source), order, limit, where)

    def search(
        self,
        pattern: str | Sequence[str],
        limit: int | None = None,
        *,
        source: Sources = None,
        where: str | None = None,
    ) -> pa.Table:
        r"""The n-grams that fit a pattern, most frequent first.

        `*` is any one word, `un*` and `*ing` match parts of a word, and `\*` is the asterisk.
        """
        from ngramdb.sql.rankings import frequent_matches

        return frequent_matches(self._readers.database(source), pattern, limit, where)

    def collocations(
        self,
        word: str | None = None,
        *,
        measure: str = "log-likelihood",
        min_count: int = 5,
        limit: int | None = 20,
        window: int = 1,
        no_punctuation: bool = False,
        source: Sources = None,
        where: str | None = None,
    ) -> pa.Table:
        """The pairs of words that attract each other most, or those that hold `word`.

        The second is among the `window` words after the first. `measure` is log-likelihood, pmi,
        t-score or logdice.
        """
        from ngramdb.sql.rankings import collocations

        database = self._readers.database(source)
        return collocations(
            database, word, measure, min_count, limit, window, no_punctuation, where
        )

    def keywords(
        self,
        source_a: str | None = None,
        source_b: str | None = None,
        *,
        where: str | Sequence[str] | None = None,
        order: int = 1,
        measure: str = "log-likelihood",
        min_count: int = 1,
        limit: int | None = 20,
    ) -> pa.Table:
        """The n-grams most typical of one side beside another, by log-likelihood or log-ratio.

        The sides are two sources, two conditions, or one condition and the other documents.
        """
        from ngramdb.sql.rankings import keywords

        sources = source_a, source_b
        return keywords(self._readers, sources, listed(where), order, measure, min_count, limit)

    # Questions about documents

    def concordance(
        self, pattern: str | Sequence[str], **options: Unpack[ConcordanceOptions]
    ) -> pa.Table:
        """The first matches of a pattern, with `width` words on either side and some fields."""
        import pyarrow as pa

        return pa.concat_tables(self.concordance_batches(pattern, **options))

    def concordance_batches(
        self, pattern: str | Sequence[str], **options: Unpack[ConcordanceOptions]
    ) -> Iterator[pa.Table]:
        """The rows of `concordance`, some at a time."""
        from ngramdb.documents.concordance import concordance

        asked: dict[str, Any] = dict(options)
        return concordance(self._readers.documents(asked.pop("source", None)), pattern, **asked)

    def trend(
        self,
        ngrams: str | Iterable[str | Sequence[str]],
        by: str,
        *,
        plot: AnyPath | bool | None = None,
        smooth: int | None = None,
        source: Sources = None,
        where: str | None = None,
    ) -> pa.Table | Figure:
        """A row for each phrase or pattern and each value of the field `by`.

        `plot` names a file to draw it in. With `plot=True`, the result is the figure.
        """
        from ngramdb.evaluation.trends import trend

        phrases = [ngrams] if isinstance(ngrams, str) else list(ngrams)
        return trend(self._readers.documents(source), phrases, by, where, plot, smooth)

    def clusters(
        self, classes: int = 150, *, source: Sources = None, **resources: Unpack[ResourceOptions]
    ) -> pa.Table:
        """Every word with its class: words that have like neighbours share one."""
        from ngramdb.building.clusters import cluster_table

        limits = self._resources.updated(**resources)
        return cluster_table(self.path, self._state, source, index(classes), limits)

    def overlap(
        self, paths: Paths, *, output: AnyPath | None = None, **options: Unpack[OverlapOptions]
    ) -> pa.Table | OverlapSummary:
        """For each record of some files, how many of its n-grams the store has seen, and where.

        With `output`, the rows are streamed to that file instead.
        """
        check, corpus = self._leak_check(paths, options)
        return check.result(corpus, output)

    def overlap_batches(
        self, paths: Paths, **options: Unpack[OverlapOptions]
    ) -> Iterator[pa.Table]:
        """The rows of `overlap`, some at a time."""
        check, corpus = self._leak_check(paths, options)
        return check.batches(corpus)

    def classify(
        self, paths: Paths, *, output: AnyPath | None = None, **options: Unpack[ClassifyOptions]
    ) -> pa.Table | ClassifySummary:
        """For each record of some files, the label whose model predicts it best.

        The mean of `correct` is the accuracy. With `output`, the rows are streamed to that file.
        """
        classifier, corpus = self._classifier(paths, options)
        return classifier.result(corpus, output)

    def classify_batches(
        self, paths: Paths, **options: Unpack[ClassifyOptions]
    ) -> Iterator[pa.Table]:
        """The rows of `classify`, some at a time."""
        classifier, corpus = self._classifier(paths, options)
        return classifier.batches(corpus)

    # Models

    def model(self, name: str = DEFAULT_MODEL) -> Model:
        """Open a model. The default one is built first, if the counts have changed since."""
        from ngramdb.building.store_models import open_model

        return self._opened(open_model(self._folder, name, self._resources))

    def train(
        self,
        name: str = DEFAULT_MODEL,
        *,
        order: int | None = None,
        smoothing: str = "modified-kneser-ney",
        prune: Sequence[int] | None = None,
        max_ngrams: int | None = None,
        max_size: float | str | None = None,
        source: Sources = None,
        where: str | None = None,
        **options: Unpack[TrainOptions],
    ) -> Model:
        """Build a model from the counts. It replaces any of the same name.

        `max_ngrams` counts all orders together. `max_size`, in bytes or such as "20MB", is that
        of the model's compact file.
        """
        from ngramdb.building.recipe import Recipe
        from ngramdb.building.store_models import train

        method, reading, resources = by_group(options, Estimation, ReadKeywords, ResourceOptions)
        recipe = Recipe(
            self._state.check_order(order),
            smoothing,
            prune=prune,
            max_ngrams=max_ngrams,
            max_size=None if max_size is None else parse_size(max_size),
            sources=source,
            where=where,
            **method,
        )
        with self._write(resources) as transaction:
            return self._opened(train(transaction, name, recipe, ReadOptions(**reading)))

    def import_arpa(
        self,
        path: AnyPath,
        name: str,
        *,
        encoding: str = "utf-8",
        **options: Unpack[ModelFileOptions],
    ) -> Model:
        """Add the model in an ARPA file, or in any other model file. It replaces its namesake."""
        from ngramdb.formats.model_files import importer, open_file

        rules, resources = by_group(options, WordRules, ResourceOptions)
        file = open_file(path, encoding, rules, self._resources.updated(**resources))
        return self._add_model(name, importer(file), resources)

    def mix(
        self,
        models: Sequence[AnyPath],
        name: str,
        weights: Sequence[float] | None = None,
        dev: Paths | None = None,
        **options: Unpack[JobOptions],
    ) -> Model:
        """Interpolate models into one, with the given weights or those that fit `dev` best.

        With neither, the weights are equal.
        """
        from ngramdb.building.mixture import mix

        reading, resources = by_group(options, ReadKeywords, ResourceOptions)
        parts = list(map(self._model_or_file, models))
        return self._add_model(
            name, partial(mix, parts, weights, dev, ReadOptions(**reading)), resources
        )

    def prune(
        self,
        model: AnyPath,
        name: str,
        threshold: float | None = None,
        max_ngrams: int | None = None,
        *,
        max_size: float | str | None = None,
        vocab: AnyPath | None = None,
        encoding: str = "utf-8",
        **resources: Unpack[ResourceOptions],
    ) -> Model:
        """`Model.prune`, for a model of the store or a file. The result replaces its namesake."""
        from ngramdb.building.pruner import Limits, prune

        limits = Limits(threshold, max_ngrams, max_size, vocab, encoding)
        opened = self._model_or_file(model)
        return self._add_model(name, partial(prune, opened, limits), resources)

    def export(
        self,
        path: AnyPath,
        model: str = DEFAULT_MODEL,
        unk: str | None = None,
        words: AnyPath | None = None,
        **options: Any,
    ) -> None:
        """`Model.export`."""
        self.model(model).export(path, unk, words, **options)

    def score(
        self,
        paths: Paths | Rows,
        *,
        model: str = DEFAULT_MODEL,
        minus: str | None = None,
        **options: Any,
    ) -> pa.Table | ScoreSummary:
        """`Model.score_files`, with the models' names."""
        options.setdefault("executor", self._resources.executor)
        return self.model(model).score_files(paths, minus=self._other(minus), **options)

    def score_texts(
        self, texts: Rows, *, model: str = DEFAULT_MODEL, minus: str | None = None, **options: Any
    ) -> pa.Table | ScoreSummary:
        """`Model.score_texts`, with the models' names."""
        return self.model(model).score_texts(texts, minus=self._other(minus), **options)

    def score_batches(
        self,
        paths: Paths | Rows,
        *,
        model: str = DEFAULT_MODEL,
        minus: str | None = None,
        **options: Any,
    ) -> Iterator[pa.Table]:
        """`Model.score_batches`, with the models' names."""
        return self.model(model).score_batches(paths, minus=self._other(minus), **options)

    def rerank(
        self, path: AnyPath | Rows, *, model: str = DEFAULT_MODEL, **options: Any
    ) -> pa.Table:
        """`Model.rerank`."""
        return self.model(model).rerank(path, **options)

    # Evaluation

    def explain(
        self, word: str, context: str | Sequence[str] = "", *, model: str = DEFAULT_MODEL
    ) -> pa.Table:
        """A row for each backoff step, shortest context first. The last has the model's `prob`."""
        from ngramdb.evaluation.explanation import explain

        return explain(self.model(model), word, context, self._state, self._readers)

    def compare(
        self,
        paths: Paths,
        *,
        smoothing: str | Iterable[str] | None = None,
        order: int | Iterable[int] | None = None,
        source: Sources = None,
        train_perplexity: bool = False,
        plot: AnyPath | bool | None = None,
        **options: Unpack[TrainOptions],
    ) -> pa.Table | Figure:
        """The perplexity of a text for each method and order, all with one vocabulary.

        By default, every order and every method that has a perplexity. No model is kept.
        `plot` names a file to draw it in. With `plot=True`, the result is the figure.
        """
        from ngramdb.evaluation.comparison import Comparison

        method, reading, resources = by_group(options, Estimation, ReadKeywords, ResourceOptions)
        comparison = Comparison(self._state, listed(smoothing), order, source, **method)
        limits = self._resources.updated(**resources)
        return comparison.run(
            self.path, paths, ReadOptions(**reading), train_perplexity, plot, limits
        )

    def heldout(
        self,
        paths: Paths,
        *,
        order: int | None = None,
        max_count: int = 9,
        source: Sources = None,
        **options: Unpack[JobOptions],
    ) -> pa.Table:
        """The mean count in a held-out text of the n-grams that the store has seen 0, 1, 2 … times.

        The order is 2 by default.
        """
        from ngramdb.evaluation.frequencies import heldout

        reading, resources = by_group(options, ReadKeywords, ResourceOptions)
        corpus, limits = self._corpus(paths, reading), self._resources.updated(**resources)
        return heldout(self.path, self._state, source, corpus, order, max_count, limits)

    def stats(
        self,
        *,
        source: Sources = None,
        plot: AnyPath | bool | None = None,
        **resources: Unpack[ResourceOptions],
    ) -> pa.Table | Figure:
        """Types, tokens, singletons and sparsity for each order.

        `plot` names a file to draw rank and count in. With `plot=True`, the result is the figure.
        """
        from ngramdb.evaluation.frequencies import stats

        return stats(self.path, self._state, source, plot, self._resources.updated(**resources))

    @property
    def _state(self) -> State:
        return self._folder.state

    def _write(self, resources: ResourceOptions) -> AbstractContextManager[Transaction]:
        return self._folder.write(self._resources.updated(**resources))

    def _corpus(self, paths: Paths, reading: ReadKeywords, as_documents: bool = False) -> Corpus:
        from ngramdb.files.corpus import Corpus

        return Corpus(paths, self.tokenizer, ReadOptions(**reading), as_documents)

    def _leak_check(self, paths: Paths, options: OverlapOptions) -> tuple[LeakCheck, Corpus]:
        from ngramdb.evaluation.leaks import LeakCheck

        asked, reading = by_group(options, Leaks, ReadKeywords)
        counter = self._readers.counter(asked.pop("source", None))
        return LeakCheck(counter, **asked), self._corpus(paths, reading)

    def _classifier(self, paths: Paths, options: ClassifyOptions) -> tuple[Classifier, Corpus]:
        from ngramdb.evaluation.classifier import Classifier

        asked, reading = by_group(options, Labelling, ReadKeywords)
        asked["source"] = listed(asked.get("source"))
        documents = self._readers.documents(asked["source"])
        return Classifier(self.path, documents, asked), self._corpus(paths, reading)

    def _other(self, name: str | None) -> Model | None:
        return None if name is None else self.model(name)

    def _opened(self, file: ModelFile) -> Model:
        from ngramdb.model import Model

        return Model(file, self._resources)

    def _model_or_file(self, name: AnyPath) -> Model:
        from ngramdb.formats.model_files import open_file, own_file

        if isinstance(name, str) and (
            name == DEFAULT_MODEL or self._state.find_model(name) or not user_path(name).is_file()
        ):
            return self.model(name)
        return self._opened(own_file(open_file(name, "utf-8", {}, self._resources)))

    def _add_model(self, name: str, write: ModelMaker, resources: ResourceOptions) -> Model:
        from ngramdb.building.store_models import add_model

        with self._write(resources) as transaction:
            return self._opened(add_model(transaction, name, write))


@checked
def open(path: AnyPath, **resources: Unpack[ResourceOptions]) -> Store:
    """Open an existing store."""
    return Store(StoreFolder(path), **resources)


@checked
def create(path: AnyPath, order: int = DEFAULT_ORDER, **options: Unpack[StoreOptions]) -> Store:
    """Make an empty store in a new or empty folder."""
    store = _prepare(path, order, options)
    with store._write({}) as transaction:
        if transaction.state.generation:
            raise StoreError(f"{store.path} is already a store. Use ngramdb.open to open it.")
        transaction.commit()
    return store


@checked
def open_or_create(
    path: AnyPath, order: int | None = None, **options: Unpack[StoreOptions]
) -> Store:
    """Open a store, whose settings must agree with those given; or prepare a new one.

    A new store appears on disk with its first successful write.
    """
    if not is_store(path):
        return _prepare(path, DEFAULT_ORDER if order is None else order, options)
    rules, keeping, resources = by_group(options, TextRules, Keeping, ResourceOptions)
    store = open(path, **resources)
    settings.check_agreement(store.path, store._state, order, rules, **keeping)
    return store


def _prepare(path: AnyPath, order: int, options: StoreOptions) -> Store:
    rules, keeping, resources = by_group(options, TextRules, Keeping, ResourceOptions)
    return Store(StoreFolder(path, settings.first_state(order, rules, **keeping)), **resources)
