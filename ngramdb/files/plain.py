"""Text files, whose records are lines or, for sentence splitting, paragraphs."""

import re
from collections.abc import Iterator

import pyarrow as pa

from ngramdb.files.options import MAX_RECORD_BYTES
from ngramdb.files.source import DEFAULT_FIELD, Records, Source
from ngramdb.text import buffers, rules

_SPACE = b"|".join(re.escape(space.encode()) for space in rules.SPACES)
_BLANK_LINE = re.compile(b"\n(?:%b)*+(?=\n)" % _SPACE)


def blocks(source: Source, paragraphs: bool) -> Iterator[bytes]:
    """Blocks of valid UTF-8 that hold whole lines or whole paragraphs."""
    numbered = ((n, _good_lines(source, n, block)) for n, block in source.line_blocks())
    return filter(
        None, _whole_paragraphs(source, numbered) if paragraphs else (b for _, b in numbered)
    )


def records(source: Source, paragraphs: bool, keep_fields: bool) -> Iterator[Records]:
    for block in blocks(source, paragraphs):
        if paragraphs:
            texts = pa.array(rules.paragraphs(block.decode()), pa.large_string())
        else:
            texts = buffers.split_lines(block)
        yield Records(texts, pa.table({DEFAULT_FIELD: texts} if keep_fields else {}))


def _good_lines(source: Source, first: int, block: bytes) -> bytes:
    if buffers.is_utf8(block):
        return block
    return b"".join(
        line
        for number, line in enumerate(block.splitlines(keepends=True), first)
        if source.decode(line, f"line {number}") is not None
    )


def _whole_paragraphs(source: Source, numbered: Iterator[tuple[int, bytes]]) -> Iterator[bytes]:
    held = bytearray()
    start = 1
    for first, block in numbered:
        # The added LF lets the first line match, and moves each match's end past its own LF.
        end = max((blank.end() for blank in _BLANK_LINE.finditer(b"\n" + block)), default=0)
        if end:
            yield b"".join([held, block[:end]])
            held.clear()
            start = first + block.count(b"\n", 0, end)
        held += block[end:]
        if len(held) > MAX_RECORD_BYTES:
            raise source.too_long(f"the paragraph at line {start}")
    yield bytes(held)
