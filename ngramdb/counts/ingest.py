"""Text to a segment: tokenize blocks, number their words, shuffle their windows, and count."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.counts import partitions
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.rollup import Destination, count_windows, window_order
from ngramdb.counts.shard_reading import TEXT, load_block
from ngramdb.counts.shuffle import Partition, Shuffle, Spill
from ngramdb.counts.windows import windows
from ngramdb.counts.word_ids import Numbering
from ngramdb.kept import intake
from ngramdb.runtime.resources import Resources
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import Segment
from ngramdb.text.bulk import has_lone_space
from ngramdb.text.sentences import count_inner_markers
from ngramdb.text.special import BOS, EOS
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

TOKENIZING_BYTES = 8
"""Peak memory for each byte of a block."""
NOTE = ".documents"
ONE_WAVE_TOKENS = 2**24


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


Span = tuple[Chunk, int, int]


class TextCounter:
    """Takes text in any number of parts, and then counts the chosen parts as one segment."""

    def __init__(self, transaction: Transaction) -> None:
        self.tokenizer = transaction.state.rules
        self._numbering = Numbering(
            transaction.root, transaction.state.segments, transaction.resources
        )
        self._scratch = transaction.scratch
        self._order = window_order(transaction.state.order)
        self._blocks = 0

    @property
    def _resources(self) -> Resources:
        return self._numbering.resources

    def tokenize(
        self,
        blocks: Iterable[tuple[int, bytes | Path]],
        tokenizers: Mapping[int, Tokenizer] | None = None,
    ) -> Iterator[tuple[int, Chunk]]:
        """Each block comes with a label, which its chunk keeps, and which may name other rules."""
        results = self._resources.map(
            partial(_tokenize, self._order),
            self._tasks(blocks, tokenizers or {}),
            cost=lambda task: (
                TOKENIZING_BYTES * len(task[-1]) if isinstance(task[-1], bytes) else 0
            ),
            room=lambda: self._resources.task_memory,
        )
        for label, chunk, words, counts in results:
            chunk.path.with_suffix(TEXT).unlink(missing_ok=True)
            numbers = self._numbering.add(words, counts)
            chunk.numbers_path.write_bytes(numbers.data)
            yield label, replace(chunk, sample=numbers[chunk.sample])

    def count(self, chunks: list[Chunk], destination: Destination) -> Segment:
        ids, words = self._numbering.finish()
        ids_path = self._scratch / "ids"
        ids_path.write_bytes(ids.data)
        order = window_order(destination.order)
        tokens = sum(chunk.tokens for chunk in chunks)
        rows = partitions.rows_per_task(tokens, order, self._resources)
        keys = [ids[chunk.sample] for chunk in chunks]
        most = sum(sample.shape[1] for sample in keys) * rows // tokens
        shuffle = Shuffle(partitions.plan(keys, most), KeyLayout(order, len(words)))
        waves = self._waves(shuffle, chunks, ids_path, rows)
        return count_windows(waves, words, destination.for_words(tokens), self._resources)

    def _waves(
        self, shuffle: Shuffle, chunks: list[Chunk], ids_path: Path, rows: int
    ) -> Iterator[list[Partition]]:
        """A large text is read once for each lane of its keys, to spill 8 bytes a token at most."""
        starts, order = shuffle.partitions, shuffle.layout.order
        is_large = sum(chunk.tokens for chunk in chunks) > ONE_WAVE_TOKENS
        count = shuffle.layout.lanes if is_large else 1
        cuts = {partitions.owner(starts, len(starts) * wave // count, 2) for wave in range(count)}
        words = [[*key, 0][0] for key in (*starts, partitions.END)]
        cost = rows * partitions.row_bytes(order) // 2
        tasks = list(
            _spans([replace(chunk, sample=chunk.sample[:0]) for chunk in chunks], 2 * rows)
        )
        for first, end in pairwise([*sorted(cuts), len(starts)]):
            spill = partial(_spill_windows, shuffle, ids_path, range(words[first], words[end]))
            spills = list(self._resources.map_many(spill, tasks, "Partitioning", lambda task: cost))
            yield shuffle.gather(spills)[first:end]
            for written in spills:
                written.path.unlink()

    def kept(self, chunk: Chunk) -> intake.Block:
        """For a store that keeps its text. The ids can be read after `count`."""
        ids = partial(_word_ids, chunk.path, chunk.numbers_path, self._scratch / "ids")
        words = chunk.tokens - chunk.sentences
        return intake.Block(words, chunk.sentences, ids, chunk.path.with_suffix(NOTE))

    def _tasks(
        self, blocks: Iterable[tuple[int, bytes | Path]], tokenizers: Mapping[int, Tokenizer]
    ) -> Iterator[tuple[int, Tokenizer, Path, bytes | Path]]:
        for label, block in blocks:
            self._blocks += 1
            tokenizer = tokenizers.get(label, self.tokenizer)
            path = block if isinstance(block, Path) else self._scratch / str(self._blocks)
            yield label, tokenizer, path.with_suffix(".tokens"), block


def _tokenize(
    order: int, task: tuple[int, Tokenizer, Path, bytes | Path]
) -> tuple[int, Chunk, pa.Array, np.ndarray]:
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
    markers = count_inner_markers(np.frombuffer(text, np.uint8)) if b"s>" in text else 0
    lost = tokenizer.name == "spaces" and has_lone_space(block)
    return (
        label,
        Chunk(path, len(tokens), int(counts[EOS]), sample, nfc_changed, markers, lost),
        vocabulary.words,
        counts,
    )


def _word_ids(tokens_path: Path, numbers_path: Path, ids_path: Path) -> np.ndarray:
    ids = np.memmap(ids_path, np.uint32, "r").take(np.fromfile(numbers_path, np.int32))
    return np.asarray(ids).take(np.fromfile(tokens_path, np.uint32))


def _spans(chunks: list[Chunk], size: int) -> Iterator[list[Span]]:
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


def _spill_windows(shuffle: Shuffle, ids_path: Path, after: range, spans: list[Span]) -> Spill:
    ids = np.memmap(ids_path, np.uint32, "r")
    order = shuffle.layout.order
    first, first_start, _ = spans[0]
    # Only the first span can begin within a sentence, so only it needs the tokens before it.
    lead = min(first_start, order - 1)
    parts = []
    for chunk, start, stop in [(first, first_start - lead, first_start), *spans]:
        local = np.memmap(chunk.path, np.uint32, "r")[start:stop]
        parts.append(ids.take(np.fromfile(chunk.numbers_path, np.int32)).take(local))
    columns = windows(np.concatenate(parts), order, lead, after)
    return shuffle.write(first.path.with_suffix(f".{first_start}.windows"), columns)
