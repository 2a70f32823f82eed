"""Blocks of text as scratch files of word numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.counts import partitions
from ngramdb.counts.shard_reading import load_block
from ngramdb.kept import intake
from ngramdb.text.bulk import has_lone_space
from ngramdb.text.sentences import count_inner_markers
from ngramdb.text.special import BOS, EOS
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

TOKENIZING_BYTES = 8
"""Peak memory for each byte of a block."""
NOTE = ".documents"


@dataclass(frozen=True)
class Chunk:
    """A block of text as a scratch file of numbers, which count its own words from 0."""

    path: Path
    tokens: int
    sentences: int
    sample: np.ndarray
    """The contexts of some of its tokens, in provisional numbers."""
    nfc_changed: bool
    inner_markers: int
    lost_symbols: bool
    """Whether a rare space stood where a word would."""

    @property
    def numbers_path(self) -> Path:
        """The provisional number of each of its words."""
        return self.path.with_suffix(".numbers")

    @property
    def note_path(self) -> Path:
        """Where its documents begin, for a store that keeps its text."""
        return self.path.with_suffix(NOTE)

    def word_ids(self, ids_path: Path, start: int = 0, stop: int | None = None) -> np.ndarray:
        """`ids_path` has the store's id for each provisional number."""
        ids = np.memmap(ids_path, np.uint32, "r").take(np.fromfile(self.numbers_path, np.int32))
        tokens = np.memmap(self.path, np.uint32, "r") if self.tokens else np.empty(0, np.uint32)
        return np.asarray(ids).take(tokens[start:stop])


Span = tuple[Chunk, int, int]
Block = bytes | Path
"""Text, or the scratch file in which a worker left it."""


def tokenize(
    order: int, task: tuple[int, Tokenizer, Path, Block]
) -> tuple[int, Chunk, pa.Array, np.ndarray]:
    """Also returns the task's label, and the chunk's words with their counts."""
    label, tokenizer, path, given = task
    block = load_block(given)
    text, nfc_changed = intake.normalized(tokenizer, block, path.with_suffix(NOTE))
    vocabulary = Vocabulary()
    tokens = vocabulary.encode(text)
    path.write_bytes(tokens.data)
    at = partitions.sample_rows(len(tokens))
    sample = tokens.take(at - np.arange(1, order)[:, None], mode="wrap")
    sample[np.logical_or.accumulate(sample == EOS)] = BOS
    counts = np.zeros(len(vocabulary), np.int64)
    np.add.at(counts, tokens, 1)
    has_markers = b">" in text and b"s>" in text  # one byte is far quicker to find
    markers = count_inner_markers(np.frombuffer(text, np.uint8)) if has_markers else 0
    lost = tokenizer.name == "spaces" and text != block and has_lone_space(block)
    return (
        label,
        Chunk(path, len(tokens), int(counts[EOS]), sample, nfc_changed, markers, lost),
        vocabulary.words,
        counts,
    )


def spans_of(chunks: list[Chunk], size: int) -> Iterator[list[Span]]:
    """Join small chunks and cut large ones, so that each task has `size` tokens."""
    spans: list[Span] = []
    room = size
    for chunk in chunks:
        start = 0
        while start < chunk.tokens:
            stop = min(start + room, chunk.tokens)
            spans.append((chunk, start, stop))
            room -= stop - start
            start = stop
            if room == 0:
                yield spans
                spans, room = [], size
    if spans:
        yield spans
