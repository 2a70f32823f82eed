"""Blocks of lines that know their records, for a store that keeps its text."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ngramdb.errors import InputError, log
from ngramdb.files.fields import is_list
from ngramdb.files.json_text import concatenate, encode, or_else
from ngramdb.runtime.arrays import list_offsets, to_arrow, whole
from ngramdb.text import buffers

UNTYPED = {b"type": b"unknown"}
"""Marks text that becomes a number if all of its column can, as the cells of a CSV file."""
PREFIX = "original_"
"""Goes before the name of a field that one of our columns, or an earlier field, has taken."""


class DocumentBlock(bytes):
    """The same bytes as any other block of these records."""

    bounds: np.ndarray
    """The offset of each record, and of the end."""
    fields: pa.Table
    """The records' other fields. Without any, it has no rows either."""

    @classmethod
    def of(cls, texts: pa.LargeStringArray, fields: pa.Table, line_end: str) -> "DocumentBlock":
        if b"\r" in bytes(buffers.content(texts)):
            texts = pc.replace_substring_regex(texts, "\r\n?", "\n")
        block = cls(buffers.join_lines(texts, line_end))
        block.bounds = buffers.offsets_of(np.diff(buffers.unpack(texts)[1]) + len(line_end))
        block.fields = fields
        return block


class Digest:
    """Of a file's blocks, wherever they are cut. It covers the fields of documents too."""

    def __init__(self) -> None:
        self._text, self._fields = xxhash.xxh3_128(), xxhash.xxh3_128()

    def update(self, block: bytes) -> None:
        self._text.update(block)
        if isinstance(block, DocumentBlock) and block.fields.num_columns:
            members = []
            for name, column in zip(block.fields.column_names, block.fields.columns, strict=True):
                with suppress(InputError):  # a date that JSON cannot hold
                    members.append((name, or_else(concatenate(name, encode(whole(column))), "")))
            rows = concatenate(*(member for _, member in sorted(members, key=itemgetter(0))), "")
            self._fields.update(buffers.content(rows) if members else b"")

    def hexdigest(self) -> str:
        fields = self._fields.intdigest() ^ xxhash.xxh3_128().intdigest()
        return f"{self._text.intdigest() ^ fields:032x}"


def free_names(
    names: Sequence[str], reserved: Iterable[str], key: Callable[[str], str] = str
) -> list[str]:
    """Names that have the same `key` are the same."""
    taken, given, free = set(map(key, reserved)), set(map(key, names)), []
    for name in names:
        if key(name) in taken:
            while key(name) in taken or key(name) in given:
                name = PREFIX + name
        taken.add(key(name))
        free.append(name)
    return free


def report_renamed(renamed: Mapping[str, str]) -> None:
    for name, new in renamed.items():
        log.warning("The name %r was taken, so the input's field is now %r.", name, new)


def without_text(table: pa.Table, text_keys: Sequence[str]) -> pa.Table:
    """However deep it lies."""
    name, *keys = text_keys
    if name not in table.column_names:
        return table
    at = table.column_names.index(name)
    rest = _without(whole(table[at]), keys)
    return table.remove_column(at) if rest is None else table.set_column(at, name, rest)


def _without(column: pa.Array, keys: Sequence[str]) -> pa.Array | None:
    kind = column.type
    if not keys:
        return None
    if pa.types.is_struct(kind):
        members = dict(zip(kind.names, column.flatten(), strict=True))
        if keys[0] in members:
            members[keys[0]] = _without(members[keys[0]], keys[1:])
        kept = {name: member for name, member in members.items() if member is not None}
        if not kept:
            return None
        return pa.StructArray.from_arrays(list(kept.values()), list(kept), mask=column.is_null())
    if is_list(kind):
        if (items := _without(column.flatten(), keys)) is None:
            return None
        offsets = to_arrow(list_offsets(column))
        return pa.LargeListArray.from_arrays(offsets, items, mask=column.is_null())
    if kind == pa.json_():
        values = [text and json.loads(text) for text in column.to_pylist()]
    elif pa.types.is_map(kind):
        values = column.to_pylist(maps_as_pydicts="lossy")
    else:
        return column
    pruned = (_value_without(value, keys) for value in values)
    return pa.array([None if v is None else json.dumps(v, default=str) for v in pruned], pa.json_())


def _value_without(value: Any, keys: Sequence[str]) -> Any:
    if isinstance(value, list):
        return [_value_without(item, keys) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _value_without(item, keys[1:]) if name == keys[0] else item
        for name, item in value.items()
        if name != keys[0] or len(keys) > 1
    }
