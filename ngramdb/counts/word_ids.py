"""Gives store ids to the words of new text."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.counts.tables import read_words
from ngramdb.runtime.arrays import to_arrow
from ngramdb.storage.records import Segment
from ngramdb.text.buffers import unpack
from ngramdb.text.vocabulary import Vocabulary


class Numbering:
    """Known words keep their ids. New ones follow them, the most frequent first, which makes the
    count tables smaller and a model's commonest lookups shortest."""

    def __init__(self, root: Path, segments: Iterable[Segment]) -> None:
        self._known = read_words(root, segments)
        self._old_ids = np.flatnonzero(np.diff(unpack(self._known)[1]))
        self._vocabulary = Vocabulary(self._known.take(to_arrow(self._old_ids)))
        self._counts = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._vocabulary)

    def add(self, words: pa.Array, counts: np.ndarray) -> np.ndarray:
        """Provisional numbers for distinct words, which `finish` maps to ids."""
        numbers = self._vocabulary.add(words)
        if len(self._counts) < len(self._vocabulary):
            self._counts = np.pad(self._counts, (0, len(self._vocabulary)))
        self._counts[numbers] += counts
        return numbers

    def finish(self) -> tuple[np.ndarray, pa.Array]:
        """The id for each provisional number, and the spelling of each id. Call it last."""
        old, words = self._old_ids, self._vocabulary.words
        new = len(old) + np.argsort(-self._counts[len(old) : len(words)], kind="stable")
        del self._vocabulary, self._counts  # counting needs their memory
        ids = np.empty(len(words), np.uint32)
        ids[: len(old)] = old
        ids[new] = len(self._known) + np.arange(len(new))
        return ids, pa.concat_arrays([self._known, words.take(to_arrow(new))])
