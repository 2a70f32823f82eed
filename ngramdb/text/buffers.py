"""Moving between blocks of lines and Arrow string arrays, without Python strings."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import ArgumentError
from ngramdb.runtime.allocators import return_freed_memory
from ngramdb.runtime.arrays import constant, to_arrow, whole
from ngramdb.text import token_lists

STRINGS = (pa.string(), pa.large_string(), pa.string_view())
BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())
PIECE_BYTES = 4 << 20
_SEPARATOR = re.compile(b"[ \t\0\r\n]")
_TO_SPACES = bytes.maketrans(b"\t\0\r\n", b"    ")


def strings(
    data: bytes | bytearray | memoryview, offsets: np.ndarray | list[int]
) -> pa.LargeStringArray:
    """A view of `data` with a row between each pair of offsets."""
    bounds = pa.py_buffer(np.asarray(offsets, np.int64))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, bounds, pa.py_buffer(data))


def unpack(texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """Read-only views of an array's bytes, and of the offsets of its rows in them."""
    _, offsets, data = (texts if len(texts) else strings(b"", [0])).buffers()
    bounds = np.frombuffer(memoryview(offsets).toreadonly(), np.int64)
    letters = np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8)
    return letters, bounds[texts.offset :][: len(texts) + 1] if len(texts) else bounds


def content(texts: pa.LargeStringArray) -> memoryview:
    """A view of the bytes of all rows, end to end."""
    letters, bounds = unpack(texts)
    return letters[bounds[0] : bounds[-1]].data


def extent(texts: pa.LargeStringArray) -> tuple[int, int]:
    """The number of rows, and of their bytes."""
    return len(texts), len(content(texts))


def spans(offsets: np.ndarray, size: int = PIECE_BYTES) -> list[tuple[int, int]]:
    """Ranges of rows, given the rows' offsets. Without its last row, none is over `size` bytes."""
    cuts = offsets.searchsorted(np.arange(offsets[0], offsets[-1], size))
    return list(pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], lengths.cumsum()])


def joined(parts: list[pa.LargeStringArray]) -> pa.LargeStringArray:
    """It empties the list, and gives the memory of large parts back to the system."""
    offsets = offsets_of(np.concatenate([np.diff(unpack(part)[1]) for part in parts]))
    letters = np.concatenate([np.frombuffer(content(part), np.uint8) for part in parts])
    parts.clear()
    if len(letters) > PIECE_BYTES:
        return_freed_memory()
    return strings(letters.data, offsets)


def take(texts: pa.LargeStringArray, rows: np.ndarray) -> pa.LargeStringArray:
    """Arrow's own doubles its buffer as it goes, and keeps the old ones. Row -1 is empty."""
    offsets = offsets_of(np.append(np.diff(unpack(texts)[1]), 0).take(rows))
    letters = np.empty(offsets[-1], np.uint8)
    for start, end in spans(offsets):
        chosen = rows[start:end]
        letters[offsets[start] : offsets[end]] = content(texts.take(to_arrow(chosen[chosen >= 0])))
    return strings(letters.data, offsets)


def cut_between_tokens(texts: pa.LargeStringArray, size: int) -> Iterator[pa.LargeStringArray]:
    """Views of about `size` bytes. Each has all the rows, with what it holds of their text."""
    letters, offsets = unpack(texts)
    start, end = offsets[[0, -1]].tolist()
    while end - start > 3 * size // 2:
        if not (cut := _SEPARATOR.search(letters.data, start + size, end)):
            break
        yield strings(letters.data, offsets.clip(start, start := cut.start()))
    yield strings(letters.data, offsets.clip(start, end))


def from_words(words: Sequence[str]) -> pa.LargeStringArray:
    """For a few strings: `pa.array` would import pandas, where it is installed."""
    encoded = [word.encode() for word in words]
    return strings(b"".join(encoded), [0, *accumulate(map(len, encoded))])


def as_texts(texts: Any) -> pa.LargeStringArray:
    """Any strings as one large-string array, with nulls as empty."""
    if not isinstance(token_lists.several(texts), pa.Array | pa.ChunkedArray):
        try:
            texts = pa.array(texts, pa.large_string(), from_pandas=True)
        except UnicodeEncodeError:
            raise token_lists.half_pair("A text") from None
        except (pa.ArrowException, TypeError) as error:
            raise ArgumentError(f"Each text must be a str: {error}.") from None
    if texts.type != pa.large_string():
        kind = texts.type.value_type if pa.types.is_dictionary(texts.type) else texts.type
        if kind not in (*STRINGS, *BINARIES, pa.null()):
            raise ArgumentError(f"Each text must be a str, but the column holds {kind}.")
        texts = texts.cast(pa.large_string())
    texts = whole(texts)
    return texts.fill_null(constant("")) if texts.null_count else texts


def split_tokens(texts: pa.LargeStringArray) -> pa.ListArray:
    """The tokens of texts in verbatim form, with an empty piece wherever two separators meet."""
    offsets = unpack(texts)[1]
    spaced = bytes(content(texts)).translate(_TO_SPACES)
    return pc.split_pattern(strings(spaced, offsets - offsets[0]), " ")


def count_lines(block: bytes) -> int:
    # Four times as fast as bytes.count, and without the GIL.
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def lines_with_ends(block: bytes | bytearray) -> pa.LargeStringArray:
    """A view of a block with a row for each line, LF included."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n")) + 1
    return strings(block, np.concatenate([[0], ends, [len(block)]]))


def split_lines(block: bytes) -> pa.LargeStringArray:
    """A row for each line of a block that ends in LF."""
    lines = lines_with_ends(block).view(pa.large_binary())
    return pc.binary_slice(lines, 0, -1).view(pa.large_string())


def join_lines(texts: pa.LargeStringArray, end: str) -> bytes:
    """Every row followed by `end`, with LF as the only line end."""
    if b"\r" in (block := _terminated(texts, end)):
        return _terminated(pc.replace_substring_regex(texts, "\r\n?", "\n"), end)
    return block


def _terminated(texts: pa.LargeStringArray, end: str) -> bytes:
    return bytes(content(pc.binary_join_element_wise(texts, constant(""), constant(end))))


def is_utf8(data: bytes) -> bool:
    try:
        if not data.isascii():
            strings(data, [0, len(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
