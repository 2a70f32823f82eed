"""Counts to a model file: unigrams first, then each block on its own, lowest order up."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ngramdb.building.backoff_weights import logarithms
from ngramdb.building.blocks import BLOCK_BYTES, Span, plan_spans
from ngramdb.building.selection import TrainingCounts, with_cut_mass
from ngramdb.counts import partitions
from ngramdb.counts.cutoff import CUT_MASS
from ngramdb.counts.runs import find_parents, find_runs, suffix_values
from ngramdb.counts.tables import CountTables, Ngrams
from ngramdb.models.file import ModelWriter
from ngramdb.models.interface import BackoffRule
from ngramdb.models.levels import Level
from ngramdb.models.shared_file import SharedWriter, put_aside
from ngramdb.models.trie.blocks import Block, pack_block
from ngramdb.models.trie.writer import write_trie
from ngramdb.runtime.allocators import return_freed_memory
from ngramdb.runtime.arrays import load_mapped
from ngramdb.smoothing.base import Followers, Smoother
from ngramdb.storage.records import Key, ModelRecord
from ngramdb.text import buffers
from ngramdb.text.special import BOS, EOS, SPECIAL_WORDS
from ngramdb.text.vocabulary import Vocabulary


def counts_to_smooth(ngrams: Ngrams, adjusted: bool) -> np.ndarray:
    """Raw or adjusted counts. Only an n-gram that begins with `<s>` has no word before it."""
    if not adjusted or ngrams.continuations is None:
        return ngrams.counts
    return np.where(ngrams.continuations, ngrams.continuations, ngrams.counts)


def rule_of(smoother: Smoother) -> BackoffRule:
    weight = smoother.unseen_backoff
    return BackoffRule(math.log10(weight) if weight else -math.inf, smoother.skips_lower_orders)


def estimate_model(
    counts: TrainingCounts,
    smoother: Smoother,
    thresholds: list[int],
    root: Path,
    record: ModelRecord,
) -> ModelRecord:
    """Write the model, which has an order for each pruning threshold."""
    order = len(thresholds)
    if counts.tables.segment.cutoff:
        counts = with_cut_mass(counts, order, with_implied=smoother.is_normalized)
    resources = counts.resources.holding(*buffers.extent(counts.words))
    unigrams = counts.tables.read(1)
    size = counts.vocabulary_size(unigrams, thresholds[0])
    estimator = _Estimator(counts.tables, smoother, thresholds, size, counts.scratch / "unigrams")
    log_probs, kept = estimator.save_unigrams(unigrams, len(counts.words), counts.unseen_ids)
    del unigrams

    spans = plan_spans(counts.tables, order, len(kept), resources)
    resources = resources.for_tasks_of(min(max(map(estimator.cost, spans), default=0), BLOCK_BYTES))
    task = estimator.blocks
    writer: Callable[[BinaryIO, str], ModelWriter] = ModelWriter
    if resources.executor:
        task, writer = estimator.blocks_aside, partial(SharedWriter, resources=resources)
    blocks = chain.from_iterable(resources.map_many(task, spans, "Training", estimator.cost))
    words = counts.words if kept.all() else buffers.take(counts.words, np.flatnonzero(kept))
    rule = rule_of(smoother)
    return write_trie(root, record, order, Vocabulary(words), log_probs, blocks, rule, writer)


@dataclass(frozen=True)
class _Estimator:
    tables: CountTables
    smoother: Smoother
    thresholds: list[int]
    vocabulary_size: int
    unigrams_path: Path

    def cost(self, span: Span) -> int:
        return span.rows * partitions.row_bytes(len(self.thresholds))

    def save_unigrams(
        self, unigrams: Ngrams, ids: int, unseen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the model's log10 probabilities, and which store ids it has."""
        seen = unigrams.where(unigrams.word(1) != BOS)
        followers = self._followers(seen)
        if followers.kept is not None:
            followers.kept[seen.word(1) <= EOS] = True
        uniform = 1 / self.vocabulary_size
        seen_probs, (backoff,) = self.smoother.estimate(followers, np.full(len(seen), uniform))
        probs, kept = np.full(ids, backoff * uniform), np.zeros(ids, bool)
        probs[seen.word(1)] = seen_probs
        kept[seen.word(1)] = True if followers.kept is None else followers.kept
        kept[: len(SPECIAL_WORDS)] = kept[unseen] = True
        with self.unigrams_path.open("wb") as file:
            # Each store id's probability, and the model words before it: its id, if it is one.
            np.save(file, np.stack([np.append(probs, 0), np.append(0, np.cumsum(kept))]))
        return logarithms(probs[kept]), kept

    def blocks(self, span: Span) -> list[Block]:
        unigram_probs, ranks = load_mapped(self.unigrams_path)
        orders = range(2, len(self.thresholds) + 1)
        tables, blocks = [self.tables.read_ranges(order, span.keys) for order in orders], []
        for first_key, end_key in pairwise(span.keys):
            levels = list(self._levels(map(next, tables), unigram_probs))
            if ranks[-1] != len(ranks) - 1:
                levels = [_renumbered(level, ranks) for level in levels]
                first_key, end_key = (_renumbered_key(key, ranks) for key in (first_key, end_key))
            if first_key < end_key:
                blocks.append(
                    pack_block(levels, first_key, end_key, rule_of(self.smoother).unseen_backoff)
                )
        return blocks

    def blocks_aside(self, span: Span) -> list[Block]:
        """With their arrays in a scratch file."""
        with self.unigrams_path.with_name(os.urandom(8).hex()).open("wb") as file:
            return [
                replace(
                    block, arrays=[a if a is None else put_aside(file, a) for a in block.arrays]
                )
                for block in self.blocks(span)
            ]

    def _levels(self, tables: Iterable[Ngrams], probs: np.ndarray) -> Iterator[Level]:
        below, ids = None, len(probs)
        for ngrams in tables:
            followers = self._followers(ngrams)
            contexts = ngrams.columns[:-1].take(followers.starts[:-1], axis=1)
            words = ngrams.columns[-1].copy()
            del ngrams
            if len(words) * partitions.row_bytes(followers.order) > 2 * BLOCK_BYTES:
                return_freed_memory()  # one context can have as many followers as there are words
            parents = None if below is None else find_parents(contexts, below.contexts)
            if self.smoother.skips_lower_orders or not self.smoother.is_normalized:
                lower = np.full(len(words), 1 / self.vocabulary_size)
            elif below is None:
                lower = probs.take(words)
            else:
                lower = suffix_values(
                    words,
                    followers.context_of_row,
                    parents,
                    (below.starts, below.words, probs),
                    ids,
                )
            probs, backoffs = self.smoother.estimate(followers, lower)
            below = Level(contexts, followers.starts, words, probs, backoffs, parents)
            yield _in_logarithms(
                below if followers.kept is None else _pruned(below, followers.kept)
            )
            del followers, lower

    def _followers(self, ngrams: Ngrams) -> Followers:
        adjusted = self.smoother.adjusts_counts and ngrams.order < len(self.thresholds)
        threshold = self.thresholds[ngrams.order - 1]
        kept = ngrams.counts > threshold if threshold else None
        if self.tables.segment.cutoff:
            kept = (ngrams.counts > threshold) & (ngrams.columns[-1] != CUT_MASS)
        counts = counts_to_smooth(ngrams, adjusted)
        starts, context_of_row = find_runs(ngrams.columns[:-1])
        return Followers(ngrams.order, self.vocabulary_size, counts, starts, context_of_row, kept)


