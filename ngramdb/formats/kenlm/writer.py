"""What the writers of both kinds of KenLM file share."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from ngramdb.building.blocks import BLOCK_BYTES
from ngramdb.errors import OptionError
from ngramdb.formats.arpa.lines import LOG_ZERO
from ngramdb.formats.kenlm.hashes import word_hashes
from ngramdb.models.interface import ABSENT, Rows
from ngramdb.models.kenlm.geometry import Geometry
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.arrays import scratch_array
from ngramdb.text import buffers

Result = TypeVar("Result")


class Writer:
    """The model must have the suffix of each of its n-grams."""

    def __init__(self, model: TextModel, kind: int, scratch: Path) -> None:
        self.layout, self.scratch = model.as_backoff("written as KenLM's"), scratch
        self.resources = model.resources
        # KenLM has no model of order 1.
        self.geometry = Geometry(
            kind, (*model.ngrams, 0) if model.order == 1 else tuple(model.ngrams)
        )
        self.order = len(self.geometry.counts)
        self.hashes = word_hashes(*buffers.unpack(self.layout.words.spellings))

    def map_blocks(self, task: Callable[[Rows], Result], order: int, verb: str) -> Iterator[Result]:
        """The tasks take at most a third of the memory."""
        blocks = self.layout.blocks(order) if order <= self.layout.order else []
        return self.resources.map(
            lambda block: task(self.layout.ngrams(order, block)),
            blocks,
            f"{verb} {order}-grams",
            lambda _: 3 * BLOCK_BYTES // 2,
        )

    def table(self, rows: int, columns: int, dtype: type = np.uint32) -> np.ndarray:
        """Zeros for random writes, which are quicker in memory. There is room for one at a time."""
        if rows * columns * np.dtype(dtype).itemsize <= self.resources.task_memory * 2 // 3:
            return np.zeros((rows, columns), dtype)
        return scratch_array(self.scratch, rows * columns, dtype).reshape(rows, columns)

    def suffix_slots(self, ngrams: Rows) -> np.ndarray:
        slots = self.layout.slots(ngrams.words[:, 1:])
        if (slots == ABSENT).any():
            raise OptionError("The model lacks a suffix of an n-gram. Export it as ARPA first.")
        return slots

    def weights(self, ngrams: Rows) -> list[np.ndarray]:
        """The probabilities and, below the highest order, the backoffs, as in an ARPA file."""
        values = [np.minimum(ngrams.log_probs, 0)]
        if ngrams.words.shape[1] < self.order:
            values.append(self.layout.log_backoffs(ngrams.words))
        return [np.nan_to_num(value, copy=False, neginf=LOG_ZERO) for value in values]

    def write_words(self, file: BinaryIO, our_ids: np.ndarray) -> None:
        words = buffers.take(self.layout.words.spellings, our_ids)
        spans = buffers.spans(buffers.unpack(words)[1])
        file.writelines(buffers.join_lines(words[start:end], "\0") for start, end in spans)
