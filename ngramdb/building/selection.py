"""Chooses the counts that a model is trained on: its sources, and its vocabulary."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.building.recipe import Recipe
from ngramdb.building.word_choice import choose_words
from ngramdb.counts import tables
from ngramdb.counts.cutoff import sum_orders
from ngramdb.counts.layout import table_paths
from ngramdb.counts.merge import kept_sum, merge
from ngramdb.counts.parts import stored_parts
from ngramdb.counts.rollup import Destination
from ngramdb.counts.tables import CountTables, Ngrams, read_words
from ngramdb.counts.vocabulary_size import stored_extent
from ngramdb.documents.collection import Documents
from ngramdb.errors import OptionError
from ngramdb.runtime import duck
from ngramdb.runtime.open_files import subfolder
from ngramdb.runtime.resources import Resources
from ngramdb.storage.checksums import counted_segments
from ngramdb.storage.records import Segment, State
from ngramdb.storage.sums import Sums, is_worth_keeping
from ngramdb.text.special import BOS, EOS
from ngramdb.text.tokenizers import Tokenizer

TALLY_ROWS = 100_000
"""Smaller files share a query."""
TALLIED_COUNTS = 6


@dataclass(frozen=True)
class TrainingCounts:
    """One segment that holds all the chosen text, with the chosen vocabulary."""

    tables: CountTables
    tokenizer: Tokenizer
    scratch: Path
    resources: Resources
    unseen: pa.Array | None = None
    """Words of the model that the text lacks."""

    @cached_property
    def words(self) -> pa.Array:
        """By store id, and then the unseen ones."""
        stored = read_words(self.tables.root, [self.tables.segment])
        return stored if self.unseen is None else pa.concat_arrays([stored, self.unseen])

    @property
    def unseen_ids(self) -> np.ndarray:
        return np.arange(len(self.words) - len(self.unseen or ()), len(self.words))

    def vocabulary_size(self, unigrams: Ngrams, threshold: int = 0) -> int:
        """V: the words that pruning keeps, the unseen ones, `</s>` and `<unk>`."""
        kept = (unigrams.word(1) > EOS) & (unigrams.counts > threshold)
        return int(np.count_nonzero(kept)) + len(self.unseen or ()) + 2

    def counts_of_counts(self, order: int, adjusted: bool) -> list[int]:
        """How many n-grams have each count from 0 to TALLIED_COUNTS."""
        paths = table_paths(self.tables.root, self.tables.segment, order)
        rows = self.tables.segment.ngrams[order - 1]
        shares = min(rows // TALLY_ROWS + 1, len(paths), self.resources.workers)
        tasks = [paths[at::shares] for at in range(shares)]
        tallies = self.resources.map_many(partial(_tally, order, adjusted), tasks)
        return list(map(sum, zip(*tallies, strict=True)))


def _tally(order: int, adjusted: bool, paths: list[Path]) -> list[int]:
    scan = duck.parquet_scan(paths)
    query = duck.statement(
        tables.__file__,
        "counts_of_counts",
        ngrams=f"(FROM {scan} WHERE w1 != {BOS})" if order == 1 else scan,
        counted="continuation_count" if adjusted else "count",
        most=TALLIED_COUNTS + 1,
    )
    with duck.small_connection() as db:
        found = dict(db.sql(query).fetchall())
    return [found.get(count, 0) for count in range(TALLIED_COUNTS + 1)]


def select_counts(
    root: Path,
    state: State,
    recipe: Recipe,
    scratch: Path,
    resources: Resources,
    part: Segment | None = None,
) -> TrainingCounts:
    """A stored segment or sum if one serves as it is; else the counts are merged in `scratch`.

    The result serves any method, at the recipe's order or below. If the counts are cut off, it
    serves only the methods that take those. `part` stands for the recipe's choice of text.
    """
    segments = counted_segments(root, state, recipe.sources)
    _check_cutoffs(segments, recipe)
    resources = resources.holding(*stored_extent(root, segments))
    if recipe.where is not None:
        from ngramdb.building.chosen_text import counted_where

        part = counted_where(
            Documents(root, state, segments, resources), recipe, scratch, resources
        )
    segments = [part] if part else segments
    replacements, unseen = choose_words(root, state, segments, recipe)
    sums, is_whole = Sums(root, state), len(segments) == len(state.segments)
    if summed := sums.find(segments):
        segments = [summed]
    elif (
        is_whole
        and recipe.order == state.order
        and replacements is None
        and is_worth_keeping(segments)
    ):
        segments = [kept_sum(sums, segments, resources)]
    if len(segments) == 1 and replacements is None:
        chosen = CountTables(root, segments[0])
    else:
        with temporary_segment(scratch, recipe.order) as destination:
            merged = merge(root, segments, destination, resources, replacements)
        chosen = CountTables(scratch, merged)
    return TrainingCounts(chosen, state.rules, scratch, resources, unseen)


def with_cut_mass(counts: TrainingCounts, order: int, with_implied: bool) -> TrainingCounts:
    """Cut-off counts in which the follower `CUT_MASS` makes up each context's own count."""
    root, segment, words = counts.tables.root, counts.tables.segment, counts.words
    unigrams = counts.tables.read(1)
    markers = [BOS, EOS] if with_implied else [BOS]
    if len(uncounted := np.setdiff1d(unigrams.word(1)[unigrams.counts == 0], markers)):
        raise OptionError(
            f"The word {words[uncounted[0]].as_py()!r} has no count of its own to back off to. "
            "Import the unigram counts too."
        )
    parts, resources = stored_parts(root, [segment]), counts.resources
    with temporary_segment(counts.scratch, order) as destination:
        filled = sum_orders(
            parts,
            words,
            destination,
            resources,
            segment.cutoff,
            with_cut_mass=True,
            with_implied=with_implied,
        )
    return replace(counts, tables=CountTables(counts.scratch, filled))


@contextmanager
def temporary_segment(scratch: Path, order: int) -> Iterator[Destination]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with subfolder(scratch) as spills:
        yield Destination(scratch, folder.name, "", order, spills)


def _check_cutoffs(segments: list[Segment], recipe: Recipe) -> None:
    worst = max(segments, key=lambda segment: segment.cutoff)
    cause = f"The counts of source {worst.source!r} are cut off (the least is {worst.cutoff})"
    others = "or choose complete counts with `--source`"
    if worst.cutoff and not recipe.method.takes_cut_off:
        raise OptionError(
            f"{cause}, and {recipe.smoothing} needs the rare n-grams that are missing to share out "
            f"probability. Use `ngramdb train` with `--smoothing absolute`, katz or "
            f"stupid-backoff, {others}."
        )
    if worst.cutoff and recipe.chooses_words:
        raise OptionError(
            f"{cause}, so the counts of n-grams with <unk> cannot be taken again. "
            f"Leave out `--min-count`, `--max-vocab`, `--vocab` and `--shared-vocab`, {others}."
        )
