"""JSON Lines: one object a line. Arrow reads regular blocks; Python reads the others."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ngramdb.errors import InputError
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Records, Source
from ngramdb.text import buffers

Row = dict[str, Any]
_SAMPLE_ROWS = 100
_FLAT_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    type(None): pa.null(),
}


class Objects(Records):
    """Records that can be written back as they were read."""

    block: bytes
    """A line for each record, which begins with its `{` and ends with its `}` and LF."""


def records(source: Source, keep_fields: bool) -> Iterator[Objects]:
    field = None
    for first, block in source.line_blocks():
        if field is None and (field := _choose_field(source, block)) is None:
            list(parse_objects(source, first, block))  # rejects whatever is not blank
            continue
        if (texts := _texts_by_arrow(source, block, field)) is None:
            good = [
                (line, row[field] or "")
                for place, line, row in parse_objects(source, first, block)
                if _has_text(source, row, field, place)
            ]
            block = "".join(f"{line}\n" for line, _ in good).encode()
            texts = buffers.from_words([text for _, text in good])
        batch = Objects(texts, table(block) if keep_fields else pa.Table.from_arrays([], []))
        batch.block = block
        yield batch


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


def _choose_field(source: Source, block: bytes) -> str | None:
    """The field to read, judged by the first rows; None if the block has no objects."""
    # A copy, so that it counts no bad records.
    lenient = replace(source, options=ReadOptions(skip_bad_records=True))
    rows = [row for *_, row in islice(parse_objects(lenient, 1, block), _SAMPLE_ROWS)]
    if not rows:
        return None
    names = list(dict.fromkeys(name for row in rows for name in row))
    textual = [name for name in names if any(isinstance(row.get(name), str) for row in rows)]
    return source.choose_field(names, textual)


def _read(block: bytes, types: dict[str, pa.DataType], other_fields: str) -> pa.Table:
    return pyarrow.json.read_json(
        pa.BufferReader(block),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
        pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior=other_fields),
    )


def _texts_by_arrow(source: Source, block: bytes, field: str) -> pa.LargeStringArray | None:
    """The texts of a block, or None if some line needs a closer look."""
    letters, bounds = buffers.unpack(buffers.lines_with_ends(block))
    # Arrow does not hold objects to one a line. No object can go on from a `}` to a `{`.
    braced = np.all((letters[bounds[:-1]] == ord("{")) & (letters[bounds[1:] - 2] == ord("}")))
    if not braced or not buffers.is_utf8(block):
        return None
    try:
        column = _read(block, {field: pa.large_string()}, "ignore")[0]
        # Arrow gives null for a missing field too.
        if len(column) != len(bounds) - 1 or any(
            field not in json.loads(block[bounds[row] : bounds[row + 1]])
            for row in pc.indices_nonzero(column.is_null()).to_pylist()
        ):
            return None
    except (pa.ArrowException, ValueError, RecursionError):
        return None
    texts = buffers.as_texts(column)
    return texts if source.is_sound(bytes(buffers.content(texts))) else None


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
        columns = _read(block, types, "error")
        columns.validate(full=True)
    except (pa.ArrowException, UnicodeError):
        return None
    # A whole number among fractions may have been an integer, perhaps with more digits.
    floats = (column for column in columns.itercolumns() if column.type == pa.float64())
    return None if any(pc.any(pc.equal(c, pc.floor(c))).as_py() for c in floats) else columns


def parse_objects(source: Source, first: int, block: bytes) -> Iterator[tuple[str, str, Row]]:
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
                yield place, line, row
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
    source.reject(place, cause, "Correct the line, choose another field with `--field`")
    return False


def _is_unicode(text: str) -> bool:
    return text.isascii() or buffers.is_utf8(text.encode(errors="surrogatepass"))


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
