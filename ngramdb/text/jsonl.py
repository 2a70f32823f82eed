"""JSON Lines: one object a line. Arrow reads the text alone; Python reads whole or bad rows."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from ngramdb.text import buffers
from ngramdb.text.options import ReadOptions
from ngramdb.text.source import Records, Source

Row = dict[str, Any]


def records(source: Source, keep_fields: bool) -> Iterator[Records]:
    field = None
    for first, block in source.line_blocks():
        if field is None and (field := _choose_field(source, block)) is None:
            list(_objects(source, first, block))  # rejects whatever is not blank
        elif not keep_fields and (texts := _texts_by_arrow(source, block, field)) is not None:
            yield Records(texts, pa.table({}))
        else:
            rows = [
                row
                for place, row in _objects(source, first, block)
                if _has_text(source, row, field, place)
            ]
            texts = pa.array([row[field] or "" for row in rows], pa.large_string())
            yield Records(texts, _table(rows if keep_fields else []))


def _choose_field(source: Source, block: bytes) -> str | None:
    """The field to read, judged by the first rows; None if the block has no objects."""
    lenient = replace(
        source, options=ReadOptions(skip_bad_records=True)
    )  # a copy, so it counts none
    rows = [row for _, row in islice(_objects(lenient, 1, block), 100)]
    if not rows:
        return None
    names = list(dict.fromkeys(name for row in rows for name in row))
    textual = [name for name in names if any(isinstance(row.get(name), str) for row in rows)]
    return source.choose_field(names, textual)


def _texts_by_arrow(source: Source, block: bytes, field: str) -> pa.LargeStringArray | None:
    """The texts of a block, or None if some line needs a closer look."""
    if not buffers.is_utf8(block) or not block.startswith(b"{"):
        return None
    try:
        column = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=pa.schema({field: pa.large_string()}),
                unexpected_field_behavior="ignore",
            ),
        )[0]
    except pa.ArrowException:
        return None
    # Arrow gives null for a missing field too, and does not hold objects to one a line.
    if column.null_count or len(column) != buffers.count_lines(block):
        return None
    texts = buffers.as_texts(column)
    return texts if source.is_sound(bytes(buffers.content(texts))) else None


def _objects(source: Source, first: int, block: bytes) -> Iterator[tuple[str, Row]]:
    for number, data in enumerate(block.splitlines(), first):
        place = f"line {number}"
        line = source.decode(data, place)
        # Concatenated files leave a byte-order mark in the middle.
        if line is None or not (line := line.lstrip("\ufeff").strip()):
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"not valid JSON ({getattr(error, 'msg', error)})"
        else:
            if isinstance(row, dict):
                yield place, row
                continue
            cause = "not a JSON object"
        source.reject(place, cause, "Write one whole object on each line")


def _has_text(source: Source, row: Row, field: str, place: str) -> bool:
    text = row.get(field)
    if field not in row:
        cause = (
            f"there is no field '{field}', only {', '.join(map(repr, row)) or 'an empty object'}"
        )
    elif text is None:
        return True
    elif not isinstance(text, str):
        cause = f"the field '{field}' holds {json.dumps(text)[:40]}, which is not text"
    elif not _is_unicode(text):
        cause = f"the field '{field}' has half of a surrogate pair"
    else:
        return source.accepts(text, place)
    source.reject(place, cause, "Correct the line, choose another field with --field")
    return False


def _is_unicode(text: str) -> bool:
    return text.isascii() or buffers.is_utf8(text.encode(errors="surrogatepass"))


def _table(rows: list[Row]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table(
        {
            name.encode(errors="backslashreplace").decode(): _column([r.get(name) for r in rows])
            for name in names
        }
    )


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
