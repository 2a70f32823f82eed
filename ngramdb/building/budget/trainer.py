"""Counts to the best model of some number of n-grams, or of some size as a compact file."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ngramdb.building.backoff_weights import logarithms
from ngramdb.building.budget.estimates import Estimates
from ngramdb.building.budget.forest import Tier, read_forest
from ngramdb.building.budget.ranking import Ranking
from ngramdb.building.budget.tuning import read_dev, tune
from ngramdb.building.builder import Batch, Builder, Entries, Stashed, Table, block_memory
from ngramdb.building.estimation import rule_of
from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import TrainingCounts, with_cut_mass
from ngramdb.building.sizes import check_max_ngrams, fit_size
from ngramdb.files.corpus import Corpus
from ngramdb.files.options import ReadOptions
from ngramdb.models.levels import Level
from ngramdb.models.words import Stream, Words
from ngramdb.runtime.open_files import subfolder
from ngramdb.runtime.workspace import Workspace
from ngramdb.smoothing.base import Smoother
from ngramdb.smoothing.discounts import DEFAULT_DISCOUNT, AbsoluteDiscounting
from ngramdb.storage.records import ModelRecord
from ngramdb.text import buffers
from ngramdb.text.special import SPECIAL_WORDS
from ngramdb.text.vocabulary import Vocabulary

LOG_PROB, LOG_BACKOFF = -2, -1
RETUNING = 0.2
"""Tuned discounts serve another trial whose n-grams differ in number by less than this share."""


class BudgetTrainer:
    def __init__(
        self,
        counts: TrainingCounts,
        recipe: Recipe,
        smoother: Smoother,
        root: Path,
        record: ModelRecord,
    ) -> None:
        """If the smoother has discounts, the recipe's dev text tunes them here."""
        if counts.tables.segment.cutoff:
            counts = with_cut_mass(counts, recipe.order, with_implied=True)
        self._counts, self._recipe, self._root, self._record = counts, recipe, root, record
        self._smoother = self._tuned = smoother
        self._tuned_for = 0
        resources = counts.resources.holding(*buffers.extent(counts.words), tables=2)
        self._workspace = Workspace(counts.scratch, replace(resources, temp_dir=counts.scratch))
        unigrams = counts.tables.read(1)
        seen = unigrams.word(1)[unigrams.counts > 0]
        self._ids = np.unique(np.r_[range(len(SPECIAL_WORDS)), seen, counts.unseen_ids])
        """The counts' id for each of the model's."""
        check_max_ngrams(recipe.max_ngrams, len(self._ids))
        self._vocabulary = Vocabulary(buffers.take(counts.words, self._ids))
        self._model_ids = np.zeros(len(counts.words), np.uint32)
        self._model_ids[self._ids] = np.arange(len(self._ids))

    def write(self) -> ModelRecord:
        recipe, workspace, smoother = self._recipe, self._workspace, self._smoother
        forest = read_forest(self._counts, recipe.order, workspace)
        self._estimates = Estimates(forest, len(self._ids) - 1, workspace)
        if smoother.adjusts_counts:
            self._estimates.adjust_counts()
        discounts = getattr(smoother, "discounts", [[DEFAULT_DISCOUNT]] * recipe.order)
        self._ranking = Ranking(forest, self._estimates.counts, discounts, workspace)
        every = self._every = len(self._ids) + sum(len(tier.words) for tier in forest[1:])
        most, words = min(recipe.max_ngrams or every, every), self._vocabulary.words
        return fit_size(self._write, words, most, recipe.max_size, self._root, workspace.resources)

    def _write(self, ngrams: int) -> ModelRecord:
        estimates, resources = self._estimates, self._workspace.resources
        self._ranking.choose(ngrams - len(self._ids), estimates.kept)
        if self._smoother.adjusts_counts:
            estimates.adjust_counts()
        smoother = self._smoother_for(ngrams - len(self._ids))
        estimates.estimate(smoother)
        record = replace(self._record, parameters=dict(vars(smoother)))
        with subfolder(self._workspace.folder) as scratch:
            builder, batches = Builder(self._root, record, scratch, resources), list[Batch]()
            for depth, tier in enumerate(estimates.forest[1:], start=1):
                stash = partial(self._stash, builder, depth)
                stashes = resources.map(stash, tier.spans(), cost=block_memory)
                batches += [partial(_entries, stashed) for stashed in stashes if stashed]
            unigrams = logarithms(estimates.probs[0][self._ids])
            order = self._recipe.order if ngrams == self._every else None
            return builder.build(
                self._vocabulary, unigrams, batches, _levels, order, rule_of(smoother)
            )

    def _smoother_for(self, ngrams: int) -> Smoother:
        """`ngrams` are those above order 1."""
        smoother = self._smoother
        if self._recipe.dev is None or not isinstance(smoother, AbsoluteDiscounting):
            return smoother
        if abs(ngrams - self._tuned_for) >= RETUNING * min(ngrams, self._tuned_for):
            self._estimates.estimate(smoother)
            discounts = tune(self._estimates, self._dev, smoother.discounts, self._workspace)
            self._tuned, self._tuned_for = type(smoother)(discounts), ngrams
        return self._tuned

    @cached_property
    def _dev(self) -> list[Stream]:
        tokenizer, known = self._counts.tokenizer, self._vocabulary
        corpus = Corpus(self._recipe.dev or (), tokenizer, ReadOptions())
        words = Words(known.slots, known.ends, known.letters)
        return read_dev(corpus, tokenizer, words, self._ids, self._workspace)

    def _stash(self, builder: Builder, depth: int, span: tuple[int, int]) -> Stashed | None:
        estimates = self._estimates
        first, end = estimates.forest[depth].starts[list(span)].tolist()
        rows = first + np.flatnonzero(estimates.kept[depth][first:end])
        if not len(rows):
            return None
        runs = _runs_of(estimates.forest[depth], rows)
        values = estimates.probs[depth][rows], estimates.backoffs[depth][runs]
        words = self._model_ids.take(_words_of(estimates.forest[: depth + 1], rows))
        return builder.stash(np.vstack([words, *(logarithms(v).view(np.uint32) for v in values)]))


def _runs_of(tier: Tier, rows: np.ndarray) -> np.ndarray:
    return tier.starts.searchsorted(rows.astype(np.uint32), "right") - 1


def _words_of(tiers: list[Tier], rows: np.ndarray) -> np.ndarray:
    """A row for each position, w1 first, of some n-grams of the last tier."""
    if len(tiers) == 1:
        return rows[None]
    contexts, at = np.unique(tiers[-1].contexts[_runs_of(tiers[-1], rows)], return_inverse=True)
    return np.vstack([_words_of(tiers[:-1], contexts).take(at, axis=1), tiers[-1].words[rows]])


def _entries(stashed: Stashed) -> Entries:
    """Each is tagged with its context's backoff weight."""
    cells = np.asarray(stashed())
    return Entries(cells[:LOG_PROB], cells[LOG_PROB].view(np.float32), cells[LOG_BACKOFF])


def _levels(tables: Iterable[Table]) -> list[Level]:
    levels = []
    for table in tables:
        levels.append(level := Level.from_sorted(table.columns, table.log10s.copy()))
        level.log_backoffs[:] = table.tags[level.starts[:-1]].view(np.float32)
    return levels
