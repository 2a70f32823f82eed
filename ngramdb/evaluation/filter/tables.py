"""Batches whose columns differ, brought to the same columns."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.evaluation.filter.spool import Spool
from ngramdb.files.json_text import TEXT, encode
from ngramdb.runtime.arrays import types_within

EXACT_IN_FLOAT = 2**53


class CommonColumns:
    """The columns of all the batches seen. One whose types disagree holds JSON text."""

    def __init__(self, last: Iterable[str]) -> None:
        self._types: dict[str, pa.DataType] = {}
        self._last = list(last)
        self._with_long_integers: set[str] = set()

    def note(self, batch: pa.Table) -> pa.Table:
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            if pa.types.is_integer(column.type) and _exceeds_floats(column):
                self._with_long_integers.add(name)
            kind = _common(self._types.get(name, pa.null()), column.type)
            rounds = kind == pa.float64() and name in self._with_long_integers
            is_untyped = pa.struct([]) in types_within(kind)  # Parquet has no type for {}
            self._types[name] = pa.json_() if rounds or is_untyped else kind
        return batch

    def conform(self, batch: pa.Table) -> pa.Table:
        names = [name for name in self._types if name not in self._last] + self._last
        given = dict(zip(batch.column_names, batch.columns, strict=True))
        absent = pa.chunked_array([pa.nulls(len(batch))])
        columns = [_convert(given.get(name, absent), self._types[name]) for name in names]
        return pa.Table.from_arrays(columns, names)


def joined(batches: Iterable[pa.Table], last: Iterable[str]) -> pa.Table:
    columns = CommonColumns(last)
    return pa.concat_tables(map(columns.conform, [columns.note(batch) for batch in batches]))


def aligned(batches: Iterable[pa.Table], last: Iterable[str], scratch: Path) -> Iterator[pa.Table]:
    columns = CommonColumns(last)
    spool = Spool(scratch / "unaligned")
    for batch in spool.noting(batches):
        columns.note(batch)
    return map(columns.conform, spool.batches())


def _common(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or pa.null() in (one, other):
        return other if one == pa.null() else one
    if all(kind in (pa.string(), TEXT) for kind in (one, other)):
        return TEXT
    if pa.types.is_signed_integer(one) and pa.types.is_signed_integer(other):
        return pa.int64()
    if all(pa.types.is_floating(kind) or pa.types.is_signed_integer(kind) for kind in (one, other)):
        return pa.float64()
    return pa.json_()


def _exceeds_floats(integers: pa.ChunkedArray) -> bool:
    return any(abs(end or 0) > EXACT_IN_FLOAT for end in pc.min_max(integers).as_py().values())


def _convert(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if column.type == pa.null():
        return pa.nulls(len(column), kind)
    if kind == pa.json_():
        return kind.wrap_array(encode(column.combine_chunks()).cast(pa.string()))
    return column.cast(kind)
