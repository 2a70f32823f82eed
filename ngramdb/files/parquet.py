"""Parquet files, read a batch of rows at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from ngramdb.errors import InputError
from ngramdb.files.compression import CODECS
from ngramdb.files.source import BLOCK_BYTES, Records, Source
from ngramdb.runtime.paths import STANDARD_STREAM
from ngramdb.text import buffers

_MAX_BATCH_ROWS = 1 << 15
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())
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
    if path != STANDARD_STREAM and path.is_file() and path.suffix.lower() not in CODECS:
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
    field = _choose_field(source, table.schema)
    return _checked(source, table.to_batches(_MAX_BATCH_ROWS), field, keep_fields=True)


def _records(source: Source, file: pq.ParquetFile, keep_fields: bool) -> Iterator[Records]:
    field = _choose_field(source, file.schema_arrow)
    rows = file.metadata.num_rows
    size = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
    batch_rows = max(1, min(_MAX_BATCH_ROWS, BLOCK_BYTES * rows // max(size, 1)))
    stored = source.position or source.path.stat().st_size
    batches = file.iter_batches(batch_rows, columns=None if keep_fields else [field])
    done = 0
    for records in _checked(source, batches, field, keep_fields):
        done += len(records.texts)
        source.position = stored * done // rows
        yield records
    source.position = stored


def _checked(
    source: Source, batches: Iterable[pa.RecordBatch], field: str, keep_fields: bool
) -> Iterator[Records]:
    done = 0
    for batch in batches:
        # By way of binary, so that the bytes are checked below, a row at a time if need be.
        texts = buffers.as_texts(batch[field].cast(pa.large_binary()).view(pa.large_string()))
        fields = pa.table(batch).cast(_plain_columns(batch.schema)) if keep_fields else pa.table({})
        if not source.is_sound(bytes(buffers.content(texts))):
            good = pa.array(_good_rows(source, texts, done + 1), pa.bool_())
            texts, fields = texts.filter(good), fields.filter(good) if keep_fields else fields
        done += len(batch)
        yield Records(texts, fields)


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


def _choose_field(source: Source, schema: pa.Schema) -> str:
    types = {
        c.name: c.type.value_type if pa.types.is_dictionary(c.type) else c.type for c in schema
    }
    textual = [name for name in schema.names if types[name] in _STRINGS]
    field = source.choose_field(schema.names, textual)
    if types[field] not in (*_STRINGS, *_BINARIES, pa.null()):
        raise InputError(
            f"The field '{field}' of {source.name} holds {types[field]}, not text. "
            f"Choose one with `--field`: {', '.join(map(repr, textual)) or 'none holds text'}."
        )
    return field


def _good_rows(source: Source, texts: pa.LargeStringArray, first: int) -> list[bool]:
    return [
        source.accepts(source.decode(data, f"row {number}"), f"row {number}")
        for number, data in enumerate(texts.view(pa.large_binary()).to_pylist(), first)
    ]
