"""Arrow columns as JSON text, a whole column at a time."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.runtime.arrays import to_arrow
from ngramdb.text import buffers

TEXT = pa.large_string()
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CONTROL = "[\\x00-\\x1f\\x7f-\x9f\u2028\u2029]"
"""Those past U+001F are valid in JSON, but some programs end a line at them."""


def concatenate(*parts: str | pa.Array) -> pa.Array:
    """Each row of the arrays joined, with constants between. Null if any part is."""
    arguments = [_constant(part) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*arguments)


def members(names: Sequence[str], columns: Sequence[pa.Array]) -> list[str | pa.Array]:
    """The parts of `"name":value,"name":value`, for `concatenate`."""
    parts: list[str | pa.Array] = []
    for name, column in zip(names, columns, strict=True):
        parts += [f"{',' if parts else ''}{_dumps(name)}:", _or_null(encode(column))]
    return parts


def encode(column: pa.Array) -> pa.Array:
    """Each value as JSON. Null stays null, and a number that is not finite becomes null."""
    kind, types = column.type, pa.types
    if isinstance(kind, pa.JsonType):
        return pc.replace_substring_regex(column.storage.cast(TEXT), "[\r\n]", " ")
    if types.is_dictionary(kind):
        return encode(column.dictionary).take(column.indices)
    if kind in (pa.string(), TEXT, pa.string_view()):
        return _quoted(column.cast(TEXT))
    if types.is_floating(kind):
        return _where(pc.is_finite(column), _with_point(column.cast(TEXT), column))
    if kind in (pa.null(), pa.bool_()) or types.is_integer(kind) or types.is_decimal(kind):
        return column.cast(TEXT)
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_time(kind):
        return concatenate('"', column.cast(TEXT), '"')
    if types.is_struct(kind) and kind.num_fields:
        pairs = members([field.name for field in kind], column.flatten())
        return _where(column.is_valid(), concatenate("{", *pairs, "}"))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _sequences(column, "[", _or_null(encode(column.flatten())), "]")
    if types.is_map(kind):
        entries = column.view(pa.list_(kind.field(0)))
        keys, items = (_or_null(encode(part)) for part in entries.flatten().flatten())
        if kind.key_type in (pa.string(), TEXT):
            return _sequences(entries, "{", concatenate(keys, ":", items), "}")
        return _sequences(entries, "[", concatenate("[", keys, ",", items, "]"), "]")
    return _where(column.is_valid(), buffers.from_words(list(map(_dumps, column.to_pylist()))))


def _sequences(lists: pa.Array, opening: str, items: pa.Array, closing: str) -> pa.Array:
    lengths = np.from_dlpack(pc.list_value_length(lists).fill_null(to_arrow([0])[0]))
    rows = pa.LargeListArray.from_arrays(to_arrow(np.concatenate([[0], lengths.cumsum()])), items)
    joined = concatenate(opening, pc.binary_join(rows, _constant(",")), closing)
    return _where(lists.is_valid(), joined)


def _constant(text: str) -> pa.Scalar:
    return buffers.from_words([text])[0]


def _or_null(texts: pa.Array) -> pa.Array:
    return pc.coalesce(texts, _constant("null")) if texts.null_count else texts


def _where(wanted: pa.Array, texts: pa.Array) -> pa.Array:
    return texts if pc.all(wanted).as_py() else pc.if_else(wanted, texts, pa.nulls(1, TEXT)[0])


def _with_point(texts: pa.Array, floats: pa.Array) -> pa.Array:
    """Arrow writes 2.0 as 2, which readers would take for an integer."""
    wide = floats.cast(pa.float64())
    if pc.any(pc.equal(wide, pc.floor(wide))).as_py():
        return pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0")
    return texts


def _quoted(texts: pa.Array) -> pa.Array:
    content = bytes(buffers.content(texts))
    for letter, escape in _ESCAPES.items():
        if letter.encode() in content:
            texts = pc.replace_substring(texts, letter, escape)
    if _may_have_controls(buffers.unpack(texts)[0]):
        rare = pc.match_substring_regex(texts, _CONTROL)
        escaped = [_escape_controls(text) for text in texts.filter(rare).to_pylist()]
        texts = pc.replace_with_mask(texts, rare, buffers.from_words(escaped))
    return concatenate('"', texts, '"')


def _may_have_controls(letters: np.ndarray) -> bool:
    return bool(letters.min(initial=0x20) < 0x20 or letters.max(initial=0) >= 0x7F)


def _escape_controls(text: str) -> str:
    return re.sub(_CONTROL, lambda match: f"\\u{ord(match[0]):04x}", text)


def _dumps(value: Any) -> str:
    def spell(item: Any) -> str:
        return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)

    return _escape_controls(json.dumps(value, ensure_ascii=False, default=spell))
