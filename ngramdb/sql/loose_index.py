"""Count tables as a loose leak check sees them: a word by its form, and punctuation passed over.

Punctuation takes places in the stored n-grams, so a passage may be longer than any of them. It is
then seen if a chain of n-grams of the highest order spells it, each one token on from the last.
"""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.counts.partitions import groups, row_bytes
from ngramdb.counts.tables import CountTables, read_words
from ngramdb.documents.collection import Documents
from ngramdb.documents.forms import Forms
from ngramdb.runtime import duck, guard
from ngramdb.runtime.arrays import constant, table_of, to_numpy
from ngramdb.sql.count_index import UNSEEN
from ngramdb.sql.scans import Scans, statement
from ngramdb.text import buffers
from ngramdb.text.special import BOS, EOS
from ngramdb.text.words import MULTIPLIER

MARK = BOS
"""The id of all punctuation. A leak check leaves this one out of its records."""
FIRST_FORM = EOS + 1
PASSAGES_AT_ONCE = 2**15


class LooseIndex:
    """It stands in for a `CountIndex`, and reads the tables once for each call of `counts`."""

    def __init__(self, scans: Scans, documents: Documents) -> None:
        self._tokenizer, self._resources = documents.state.rules, documents.resources
        if self._tokenizer.definition:
            documents.state.require_text("`--loose` under a subword tokenizer")
        self._tables = [CountTables(scans.sums.root, segment) for segment in scans.tables]
        self._lease, self._highest = scans.lease, documents.state.order
        self.room = self._resources.task_memory // 2
        words = read_words(scans.sums.root, scans.tables)
        self._forms = self._forms_of(words).unique()
        self._form_ids = self.ids(words)
        self._form_ids[[BOS, EOS]] = UNSEEN

    def ids(self, tokens: pa.Array) -> np.ndarray:
        """That of each token's form, or MARK, or UNSEEN."""
        encoded = tokens.dictionary_encode()
        forms = self._forms_of(encoded.dictionary)
        places = pc.index_in(forms, self._forms).fill_null(constant(UNSEEN - FIRST_FORM))
        ids = (np.from_dlpack(places) + FIRST_FORM).astype(np.int32)
        ids[np.diff(buffers.unpack(forms)[1]) == 0] = MARK
        return ids[np.from_dlpack(encoded.indices).astype(np.intp)]

    def counts(self, ids: np.ndarray, firsts: np.ndarray, order: int) -> np.ndarray:
        """1 for each of `firsts` at which a passage of so many words is seen, and else 0."""
        found = np.zeros(len(ids), np.int64)
        if not (len(firsts) and self._tables):
            return found[firsts]
        with guard.query_errors(), duck.query_connection(self._resources) as db:
            db.register("found", pa.concat_tables(self._fitting(ids, order)))
            db.execute("CREATE TEMP TABLE stored AS SELECT DISTINCT * FROM found")
            db.unregister("found")
            for part in np.split(firsts, range(PASSAGES_AT_ONCE, len(firsts), PASSAGES_AT_ONCE)):
                places = np.arange(part[0], part[-1] + order)
                keys = np.concatenate(list(_growing(ids[part + at] for at in range(order))))
                db.register("starts", table_of(start=np.tile(part, order), key=keys))
                db.register("record_words", table_of(place=places, form=ids[places]))
                chains = db.sql(statement("loose_chains"), params={"order": order, "mark": MARK})
                found[to_numpy(chains.to_arrow_table()[0])] = 1
        return found[firsts]

    def _forms_of(self, words: pa.Array) -> pa.Array:
        letters, _, offsets = Forms.of(self._tokenizer, words, loose=True)
        return buffers.strings(letters.data, offsets)

    def _fitting(self, ids: np.ndarray, order: int) -> Iterator[pa.Table]:
        """The stored n-grams whose words stand together somewhere in `ids`."""
        padded = np.pad(ids, (0, order), constant_values=UNSEEN)
        runs = _growing(padded[at : at + len(ids)] for at in range(order))
        wanted = np.concatenate([np.zeros(1, np.uint64), *runs])  # 0 is the key of no words
        wanted.sort()
        is_present = np.isin(self._form_ids, np.append(ids[ids != UNSEEN], MARK))

        def fitting(task: tuple[CountTables, int, int]) -> pa.Table:
            tables, length, partition = task
            names = [f"w{at + 1}" for at in range(length)]
            columns = list(map(to_numpy, tables.read_arrow(length, partition, names).columns))
            rows = np.flatnonzero(np.logical_and.reduce([is_present[c] for c in columns]))
            forms = np.array([self._form_ids[column[rows]] for column in columns])
            words, keys = (forms != MARK).sum(axis=0), np.zeros(len(rows), np.uint64)
            for column in forms:
                keys = np.where(column == MARK, keys, _extended(keys, column))
            fits = (words == order) | ((words < order) & (length == self._highest))
            fits[fits] = wanted.take(wanted.searchsorted(keys[fits]), mode="clip") == keys[fits]
            tokens = np.array([column[rows[fits]] for column in columns])
            return table_of(
                key=keys[fits],
                words=words[fits],
                first_form=forms[0, fits],
                last_form=forms[-1, fits],
                head=_key(tokens[:-1]),
                tail=_key(tokens[1:]),
            )

        def cost(task: tuple[CountTables, int, int]) -> int:
            segment, length = task[0].segment, task[1]
            return segment.ngrams[length - 1] // len(segment.partitions) * row_bytes(length)

        tasks = [
            (tables, length, group.start)
            for tables in self._tables
            for length in range(order, self._highest + 1)
            for group in groups(tables.segment.partitions, length)
        ]
        return self._resources.map(fitting, tasks, "Searching", cost)


def _extended(keys: np.ndarray, ids: np.ndarray) -> np.ndarray:
    mixed = (keys ^ (ids.astype(np.int64) + 2).view(np.uint64)) * MULTIPLIER
    return mixed ^ mixed >> np.uint64(32)


def _growing(columns: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The keys of the first column, then of the first two, and so on."""
    keys = np.zeros(1, np.uint64)
    for column in columns:
        yield (keys := _extended(keys, column))


def _key(columns: np.ndarray) -> np.ndarray:
    return reduce(_extended, columns, np.zeros(columns.shape[1], np.uint64))
