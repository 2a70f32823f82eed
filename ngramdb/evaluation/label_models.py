"""A model for each group of documents or each source, and one of them all, with the same words."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.building.chosen_text import counted
from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import TrainingCounts, select_counts
from ngramdb.building.trainer import train_model
from ngramdb.documents.collection import Documents
from ngramdb.errors import OptionError
from ngramdb.models.file import ModelFile
from ngramdb.models.interface import LN_10, LanguageModel
from ngramdb.models.words import Stream
from ngramdb.runtime import open_files
from ngramdb.runtime.arrays import to_arrow, whole
from ngramdb.runtime.progress import progress
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import ModelRecord
from ngramdb.text import buffers
from ngramdb.text.special import UNK

MOST_LABELS = 1000
LETTER_BYTES = 20
"""The peak memory of scoring under one label, for each byte of text."""


@dataclass(frozen=True)
class LabelModels:
    labels: pa.Array
    own: list[LanguageModel]
    shared: LanguageModel
    shared_weight: float

    def log10_probs(self, texts: pa.Array, resources: Resources) -> tuple[np.ndarray, np.ndarray]:
        """A row for each label with a column for each text in verbatim form; and which have words.

        A word that no label has tells nothing, and would favour those that have the least text.
        """
        stream = _encoded(texts, self.shared)
        known = np.flatnonzero(stream.ids != UNK)
        rows = np.arange(len(texts)).repeat(np.diff(stream.bounds))[known]
        with np.errstate(divide="ignore"):
            own_weight, weight = np.log([1 - self.shared_weight, self.shared_weight])
        shared = weight + LN_10 * self.shared.score(stream)[0][known]

        def totals(model: LanguageModel) -> np.ndarray:
            own = own_weight + LN_10 * model.score(_encoded(texts, model))[0][known]
            return np.bincount(rows, np.logaddexp(own, shared), len(texts)) / LN_10

        found = resources.for_tasks_of(LETTER_BYTES * texts.nbytes).map(totals, self.own)
        return np.stack(list(found)), np.diff(stream.bounds) > 0


def _encoded(texts: pa.Array, model: LanguageModel) -> Stream:
    return model.words.encode(*buffers.unpack(texts), bos=True, eos=True)


@dataclass(frozen=True)
class Grouping:
    """`by` is None for the sources."""

    root: Path
    documents: Documents
    recipe: Recipe
    by: str | None
    where: str | None

    def train(self, shared_weight: float, scratch: Path) -> LabelModels:
        """The models' files are in `scratch`."""
        labels, parts, everything = self._parts()
        if not 2 <= len(labels) <= MOST_LABELS:
            raise OptionError(
                f"There {'is 1 label' if len(labels) == 1 else f'are {len(labels):,} labels'}, and "
                f"classifying takes from 2 to {MOST_LABELS:,}. Give `--by` a field that has "
                "several values, or ingest each label's text as a `--source`."
            )
        models: list[LanguageModel] = []
        with progress("Training", len(labels) + 1) as report:
            for part in [everything, *parts]:
                with open_files.subfolder(scratch) as work:
                    counts = self._counts(part, work)
                    if not models:
                        words = counts.words
                    counts = replace(counts, unseen=_lacking(counts.words, words))
                    record = ModelRecord("", file=f"{len(models)}.ngram")
                    record = train_model(counts, self.recipe, scratch, record)
                models.append(ModelFile(record.path(scratch), record).layout)
                report(len(models))
        return LabelModels(labels, models[1:], models[0], shared_weight)

    def _parts(self) -> tuple[pa.Array, list[Any], Any]:
        """The labels; for each, its source or the edges of its text; and the same for all."""
        state = self.documents.state
        if self.by is None and self.where is None:
            names = sorted({segment.source for segment in state.segments_of(self.recipe.sources)})
            return buffers.from_words(names), names, names
        state.require_text("`--where`" if self.by is None else "`--by`")
        chosen, groups, values = self.documents.groups(self.by or "source", self.where)
        rows = self.documents.text.rows
        words = np.bincount(groups, np.diff(rows.words_before)[chosen], len(values))
        kept = np.flatnonzero(words * values.is_valid().to_numpy(zero_copy_only=False))
        parts = [rows.edges(chosen[groups == group]) for group in kept[: MOST_LABELS + 1]]
        return whole(values.take(to_arrow(kept))), parts, rows.edges(chosen[np.isin(groups, kept)])

    def _counts(self, part: Any, scratch: Path) -> TrainingCounts:
        state, resources, recipe = self.documents.state, self.documents.resources, self.recipe
        if not isinstance(part, np.ndarray):
            return select_counts(
                self.root, state, replace(recipe, sources=part), scratch, resources
            )
        segment = counted(self.documents.text, part, recipe.order, scratch, resources)
        return select_counts(self.root, state, recipe, scratch, resources, segment)


def _lacking(own: pa.Array, words: pa.Array) -> pa.Array:
    """Both spell the store's ids, with nothing for those that they lack."""
    is_lacking = np.diff(buffers.unpack(words)[1]) > 0
    is_lacking[: len(own)] &= np.diff(buffers.unpack(own)[1]) == 0
    return words.filter(to_arrow(is_lacking))
