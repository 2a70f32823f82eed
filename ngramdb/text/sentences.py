"""The one sentence scanner, for counting and for scoring: verbatim text to a stream of word ids.

Each id has a `history`: how many of the ids before it are its context, or UNSCORED for one that is
only context, such as `<s>`.
"""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import inline, kernel, pointer, prefetch, stack
from ngramdb.text import words
from ngramdb.text.special import BOS, EOS, UNK
from ngramdb.text.words import AHEAD

UNSCORED = -1
LONGEST_HISTORY = 127
BOUNDARY_KEYS = tuple(np.uint64(int.from_bytes(marker)) for marker in (b"<s>", b"</s>"))


@inline
def most_tokens(text_bytes: int, texts: int) -> int:
    """A sentence of one letter has three tokens."""
    return 3 * (text_bytes + texts) // 2 + 3


@inline
def _read_ahead(table: Any, text: Any, at: int, limit: int, most: int, found: Any) -> Any:
    """List words as (start, end, key), and line ends as empty ones. Returns how many, and `at`."""
    (starts, ends, keys), count = found, 0
    while at <= limit and count < most:
        if at < limit and not words.is_separator(text[at]):
            end, key = words.scan_word(text, at, limit)
            prefetch(words.home_address(table, key))
            starts[count], ends[count], keys[count] = at, end, key
            at, count = end + (end < limit and text[end] == 32), count + 1
        else:
            starts[count] = ends[count] = at
            at, count = at + 1, count + (at == limit or words.is_line_end(text[at]))
    return count, at


@inline
def scan_sentences(
    table: Any,
    size: int,
    adds: bool,
    text: Any,
    at: int,
    limit: int,
    bos: bool,
    eos: bool,
    ids: Any,
    history: Any,
    count: int,
) -> tuple[int, int, int]:
    """Append to the `count` ids of a stream, and return the new `size`, `at` and `count`.

    A literal marker stands for itself even where `bos` or `eos` is off. With `adds`, new words join
    the `size` in the table, `<s>` is left out, and the scan pauses when the table is half full.
    """
    seen, marked = int(adds and count > 0 and ids[count - 1] != EOS), False
    starts, ends, keys = stack(AHEAD, np.int64), stack(AHEAD, np.int64), stack(AHEAD, np.uint64)
    while at <= limit and (most := min(words.room(table, size), AHEAD) if adds else AHEAD) > 0:
        found, at = _read_ahead(table, text, at, limit, most, (starts, ends, keys))
        for i in range(found):
            start, end, word = starts[i], ends[i], UNK
            if start < end and adds:
                word, size = words.add_word(table, size, text, start, end, keys[i])
            elif start < end:
                word = max(words.find_word(table, text, start, end, keys[i])[0], UNK)
            if start < end and word != BOS and word != EOS:
                if seen == 0 and (bos or marked):
                    ids[count], history[count] = BOS, UNSCORED
                    count, seen = count + 1, 1
                ids[count], history[count] = word, min(seen, LONGEST_HISTORY)
                count, seen = count + 1, seen + 1
                continue
            if seen and (eos or word == EOS):
                ids[count], history[count] = EOS, min(seen, LONGEST_HISTORY)
                count += 1
            seen, marked = 0, word == BOS and not adds
    return size, at, count


@kernel
def add_sentences(table: Any, size: int, text: Any, at: int, ids: Any, count: int) -> Any:
    """`scan_sentences` for counting: each sentence's words, and EOS."""
    source, history = pointer(text.ctypes.data, np.uint8), np.empty(len(ids), np.int8)
    return scan_sentences(
        table, size, True, source, at, len(text), False, True, ids, history, count
    )


@kernel
def count_inner_markers(text: Any) -> int:
    """How many `<s>` and `</s>` of verbatim text have a word on either side within their line."""
    source = pointer(text.ctypes.data, np.uint8)
    at = count = waiting = 0
    after_word = False
    while at < len(text):
        end, key = words.scan_word(source, at, len(text))
        if key in BOUNDARY_KEYS:
            waiting += after_word
        elif end > at:
            count, waiting, after_word = count + waiting, 0, True
        if end < len(text) and words.is_line_end(source[end]):
            waiting, after_word = 0, False
        at = end + 1
    return count
