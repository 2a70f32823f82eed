"""Counts that no table holds, taken from kept text into temporary tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
import pyarrow as pa

from ngramdb.documents.collection import Documents
from ngramdb.documents.patterns import Pattern
from ngramdb.runtime.arrays import to_arrow
from ngramdb.sql.database import Session

SPELT_TOKENS = 2**19
_numbers = count()


class TextCounts:
    """Of the documents that meet a condition. Each method gives the name of a table."""

    def __init__(self, session: Session, documents: Documents, where: str | None) -> None:
        self._session, self._documents = session, documents
        self._edges = documents.edges(where)
        self.words, self.sentences = documents.text.rows.size(self._edges)

    def ngrams(self, order: int) -> str:
        """`w1 … wn count`, with word ids."""
        return self._of_ids([["*"] * order], range(order))

    def pairs(self, first: str, last: str, window: int) -> str:
        """`w1 w2 count`, for the words that fit two parts of a pattern within a window."""
        return self._of_ids(([first, *"*" * gap, last] for gap in range(window)), [0, -1])

    def matches(self, parts: Sequence[str]) -> str:
        """`ngram count`."""
        lines, step = self._documents.functions.lines, max(SPELT_TOKENS // len(parts), 1)
        rows = (
            [lines.ngram(some, some + len(parts))]
            for places in Pattern(self._documents.text, parts).places(self._edges)
            for some in np.split(places, range(step, len(places), step))
        )
        return self._counted(pa.schema([("ngram", pa.large_string())]), rows)

    def _of_ids(self, patterns: Iterable[Sequence[str]], positions: Sequence[int]) -> str:
        def rows() -> Iterator[list[pa.Array]]:
            for parts in patterns:
                pattern = Pattern(self._documents.text, parts)
                wanted = np.mod(positions, len(parts))
                for places in pattern.places(self._edges):
                    yield [to_arrow(ids.view(np.int32)) for ids in pattern.ids(places, wanted)]

        schema = pa.schema((f"w{i + 1}", pa.int32()) for i in range(len(positions)))
        return self._counted(schema, rows())

    def _counted(self, schema: pa.Schema, rows: Iterator[list[pa.Array]]) -> str:
        name = f"counted_{next(_numbers)}"
        batches = (pa.RecordBatch.from_arrays(columns, schema=schema) for columns in rows)
        stream = pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__()
        query = f"CREATE TEMP TABLE {name} AS SELECT *, count(*) AS count FROM found GROUP BY ALL"
        self._session.sql(query, tables={"found": stream})
        return name
