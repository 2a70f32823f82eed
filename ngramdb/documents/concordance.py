"""Matches with the words on either side, as far as their document goes."""

from __future__ import annotations

from collections.abc import Sequence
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
from ngramdb.text import buffers
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramdb.documents.collection import Documents

COLUMNS = ["document", "left", "match", "right"]
LINES_AT_ONCE = 2**14
LISTED_IDS = 1000
WIDEST = 2**40


class Lines:
    """Each method takes the places at which some matches start, or stop, and gives a column."""

    def __init__(self, text: Text, tokenizer: Tokenizer) -> None:
        self._text = text
        self._readable, self._stored = (
            Speller(tokenizer, text.words),
            Speller(Tokenizer(), text.words),
        )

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
    width: int,
    limit: int | None,
    show: Sequence[str],
    where: str | None,
) -> pa.Table:
    documents.state.require_text("A concordance")
    if width < 0:
        raise OptionError(f"`--width` must be 0 or more, not {width}.")
    if limit is not None and limit < 1:
        raise OptionError(f"`--limit` must be at least 1, not {limit}.")
    text, lines, show = documents.text, documents.functions.lines, list(dict.fromkeys(show))
    values = [documents.expression(given, "`--show`") for given in show]
    sought = Pattern(text, documents.functions.parts(pattern))
    found, count = [np.empty(0, np.int64)], 0
    for places in sought.places_by_id(documents.edges(where)):
        found.append(places)
        if (count := count + len(places)) >= (limit or np.inf):
            break
    places = np.concatenate(found)[:limit]
    rows = text.rows.holding(places)

    def spelled(starts: np.ndarray) -> list[pa.Array]:
        stops, widths = starts + sought.length, np.full(len(starts), min(width, WIDEST))
        return [lines.left(starts, widths), lines.match(starts, stops), lines.right(stops, widths)]

    parts = map(spelled, np.split(places, range(LINES_AT_ONCE, len(places), LINES_AT_ONCE)))
    columns = [to_arrow(text.rows.ids[rows]), *map(pa.chunked_array, zip(*parts, strict=True))]
    if show:
        ids = np.unique(text.rows.ids[rows]).tolist()
        wanted = f"id IN ({', '.join(map(str, ids))})" if 0 < len(ids) <= LISTED_IDS else None
        listed, fields = documents.select(values, wanted)
        order = listed.argsort()
        columns += fields.take(to_arrow(order[listed.searchsorted(rows, sorter=order)])).columns
    return pa.Table.from_arrays(columns, [*COLUMNS, *free_names(show, COLUMNS)])
