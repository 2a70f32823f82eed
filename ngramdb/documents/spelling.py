"""Many runs of word ids as text that people can read."""

from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.files.json_text import concatenate
from ngramdb.runtime.arrays import constant, to_arrow
from ngramdb.text import buffers, rules, spacing
from ngramdb.text.special import BOS, EOS
from ngramdb.text.tokenizers import Tokenizer

_UNMARKED = 255


class Speller:
    """`Tokenizer.join` for the ids of some words."""

    def __init__(self, tokenizer: Tokenizer, words: pa.Array) -> None:
        self._tokenizer, self._words = tokenizer, words
        self._marks = np.full(len(words), _UNMARKED if tokenizer.name == "words" else 0, np.uint8)

    def texts(self, ids: np.ndarray, bounds: np.ndarray, markers: bool = False) -> pa.Array:
        """A text for each pair of bounds. Without `markers`, sentences run on."""
        tokens = self._words.take(to_arrow(ids))
        if not self._tokenizer.splits_on_spaces:
            listed = tokens.to_pylist()
            runs = (listed[start:end] for start, end in pairwise(bounds.tolist()))
            return buffers.from_words([self._decoded(run, markers) for run in runs])
        marks = self._marks_of(ids)
        if not markers:
            is_marker = (ids == BOS) | (ids == EOS)
            marks[is_marker] = spacing.BREAK
            tokens = pc.if_else(to_arrow(is_marker), constant(""), tokens)
        spaces = buffers.from_words(["", " "]).take(to_arrow(spacing.spaces_before(marks, bounds)))
        letters, offsets = buffers.unpack(concatenate(spaces, tokens))
        return buffers.strings(letters.data, offsets[bounds])

    def _marks_of(self, ids: np.ndarray) -> np.ndarray:
        if len(new := np.unique(ids[self._marks[ids] == _UNMARKED])):
            tokens, language = self._words.take(to_arrow(new)).to_pylist(), self._tokenizer.language
            self._marks[new] = [spacing.marks_of(token, language) for token in tokens]
        return self._marks[ids]

    def _decoded(self, tokens: list[str], markers: bool) -> str:
        parts = [
            " ".join(run) if is_marker else self._tokenizer.join(run).strip(" ")
            for is_marker, run in groupby(tokens, rules.BOUNDARIES.__contains__)
            if markers or not is_marker
        ]
        # A context may end within the bytes of a letter.
        return " ".join(parts) if markers else " ".join(parts).strip("\ufffd")
