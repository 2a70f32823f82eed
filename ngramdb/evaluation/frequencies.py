"""How counts are distributed in the training text, and what they predict in held-out text."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.building.dev_lookup import dev_counts
from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import TrainingCounts, select_counts
from ngramdb.counts.layout import table_paths
from ngramdb.errors import OptionError, StoreError, log
from ngramdb.evaluation import plots
from ngramdb.files.corpus import Corpus
from ngramdb.options import Sources
from ngramdb.runtime import duck
from ngramdb.runtime.arrays import table_of, to_numpy
from ngramdb.runtime.paths import AnyPath, temporary_folder
from ngramdb.runtime.resources import Resources
from ngramdb.smoothing.dev_counts import COUNT, TOO_SHORT, DevCounts
from ngramdb.storage.records import State
from ngramdb.text.special import BOS


class Spectrum(NamedTuple):
    """Each count of one order, highest first, and how many n-grams have it."""

    counts: np.ndarray
    types: np.ndarray

    def types_with(self, count: int) -> int:
        return int(self.types[self.counts == count].sum())


def stats(
    root: Path, state: State, sources: Sources, plot: AnyPath | bool | None, resources: Resources
) -> Any:
    destination = plots.destination(plot)
    # No model is made; this method is named because it accepts cut-off counts.
    recipe = Recipe(state.order, "stupid-backoff", sources=sources)
    if any(segment.cutoff for segment in state.segments_of(recipe.sources)):
        log.warning("The imported counts lack their rare n-grams, and so do these figures.")
    with temporary_folder(resources.temp_dir) as scratch:
        counts = select_counts(root, state, recipe, scratch, resources)
        spectra = [spectrum(counts, order) for order in range(1, state.order + 1)]
        table = statistics(counts, spectra)
        return plots.delivered(
            table, destination, lambda: plots.plot_ranks(spectra, landmarks(counts), root.name)
        )


def heldout(
    root: Path,
    state: State,
    sources: Sources,
    corpus: Corpus,
    order: int | None,
    max_count: int,
    resources: Resources,
) -> pa.Table:
    recipe = Recipe(
        state.check_order(min(2, state.order) if order is None else order), sources=sources
    )
    if max_count < 0:
        raise OptionError(f"`--max-count` must be 0 or more, not {max_count}.")
    if any(segment.cutoff for segment in state.segments_of(recipe.sources)):
        raise StoreError(
            "The held-out table is about rare n-grams, which the imported counts lack. "
            "Choose a `--source` that has full counts."
        )
    with temporary_folder(resources.temp_dir) as scratch:
        counts = select_counts(root, state, recipe, scratch, resources)
        with dev_counts(counts, corpus, state.rules, recipe.order, adjusted=False) as found:
            return heldout_table(spectrum(counts, recipe.order), found, max_count)


def spectrum(counts: TrainingCounts, order: int) -> Spectrum:
    """Without what ends in `<s>`: its unigram, and the rows that stand for cut-off counts."""
    segment = counts.tables.segment
    ngrams = duck.parquet_scan(table_paths(counts.tables.root, segment, order))
    if order == 1 or segment.cutoff:
        ngrams += f" WHERE w{order} != {BOS} AND count > 0"
    limits = counts.resources
    with duck.task_connection(counts.scratch, limits.task_memory, limits.workers) as db:
        found = db.sql(duck.statement(__file__, "frequency_spectrum", ngrams=ngrams))
        return Spectrum(*map(to_numpy, found.to_arrow_table().columns))


def possible_ngrams(order: int, vocabulary: int) -> int:
    """`<s>` can only stand first, and `</s>` only last."""
    return int(vocabulary ** min(order, 2) * (vocabulary - 1) ** max(order - 2, 0))


def statistics(counts: TrainingCounts, spectra: list[Spectrum]) -> pa.Table:
    vocabulary = counts.vocabulary_size(counts.tables.read(1))
    orders = range(1, len(spectra) + 1)
    types = np.array([found.types.sum() for found in spectra])
    possible = np.array([float(possible_ngrams(order, vocabulary)) for order in orders])
    return table_of(
        order=np.array(orders),
        types=types,
        tokens=np.array([found.counts @ found.types for found in spectra]),
        singletons=np.array([found.types_with(1) for found in spectra]),
        sparsity=1 - types / possible,
        density=types / possible,
    )


def landmarks(counts: TrainingCounts) -> list[tuple[int, int, str]]:
    """The rank, count and spelling of the unigrams at ranks 1, 10, 100 and so on."""
    unigrams = counts.tables.read(1)
    ids = unigrams.word(1)
    rows = np.argsort(-unigrams.counts, kind="stable")
    rows = rows[ids[rows] != BOS]
    ranks = [10**power for power in range(len(str(len(rows))))]
    return [
        (rank, int(unigrams.counts[row]), counts.tokenizer.shown(counts.words[ids[row]].as_py()))
        for rank, row in zip(ranks, rows[np.array(ranks) - 1], strict=True)
    ]


def heldout_table(seen: Spectrum, heldout: DevCounts, max_count: int) -> pa.Table:
    """Church and Gale (1991). A count that no n-gram has gets no row."""
    types = {0: possible_ngrams(heldout.order, heldout.vocabulary_size) - int(seen.types.sum())}
    types |= zip(seen.counts[::-1].tolist(), seen.types[::-1].tolist(), strict=True)
    shown = [count for count in types if count <= max_count and types[count]]

    def tally(part: np.ndarray) -> np.ndarray:
        counts = np.sort(part[:, -1, COUNT])
        ends = counts.searchsorted([TOO_SHORT, *shown], side="right")
        return np.append(ends[1:] - counts.searchsorted(shown), len(counts) - ends[0])

    *tokens, total = heldout.sum(tally).tolist()
    scale = int(seen.counts @ seen.types) / total if total else np.nan
    means = [found / types[count] for count, found in zip(shown, tokens, strict=True)]
    return pa.table(
        {
            "count": pa.array(shown, pa.int64()),
            # The unseen n-grams of a high order outnumber any integer type.
            "types": pa.array([float(types[count]) for count in shown], pa.float64()),
            "heldout_tokens": pa.array(tokens, pa.int64()),
            "heldout_mean": pa.array(means, pa.float64()),
            "scaled_mean": pa.array([mean * scale for mean in means], pa.float64()),
            "good_turing": pa.array(
                [(count + 1) * types.get(count + 1, 0) / types[count] for count in shown],
                pa.float64(),
            ),
        }
    )
