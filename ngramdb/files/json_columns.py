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
_FLAT_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}


def table(block: bytes) -> pa.Table:
    """A column for each key of an `Objects.block`, with null where a row lacks the key."""
    try:
        if (regular := _regular_table(block)) is not None:
            return regular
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


def types_of(rows: list[dict[str, Any]]) -> dict[str, pa.DataType]:
    """`pa.infer_type` would import pandas, which takes longer than a small file does."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: _type_of([row[name] for row in rows if name in row]) for name in names}


def _type_of(values: list[Any]) -> pa.DataType:
    kinds = set(map(type, values))
    if dict in kinds:
        return pa.struct(types_of([value for value in values if type(value) is dict]))
    if list in kinds:
        return pa.list_(_type_of([item for v in values if type(v) is list for item in v]))
    return next((kind for plain, kind in _FLAT_TYPES.items() if plain in kinds), pa.null())


def read(block: bytes, types: dict[str, pa.DataType], other_fields: str) -> pa.Table:
    return pyarrow.json.read_json(
        pa.BufferReader(block),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
        pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior=other_fields),
    )


def _regular_table(block: bytes) -> pa.Table | None:
    """The columns by Arrow, if the first rows show every key and each has one type."""
    sample = list(map(json.loads, islice(io.BytesIO(block), _SAMPLE_ROWS)))
    try:
        columns = read(block, types_of(sample), "error")
        columns.validate(full=True)
        return columns if all(map(_is_exact, map(whole, columns.columns))) else None
    except (pa.ArrowException, UnicodeError, RecursionError):
        return None


def _is_exact(values: pa.Array) -> bool:
    if pa.types.is_struct(values.type):  # a null member may have been absent
        members = values.drop_null().flatten()
        return bool(members) and all(not m.null_count and _is_exact(m) for m in members)
    if pa.types.is_list(values.type):
        return _is_exact(values.flatten())
    # A whole number among fractions may have been an integer, perhaps with more digits.
    return values.type != pa.float64() or not pc.any(pc.equal(values, pc.floor(values))).as_py()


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
