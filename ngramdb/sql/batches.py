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
TOKEN_BYTES = 200
"""The memory of a lookup."""
LEAST_TOKENS = 400_000
"""Each piece of text may decode all the counts again, so none is smaller than this."""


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
    ngrams, found, longest = np.zeros((3, len(texts)), np.int64)
    open_run = 0
    pieces = _overlapping_pieces(index, tokenizer.normalize_array(texts), order)
    for number, (ids, rows) in enumerate(pieces):
        firsts = _whole_ngrams(ids, rows, order)
        seen = firsts[index.counts(ids, firsts, order) > 0]
        breaks = (np.diff(seen, prepend=-2) != 1) | (np.diff(rows[seen], prepend=-1) != 0)
        run_starts = np.flatnonzero(breaks)
        runs = np.diff(run_starts, append=len(seen))
        if open_run:  # its last n-gram is this piece's first
            runs[0] += open_run - 1
        np.maximum.at(longest, rows[seen[run_starts]], runs)
        first_new = min(number, 1)
        ngrams += np.bincount(rows[firsts[firsts >= first_new]], minlength=len(texts))
        found += np.bincount(rows[seen[seen >= first_new]], minlength=len(texts))
        open_run = runs[-1] if len(ids) - order in seen[-1:] else 0
        del firsts, seen, breaks, run_starts, runs
    columns = [ngrams, found, longest, np.where(longest > 0, longest + order - 1, 0)]
    return pa.Table.from_arrays(list(map(to_arrow, columns)), OVERLAP_COLUMNS)


def _whole_ngrams(ids: np.ndarray, rows: np.ndarray, order: int) -> np.ndarray:
    """Where each begins."""
    markers = buffers.offsets_of((ids == BOS) | (ids == EOS))
    in_one_row = rows[: len(ids) - order + 1] == rows[order - 1 :]
    return np.flatnonzero(in_one_row & (markers[:-order] == markers[order:]))


def _overlapping_pieces(
    index: CountIndex, texts: pa.Array, order: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`_encode` in bounded memory. Each piece begins with the last n-gram of the one before."""
    ids, rows = np.zeros((2, 0), np.int32)
    letters = np.frombuffer(buffers.content(texts), np.uint8)
    tokens = int(np.count_nonzero(letters <= ord(" "))) + len(texts)
    most = max((index.room - 2 * len(letters)) // TOKEN_BYTES, LEAST_TOKENS)
    for piece in buffers.cut_between_tokens(texts, 1 + len(letters) * most // max(tokens, 1)):
        for line_end in "\r\n":
            piece = pc.replace_substring(piece, line_end, f" {SPECIAL_WORDS[EOS]} ")
        new_ids, new_rows = _encode(index, piece)
        ids, rows = np.append(ids[-order:], new_ids), np.append(rows[-order:], new_rows)
        del new_ids, new_rows
        if len(ids) >= order:
            yield ids, rows


def _encode(index: CountIndex, texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """The id of each token of texts in verbatim form, and the row that it is in."""
    pieces = buffers.split_tokens(texts)
    is_token = np.diff(buffers.unpack(pieces.values)[1]) > 0
    rows = np.from_dlpack(pieces.value_parent_indices())
    return index.ids(pieces.values)[is_token], rows[is_token]
