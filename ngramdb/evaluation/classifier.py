"""Labels records by the model that predicts them best, of one for each group of documents."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.building.recipe import Recipe
from ngramdb.documents.collection import Documents
from ngramdb.errors import OptionError, QueryError
from ngramdb.evaluation.filter import rows, tables
from ngramdb.evaluation.label_models import Grouping, LabelModels
from ngramdb.evaluation.record_files import write_rows
from ngramdb.files.corpus import Corpus
from ngramdb.files.documents import PREFIX, report_renamed
from ngramdb.files.json_columns import widen_numbers
from ngramdb.files.values import as_text
from ngramdb.kept.fields import as_columns, with_numbers
from ngramdb.options import Labelling
from ngramdb.runtime import duck, guard
from ngramdb.runtime.arrays import to_arrow, whole, with_nulls
from ngramdb.runtime.paths import AnyPath, temporary_folder

COLUMNS = ["label", "log10_probs", "correct"]
ORDER, LETTERS_ORDER, SMOOTHING, SHARED_WEIGHT = 3, 4, "absolute", 0.5
"""See the measurements in docs/corpus-questions.md."""


@dataclass
class ClassifySummary:
    records: int = 0
    judged: int = 0
    """The records that give their own label."""
    correct: int = 0
    accuracy: float | None = None

    def noting(self, batch: pa.Table) -> pa.Table:
        self.records += len(batch)
        if "correct" in batch.column_names and len(verdicts := batch["correct"].drop_null()):
            self.judged += len(verdicts)
            self.correct += pc.sum(verdicts).as_py()
            self.accuracy = self.correct / self.judged
        return batch


class Classifier:
    def __init__(self, root: Path, documents: Documents, options: Labelling) -> None:
        state, order, weight = documents.state, options.get("order"), options.get("shared_weight")
        usual = LETTERS_ORDER if state.rules.name == "chars" else ORDER
        recipe = Recipe(
            min(usual, state.order) if order is None else state.check_order(order),
            options.get("smoothing") or SMOOTHING,
            k=options.get("k"),
            discount=options.get("discount"),
            sources=options.get("source"),
        )
        self._weight = SHARED_WEIGHT if weight is None else weight
        if not 0 <= self._weight < 1:
            raise OptionError(f"`--shared-weight` must be 0 or more and below 1, not {weight}.")
        self._by = None if (by := options.get("by")) == "source" else by
        self._documents = documents
        self._grouping = Grouping(root, documents, recipe, self._by, options.get("where"))

    def result(self, corpus: Corpus, output: AnyPath | None) -> pa.Table | ClassifySummary:
        if output is None:
            return pa.concat_tables(self.batches(corpus))
        summary = ClassifySummary()
        write_rows(output, corpus, map(summary.noting, self.batches(corpus)))
        return summary

    def batches(self, corpus: Corpus) -> Iterator[pa.Table]:
        """They all have the same columns. No model is kept."""
        with temporary_folder(self._documents.resources.temp_dir) as scratch:
            models = self._grouping.train(self._weight, scratch)
            has_answers = False

            def judged() -> Iterator[pa.Table]:
                nonlocal has_answers
                for batch in self._labelled(corpus, models):
                    has_answers |= batch["correct"].null_count < len(batch)
                    yield batch

            for batch in tables.aligned(judged(), COLUMNS, scratch):
                yield batch if has_answers else batch.drop_columns("correct")

    def _labelled(self, corpus: Corpus, models: LabelModels) -> Iterator[pa.Table]:
        names = [as_text(label) for label in models.labels.to_pylist()]
        counts, renamed = [0] * len(corpus.readers), dict[str, str]()
        for file, records in corpus.numbered_records("Classifying", keep_fields=True):
            texts = self._documents.state.rules.normalize_array(records.texts)
            found, has_words = models.log10_probs(texts, self._documents.resources)
            best = models.labels.take(with_nulls(found.argmax(axis=0), has_words))
            log_probs = pa.StructArray.from_arrays(list(map(to_arrow, found)), names)
            correct = self._correct(corpus.readers[file].other_fields(records), best)
            fields = records.fields
            fields = pa.table(list(map(widen_numbers, fields.columns)), fields.column_names)
            batch, changes = rows.beside(fields, pa.table([best, log_probs, correct], COLUMNS))
            counts[file], renamed = counts[file] + len(batch), renamed | changes
            yield batch
        corpus.require_text(counts)
        report_renamed(renamed)

    def _correct(self, fields: pa.Table, labels: pa.Array) -> pa.Array:
        """Null where a record does not give its label."""
        unknown = pa.nulls(len(labels), pa.bool_())
        by, columns = self._by, as_columns(fields)
        value = f"{PREFIX}source" if by is None else self._documents.expression(by, "`--by`")
        # DuckDB cannot take every type of Arrow's, such as embeddings of half floats.
        named = [n for n in columns.column_names if n.lower().replace('"', '""') in value.lower()]
        if not named:
            return unknown
        with duck.query_connection(self._documents.resources) as db:
            db.register("documents", with_numbers(columns.select(named)))
            db.register("labels", pa.table([labels], ["label"]))
            query = duck.statement(__file__, "correct_labels", value=value)
            try:
                with guard.query_errors():
                    return whole(guard.read_table(guard.one_query(db, query))[0])
            except QueryError:  # the records lack the field
                return unknown
