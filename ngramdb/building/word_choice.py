"""Chooses a model's words: those of its text that stay, and those that it has all the same."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.building.recipe import Recipe
from ngramdb.counts.tables import CountTables, read_words
from ngramdb.errors import OptionError, log
from ngramdb.files.options import ReadOptions
from ngramdb.files.word_lists import read_word_list
from ngramdb.runtime.arrays import table_of, to_arrow
from ngramdb.runtime.paths import AnyPath
from ngramdb.storage.checksums import counted_segments
from ngramdb.storage.records import Segment, State
from ngramdb.text import buffers
from ngramdb.text.special import SPECIAL_WORDS, UNK
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

SPECIALS = len(SPECIAL_WORDS)


class WordChoice(NamedTuple):
    replacements: np.ndarray | None = None
    """The id that each id becomes, unless every word stays."""
    unseen: pa.Array | None = None


def choose_words(root: Path, state: State, segments: list[Segment], recipe: Recipe) -> WordChoice:
    if not recipe.chooses_words:
        return WordChoice()
    stored = read_words(root, segments)
    by_id = _counts(root, segments, len(stored))
    ids = np.flatnonzero(by_id)
    # The words of the text come first among the candidates, and then the others on the list.
    candidates = Vocabulary(buffers.take(stored, ids))
    listed = _listed(root, state, recipe)
    kept = np.arange(len(candidates)) if listed is None else np.unique(candidates.add(listed))
    counts = np.zeros(len(candidates), np.int64)
    counts[SPECIALS : SPECIALS + len(ids)] = by_id[ids]
    kept = kept[(kept >= SPECIALS) & (counts[kept] >= (recipe.min_count or 0))].astype(np.int64)
    if recipe.max_vocab is not None:
        kept = kept[by_frequency(counts[kept], candidates.words, kept)[: recipe.max_vocab]]

    seen, unseen = kept[counts[kept] > 0], candidates.words.take(to_arrow(kept[counts[kept] == 0]))
    if len(seen) == len(ids):
        return WordChoice(None, unseen)
    if len(seen) == 0:
        raise OptionError("No word of the text is left. Lower `--min-count`, or check `--vocab`.")
    if recipe.vocab is not None and (share := counts[seen].sum() / counts.sum()) < 0.5:
        log.warning("%.0f%% of the text becomes <unk>. Check the list's case.", 100 * (1 - share))
    replacements = np.full(len(stored), UNK, np.uint32)
    staying = np.append(range(SPECIALS), ids[seen - SPECIALS])
    replacements[staying] = staying
    return WordChoice(replacements, unseen)


def listed_words(path: AnyPath, tokenizer: Tokenizer, encoding: str = "utf-8") -> pa.Array:
    """Those of a list or lexicon, as the tokenizer writes them."""
    written = read_word_list(path, tokenizer, ReadOptions(encoding=encoding))
    return buffers.as_texts([_as_stored(word, tokenizer) for word in dict.fromkeys(written)])


def _counts(root: Path, segments: list[Segment], ids: int) -> np.ndarray:
    counts = np.zeros(ids, np.int64)
    for segment in segments:
        unigrams = CountTables(root, segment).read(1)
        counts[unigrams.word(1)] += unigrams.counts
    counts[:SPECIALS] = 0
    return counts


def _listed(root: Path, state: State, recipe: Recipe) -> pa.Array | None:
    if recipe.shared_vocab:
        words = read_words(root, counted_segments(root, state, None))
        return words.filter(pc.binary_length(words).cast(pa.bool_()))
    return None if recipe.vocab is None else listed_words(recipe.vocab, state.rules)  # our copy


def by_frequency(counts: np.ndarray, words: pa.Array, ids: np.ndarray) -> np.ndarray:
    """The order of some ids. Ties go by spelling, as an id depends on the order of ingests."""
    ranked = table_of(count=counts, word=buffers.take(words, ids))
    ranks = pc.sort_indices(ranked, [("count", "descending"), ("word", "ascending")])
    return np.from_dlpack(ranks).astype(np.int64)


def _as_stored(word: str, tokenizer: Tokenizer) -> str:
    tokens = tokenizer.split(word) if tokenizer.splits_on_spaces else []
    return tokens[0] if len(tokens) == 1 else tokenizer.fold(word)
