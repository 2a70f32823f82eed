"""The bytes by which a leak check compares tokens.

A token may have none, and is then passed over. A space is no part of a form: it only shows where
a match may begin or end.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.files.json_text import concatenate
from ngramdb.runtime.arrays import constant, to_arrow
from ngramdb.runtime.kernels import inline, kernel, pointer
from ngramdb.text import buffers, rules
from ngramdb.text.tokenizers import Tokenizer

BARRIER = 0xFF
"""It parts documents, and is in no UTF-8."""
SLACK = 16
"""Letters are copied eight at a time."""


class Forms(NamedTuple):
    """Those of some tokens, end to end."""

    letters: np.ndarray
    begins: np.ndarray
    """Whether a word begins at each letter, or ends before it."""
    offsets: np.ndarray
    """Where each token begins, and the end."""

    @classmethod
    def of(cls, tokenizer: Tokenizer, words: pa.Array, loose: bool) -> "Forms":
        spaced, offsets = buffers.unpack(_spaced(tokenizer, words, loose))
        spaces = np.flatnonzero(spaced[: offsets[-1]] == ord(" "))
        letters = np.pad(np.delete(spaced[: offsets[-1]], spaces), (0, SLACK))
        begins, offsets = np.zeros_like(letters), offsets - spaces.searchsorted(offsets)
        begins[offsets] = begins[spaces - np.arange(len(spaces))] = 1
        # A line break changes the pieces of a word, so their bounds cannot count.
        return cls(letters, begins | (not tokenizer.splits_on_spaces), offsets)

    @property
    def are_filled(self) -> np.ndarray:
        return np.diff(self.offsets) > 0

    def take(self, ids: np.ndarray, is_first: np.ndarray) -> "Forms":
        """With a barrier before each token that `is_first`."""
        return Forms(*_take(*self, ids, is_first))


def _spaced(tokenizer: Tokenizer, words: pa.Array, loose: bool) -> pa.Array:
    nothing = constant("")
    is_marker = pc.is_in(words, buffers.from_words(["", *rules.BOUNDARIES]))
    if tokenizer.splits_on_spaces:
        return pc.if_else(is_marker, nothing, _folded(words) if loose else concatenate(words, "\t"))
    pieces = [
        tokenizer.letters_of(word) for word in pc.if_else(is_marker, nothing, words).to_pylist()
    ]
    forms = pa.array(pieces, pa.large_binary()).view(pa.large_string())
    if not loose:
        return forms
    is_whole = to_arrow(np.array(list(map(buffers.is_utf8, pieces)), bool))
    return pc.replace_with_mask(forms, is_whole, _folded(forms.filter(is_whole)))


def _folded(words: pa.Array) -> pa.Array:
    """So "Well-known," is the same as both `well known` and `wellknown`."""
    if not bytes(buffers.content(words)).isascii():
        words = pc.replace_substring(pc.utf8_upper(pc.utf8_normalize(words, "NFKC")), "ẞ", "SS")
    spaced = pc.replace_substring_regex(pc.utf8_lower(words), r"[^\pL\pN\pM]+", " ")
    return pc.ascii_trim(spaced, " ")


@kernel
def _take(known: Any, known_begins: Any, ends: Any, ids: Any, is_first: Any) -> Any:
    offsets, size = np.empty(len(ids) + 1, np.int64), 0
    for i in range(len(ids)):
        offsets[i] = size + is_first[i]
        size = offsets[i] + ends[ids[i] + 1] - ends[ids[i]]
    letters, begins = np.empty(size + SLACK, np.uint8), np.empty(size + SLACK, np.uint8)
    for i in range(len(ids)):
        start, at = ends[ids[i]], offsets[i]
        if is_first[i]:
            letters[at - 1], begins[at - 1] = BARRIER, 1
        for done in range(0, max(ends[ids[i] + 1] - start, SLACK), 8):
            _copy(known, start + done, letters, at + done)
            _copy(known_begins, start + done, begins, at + done)
    offsets[-1], begins[size] = size, 1
    return letters, begins[: size + 1], offsets


@inline
def _copy(source: Any, start: int, target: Any, at: int) -> None:
    eight = pointer(np.int64(source.ctypes.data) + start, np.uint64)[0]
    pointer(np.int64(target.ctypes.data) + at, np.uint64)[0] = eight
