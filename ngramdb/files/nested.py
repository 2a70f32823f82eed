"""The text of a nested field, from a Python value or from a whole Arrow column.

A list of strings is one sentence of tokens. Any other list has a line for each item that has text.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.files.fields import Steps, is_list
from ngramdb.runtime.arrays import constant, list_offsets, to_arrow
from ngramdb.text import buffers

_LINE_ENDS = str.maketrans("\r\n", "  ")


class Missing(Exception):
    """The argument is what was there instead."""


class NotText(Exception):
    """The argument is the value, as JSON."""


def text_of(value: Any, keys: Sequence[str], line_end: str) -> str | None:
    if value is None or (isinstance(value, str) and not keys):
        return value
    if isinstance(value, dict) and keys:
        if keys[0] not in value:
            raise Missing(", ".join(map(repr, value)) or "an empty object")
        return text_of(value[keys[0]], keys[1:], line_end)
    if not isinstance(value, list):
        raise NotText(json.dumps(value)[:40])
    if not keys and not any(isinstance(item, list) for item in value):
        tokens = (text_of(item, keys, line_end) for item in value if item is not None)
        return " ".join(map(str, tokens)).translate(_LINE_ENDS)
    lines, missing = [], []
    for item in value:
        try:
            lines.append(text_of(item, keys, line_end))
        except Missing as error:  # as the picture among the parts of a message
            missing.append(error)
    if missing and not lines:
        raise missing[0]
    return line_end.join(line for line in lines if line is not None)


def arrow_type(steps: Steps) -> pa.DataType:
    """The type that has only the way to one text."""
    kind = pa.large_string()
    for step in reversed(steps):
        kind = pa.list_(kind) if step is None else pa.struct({step: kind})
    return kind


def texts_of(column: pa.Array, keys: Sequence[str], line_end: str) -> pa.LargeStringArray:
    """`text_of` each row. Its bytes are not checked."""
    kind = column.type
    if is_list(kind):
        items = texts_of(column.flatten(), keys, line_end)
        if keys or is_list(kind.value_type):
            return _joined(column, items, line_end)
        lines = _joined(column, items, " ")
        content = bytes(buffers.content(lines))
        for end in "\r\n":
            lines = pc.replace_substring(lines, end, " ") if end.encode() in content else lines
        return lines
    if pa.types.is_map(kind):
        return texts_of(pc.map_lookup(column, keys[0], "last"), keys[1:], line_end)
    if keys:
        return texts_of(pc.struct_field(column, [keys[0]]), keys[1:], line_end)
    return column.cast(pa.large_binary()).view(pa.large_string())


def _joined(lists: pa.Array, items: pa.LargeStringArray, separator: str) -> pa.LargeStringArray:
    offsets = list_offsets(lists)
    if items.null_count:
        kept = np.from_dlpack(items.is_valid().cast(pa.int8()))
        offsets, items = np.concatenate([[0], kept.cumsum()])[offsets], items.drop_null()
    rows = pa.LargeListArray.from_arrays(to_arrow(offsets), items, mask=lists.is_null())
    return pc.binary_join(rows, constant(separator))
