"""Gives store ids to the words of new text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.counts.tables import read_words
from ngramdb.counts.vocabulary_size import stored_extent
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Segment
from ngramdb.text.buffers import take, unpack
from ngramdb.text.vocabulary import Vocabulary


class Numbering:
    """Known words keep their ids. New ones follow them, the most frequent first, which makes the
    count tables smaller and a model's commonest lookups shortest."""

    def __init__(self, root: Path, segments: Sequence[Segment], resources: Resources) -> None:
        self.resources = resources.holding(*stored_extent(root, segments))
        """What is left beside the words so far."""
        known = read_words(root, segments)
        self._old_ids, self._first_new = np.flatnonzero(np.diff(unpack(known)[1])), len(known)
        self._vocabulary = Vocabulary(known)  # which passes over the empty ones
        self._counts = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._vocabulary)

    def add(self, words: pa.Array, counts: np.ndarray) -> np.ndarray:
        """Provisional numbers for distinct words, which `finish` maps to ids."""
        numbers = self._vocabulary.add(words)
        self.resources = self.resources.holding(*self._vocabulary.extent)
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
        ids[new] = self._first_new + np.arange(len(new))
        numbers = np.full(self._first_new + len(new), -1)
        numbers[ids] = np.arange(len(ids))
        return ids, take(words, numbers)
