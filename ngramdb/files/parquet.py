"""Parquet files, read a batch of rows at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ngramdb.errors import InputError
from ngramdb.files import fields, nested
from ngramdb.files.compression import CODECS
from ngramdb.files.fields import Field
from ngramdb.files.inputs import size_of
from ngramdb.files.row_batches import MOST_ROWS, cut_by_decoded_size, read_batches
from ngramdb.files.source import Records, Source
from ngramdb.runtime.arrays import types_within
from ngramdb.text import buffers

_SAMPLE_ROWS = 100
_VIEWS = ((pa.string_view(), pa.large_string()), (pa.binary_view(), pa.large_binary()))


def records(source: Source, keep_fields: bool) -> Iterator[Records]:
    try:
        with _open(source) as file:
            yield from _records(source, file, keep_fields)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{source.name} cannot be read as Parquet ({str(error).strip()}). "
            "If it is truncated or corrupt, get a fresh copy."
        ) from None


@contextmanager
def _open(source: Source) -> Iterator[pq.ParquetFile]:
    # With these options Arrow streams pages, and does not load whole row groups.
    options = {"pre_buffer": False, "buffer_size": 1 << 20, "page_checksum_verification": True}
    path = source.path
    if isinstance(path, Path) and size_of(path) is not None and path.suffix.lower() not in CODECS:
        with pa.OSFile(str(path)) as file:
            yield pq.ParquetFile(file, **options)
    else:
        with tempfile.TemporaryFile() as copy:  # the index is at the end, so reading must seek
            copy.writelines(source.chunks())
            yield pq.ParquetFile(copy, **options)


def no_rows(source: Source) -> pa.Table:
    with _open(source) as file:
        return _plain_columns(file.schema_arrow).empty_table()


def table_records(source: Source, table: pa.Table) -> Iterator[Records]:
    """The same for a table in memory."""
    field = _choose_field(source, table.schema, lambda name: table[name][:_SAMPLE_ROWS])
    return _checked(source, table.to_batches(MOST_ROWS), field, keep_fields=True)


def _records(source: Source, file: pq.ParquetFile, keep_fields: bool) -> Iterator[Records]:
    def first_rows(name: str) -> pa.Array:
        return next((batch[0] for batch in file.iter_batches(_SAMPLE_ROWS, columns=[name])), [])

    field = _choose_field(source, file.schema_arrow, first_rows)
    rows = file.metadata.num_rows
    stored = source.position or size_of(source.path) or 0
    batches = read_batches(file, None if keep_fields else field.keys[:1])
    done = 0
    for records in _checked(source, batches, field, keep_fields):
        done += len(records.texts)
        source.position = stored * done // rows
        yield records
    source.position = stored


def _checked(
    source: Source, batches: Iterable[pa.RecordBatch], field: Field, keep_fields: bool
) -> Iterator[Records]:
    done, source.text_keys = 0, field.keys
    for batch in chain.from_iterable(map(cut_by_decoded_size, batches)):
        column, *keys = field.keys
        texts = buffers.as_texts(nested.texts_of(batch[column], keys, source.line_end))
        kept = pa.table(batch).cast(_plain_columns(batch.schema)) if keep_fields else pa.table({})
        if not buffers.is_utf8(bytes(buffers.content(texts))):
            good = pa.array(_good_rows(source, texts, done + 1), pa.bool_())
            texts, kept = texts.filter(good), kept.filter(good) if keep_fields else kept
        done += len(batch)
        yield Records(texts, kept)


def _plain_columns(schema: pa.Schema) -> pa.Schema:
    return pa.schema(map(_without_views, schema), schema.metadata)


def _without_views(field: pa.Field) -> pa.Field:
    """Arrow cannot filter its view types."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_without_views, kind)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        list_of = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return field.with_type(list_of(_without_views(kind.value_field)))
    return next((field.with_type(plain) for view, plain in _VIEWS if kind == view), field)


def _choose_field(source: Source, schema: pa.Schema, first_rows: Callable[[str], Any]) -> Field:
    found: list[Field] = []
    for column in schema:
        # The keys of a map are not in the schema.
        if _has_map(column.type) and len(values := first_rows(column.name)):
            rows = values.to_pylist(maps_as_pydicts="lossy")
            found += fields.of_rows({column.name: row} for row in rows)
        else:
            found += fields.of_type(column.type, (column.name,))
    field = fields.choose(source, found)
    if field.is_text is False:
        raise InputError(
            f"The field '{field.name}' of {source.name} holds {schema.field(field.keys[0]).type}, "
            f"not text. {fields.choices(found)}"
        )
    return field


def _has_map(kind: pa.DataType) -> bool:
    return any(pa.types.is_map(t) and t.key_type in buffers.STRINGS for t in types_within(kind))


def _good_rows(source: Source, texts: pa.LargeStringArray, first: int) -> list[bool]:
    return [
        source.decode(data, f"row {number}") is not None
        for number, data in enumerate(texts.view(pa.large_binary()).to_pylist(), first)
    ]
