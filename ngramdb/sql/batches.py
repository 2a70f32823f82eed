"""Counts for many texts at once: of whole n-grams, or of every n-gram within records."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from ngramdb.errors import OptionError
from ngramdb.sql.counter import Counter
from ngramdb.text import buffers
from ngramdb.text.batches import as_strings
from ngramdb.text.special import BOS, EOS

TOKEN_BYTES = 200
"""The memory of a lookup."""
LEAST_TOKENS = 400_000
"""Each piece of text may decode all the counts again, so none is smaller than this."""


class Index(Protocol):
    """A `CountIndex` or a `LooseIndex`."""

    @property
    def room(self) -> int: ...
    def ids(self, tokens: pa.Array) -> np.ndarray: ...
    def counts(self, ids: np.ndarray, firsts: np.ndarray, order: int) -> np.ndarray: ...


def count_many(counter: Counter, ngrams: Iterable[str] | pa.Array, where: str | None) -> np.ndarray:
    documents, state = counter.documents, counter.documents.state
    texts, tokenizer = as_strings(ngrams, state.rules)
    if tokenizer.splits_on_spaces:
        texts = replace(tokenizer, split_sentences=False).normalize_array(texts)
    else:  # a space at the end of a query counts, unlike one at the end of a sentence
        texts = buffers.as_texts([" ".join(tokenizer.split(text)) for text in texts.to_pylist()])
    if state.keep_text or where is not None:
        edges = documents.edges(where)
        counts = documents.text.counts(texts, edges, documents.resources)
        _require_words(counts >= 0)
        return counts
    ids, rows = _encode(index := counter.index, texts)
    lengths = np.bincount(rows, minlength=len(texts))
    _require_words(lengths > 0)
    state.check_length(int(lengths.max(initial=1)))
    firsts = lengths.cumsum() - lengths
    counts = np.zeros(len(texts), np.int64)
    for order in np.flatnonzero(np.bincount(lengths)).tolist():
        chosen = lengths == order
        counts[chosen] = index.counts(ids, firsts[chosen], order)
    return counts


def _require_words(has_words: np.ndarray) -> None:
    if not has_words.all():
        raise OptionError(
            f"N-gram number {has_words.argmin() + 1} is empty. Give at least one word."
        )


def table_overlap(index: Index, texts: pa.Array, order: int) -> tuple[np.ndarray, ...]:
    """For each text in verbatim form: its n-grams, those seen, and their longest run."""
    ngrams, found, longest = np.zeros((3, len(texts)), np.int64)
    open_run = 0
    pieces = _overlapping_pieces(index, texts, order)
    for number, (ids, rows) in enumerate(pieces):
        firsts = np.flatnonzero(rows[: len(ids) - order + 1] == rows[order - 1 :])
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
    return ngrams, found, longest


def _overlapping_pieces(
    index: Index, texts: pa.Array, order: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`_encode` in bounded memory. Each piece begins with the last n-gram of the one before."""
    ids, rows = np.zeros((2, 0), np.int32)
    letters = np.frombuffer(buffers.content(texts), np.uint8)
    tokens = int(np.count_nonzero(letters <= ord(" "))) + len(texts)
    most = max((index.room - 2 * len(letters)) // TOKEN_BYTES, LEAST_TOKENS)
    for piece in buffers.cut_between_tokens(texts, 1 + len(letters) * most // max(tokens, 1)):
        new_ids, new_rows = _encode(index, piece)
        is_word = (new_ids != BOS) & (new_ids != EOS)
        ids = np.append(ids[-order:], new_ids[is_word])
        rows = np.append(rows[-order:], new_rows[is_word])
        del new_ids, new_rows
        if len(ids) >= order:
            yield ids, rows


def _encode(index: Index, texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """The id of each token of texts in verbatim form, and the row that it is in."""
    pieces = buffers.split_tokens(texts)
    is_token = np.diff(buffers.unpack(pieces.values)[1]) > 0
    rows = np.from_dlpack(pieces.value_parent_indices())
    return index.ids(pieces.values)[is_token], rows[is_token]
