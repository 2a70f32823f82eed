"""Text to a segment: tokenize blocks, number their words, shuffle their windows, and count."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from ngramdb.counts import partitions
from ngramdb.counts.chunks import TOKENIZING_BYTES, Block, Chunk, Span, spans_of, tokenize
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.rollup import Destination, count_windows, window_order
from ngramdb.counts.shard_reading import TEXT
from ngramdb.counts.shuffle import Partition, Shuffle, Spill
from ngramdb.counts.windows import windows
from ngramdb.counts.word_ids import Numbering
from ngramdb.kept import intake
from ngramdb.runtime.resources import Resources
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import Segment
from ngramdb.text.tokenizers import Tokenizer

ONE_WAVE_TOKENS = 2**24
SPILL_TOKENS, SPILLS = 2**18, 64
"""Small spills stay in the processor's cache, but each partition reads from every one."""


class TextCounter:
    """Takes text in any number of parts, and then counts the chosen parts as one segment."""

    def __init__(self, transaction: Transaction) -> None:
        self.tokenizer = transaction.state.rules
        self._numbering = Numbering(
            transaction.root, transaction.state.segments, transaction.resources
        )
        self._scratch = transaction.scratch
        self._ids_path = transaction.scratch / "ids"
        self._order = window_order(transaction.state.order)
        self._blocks = 0

    @property
    def _resources(self) -> Resources:
        return self._numbering.resources

    def tokenize(
        self,
        blocks: Iterable[tuple[int, Block]],
        tokenizers: Mapping[int, Tokenizer] | None = None,
    ) -> Iterator[tuple[int, Chunk]]:
        """Each block comes with a label, which its chunk keeps, and which may name other rules."""
        results = self._resources.map(
            partial(tokenize, self._order),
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
        self._ids_path.write_bytes(ids.data)
        tokens = sum(chunk.tokens for chunk in chunks)
        rows = partitions.rows_per_task(tokens, self._order, self._resources)
        keys = [ids[chunk.sample] for chunk in chunks]
        most = sum(sample.shape[1] for sample in keys) * rows // tokens
        shuffle = Shuffle(partitions.plan(keys, most), KeyLayout(self._order, len(words)))
        waves = self._waves(shuffle, chunks, rows)
        return count_windows(waves, words, destination.for_words(tokens), self._resources)

    def _waves(self, shuffle: Shuffle, chunks: list[Chunk], rows: int) -> Iterator[list[Partition]]:
        """A large text is read once for each lane of its keys, to spill 8 bytes a token at most."""
        starts, order = shuffle.partitions, shuffle.layout.order
        tokens = sum(chunk.tokens for chunk in chunks)
        count = shuffle.layout.lanes if tokens > ONE_WAVE_TOKENS else 1
        cuts = {partitions.owner(starts, len(starts) * wave // count, 2) for wave in range(count)}
        words = [[*key, 0][0] for key in (*starts, partitions.END)]
        cost = rows * partitions.row_bytes(order) // 2
        size = min(max(SPILL_TOKENS, tokens // SPILLS), 2 * rows)
        tasks = list(spans_of([replace(chunk, sample=chunk.sample[:0]) for chunk in chunks], size))
        for first, end in pairwise([*sorted(cuts), len(starts)]):
            spill = partial(
                _spill_windows, shuffle, self._ids_path, range(words[first], words[end])
            )
            spills = list(self._resources.map_many(spill, tasks, "Partitioning", lambda task: cost))
            yield shuffle.gather(spills)[first:end]
            for written in spills:
                written.path.unlink()

    def kept(self, chunk: Chunk) -> intake.Block:
        """For a store that keeps its text. The ids can be read after `count`."""
        ids = partial(chunk.word_ids, self._ids_path)
        words = chunk.tokens - chunk.sentences
        return intake.Block(words, chunk.sentences, ids, chunk.note_path)

    def _tasks(
        self, blocks: Iterable[tuple[int, Block]], tokenizers: Mapping[int, Tokenizer]
    ) -> Iterator[tuple[int, Tokenizer, Path, Block]]:
        for label, block in blocks:
            self._blocks += 1
            tokenizer = tokenizers.get(label, self.tokenizer)
            path = block if isinstance(block, Path) else self._scratch / str(self._blocks)
            yield label, tokenizer, path.with_suffix(".tokens"), block


def _spill_windows(shuffle: Shuffle, ids_path: Path, after: range, spans: list[Span]) -> Spill:
    order, ((first, start, stop), *others) = shuffle.layout.order, spans
    # Only the first span can begin within a sentence, so only it needs the tokens before it.
    lead = min(start, order - 1)
    parts = [
        chunk.word_ids(ids_path, *span) for chunk, *span in [(first, start - lead, stop), *others]
    ]
    columns = windows(np.concatenate(parts), order, lead, after)
    return shuffle.write(first.path.with_suffix(f".{start}.windows"), columns)
