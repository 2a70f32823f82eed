"""Moving between blocks of lines and Arrow string arrays, without Python strings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def strings(data: bytes, offsets: np.ndarray | list[int]) -> pa.LargeStringArray:
    """A view of `data` with a row between each pair of offsets."""
    bounds = pa.py_buffer(np.asarray(offsets, np.int64))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, bounds, pa.py_buffer(data))


def content(texts: pa.LargeStringArray) -> memoryview:
    """A view of the bytes of all rows, end to end."""
    if len(texts) == 0:
        return memoryview(b"")
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return memoryview(data or b"")[bounds[0] : bounds[-1]]


def as_texts(array: pa.Array | pa.ChunkedArray) -> pa.LargeStringArray:
    """Any kind of string array as one large-string array, with nulls as empty."""
    texts = array.cast(pa.large_string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    return texts.fill_null("") if texts.null_count else texts


def count_lines(block: bytes) -> int:
    # Four times as fast as bytes.count, and without the GIL.
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def lines_with_ends(block: bytes) -> pa.LargeStringArray:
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
    nothing, separator = pa.array(["", end], pa.large_string())
    return bytes(content(pc.binary_join_element_wise(texts, nothing, separator)))


def is_utf8(data: bytes) -> bool:
    try:
        if not data.isascii():
            strings(data, [0, len(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
