"""Counts for many texts at once: of whole n-grams, or of every n-gram within records."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import OptionError
from ngramdb.files.corpus import Corpus
from ngramdb.runtime.arrays import to_arrow
from ngramdb.sql.count_index import CountIndex
from ngramdb.storage.records import State
from ngramdb.text import buffers
from ngramdb.text.batches import as_strings
from ngramdb.text.special import BOS, EOS, SPECIAL_WORDS
from ngramdb.text.tokenizers import Tokenizer

OVERLAP_COLUMNS = ["ngrams", "seen", "longest_run", "longest_span"]


def count_many(
    index: CountIndex, tokenizer: Tokenizer, state: State, ngrams: Iterable[str] | pa.Array
) -> np.ndarray:
    texts, tokenizer = as_strings(ngrams, tokenizer)
    if tokenizer.splits_on_spaces:
        texts = replace(tokenizer, split_sentences=False).normalize_array(texts)
    else:  # a space at the end of a query counts, unlike one at the end of a sentence
        texts = buffers.as_texts([" ".join(tokenizer.split(text)) for text in texts.to_pylist()])
    ids, rows = _encode(index, texts)
    lengths = np.bincount(rows, minlength=len(texts))
    if not lengths.all():
        raise OptionError(f"N-gram number {lengths.argmin() + 1} is empty. Give at least one word.")
    state.check_order(int(lengths.max(initial=1)))
    firsts = lengths.cumsum() - lengths
    counts = np.zeros(len(texts), np.int64)
    for order in np.flatnonzero(np.bincount(lengths)).tolist():
        chosen = lengths == order
        counts[chosen] = index.counts(ids, firsts[chosen], order)
    return counts


def overlaps(
    index: CountIndex, tokenizer: Tokenizer, corpus: Corpus, order: int
) -> Iterator[pa.Table]:
    done = 0
    for records in corpus.records("Looking up", keep_fields=False):
        rows = _overlap(index, tokenizer, records.texts, order)
        yield rows.add_column(0, "record", to_arrow(done + 1 + np.arange(len(rows))))
        done += len(rows)
    if not done:
        corpus.require_text([0] * len(corpus.readers))


def _overlap(index: CountIndex, tokenizer: Tokenizer, texts: pa.Array, order: int) -> pa.Table:
    """A row for each text. Its n-grams hold no marker, and cross no sentence boundary."""
    normal = tokenizer.normalize_array(texts)
    for line_end in "\r\n":
        normal = pc.replace_substring(normal, line_end, f" {SPECIAL_WORDS[EOS]} ")
    ids, rows = _encode(index, normal)
    markers = np.concatenate([[0], np.cumsum((ids == BOS) | (ids == EOS))])
    firsts = np.arange(max(len(ids) - order + 1, 0))
    is_whole = (rows[firsts] == rows[firsts + order - 1]) & (
        markers[firsts] == markers[firsts + order]
    )
    firsts = firsts[is_whole]
    seen = firsts[index.counts(ids, firsts, order) > 0]

    breaks = (np.diff(seen, prepend=-2) != 1) | (np.diff(rows[seen], prepend=-1) != 0)
    run_starts = np.flatnonzero(breaks)
    longest = np.zeros(len(texts), np.int64)
    np.maximum.at(longest, rows[seen[run_starts]], np.diff(run_starts, append=len(seen)))
    columns = [
        np.bincount(rows[firsts], minlength=len(texts)),
        np.bincount(rows[seen], minlength=len(texts)),
        longest,
        np.where(longest > 0, longest + order - 1, 0),
    ]
    return pa.Table.from_arrays(list(map(to_arrow, columns)), OVERLAP_COLUMNS)


def _encode(index: CountIndex, texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """The id of each token of texts in verbatim form, and the row that it is in."""
    pieces = buffers.split_tokens(texts)
    is_token = np.diff(buffers.unpack(pieces.values)[1]) > 0
    rows = np.from_dlpack(pieces.value_parent_indices())
    return index.ids(pieces.values)[is_token], rows[is_token]
