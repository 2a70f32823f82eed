"""Matches with the words on either side, as far as their document goes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ngramdb.documents.patterns import Pattern
from ngramdb.documents.spelling import Speller
from ngramdb.documents.text import Text
from ngramdb.documents.volume_table import past_words, words_before
from ngramdb.errors import OptionError
from ngramdb.files.documents import free_names
from ngramdb.runtime.arrays import to_arrow
from ngramdb.storage.records import listed
from ngramdb.text import buffers
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramdb.documents.collection import Documents

COLUMNS = ["document", "left", "match", "right"]
TOKENS_AT_ONCE, LEAST_LINES = 2**18, 64
WIDEST = 2**40


class Lines:
    """Each method takes the places at which some matches start, or stop, and gives a column."""

    def __init__(self, text: Text, tokenizer: Tokenizer) -> None:
        self._text = text
        self._readable = Speller(tokenizer, text.words)
        self._stored = Speller(Tokenizer(), text.words)

    def position(self, starts: np.ndarray) -> pa.Array:
        rows = self._text.rows
        before = words_before(self._text.table, starts) - rows.words_before[rows.holding(starts)]
        return to_arrow(before)

    def left(self, starts: np.ndarray, widths: np.ndarray) -> pa.Array:
        limits = self._text.rows.bounds[self._text.rows.holding(starts)]
        firsts = past_words(self._text.table, starts, widths, limits)
        return self._spelled(self._readable, firsts, starts, markers=False)

    def match(self, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
        return self._spelled(self._readable, starts, stops, markers=True)

    def right(self, stops: np.ndarray, widths: np.ndarray) -> pa.Array:
        limits = self._text.rows.bounds[self._text.rows.holding(stops - 1) + 1]
        ends = past_words(self._text.table, stops, widths, limits)
        return self._spelled(self._readable, stops, ends, markers=False)

    def ngram(self, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
        """As the count tables spell it."""
        return self._spelled(self._stored, starts, stops, markers=True)

    def _spelled(
        self, speller: Speller, starts: np.ndarray, stops: np.ndarray, markers: bool
    ) -> pa.Array:
        bounds = buffers.offsets_of(stops - starts)
        return speller.texts(self._text.ids(starts, stops), bounds, markers)


def concordance(
    documents: Documents,
    pattern: str | Sequence[str],
    width: int = 8,
    limit: int | None = 20,
    show: str | Iterable[str] | None = None,
    where: str | None = None,
) -> Iterator[pa.Table]:
    """At least one batch."""
    documents.state.require_text("A concordance")
    if width < 0:
        raise OptionError(f"`--width` must be 0 or more, not {width}.")
    if limit is not None and limit < 1:
        raise OptionError(f"`--limit` must be at least 1, not {limit}.")
    text, lines = documents.text, documents.functions.lines
    show = list(dict.fromkeys(listed(show)))
    values = [documents.expression(given, "`--show`") for given in show]
    sought = Pattern(text, documents.functions.parts(pattern))
    width, names = min(width, WIDEST), [*COLUMNS, *free_names(show, COLUMNS)]
    size = max(TOKENS_AT_ONCE // (2 * width + sought.length), LEAST_LINES)
    for starts in _regrouped(sought.places_by_id(documents.edges(where)), size, limit):
        stops, widths = starts + sought.length, np.full(len(starts), width)
        ids = text.rows.ids[text.rows.holding(starts)]
        texts = lines.left(starts, widths), lines.match(starts, stops), lines.right(stops, widths)
        fields = documents.fields(values, ids).columns if show else []
        yield pa.Table.from_arrays([to_arrow(ids), *texts, *fields], names)


def _regrouped(parts: Iterator[np.ndarray], size: int, limit: int | None) -> Iterator[np.ndarray]:
    """The first `limit` numbers, in one or more parts of at most `size`."""
    held, left = np.empty(0, np.int64), limit or sys.maxsize
    while left and (part := next(parts, None)) is not None:
        held, left = np.append(held, part[:left]), max(left - len(part), 0)
        while len(held) > size:
            yield held[:size]
            held = held[size:]
    yield held
