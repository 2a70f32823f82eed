"""The writers of Arrow rows: one each for JSON Lines, CSV and Parquet."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.files import json_text, values
from ngramdb.files.json_text import TEXT, concatenate
from ngramdb.text import buffers

Batch: TypeAlias = pa.RecordBatch | pa.Table
Write: TypeAlias = Callable[[Batch], object]
BATCH_ROWS = 2**17
ROW_GROUP_BYTES = 2**25
_UNUSUAL_IN_CSV = rf'^[^\pL\pN<]|[",{values.CONTROLS}]'
"""Text that does not match is a cell as it stands."""


def write_batches(file: BinaryIO, format: str, schema: pa.Schema, batches: Iterable[Batch]) -> None:
    """The result of a command, as `parquet`, `csv` or `jsonl`."""
    if format == "parquet":
        with parquet_writer(file, schema, compression="zstd") as write:
            for batch in batches:
                write(batch)
    elif format == "csv":
        write = csv_writer(file, schema.names)
        for batch in batches:
            write(batch)
    else:
        for batch in batches:
            file.writelines(json_text.lines(part, gap=" ") for part in _parts(batch))


@contextmanager
def parquet_writer(
    file: BinaryIO, schema: pa.Schema, compression: str = "snappy", dictionaries: bool = True
) -> Iterator[Write]:
    """Small batches are gathered, since each write makes a row group."""
    import pyarrow.parquet as pq

    group: list[pa.RecordBatch] = []
    size = 0

    def write(batch: Batch) -> None:
        nonlocal size
        group.extend(_parts(batch))
        if (size := size + batch.nbytes) >= ROW_GROUP_BYTES:
            writer.write(pa.Table.from_batches(group))
            group.clear()
            size = 0

    with pq.ParquetWriter(
        file, schema, compression=compression, use_dictionary=dictionaries
    ) as writer:
        yield write
        if group:
            writer.write(pa.Table.from_batches(group))


def csv_writer(
    file: BinaryIO, names: list[str], delimiter: str = ",", guard: bool = True, header: bool = True
) -> Write:
    """Without `guard`, the columns must be text, and every cell is read back unchanged.

    `csv` took twice as long. Arrow's and DuckDB's writers are faster, but guard no formula.
    """
    cell: Callable[[Any], str] = partial(values.quoted, delimiter=delimiter)
    if guard:
        cell = partial(values.csv_cell, on_terminal=file.isatty())
    if header:
        file.write(values.csv_line(map(cell, names), delimiter).encode())

    def lines(batch: pa.RecordBatch) -> memoryview:
        columns = [_cells(column, cell) for column in batch.columns]
        if len(columns) == 1:  # a blank line would be no row
            columns = [pc.replace_substring_regex(columns[0], "^$", '""')]
        parts = [part for column in columns for part in (delimiter, column)]
        return buffers.content(concatenate(*parts[1:], "\r\n"))

    return lambda batch: file.writelines(map(lines, _parts(batch)))


def python_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """With JSON text parsed."""
    if isinstance(column.type, pa.JsonType):
        return [text and json.loads(text) for text in column.to_pylist()]
    return list(column.to_pylist())


def _parts(batch: Batch) -> Iterator[pa.RecordBatch]:
    return filter(len, batch.to_batches(BATCH_ROWS) if isinstance(batch, pa.Table) else [batch])


def _cells(column: pa.Array, cell: Callable[[Any], str]) -> pa.Array:
    """Arrow formats numbers, nested values and plain text. Only the rest is given to `cell`."""
    kind, types = column.type, pa.types
    if kind in (pa.string(), TEXT):
        encoded = column.cast(TEXT).dictionary_encode()
        unusual = pc.match_substring_regex(encoded.dictionary, _UNUSUAL_IN_CSV)
        ruled = buffers.from_words(list(map(cell, encoded.dictionary.filter(unusual).to_pylist())))
        cells = pc.replace_with_mask(encoded.dictionary, unusual, ruled).take(encoded.indices)
    elif types.is_integer(kind) or types.is_decimal(kind) or types.is_floating(kind):
        cells = json_text.encode(column)
    elif types.is_nested(kind):
        cells = _cells(json_text.encode(column, gap=" "), cell)
    else:
        cells = buffers.from_words(list(map(cell, python_values(column))))
    return json_text.or_else(cells, "")
