"""Applying the text rules to many rows at once.

No rule is restated here. Arrow, which runs without the GIL, only finds the rows or the distinct
words that a rule has to see.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.runtime.arrays import constant
from ngramdb.text import buffers, rules

_MARKER = re.compile(b"<(?:/?[sS]|UNK)>")  # lower case would turn <S> into one
_LONE_SPACE = f"(?:^|[ \t\n])[{rules.RARE_SPACES}]+[ \t\n]"
_UNUSUAL = r"[^\x00-\x0a\x0d-\x7f{usual}]|" + _MARKER.pattern.decode()
_SLICE_BYTES = 8 << 20
_CACHED_BYTES = 1 << 18


def is_plain(data: bytes) -> bool:
    """Whether text is ASCII with nothing in it for `tidy` or the rules for markers."""
    has_marker = b">" in data and _MARKER.search(data)
    return data.isascii() and not (has_marker or b"\v" in data or b"\f" in data)


def has_capital_unknown(data: bytes | memoryview) -> bool:
    wanted = rules.CAPITAL_UNKNOWN.encode()
    return any(b"<" in piece and wanted in piece for piece in _pieces(memoryview(data)))


def has_lone_space(block: bytes) -> bool:
    """Whether a rare space stands where a word would, as in a text of one-character symbols."""
    if block.isascii():
        return False
    return bool(
        pc.match_substring_regex(buffers.strings(block, [0, len(block)]), _LONE_SPACE)[0].as_py()
    )


def _pieces(data: memoryview) -> Iterator[bytes]:
    """They fit the cache, and overlap so that none cuts a marker."""
    return (bytes(data[i : i + _CACHED_BYTES + 4]) for i in range(0, len(data), _CACHED_BYTES))


def prepare(
    texts: pa.LargeStringArray,
    rule: Callable[[str], tuple[str, bool]],
    *,
    lowercase: bool,
    every_row: bool,
) -> tuple[pa.LargeStringArray, bool]:
    """Apply `rule`, which does no more than lowercase a plain row, and say if it flagged any."""
    result = pc.ascii_lower(texts) if lowercase else texts
    if not every_row and all(is_plain(piece) for piece in _pieces(buffers.content(texts))):
        return result, False
    unusual = _UNUSUAL.format(usual="" if lowercase else rules.STABLE_LETTERS)
    chosen = pc.match_substring_regex(texts, "" if every_row else unusual)
    before = texts.filter(chosen).to_pylist()
    outcomes = [rule(text) for text in before]
    after = [text for text, _ in outcomes]
    if lowercase or after != before:
        result = pc.replace_with_mask(result, chosen, pa.array(after, pa.large_string()))
    return result, any(flag for _, flag in outcomes)


def prepare_block(
    block: bytes, rule: Callable[[str], tuple[str, bool]], *, lowercase: bool
) -> tuple[bytes, bool]:
    if is_plain(block):
        return block.lower() if lowercase else block, False
    lines = buffers.lines_with_ends(block)
    result, flagged = prepare(lines, rule, lowercase=lowercase, every_row=False)
    return block if result is lines else bytes(buffers.content(result)), flagged


def rewrite_words(texts: pa.LargeStringArray, rule: rules.WordRule) -> pa.LargeStringArray:
    """`rules.rewrite_words` for each row, with the rule applied once to each distinct word."""
    offsets = buffers.unpack(texts)[1]
    if np.diff(offsets).max(initial=0) <= _SLICE_BYTES:
        return _rewrite_words(texts, rule)
    parts = []
    for start, end in buffers.spans(offsets, _SLICE_BYTES):  # only a last row can be huge
        last = rewrite_block_words(bytes(buffers.content(texts[end - 1 : end])), rule)
        parts += [
            _rewrite_words(texts[start : end - 1], rule),
            buffers.strings(last, [0, len(last)]),
        ]
    return pa.concat_arrays(parts)


def _rewrite_words(texts: pa.LargeStringArray, rule: rules.WordRule) -> pa.LargeStringArray:
    data = bytes(buffers.content(texts))
    for separator, replacement in rules.SEPARATORS:
        if separator == "\n" or separator.encode() in data:
            texts = pc.replace_substring(texts, separator, replacement)
    rows = pc.split_pattern(texts, " ")
    words = rows.values.dictionary_encode()
    rewritten = pa.array(rule(words.dictionary.to_pylist()), pa.large_string())
    rows = type(rows).from_arrays(rows.offsets, rewritten.take(words.indices))
    return pc.binary_join(rows, constant(" "))


def rewrite_block_words(block: bytes, rule: rules.WordRule) -> bytes:
    return b" ".join(
        buffers.content(_rewrite_words(buffers.strings(block, bounds), rule))
        for bounds in _slices(block)
    )


def _slices(block: bytes) -> Iterator[list[int]]:
    """Bounds that cut a block at spaces, so that a huge line needs little working memory."""
    start = 0
    while (end := block.find(b" ", start + _SLICE_BYTES)) >= 0:
        yield [start, end]
        start = end + 1
    yield [start, len(block)]


def rewrite_rows(texts: pa.LargeStringArray, rule: Callable[[str], str]) -> pa.LargeStringArray:
    return pa.array(map(rule, texts.to_pylist()), pa.large_string(), size=len(texts))


def rewrite_lines(
    texts: pa.LargeStringArray, rule: Callable[[pa.LargeStringArray], pa.LargeStringArray]
) -> pa.LargeStringArray:
    """Apply `rule` to the lines of all rows at once."""
    if b"\r" in bytes(buffers.content(texts)):
        texts = pc.replace_substring(texts, "\r", "\n")
    rows = pc.split_pattern(texts, "\n")
    rows = type(rows).from_arrays(rows.offsets, rule(rows.values))
    return pc.binary_join(rows, constant("\n"))
