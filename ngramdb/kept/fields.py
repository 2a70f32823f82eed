"""The fields of a batch of records, with names and types that Parquet and DuckDB can hold."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.files import json_text
from ngramdb.files.documents import UNTYPED, free_names
from ngramdb.kept.table import NUMERALS, OWN_COLUMNS
from ngramdb.runtime.arrays import types_within, whole
from ngramdb.text import buffers

MOST_MEMBERS = 200
"""An object with more keys than this, over all rows, is a mapping and stays JSON."""


def as_columns(fields: pa.Table) -> pa.Table:
    given = [name.replace("\0", " ").strip() or "unnamed" for name in fields.column_names]
    names = free_names(given, OWN_COLUMNS, str.lower)  # SQL does not tell them apart by case
    columns, schema = [], []
    for name, field, column in zip(names, fields.schema, fields.columns, strict=True):
        values = whole(column)
        is_untyped = fields.schema.metadata == UNTYPED
        if is_untyped:
            values = pc.ascii_trim(values, " ")
        elif field.type == pa.json_():
            values = _parsed(values)
            is_untyped = values.type == json_text.TEXT
        columns.append(values := _storable(values))
        schema.append(pa.field(name, values.type, metadata=UNTYPED if is_untyped else None))
    return pa.Table.from_arrays(columns, schema=pa.schema(schema))


def _parsed(column: pa.Array) -> pa.Array:
    """Values of several types: as the type that holds them all, or else as text, or as JSON."""
    try:
        values = [text and json.loads(text) for text in column.to_pylist()]
    except ValueError:
        return column.storage
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or (kinds in ({list}, {dict}) and _keys(values) <= MOST_MEMBERS):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    is_nested = bool(kinds & {list, dict})

    def spelled(value: Any) -> bytes | None:
        if value is None:
            return None
        is_text = isinstance(value, str) and not is_nested
        return (value if is_text else json.dumps(value, ensure_ascii=False)).encode(
            errors="backslashreplace"
        )

    texts = pa.array(map(spelled, values), pa.string() if is_nested else json_text.TEXT)
    return pa.json_().wrap_array(texts) if is_nested else texts


def _keys(values: list[Any]) -> int:
    return len({key for value in values if isinstance(value, dict) for key in value})


def _storable(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type == pa.float16():
        return column.cast(pa.float32())
    if column.type in buffers.STRINGS:
        column = column.cast(json_text.TEXT)
        if not buffers.is_utf8(bytes(buffers.content(column))):
            return column.view(pa.large_binary())
    if all(map(_fits, types_within(column.type))):
        return column
    return pa.json_().wrap_array(json_text.encode(column).cast(pa.string()))


def _fits(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return 0 < len(set(map(str.lower, kind.names)) - {""}) == kind.num_fields <= MOST_MEMBERS
    return not pa.types.is_union(kind)


def with_numbers(columns: pa.Table) -> pa.Table:
    """`as_columns`, with the untyped ones as numbers if they can be, as in the stored table."""
    for at, field in enumerate(columns.schema):
        if field.metadata == UNTYPED:
            cells = pc.if_else(pc.equal(columns[at], ""), None, columns[at])
            for numeral, kind in zip(NUMERALS.values(), (pa.int64(), pa.float64()), strict=True):
                if pc.all(pc.match_substring_regex(cells, f"^{numeral}$")).as_py():
                    columns = columns.set_column(at, field.name, cells.cast(kind))
                    break
    return columns
