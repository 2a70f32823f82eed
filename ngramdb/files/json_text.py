"""Arrow columns as JSON text, a whole column at a time.

Batch by batch, DuckDB's to_json and a search for its NaNs and controls took 1.2 to 2.6x as long.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import InputError
from ngramdb.files import values
from ngramdb.runtime.arrays import constant, list_offsets, to_arrow, whole
from ngramdb.text import buffers

TEXT = pa.large_string()
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def lines(
    batch: pa.RecordBatch | pa.Table, gap: str = "", onto: pa.Array | None = None
) -> memoryview:
    """An object for each row. With `onto`, the columns are added to those lines of JSON Lines."""
    members = _members(batch.schema.names, list(map(whole, batch.columns)), gap)
    if onto is None:
        return buffers.content(concatenate("{", *members, "}\n"))
    unclosed = pc.binary_slice(onto.view(pa.large_binary()), 0, -len("}\n")).view(TEXT)
    return buffers.content(concatenate(unclosed, ",", *members, "}\n"))


def concatenate(*parts: str | pa.Array) -> pa.Array:
    """Each row of the arrays joined, with constants between. Null if any part is."""
    arguments = [constant(part) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*arguments)


def encode(column: pa.Array, gap: str = "") -> pa.Array:
    """Each value as JSON, with `gap` after its commas and colons.

    Null stays null, and a number that is not finite becomes null.
    """
    kind, types = column.type, pa.types
    if isinstance(kind, pa.JsonType):
        return pc.replace_substring_regex(column.storage.cast(TEXT), "[\r\n]", " ")
    if types.is_dictionary(kind):
        return encode(column.dictionary, gap).take(column.indices)
    if kind in (pa.string(), TEXT, pa.string_view()):
        return _quoted(column.cast(TEXT))
    if types.is_floating(kind):
        return _where(pc.is_finite(column), _with_point(column.cast(TEXT), column))
    if kind in (pa.null(), pa.bool_()) or types.is_integer(kind) or types.is_decimal(kind):
        return column.cast(TEXT)
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_time(kind):
        _check_times(column)
        return concatenate('"', column.cast(TEXT), '"')
    if types.is_struct(kind) and kind.num_fields:
        members = _members(kind.names, column.flatten(), gap)
        return _where(column.is_valid(), concatenate("{", *members, "}"))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _sequences(column, _spelled(column.flatten(), gap), "[]", gap)
    if types.is_map(kind):
        entries = column.view(pa.list_(kind.field(0)))
        keys, items = (_spelled(part, gap) for part in entries.flatten().flatten())
        if kind.key_type in (pa.string(), TEXT):
            return _sequences(entries, concatenate(keys, f":{gap}", items), "{}", gap)
        return _sequences(entries, concatenate("[", keys, f",{gap}", items, "]"), "[]", gap)
    texts = buffers.from_words(list(map(values.to_json, column.to_pylist())))
    return _where(column.is_valid(), texts)


def or_else(texts: pa.Array, null: str) -> pa.Array:
    return pc.coalesce(texts, constant(null)) if texts.null_count else texts


def _spelled(column: pa.Array, gap: str) -> pa.Array:
    return or_else(encode(column, gap), "null")


def _members(names: list[str], columns: list[pa.Array], gap: str) -> list[str | pa.Array]:
    """The parts of `"name":value,"name":value`, for `concatenate`."""
    parts: list[str | pa.Array] = []
    for name, column in zip(names, columns, strict=True):
        comma = f",{gap}" if parts else ""
        parts += [f"{comma}{values.to_json(name)}:{gap}", _spelled(column, gap)]
    return parts


def _sequences(lists: pa.Array, items: pa.Array, brackets: str, gap: str) -> pa.Array:
    rows = pa.LargeListArray.from_arrays(to_arrow(list_offsets(lists)), items)
    joined = concatenate(brackets[0], pc.binary_join(rows, constant(f",{gap}")), brackets[1])
    return _where(lists.is_valid(), joined)


def _where(wanted: pa.Array, texts: pa.Array) -> pa.Array:
    return texts if pc.all(wanted).as_py() else pc.if_else(wanted, texts, pa.nulls(1, TEXT)[0])


def _with_point(texts: pa.Array, floats: pa.Array) -> pa.Array:
    """Arrow writes 2.0 as 2, which readers would take for an integer."""
    wide = floats.cast(pa.float64())
    if pc.any(pc.equal(wide, pc.floor(wide))).as_py():
        return pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0")
    return texts


def _check_times(times: pa.Array) -> None:
    """Arrow writes an infinite one as a remark in angle brackets, or with a made-up year."""
    for end in pc.min_max(times).values():
        if re.match(r"<|-?\d{5}", end.cast(TEXT).as_py() or ""):
            raise InputError(
                "A date or time is infinite or out of range. Cast it to text, or write Parquet."
            )


def _quoted(texts: pa.Array) -> pa.Array:
    content = bytes(buffers.content(texts))
    for letter, escape in _ESCAPES.items():
        if letter.encode() in content:
            texts = pc.replace_substring(texts, letter, escape)
    if _may_have_controls(buffers.unpack(texts)[0]):
        rare = pc.match_substring_regex(texts, f"[{values.CONTROLS}]")
        escaped = [values.escape_controls(text) for text in texts.filter(rare).to_pylist()]
        texts = pc.replace_with_mask(texts, rare, buffers.from_words(escaped))
    return concatenate('"', texts, '"')


def _may_have_controls(letters: np.ndarray) -> bool:
    return bool(letters.min(initial=0x20) < 0x20 or letters.max(initial=0) >= 0x7F)
