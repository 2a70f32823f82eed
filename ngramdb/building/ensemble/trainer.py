"""Trains an ensemble: each part as a model of its own in scratch, then the gate, then one file."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.building.class_search import FIRST_CLASS
from ngramdb.building.clusters import word_classes
from ngramdb.building.ensemble import design
from ngramdb.building.ensemble.dev_evidence import dev_evidence, read_dev
from ngramdb.building.ensemble.fitting import Fitting
from ngramdb.building.ensemble.projected_counts import projected_counts
from ngramdb.building.estimation import estimate_model
from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import TrainingCounts
from ngramdb.files.corpus import Corpus
from ngramdb.files.options import ReadOptions
from ngramdb.models.ensemble import layout
from ngramdb.models.ensemble.projection import WORDS
from ngramdb.models.ensemble.sources import Sources
from ngramdb.models.file import ModelFile, ModelWriter
from ngramdb.models.interface import LN_10
from ngramdb.models.trie.model import Trie
from ngramdb.runtime.allocators import limit_arenas, return_freed_memory
from ngramdb.runtime.open_files import subfolder
from ngramdb.runtime.resources import LEAST_MEMORY
from ngramdb.smoothing.discounts import ModifiedKneserNey
from ngramdb.storage.checksums import sync
from ngramdb.storage.records import ModelRecord
from ngramdb.text import buffers
from ngramdb.text.special import UNK
from ngramdb.text.vocabulary import Vocabulary

MOST_GROWTH = 3
"""The file is at most so many times the plain model's, unless the rest is under SMALL_BYTES."""
SMALL_BYTES = 10**6
GATE_BYTES = 2**14
"""With the directory and the description."""


def train_ensemble(
    counts: TrainingCounts, recipe: Recipe, root: Path, record: ModelRecord
) -> ModelRecord:
    if counts.resources.memory < 2 * LEAST_MEMORY:  # its many steps each start threads
        limit_arenas(counts.resources.workers)
    counts = replace(counts, resources=counts.resources.holding(*buffers.extent(counts.words), 2))
    with subfolder(counts.scratch) as folder:
        counts = replace(counts, scratch=folder)
        files = [_estimate(counts, recipe.thresholds, counts.scratch / "0")]
        plain = Trie(files[0].body)
        corpus = Corpus(recipe.dev or (), counts.tokenizer, ReadOptions())
        dev = read_dev(corpus, counts.tokenizer, plain, counts.resources)

        others = design.other_parts(recipe.order) if len(plain.words) > FIRST_CLASS else {}
        store_classes, classes, shares = _groupings(counts, plain, bool(others))
        for number, (part, thresholds) in enumerate(others.items(), 1):
            with projected_counts(counts, part, store_classes, plain.words.spellings) as projected:
                files.append(_estimate(projected, thresholds, counts.scratch / str(number)))
        tried = Sources(
            [design.plain_part(recipe.order), *others],
            [Trie(file.body) for file in files],
            design.CACHES if recipe.cache else [],
            (classes.max(axis=0) + 1 - FIRST_CLASS).tolist(),
            classes,
            shares,
        )

        fitting = Fitting(dev_evidence(tried, dev, counts.scratch), tried.owners)
        return_freed_memory()
        fitting.train(epochs=1)
        sizes = np.array([len(file.body) for file in files])
        room = (MOST_GROWTH - 1) * sizes[0] - classes.nbytes - shares.nbytes - GATE_BYTES
        fitting.drop_unpaid(sizes, max(room, SMALL_BYTES))
        fitting.train()
        return_freed_memory()

        kept = fitting.kept
        sources = replace(tried, parts=list(compress(tried.parts, kept)))
        parameters = {
            "cache": recipe.cache,
            "classes": tried.sizes[WORDS + 1 :],
            "parts": sources.names,
            "dropped": list(compress(tried.names, ~kept)),
        }
        record = replace(record, ngrams=files[0].record.ngrams, parameters=parameters)
        with record.path(root).open("wb") as file:
            out = ModelWriter(file, "ensemble")
            bodies = [part.body for part in compress(files, kept)]
            layout.write(out.append, bodies, sources, fitting.result())
            fingerprint = out.finish(record)
    sync(record.path(root))
    return replace(record, files=record.files | {record.file: fingerprint})


def _estimate(counts: TrainingCounts, thresholds: list[int], path: Path) -> ModelFile:
    order, record = len(thresholds), ModelRecord("", file=path.name)
    tallies = [counts.counts_of_counts(n, adjusted=n < order) for n in range(1, order + 1)]
    record = estimate_model(
        counts, ModifiedKneserNey.estimated(tallies), thresholds, path.parent, record
    )
    return_freed_memory()
    return ModelFile(path, record)


def _groupings(
    counts: TrainingCounts, plain: Trie, with_classes: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes `[grouping, store id]`, and the `classes` and `shares` of `Sources`."""
    size, unigrams = len(plain.words), counts.tables.read(1)
    model_ids = _model_ids(plain.words.spellings, counts.words)
    seen = model_ids[unigrams.word(1)]
    weights = np.exp(LN_10 * plain.distribution(np.empty(0, np.uint32)))
    classes = [np.arange(size, dtype=np.uint32)]
    if with_classes and unigrams.continuations is not None:
        # Halfway from the Kneser-Ney unigram to the raw one, as the class models' counts are.
        weights[seen] *= np.sqrt(unigrams.counts / np.maximum(unigrams.continuations, 1))
        sizes = design.class_counts(counts.tables.segment.words, len(seen) - 2)
        for found in word_classes(counts, sizes):
            classes.append(grouping := np.full(size, found[UNK], np.uint32))
            grouping[seen] = found[unigrams.word(1)]
    weights = np.maximum(weights, np.finfo(float).tiny)
    shares = [weights / np.bincount(grouping, weights)[grouping] for grouping in classes]
    by_store_id = np.stack([grouping[model_ids] for grouping in classes])
    return by_store_id, np.column_stack(classes), np.column_stack(shares).astype(np.float32)


def _model_ids(spellings: pa.Array, store_words: pa.Array) -> np.ndarray:
    """A word that the model lacks is in none of its counts."""
    return np.maximum(Vocabulary(spellings).find(store_words), 0)
