"""Lines of JSON objects as Arrow columns that keep every value exactly."""

import io
import json
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ngramdb.errors import InputError
from ngramdb.runtime.arrays import whole

_SAMPLE_ROWS = 100
_FITS_A_FLOAT = r"^-?(\d{1,15}$|\d+[.e])"
_FLAT_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    type(None): pa.null(),
}


def table(block: bytes) -> pa.Table:
    """A column for each key of an `Objects.block`, with null where a row lacks the key."""
    try:
        if (flat := _flat_table(block)) is not None:
            return flat
        rows = json.loads(b"[%b]" % block[:-1].replace(b"\n", b","))
        names = list(dict.fromkeys(name for row in rows for name in row))
        return pa.Table.from_arrays(
            [_column([row.get(name) for row in rows]) for name in names],
            [name.encode(errors="backslashreplace").decode() for name in names],
        )
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"A JSON value does not fit in a column ({error}). Remove it, or write JSON Lines."
        ) from None


def read(block: bytes, types: dict[str, pa.DataType], other_fields: str) -> pa.Table:
    return pyarrow.json.read_json(
        pa.BufferReader(block),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
        pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior=other_fields),
    )


def _flat_table(block: bytes) -> pa.Table | None:
    """The columns by Arrow, if the first rows show every key and each has one simple type."""
    types: dict[str, pa.DataType] = {}
    for row in map(json.loads, islice(io.BytesIO(block), _SAMPLE_ROWS)):
        for name, value in row.items():
            if type(value) not in _FLAT_TYPES:
                return None
            if value is not None or name not in types:
                types[name] = _FLAT_TYPES[type(value)]
    try:
        columns = read(block, types, "error")
        columns.validate(full=True)
    except (pa.ArrowException, UnicodeError):
        return None
    # A whole number among fractions may have been an integer, perhaps with more digits.
    floats = (column for column in columns.itercolumns() if column.type == pa.float64())
    return None if any(pc.any(pc.equal(c, pc.floor(c))).as_py() for c in floats) else columns


def _column(values: list[Any]) -> pa.Array:
    """A typed column if that keeps every value exactly; otherwise one of JSON text."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1:
        try:
            column = pa.array(values)
            # Arrow gives nested values the union of their keys, and widens their numbers.
            if not kinds & {list, dict} or repr(column.to_pylist()) == repr(values):
                return column
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return pa.array([None if value is None else json.dumps(value) for value in values], pa.json_())


def widen_numbers(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Many programs write 1.0 as 1, which should not turn a column of fractions into text."""
    if column.type != pa.json_():
        return column
    texts = whole(column).storage
    fits = pc.all(pc.match_substring_regex(texts, _FITS_A_FLOAT)).as_py()
    return texts.cast(pa.float64()) if fits else column
