"""The public handle on a model, from a store or from a file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.files.overview import Overview, counted
from ngramdb.models.text_model import TextModel
from ngramdb.options import JobOptions, ModelFileOptions, Rows, ScoreOptions, WordRules
from ngramdb.runtime.arguments import checked, checked_methods
from ngramdb.runtime.keywords import by_group
from ngramdb.runtime.paths import AnyPath, Paths
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.records import ModelRecord

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.building.store_models import ModelMaker
    from ngramdb.evaluation.filter.job import ScoreSummary


@checked_methods()
class Model(TextModel):
    """It scores, predicts and samples text, and works on files."""

    def __repr__(self) -> str:
        size = f"{counted(self.ngrams[0], 'word')}, {counted(sum(self.ngrams), 'n-gram')}"
        return f"<Model {self.name!r}: order {self.order}, {self.smoothing}, {size}>"

    def _repr_html_(self) -> str:
        return Overview.of_model(self.info()).html("Model")

    def info(self) -> dict[str, Any]:
        """Its method, tokenizer and n-grams of each order, and its file's format and size."""
        from ngramdb.formats.model_files import format_and_size

        facts = {"name": self.name, "order": self.order, "smoothing": self.smoothing}
        facts |= {"tokenizer": self.tokenizer.describe(), "ngrams": self.ngrams}
        return facts | format_and_size(self.file) | {"parameters": self.parameters}

    def export(
        self,
        path: AnyPath,
        unk: str | None = None,
        words: AnyPath | None = None,
        *,
        format: str | None = None,
        compact: bool = False,
        sorted: bool = False,
        **resources: Unpack[ResourceOptions],
    ) -> None:
        """Write it in the format that the extension names, or else as ARPA; `-` is standard output.

        `unk` renames the unknown word. `words` is a file for the vocabulary, one word a line.
        `compact` gives the small form of an .ngram or KenLM file, whose values are rounded.
        `sorted` gives ARPA sections in IRSTLM's order.
        """
        from ngramdb.formats.export import Export

        Export(path, format, unk, words, compact, sorted).write(self.using(**resources))

    def prune(
        self,
        threshold: float | None = None,
        max_ngrams: int | None = None,
        *,
        max_size: float | str | None = None,
        vocab: AnyPath | None = None,
        encoding: str = "utf-8",
        **resources: Unpack[ResourceOptions],
    ) -> Model:
        """A model of the n-grams that matter most, by relative entropy. Export it to keep it.

        An n-gram goes if that raises the perplexity by less than the fraction `threshold`, or if it
        is not among the best `max_ngrams`, of all orders together, or those that fit a compact file
        of `max_size`. `vocab` lists the words to keep; alone, it changes no score of theirs.
        """
        from ngramdb.building.pruner import Limits, prune

        limits = Limits(threshold, max_ngrams, max_size, vocab, encoding)
        write = partial(prune, _listable(self), limits)
        return _unsaved("pruned", write, self.resources.updated(**resources))

    def score_files(
        self,
        paths: Paths | Rows,
        *,
        output: AnyPath | None = None,
        minus: Model | None = None,
        **options: Unpack[ScoreOptions],
    ) -> pa.Table | ScoreSummary:
        """A row for each record, in order: its fields, `log10_prob tokens oov perplexity`.

        The records are those of files, or of a table or data frame. With `output`, the rows are
        streamed to that JSON Lines or Parquet file instead, or to a file for each input in that
        folder. `minus` adds `cross_entropy_difference`: bits a token, less those under that model.
        """
        from ngramdb.evaluation.filter.requests import Request

        return Request(self, minus, paths, options).result(output)

    def score_texts(
        self, texts: Rows, *, minus: Model | None = None, **options: Any
    ) -> pa.Table | ScoreSummary:
        """`score_files` for texts, token lists or dicts, a column, a table or a data frame."""
        from ngramdb.files.frames import are_token_lists, is_table, texts_as_table

        texts = list(texts) if isinstance(texts, Iterator) and not is_table(texts) else texts
        table = texts_as_table(texts)
        if not are_token_lists(texts, table):
            return self.score_files(table, minus=minus, **options)
        lists = enumerate(table.column(0).to_pylist(), 1)
        lines = [self.tokenizer.token_line(tokens or [], f"Text {n}") for n, tokens in lists]
        minus = minus and minus._for_tokens()
        return self._for_tokens().score_files(texts_as_table(lines), minus=minus, **options)

    def _for_tokens(self) -> Model:
        twin = self.using()
        twin.tokenizer = self.tokenizer.for_tokens
        return twin

    def score_batches(
        self,
        paths: Paths | Rows,
        *,
        same_columns: bool = False,
        minus: Model | None = None,
        **options: Unpack[ScoreOptions],
    ) -> Iterator[pa.Table]:
        """The rows of `score_files`, in bounded memory.

        Each batch has the fields of its own records. With `same_columns` it has those of all, which
        for JSON Lines or several tables means that everything is read before the first comes.
        """
        from ngramdb.evaluation.filter.requests import Request

        return Request(self, minus, paths, options).batches(same_columns)

    def rerank(
        self,
        path: AnyPath | Rows,
        *,
        weight: float | None = None,
        word_bonus: float | None = None,
        dev: AnyPath | Rows | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pa.Table:
        """The best of each item's `candidates`, by `scores` + weight × ln P + word_bonus × words.

        The items are a file, a list, a table or a data frame. `dev` fits those of the two that are
        not given. The mean of `correct` is the accuracy, and the sum of `errors` over that of
        `words` is the word error rate.
        """
        from ngramdb.evaluation.rerank.ranking import rerank

        return rerank(self, path, weight, word_bonus, dev, ReadOptions(**reading))


@checked
def load(path: AnyPath, *, encoding: str = "utf-8", **options: Unpack[ModelFileOptions]) -> Model:
    """Open an .ngram, ARPA or KenLM file, which may be compressed. `encoding` is an ARPA file's."""
    from ngramdb.formats.model_files import open_file

    rules, limits = by_group(options, WordRules, ResourceOptions)
    resources = Resources().updated(**limits)
    return Model(open_file(path, encoding, rules, resources), resources)


@checked
def mix(
    models: Sequence[Model | AnyPath],
    weights: Sequence[float] | None = None,
    dev: Paths | None = None,
    **options: Unpack[JobOptions],
) -> Model:
    """`Store.mix` for open models or model files, without a store. Export the result to keep it."""
    from ngramdb.building import mixture

    reading, limits = by_group(options, ReadKeywords, ResourceOptions)
    parts = [_listable(m if isinstance(m, Model) else load(m, **limits)) for m in models]
    write = partial(mixture.mix, parts, weights, dev, ReadOptions(**reading))
    return _unsaved("mixed", write, Resources().updated(**limits))


def _listable(model: Model) -> Model:
    from ngramdb.formats.model_files import own_file

    return Model(own_file(model.file), model.resources)


def _unsaved(name: str, write: ModelMaker, resources: Resources) -> Model:
    from ngramdb.formats.model_files import temporary_model

    return Model(temporary_model(ModelRecord(name), write, resources.local()), resources)