def _in_logarithms(level: Level) -> Level:
    """Until here, the level's two arrays of values hold plain probabilities and weights."""
    return replace(
        level, log_probs=logarithms(level.log_probs), log_backoffs=logarithms(level.log_backoffs)
    )


def _pruned(level: Level, kept: np.ndarray) -> Level:
    """A context that loses all its followers backs off like an unseen one, so it goes too."""
    rows = np.flatnonzero(kept)
    before = np.append(0, np.cumsum(kept)).take(level.starts)
    left = np.flatnonzero(np.diff(before))
    return Level(
        level.contexts.take(left, axis=1),
        np.append(before.take(left), len(rows)),
        level.words.take(rows),
        level.log_probs.take(rows),
        level.log_backoffs.take(left),
    )


def _renumbered(level: Level, ranks: np.ndarray) -> Level:
    contexts, words = (ranks.take(ids).astype(np.uint32) for ids in (level.contexts, level.words))
    return replace(level, contexts=contexts, words=words)


def _renumbered_key(key: Key, ranks: np.ndarray) -> Key:
    """No n-gram with a word that the model lacks is left, so such a word ends the key."""
    lacking = (at for at, word in enumerate(key[:-1]) if ranks[word + 1] == ranks[word])
    return partitions.as_key(ranks[key[: next(lacking, len(key)) + 1]].astype(int).tolist())
