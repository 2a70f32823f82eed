"""Chooses the counts that a model is trained on: its sources, and its vocabulary."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.building.recipe import Recipe
from ngramdb.counts import tables
from ngramdb.counts.cutoff import sum_orders
from ngramdb.counts.layout import table_paths
from ngramdb.counts.merge import merge
from ngramdb.counts.parts import stored_parts
from ngramdb.counts.rollup import Destination
from ngramdb.counts.tables import CountTables, read_words
from ngramdb.errors import InputError, OptionError, log
from ngramdb.files.options import ReadOptions
from ngramdb.files.readers import Reader
from ngramdb.runtime import duck
from ngramdb.runtime.arrays import to_arrow, to_numpy
from ngramdb.runtime.paths import user_path
from ngramdb.runtime.resources import Resources
from ngramdb.storage.checksums import counted_segments
from ngramdb.storage.records import Segment, State
from ngramdb.text import buffers, rules
from ngramdb.text.special import BOS, EOS, SPECIAL_WORDS, UNK
from ngramdb.text.tokenizers import Tokenizer

TALLIED_COUNTS = 6


@dataclass(frozen=True)
class TrainingCounts:
    """One segment that holds all the chosen text, with the chosen vocabulary."""

    tables: CountTables
    tokenizer: Tokenizer
    scratch: Path
    resources: Resources

    @cached_property
    def words(self) -> pa.Array:
        """By store id."""
        return read_words(self.tables.root, [self.tables.segment])

    def counts_of_counts(self, order: int, adjusted: bool) -> list[int]:
        scan = duck.parquet_scan(table_paths(self.tables.root, self.tables.segment, order))
        query = duck.statement(
            tables.__file__,
            "counts_of_counts",
            ngrams=f"{scan} WHERE w1 != {BOS}" if order == 1 else scan,
            counted="continuation_count" if adjusted else "count",
            most=TALLIED_COUNTS + 1,
        )
        resources = self.resources
        with duck.task_connection(self.scratch, resources.task_memory, resources.threads) as db:
            found = dict(db.sql(query).fetchall())
        return [found.get(count, 0) for count in range(TALLIED_COUNTS + 1)]


def select_counts(
    root: Path, state: State, recipe: Recipe, scratch: Path, resources: Resources
) -> TrainingCounts:
    """A stored segment if one serves as it is; else the counts are taken again, in `scratch`.

    The result serves any method, at the recipe's order or below. If the counts are cut off, it
    serves only the methods that take those.
    """
    segments = counted_segments(root, state, recipe.sources)
    _check_cutoffs(segments, recipe)
    replacements = _replacements(root, segments, recipe, state.rules)
    if len(segments) == 1 and replacements is None:
        return TrainingCounts(CountTables(root, segments[0]), state.rules, scratch, resources)
    with _temporary_segment(scratch, recipe.order) as destination:
        merged = merge(root, segments, destination, resources, replacements)
    return TrainingCounts(CountTables(scratch, merged), state.rules, scratch, resources)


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
    with _temporary_segment(counts.scratch, order) as destination:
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
def _temporary_segment(scratch: Path, order: int) -> Iterator[Destination]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with tempfile.TemporaryDirectory(dir=scratch) as spills:
        yield Destination(scratch, folder.name, "", order, Path(spills))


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
    if worst.cutoff and _limits_vocabulary(recipe):
        raise OptionError(
            f"{cause}, so the counts of n-grams with <unk> cannot be taken again. "
            f"Leave out `--min-count`, `--max-vocab` and `--vocab`, {others}."
        )


def _limits_vocabulary(recipe: Recipe) -> bool:
    return (recipe.min_count, recipe.max_vocab, recipe.vocab) != (None, None, None)


def _replacements(
    root: Path, segments: list[Segment], recipe: Recipe, tokenizer: Tokenizer
) -> np.ndarray | None:
    """The id that each id becomes, or None if every word stays."""
    if not _limits_vocabulary(recipe):
        return None
    words = read_words(root, segments)
    counts = np.zeros(len(words), np.int64)
    for segment in segments:
        unigrams = CountTables(root, segment).read(1)
        counts[unigrams.word(1)] += unigrams.counts
    counts[: len(SPECIAL_WORDS)] = 0
    kept = np.flatnonzero(counts >= (recipe.min_count or 1))
    if recipe.vocab is not None:
        written = read_word_list(Path(recipe.vocab), tokenizer)
        listed = buffers.as_texts(list({_as_stored(word, tokenizer) for word in written}))
        found = pc.indices_nonzero(pc.is_in(words, listed))
        kept = np.intersect1d(kept, np.from_dlpack(found).astype(np.int64))
        if absent := len(listed) - len(found):
            log.warning("%d listed word(s) never occur in the text, and were left out.", absent)
    if recipe.max_vocab is not None:
        # Ties go by spelling, which unlike an id does not depend on the order of ingests.
        ranked = pa.table({"count": to_arrow(counts[kept]), "word": words.take(to_arrow(kept))})
        ranks = pc.sort_indices(ranked, [("count", "descending"), ("word", "ascending")])
        kept = kept[to_numpy(pa.chunked_array([ranks]))[: recipe.max_vocab]]
    if len(kept) == np.count_nonzero(counts):
        return None
    if len(kept) == 0:
        raise OptionError("No word of the text is left. Lower `--min-count`, or check `--vocab`.")
    replacements = np.full(len(words), UNK, np.uint32)
    replacements[kept] = kept
    replacements[: len(SPECIAL_WORDS)] = range(len(SPECIAL_WORDS))
    return replacements


def read_word_list(path: Path, tokenizer: Tokenizer) -> list[str]:
    """A file with one word on each line."""
    words, reader = [], Reader(user_path(path), ReadOptions(format="text"))
    lines = b"".join(reader.blocks()).decode().split("\n")
    for number, line in enumerate(lines, start=1):
        fields = rules.tokens(line if tokenizer.name == "verbatim" else rules.tidy(line)[0])
        if len(fields) > 1:
            raise InputError(
                f"{path}, line {number}: {line[:60]!r} is more than one word. "
                "Put each word on a line of its own, without counts."
            )
        words += fields
    if not words:
        raise InputError(f"{path} is empty. List one word on each line.")
    return words


def _as_stored(word: str, tokenizer: Tokenizer) -> str:
    tokens = tokenizer.split(word) if tokenizer.splits_on_spaces else []
    return tokens[0] if len(tokens) == 1 else tokenizer.fold(word)
