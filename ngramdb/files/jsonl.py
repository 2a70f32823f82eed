"""JSON objects, one a line or in an array. Arrow reads regular blocks; Python reads the others."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import InputError
from ngramdb.files import fields, nested
from ngramdb.files.inputs import extension_of
from ngramdb.files.json_columns import read, table, types_of
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Records, Source
from ngramdb.runtime.arrays import to_arrow, whole
from ngramdb.text import buffers

Row = dict[str, Any]
_SAMPLE_ROWS = 100
_START_BYTES = 64
_NOT_LINES = re.compile(rb"\s*(\[\s*[{\]]|\{ *\n)")


class Objects(Records):
    """Records that can be written back as they were read."""

    block: bytes
    """A line for each record, which begins with its `{` and ends with its `}` and LF."""


def records(source: Source, keep_fields: bool) -> Iterator[Objects]:
    reader = None
    for numbers, block in numbered_blocks(source):
        if reader is None:
            # A copy, so that it counts no bad records.
            lenient = replace(source, options=ReadOptions(skip_bad_records=True))
            sample = islice(parse_objects(lenient, numbers, block), _SAMPLE_ROWS)
            if not (rows := [row for *_, row in sample]):
                list(parse_objects(source, numbers, block))  # rejects whatever is not blank
                continue
            reader = _FieldReader(source, rows)
        if (texts := reader.texts(block)) is None:
            good = [
                (line, text)
                for place, line, row in parse_objects(source, numbers, block)
                if (text := reader.text(row, place)) is not None
            ]
            block = "".join(f"{line}\n" for line, _ in good).encode()
            texts = buffers.from_words([text for _, text in good])
        batch = Objects(texts, table(block) if keep_fields else pa.Table.from_arrays([], []))
        batch.block = block
        yield batch


def numbered_blocks(source: Source) -> Iterator[tuple[Iterable[int], bytes]]:
    """Blocks with a value on each line, and the number of each value's line in the file."""
    start = _start(chunks := source.text_chunks())
    is_array = extension_of(source.path) == ".json" and start.lstrip().startswith(b"[")
    if is_array or _NOT_LINES.match(start):
        from ngramdb.files import json_arrays

        return json_arrays.blocks(source, chain([start], chunks))
    blocks = source.line_blocks(chain([start], chunks))
    return ((range(first, first + len(block)), block) for first, block in blocks)


def holds_array(source: Source) -> bool:
    return _start(source.text_chunks()).lstrip().startswith(b"[")


def _start(chunks: Iterator[bytes]) -> bytes:
    start = b""
    while len(start.strip()) < _START_BYTES and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start.removeprefix(codecs.BOM_UTF8)


class _FieldReader:
    """Reads the field that the first rows suggest."""

    def __init__(self, source: Source, rows: list[Row]) -> None:
        self._source = source
        self._field = field = fields.choose(source, fields.of_rows(rows))
        source.text_keys = field.keys
        self._is_guess = not fields.like_wanted(source, [field.name])
        self._types = {field.keys[0]: nested.arrow_type(field.steps[1:])}
        if self._is_guess:  # with every type known, Arrow stops at a field that is new
            with suppress(UnicodeError, RecursionError):
                self._types = types_of(rows)

    def texts(self, block: bytes) -> pa.LargeStringArray | None:
        """The texts of a block, or None if some line needs a closer look."""
        letters, bounds = buffers.unpack(buffers.lines_with_ends(block))
        # Arrow does not hold objects to one a line. No object can go on from a `}` to a `{`.
        braced = (letters[bounds[:-1]] == ord("{")) & (letters[bounds[1:] - 2] == ord("}"))
        if not braced.all() or not buffers.is_utf8(block):
            return None
        (name, *keys), line_end = self._field.keys, self._source.line_end
        try:
            column = read(block, self._types, "error" if self._is_guess else "ignore")[name]
            found = nested.texts_of(whole(column), keys, line_end)
            texts = buffers.as_texts(found)
            if len(texts) != len(braced) or not buffers.is_utf8(bytes(buffers.content(texts))):
                return None
            # Arrow gives null for a missing field too, which in a list leaves no text.
            unsure = to_arrow(np.diff(buffers.unpack(texts)[1]) == 0) if keys else found.is_null()
            for row in pc.indices_nonzero(unsure).to_pylist():
                nested.text_of(json.loads(block[bounds[row] : bounds[row + 1]]), [name, *keys], "")
        except (pa.ArrowException, ValueError, RecursionError, nested.Missing, nested.NotText):
            return None
        return texts

    def text(self, row: Row, place: str) -> str | None:
        """The text of a row, or None if it was rejected."""
        source, name = self._source, self._field.name
        try:
            text = nested.text_of(row, self._field.keys, source.line_end) or ""
        except nested.Missing as others:
            cause = f"there is no field '{name}', only {others}"
        except nested.NotText as value:
            cause = f"the field '{name}' holds {value}, which is not text"
        except RecursionError:
            cause = f"the field '{name}' is nested too deeply"
        else:
            if self._is_guess:
                self._require_only_text(row, place)
            if _is_unicode(text):
                return text
            cause = f"the field '{name}' has half of a surrogate pair"
        source.reject(place, cause, "Correct the line, choose another field with `--field`")
        return None

    def _require_only_text(self, row: Row, place: str) -> None:
        others = [f for f in fields.of_rows([row]) if f.is_text and f.keys != self._field.keys]
        if others:
            raise InputError(
                f"{self._source.name}, {place}: '{others[0].name}' holds text too, so it is not "
                f"clear which field to read. {fields.choices([self._field, *others])}"
            )


def parse_objects(
    source: Source, numbers: Iterable[int], block: bytes
) -> Iterator[tuple[str, str, Row]]:
    for number, data in zip(numbers, block.splitlines(), strict=False):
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
        source.reject(place, cause, "Write one whole object on each line, or an array of objects")


def _is_unicode(text: str) -> bool:
    return text.isascii() or buffers.is_utf8(text.encode(errors="surrogatepass"))
