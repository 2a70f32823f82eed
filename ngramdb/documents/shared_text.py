"""What some records share with kept text, whatever lines and sentences either is broken into."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.documents.collection import Documents
from ngramdb.documents.edges import common, edges_of
from ngramdb.documents.excerpts import Excerpts, Hits
from ngramdb.documents.forms import Forms
from ngramdb.documents.spelling import Speller
from ngramdb.documents.volume_table import places_between
from ngramdb.runtime.arrays import to_arrow
from ngramdb.runtime.kernels import kernel
from ngramdb.text import buffers
from ngramdb.text.vocabulary import Vocabulary

PAIR_BYTES = 80
"""The share of the memory that naming one document in one row may take."""
LEAST_NAMED = 100
NEAR = 64
"""Hits so close are one stretch of the text, when that is read again."""


class Shared(NamedTuple):
    """Each has a row for each record."""

    ngrams: np.ndarray
    seen: np.ndarray
    longest_run: np.ndarray
    documents: pa.Array
    matched: pa.Array


class SharedText:
    def __init__(self, documents: Documents, order: int, loose: bool, where: str | None) -> None:
        self._text, self._tokenizer = documents.text, documents.state.rules
        self._order, self._loose, self._edges = order, loose, documents.edges(where)
        self._forms = Forms.of(self._tokenizer, self._text.words, loose)
        self._resources = documents.resources
        self.most_named: int | None = None
        """If some record is in more documents than its row can name, how many it names."""

    def of(self, texts: pa.Array) -> Shared:
        """`texts` are in verbatim form. It reads the kept text once, and then parts of it."""
        pieces, order = buffers.split_tokens(texts), self._order
        tokens = pieces.values.dictionary_encode()
        ids = np.from_dlpack(tokens.indices).astype(np.uint32)
        forms = Forms.of(self._tokenizer, tokens.dictionary, self._loose)
        counted = np.flatnonzero(forms.are_filled[ids])
        rows = np.from_dlpack(pieces.value_parent_indices())[counted]
        letters, _, offsets = forms.take(ids[counted], np.zeros(len(counted), bool))

        def excerpts(firsts: np.ndarray, ngrams: Any) -> Excerpts:
            return Excerpts(letters, offsets[firsts], offsets[firsts + ngrams + order - 1])

        firsts = np.flatnonzero(rows[: max(len(rows) - order + 1, 0)] == rows[order - 1 :])
        is_seen, documents, edges = self._survey(excerpts(firsts, 1), rows[firsts], len(texts))
        seen = firsts[is_seen]
        owners = rows[seen]
        is_last = (np.diff(seen, append=-1) != 1) | (np.diff(owners, append=-1) != 0)
        lasts = np.flatnonzero(is_last)
        runs = lasts.repeat(np.diff(lasts, prepend=-1)) + 1 - np.arange(len(seen))  # from each on
        longest_run = np.zeros(len(texts), np.int64)
        np.maximum.at(longest_run, owners, runs)

        # A run may be pieced together from several places. Most are not, so the whole is tried
        # first; then lengths that double, and last those between.
        starts, low, high = np.zeros(len(texts), np.int64), longest_run.clip(max=1), longest_run
        starts[owners[::-1]], tried = seen[::-1], high
        while (low < high).any():
            asked = np.flatnonzero((low < high)[owners] & (runs >= tried[owners]))
            sought = excerpts(seen[asked], tried[owners[asked]])
            is_found = np.zeros(len(asked), bool)
            for hits in self._hits(sought, edges):
                is_found[hits.kinds] = True
            found, fits = asked[is_found[sought.kinds]][::-1], np.zeros(len(texts), bool)
            starts[owners[found]], fits[owners[found]] = seen[found], True
            low, high = np.where(fits, tried, low), np.where(fits | (low == high), high, tried - 1)
            tried = np.minimum(2 * low, (low + high + 1) // 2)

        first, end = np.zeros((2, len(texts)), np.int64)
        has = low > 0
        first[has], end[has] = counted[starts[has]], counted[(starts + low + order - 2)[has]] + 1
        matched = self._spelled(tokens.dictionary, ids, first, end)
        totals = (np.bincount(rows[chosen], minlength=len(texts)) for chosen in (firsts, seen))
        return Shared(next(totals), next(totals), longest_run, documents, matched)

    def _survey(
        self, ngrams: Excerpts, owners: np.ndarray, records: int
    ) -> tuple[np.ndarray, pa.Array, np.ndarray]:
        """Which n-grams are seen, the documents of each record, and where the hits lie."""
        rows, by_kind = self._text.rows, ngrams.kinds.argsort(kind="stable")
        bounds = buffers.offsets_of(np.bincount(ngrams.kinds, minlength=len(owners)))
        most = max(self._resources.task_memory // PAIR_BYTES // max(records, 1), LEAST_NAMED)
        most = min(most, len(rows.ids))
        of_kind, of_record = np.zeros((2, len(owners)), np.int64), np.zeros((2, records), np.int64)
        tallies = owners[by_kind], bounds, of_kind, of_record, most
        pairs, stretches = [np.empty((0, 2), np.int64)], [np.empty(0, np.int64)]
        for hits in self._hits(ngrams, self._edges) if len(owners) else ():
            pairs.append(_new_pairs(hits.kinds, rows.holding(hits.starts), *tallies))
            stretches.append(edges_of(hits.starts, hits.stops, NEAR))
        if of_record[0].max(initial=0) > most:
            self.most_named = most
        named, documents = np.concatenate(pairs).T
        ids = rows.ids[documents]
        offsets = buffers.offsets_of(np.bincount(named, minlength=records))
        lists = pa.LargeListArray.from_arrays(
            to_arrow(offsets), to_arrow(ids[np.lexsort((ids, named))])
        )
        starts, stops = np.concatenate(stretches).reshape(-1, 2).T
        order = starts.argsort(kind="stable")
        edges = common(edges_of(starts[order], stops[order], NEAR), self._edges)
        return of_kind[0, ngrams.kinds] > 0, lists, edges

    def _hits(self, sought: Excerpts, edges: np.ndarray) -> Iterator[Hits]:
        return sought.hits(self._text, self._forms, edges, self._resources)

    def _spelled(
        self, words: pa.Array, ids: np.ndarray, starts: np.ndarray, stops: np.ndarray
    ) -> pa.Array:
        """The record's own tokens. Where two separators met, splitting left an empty one."""
        vocabulary = Vocabulary()
        chosen = vocabulary.add(words)[ids[places_between(starts, stops)]]
        bounds = buffers.offsets_of(chosen >= 0)[buffers.offsets_of(stops - starts)]
        return Speller(self._tokenizer, vocabulary.words).texts(chosen[chosen >= 0], bounds)


@kernel
def _new_pairs(
    kinds: Any, documents: Any, owners: Any, bounds: Any, of_kind: Any, of_record: Any, most: int
) -> Any:
    """Each record and document that these hits are the first to connect.

    A kind of n-gram and a record each keep how many documents they have met, and the last, from 1.
    """
    pairs = [0][:0]  # Numba cannot type a bare []
    for i in range(len(kinds)):
        kind, document = kinds[i], documents[i]
        if of_kind[1, kind] == document + 1 or of_kind[0, kind] > most:
            continue
        of_kind[0, kind], of_kind[1, kind] = of_kind[0, kind] + 1, document + 1
        for record in owners[bounds[kind] : bounds[kind + 1]]:
            if of_record[1, record] != document + 1:
                of_record[0, record], of_record[1, record] = of_record[0, record] + 1, document + 1
                if of_record[0, record] <= most:
                    pairs.extend((record, document))
    return np.array(pairs).reshape(-1, 2)
