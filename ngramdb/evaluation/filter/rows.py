"""Batches of scored rows: the input's fields, and then the scores.

A batch is an Arrow table. Rows of JSON Lines stay unparsed in its first column, so that they are
written back exactly as they were read.
"""

from collections.abc import Iterable, Iterator
from json import loads
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.evaluation.filter.scores import TOKEN_SCORES
from ngramdb.files import json_columns, json_text, jsonl
from ngramdb.files.documents import PREFIX, free_names
from ngramdb.files.json_text import TEXT, concatenate
from ngramdb.files.source import Records
from ngramdb.runtime.arrays import to_arrow, whole
from ngramdb.runtime.kernels import kernel
from ngramdb.text import buffers

PIECE_TOKENS = 2**17
_UNPARSED = pa.field("", TEXT, metadata={"holds": "JSON objects"})
_QUOTE, _BACKSLASH, _COMMA, _BRACE, _END_BRACE, _BRACKET, _END_BRACKET = b'"\\,{}[]'


def fields_of(records: Records) -> pa.Table:
    if not isinstance(records, jsonl.Objects):
        return records.fields
    lines = buffers.lines_with_ends(records.block)
    return pa.Table.from_arrays([lines], schema=pa.schema([_UNPARSED]))


def beside(fields: pa.Table, scores: pa.Table) -> tuple[pa.Table, dict[str, str]]:
    """The batch, and the new name of each field that had to give way."""
    if _is_unparsed(fields):
        lines, renamed = _rename_keys(whole(fields[0]), scores.column_names)
        return scores.add_column(0, _UNPARSED, lines), renamed
    old = fields.column_names
    new = free_names(old, scores.column_names)
    batch = pa.Table.from_arrays(fields.columns + scores.columns, new + scores.column_names)
    return batch, {name: free for name, free in zip(old, new, strict=True) if name != free}


def as_table(batch: pa.Table) -> pa.Table:
    """With a column for each field."""
    if not _is_unparsed(batch):
        return batch
    fields = json_columns.table(bytes(buffers.content(whole(batch[0]))))
    names = fields.column_names + batch.column_names[1:]
    return pa.Table.from_arrays(
        [*map(json_columns.widen_numbers, fields.columns), *batch.columns[1:]], names
    )


def as_json_lines(batch: pa.Table) -> memoryview:
    if _is_unparsed(batch):
        return json_text.lines(batch.remove_column(0), onto=whole(batch[0]))
    return json_text.lines(batch)


def in_json_pieces(batch: pa.Table) -> Iterable[bytes | memoryview]:
    """`as_json_lines`, but the tokens of a huge record are spelt only as they are read."""
    if TOKEN_SCORES in batch.column_names:
        tokens = np.diff(np.from_dlpack(whole(batch[TOKEN_SCORES]).offsets))
        if huge := np.flatnonzero(tokens > PIECE_TOKENS).tolist():
            return _json_pieces(batch, huge)
    return [as_json_lines(batch)]


def _json_pieces(batch: pa.Table, huge: list[int]) -> Iterator[bytes | memoryview]:
    column, done = batch.column_names.index(TOKEN_SCORES), 0
    for row in huge:
        yield as_json_lines(batch[done:row])
        record, done = batch[row : row + 1], row + 1
        tokens = whole(record[column]).flatten()
        nothing = pa.LargeListArray.from_arrays(to_arrow([0, 0]), tokens)
        line = bytes(as_json_lines(record.set_column(column, TOKEN_SCORES, nothing)))
        gap = line.rindex(b"]")  # only a number may follow the list
        yield line[:gap]
        for start in range(0, len(tokens), PIECE_TOKENS):
            items = concatenate(",", json_text.encode(tokens[start : start + PIECE_TOKENS]))
            yield buffers.content(items)[0 if start else 1 :]
        yield line[gap:]
    yield as_json_lines(batch[done:])


def by_token(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """A row for each token, with the number of its record."""
    done = 0
    for batch in batches:
        scores = whole(batch[TOKEN_SCORES])
        records = to_arrow(done + 1 + np.from_dlpack(scores.value_parent_indices()))
        yield pa.Table.from_struct_array(scores.flatten()).add_column(0, "record", records)
        done += len(batch)


def _is_unparsed(batch: pa.Table) -> bool:
    return bool(batch.field(0).equals(_UNPARSED, check_metadata=True))


def _rename_keys(lines: pa.Array, reserved: list[str]) -> tuple[pa.Array, dict[str, str]]:
    block = bytes(buffers.content(lines))
    starts, text, bounds = _outer_keys(np.frombuffer(block, np.uint8))
    keys = buffers.strings(text, bounds).dictionary_encode()
    # One name has many spellings, as any letter may be an escape.
    spelled = [loads(f'"{key}"') for key in keys.dictionary.to_pylist()]
    names = list(dict.fromkeys(spelled))
    free = dict(zip(names, free_names(names, reserved), strict=True))
    if renamed := {name: new for name, new in free.items() if name != new}:
        repeats = np.array([(len(free[name]) - len(name)) // len(PREFIX) for name in spelled])
        cuts = starts.repeat(repeats[np.from_dlpack(keys.indices).astype(np.intp)])
        pieces = buffers.strings(block, np.concatenate([[0], cuts, [len(block)]]))
        block = bytes(buffers.content(concatenate(PREFIX, pieces))[len(PREFIX) :])
        lines = buffers.lines_with_ends(block)
    return lines, renamed


@kernel
def _outer_keys(letters: Any) -> tuple[Any, Any, Any]:
    """Where each top-level key of valid JSON objects starts; the keys end to end; their bounds."""
    most = len(letters) // len('"":0,') + 1
    starts, bounds = np.empty(most, np.int64), np.empty(most + 1, np.int64)
    text = np.empty(len(letters), np.uint8)
    count = depth = at = bounds[0] = 0
    is_key = False
    while at < len(letters):
        letter = letters[at]
        at += 1
        if letter == _QUOTE:
            start = at
            while letters[np.uint64(at)] != _QUOTE:
                at += 1
                if letters[np.uint64(at - 1)] == _BACKSLASH:
                    at += 1
            if is_key:
                starts[count], bounds[count + 1] = start, bounds[count] + at - start
                for offset in range(at - start):
                    text[bounds[count] + offset] = letters[start + offset]
                count += 1
            at, is_key = at + 1, False
        elif letter in (_BRACE, _BRACKET, _COMMA):
            depth += letter != _COMMA
            is_key = depth == 1
        elif letter in (_END_BRACE, _END_BRACKET):
            depth -= 1
    return starts[:count], text[: bounds[count]], bounds[: count + 1]
