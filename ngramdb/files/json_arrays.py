"""JSON arrays and indented objects, rewritten with a value on each line.

Only the brackets are followed here, and Arrow then parses the lines. `ijson` took four times as
long as both, and would respell the numbers that scoring writes back.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ngramdb.errors import InputError
from ngramdb.files.options import MAX_RECORD_BYTES
from ngramdb.files.source import BLOCK_BYTES, Source
from ngramdb.runtime.kernels import kernel

_QUOTE, _BACKSLASH, _COMMA, _BRACE, _END_BRACE, _BRACKET, _END_BRACKET, _LF, _SPACE = b'"\\,{}[]\n '


def blocks(source: Source, chunks: Iterator[bytes]) -> Iterator[tuple[Sequence[int], bytes]]:
    """Blocks of lines, and for each line the one of the file on which its value began."""
    held, line, in_array, wanted = bytearray(), 1, False, BLOCK_BYTES
    for chunk in chain(chunks, [None]):
        held += b"\n" if chunk is None else chunk
        if len(held) < wanted and chunk is not None:
            continue
        text = np.frombuffer(bytes(held), np.uint8)
        lines, numbers, used, line, in_array, broken = _values(text, line, in_array)
        if len(numbers):
            yield numbers, lines.tobytes()
        if broken:
            raise InputError(
                f"{source.name}, line {broken}: not valid JSON (a quote or a bracket has no "
                "partner), so the records after it cannot be told apart. Correct the file."
            )
        del held[:used]
        if len(held) > MAX_RECORD_BYTES:
            raise source.too_long(f"line {line}")
        wanted = max(BLOCK_BYTES, 2 * len(held))  # a long value is not scanned again and again
    if in_array or held.strip():
        raise InputError(
            f"{source.name}, line {line - (not held.strip())}: the JSON is not closed by the end "
            "of the file. If it is truncated, get a fresh copy."
        )


@kernel
def _values(text: Any, line: int, in_array: bool) -> tuple[Any, Any, int, int, bool, int]:
    """The whole values as lines, and their line numbers; the place, line and state after the last;
    and the line of a fault, or 0."""
    out, numbers = np.empty(len(text) + len(text) // 2, np.uint8), np.empty(len(text), np.int64)
    at = size = count = depth = used = done = broken = 0
    done_line, in_value = line, False
    while at < len(text) and not broken:
        letter = text[at]
        at += 1
        line += letter == _LF
        is_gap = depth == 0 and (letter <= _SPACE or letter in (_COMMA, _END_BRACKET))
        if is_gap or (letter == _BRACKET and not in_array and not in_value):
            if in_value:
                out[size], size, count, in_value = _LF, size + 1, count + 1, False
            if letter in (_BRACKET, _END_BRACKET):
                broken = line if letter == _END_BRACKET and not in_array else 0
                in_array = letter == _BRACKET
            used, done, done_line = at, size, line
            continue
        if not in_value:
            numbers[count], in_value = line, True
        out[size], size = _SPACE if letter == _LF else letter, size + 1
        if letter == _LF:
            while at < len(text) and text[at] == _SPACE:
                at += 1
        elif letter == _QUOTE:
            is_escaped = False
            while at < len(text):
                letter = out[np.uint64(size)] = text[np.uint64(at)]
                at, size = at + 1, size + 1
                if letter == _LF or (letter == _QUOTE and not is_escaped):
                    broken = line if letter == _LF else 0
                    break
                is_escaped = letter == _BACKSLASH and not is_escaped
        elif letter in (_BRACE, _BRACKET):
            depth += 1
        elif letter in (_END_BRACE, _END_BRACKET):
            depth -= 1
            broken = line if depth < 0 else 0
            if depth == 0:
                out[size], size, count, in_value = _LF, size + 1, count + 1, False
                used, done, done_line = at, size, line
    return out[:done], numbers[:count], used, done_line, in_array, broken
