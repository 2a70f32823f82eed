"""Rows in any order to distinct n-grams with their counts.

The rows are sorted first, and SQL counts the n-grams that have several. Most have one, which is
its own total. Giving DuckDB every row to group and sort takes nearly three times as long.
"""

from functools import cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.counts.partitions import row_bytes
from ngramdb.counts.row_order import sort_rows
from ngramdb.counts.shuffle import Partition
from ngramdb.counts.tables import Ngrams
from ngramdb.runtime import duck
from ngramdb.runtime.arrays import table_of, to_numpy
from ngramdb.runtime.kernels import kernel

VALUES = ("count", "continuation_count")


def count_rows(partition: Partition, memory: int) -> Ngrams:
    """A context's rows are never cut, and can be too many for `memory`. Then parts are added up."""
    rows = max(memory // row_bytes(partition.shuffle.layout.order), 1)
    return reduce(_added, map(_counted, partition.split(rows)))


def _counted(partition: Partition) -> Ngrams:
    columns, values = partition.read()
    return _grouped("summed_counts" if len(values) else "window_counts", columns, values)


def _added(*parts: Ngrams) -> Ngrams:
    values = zip(*((part.counts, part.continuations) for part in parts), strict=True)
    joined = [np.concatenate(arrays) for arrays in values if arrays[0] is not None]
    return _grouped("summed_counts", np.hstack([part.columns for part in parts]), joined)


def count_suffixes(ngrams: Ngrams) -> Ngrams:
    """The next lower order. It overwrites the n-grams' first words."""
    ngrams.columns[-2] = ngrams.columns[-1]
    return _grouped("suffix_counts", ngrams.columns[:-1], [ngrams.counts], ngrams.order - 2)


def _grouped(
    name: str, columns: np.ndarray, values: np.ndarray | list[np.ndarray], presorted: int = 0
) -> Ngrams:
    """The query `name` gets the VALUES that the rows have. For any other, a row counts as 1."""
    order, differs = sort_rows(columns, presorted)
    firsts, repeats = np.empty(len(order) + 1, np.int64), np.empty(len(order) + 1, np.int64)
    distinct, repeated = _split(order, differs.view(np.uint8), firsts, repeats)
    firsts, repeats = firsts[:distinct], repeats[:repeated]
    given = {column: value.take(repeats) for column, value in zip(VALUES, values, strict=False)}
    rows = table_of(ngram=order[:repeated], **given)
    places, *totals = _query(name, rows) if repeated else _no_totals(name, rows.schema)
    counts = [value.take(firsts) for value in values]
    counts += [np.ones(distinct, np.int64) for _ in totals[len(values) :]]
    for count, total in zip(counts, totals, strict=True):
        count[places] = total
    return Ngrams(columns.take(firsts, axis=1), counts[0], counts[1] if counts[1:] else None)


def _query(name: str, rows: pa.Table) -> list[np.ndarray]:
    with duck.small_connection() as db:
        duck.register_stream(db, "rows", rows.to_reader())
        counted = db.sql(duck.statement(__file__, name)).to_arrow_table(batch_size=2**22)
    return list(map(to_numpy, counted.columns))


@cache
def _no_totals(name: str, schema: pa.Schema) -> list[np.ndarray]:
    return _query(name, pa.Table.from_batches([], schema))


@kernel
def _split(order: Any, differs: Any, firsts: Any, repeats: Any) -> tuple[int, int]:
    """List each n-gram's first row, and all the rows of those that have several.

    The numbers of the latter's n-grams overwrite `order`.
    """
    distinct = repeated = 0
    for i in range(len(order)):
        firsts[np.uint64(distinct)] = repeats[np.uint64(repeated)] = order[i]
        distinct += differs[i]
        order[np.uint64(repeated)] = distinct - 1
        repeated += 1 - (differs[i] & (differs[i + 1] if i + 1 < len(order) else 1))
    return distinct, repeated
