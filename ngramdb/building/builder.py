"""The one path from n-grams in no order to a model file.

Batches are read once to plan the blocks, and again to shuffle their rows. Each block is then sorted
and packed.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ngramdb.building import blocks
from ngramdb.counts import partitions
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.row_order import sort_rows
from ngramdb.counts.shuffle import Partition, Shuffle, Spill
from ngramdb.models.interface import BackoffRule
from ngramdb.models.levels import Level
from ngramdb.models.trie.blocks import Block, pack_block
from ngramdb.models.trie.writer import write_trie
from ngramdb.runtime.allocators import return_freed_memory
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import ModelRecord
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

ROW_BYTES = 120
"""Peak memory for each row of a task."""


class Entries(NamedTuple):
    """N-grams of one order above 1."""

    words: Sequence[np.ndarray] | np.ndarray
    """A uint32 array for each position, w1 first. The vocabulary's size is a spare id."""
    log10s: np.ndarray
    """float32."""
    tags: np.ndarray
    """uint32, for the caller's own use."""


Batch = Callable[[], Entries]
Stashed = Callable[[], np.ndarray]


def block_memory(task: object) -> int:
    """The most that a task on one batch, or on one order of a model's block, may take."""
    return partitions.USUAL_BYTES // 2


class Table(NamedTuple):
    """The entries of one order and partition, sorted. Equal n-grams keep the order of batches."""

    columns: np.ndarray
    """Word ids in key order."""
    log10s: np.ndarray
    tags: np.ndarray
    differs: np.ndarray
    """Whether each n-gram differs from the one before."""


LevelMaker = Callable[[Iterator[Table]], list[Level]]


class _Survey(NamedTuple):
    batch: Batch
    order: int
    rows: int
    keys: np.ndarray
    """A sample of the contexts."""


@dataclass(frozen=True)
class Builder:
    """Writes the file of a new record."""

    root: Path
    record: ModelRecord
    scratch: Path
    resources: Resources

    def described(self, kind: str, tokenizer: Tokenizer, **parameters: Any) -> "Builder":
        facts: dict[str, Any] = {"tokenizer": asdict(tokenizer), "parameters": parameters}
        return replace(self, record=replace(self.record, smoothing=kind, **facts))

    def holding(self, words: int, letters: int, tables: int = 1) -> "Builder":
        return replace(self, resources=self.resources.holding(words, letters, tables))

    def stash(self, cells: np.ndarray) -> Stashed:
        """Move an array to a scratch file, and return what maps it."""
        path = self._scratch_file()
        with path.open("wb") as file:
            for row in cells:
                file.write(np.ascontiguousarray(row).data)
        if cells.size == 0:
            return np.frombuffer(b"", cells.dtype).reshape(cells.shape).view  # read-only, as a map
        return partial(np.memmap, path, cells.dtype, "r", shape=cells.shape)

    def build(
        self,
        vocabulary: Vocabulary,
        unigram_log_probs: np.ndarray,
        batches: Sequence[Batch],
        make_levels: LevelMaker,
        order: int | None = None,
        rule: BackoffRule = BackoffRule(),  # noqa: B008 (it is frozen)
    ) -> ModelRecord:
        """`make_levels` gets a partition's table of each order from 2 to the model's.

        Without `order`, that is the highest with rows.
        """
        surveyed = self.resources.map(_survey, batches, "Planning", block_memory)
        surveys = [survey for survey in surveyed if survey.rows]
        order = order or max((survey.order for survey in surveys), default=1)
        packed = self._blocks(order, len(vocabulary), surveys, make_levels, rule) if surveys else ()
        return write_trie(
            self.root, self.record, order, vocabulary, unigram_log_probs, packed, rule
        )

    def _blocks(
        self,
        order: int,
        word_count: int,
        surveys: list[_Survey],
        make_levels: LevelMaker,
        rule: BackoffRule,
    ) -> Iterator[Block]:
        rows = sum(survey.rows for survey in surveys)
        rows_each = partitions.rows_per_task(rows, order, self.resources)
        row_bytes = ROW_BYTES + 8 * order
        sample = partitions.stacked([survey.keys for survey in surveys], order - 1)
        most = sample.shape[1] * (blocks.BLOCK_BYTES // row_bytes) // rows
        *starts, end = blocks.block_keys(partitions.plan([sample], most), word_count)
        shuffled = []
        for n in range(2, order + 1):
            shuffle = Shuffle(starts, KeyLayout(n, word_count + 1), values=1)
            groups = _grouped([survey for survey in surveys if survey.order == n], rows_each)
            spill = partial(self._spill, shuffle)
            spills = self.resources.map(spill, groups, f"Sorting {n}-grams", block_memory)
            shuffled.append(shuffle.gather(spills))

        def parts_of(number: int) -> list[Partition]:
            return [
                parts[partitions.owner(starts, number, n)] for n, parts in enumerate(shuffled, 2)
            ]

        def pack(number: int) -> Block:
            levels = make_levels(map(_sorted_table, parts_of(number)))
            return pack_block(
                levels, starts[number], [*starts, end][number + 1], rule.unseen_backoff
            )

        def cost(number: int) -> int:
            return row_bytes * sum(part.rows for part in parts_of(number))

        yield from self.resources.map(pack, range(len(starts)), "Writing", cost)

    def _spill(self, shuffle: Shuffle, group: list[_Survey]) -> Spill:
        order, rows = shuffle.layout.order, sum(survey.rows for survey in group)
        columns, values = np.empty((order, rows), np.uint32), np.empty((rows, 2), np.uint32)
        at = 0
        for survey in group:
            words, log10s, tags = survey.batch()
            span = slice(at, at := at + survey.rows)
            for column, position in zip(columns, partitions.key_order(order), strict=True):
                column[span] = words[position]
            values[span, 0], values[span, 1] = log10s.view(np.uint32), tags
        return shuffle.write(self._scratch_file(), columns, [values.ravel()])

    def _scratch_file(self) -> Path:
        return self.scratch / os.urandom(8).hex()


def _survey(batch: Batch) -> _Survey:
    words, log10s, _ = batch()
    sample = partitions.sample_rows(len(log10s))
    columns = np.stack([words[position][sample] for position in partitions.key_order(len(words))])
    return _Survey(batch, len(words), len(log10s), columns[:-1])


def _grouped(surveys: list[_Survey], rows_each: int) -> list[list[_Survey]]:
    """Small batches share a scratch file, since every partition reads from every file."""
    groups: list[list[_Survey]] = [[]]
    rows = 0
    for survey in surveys:
        if rows and rows + survey.rows > rows_each:
            groups.append([])
            rows = 0
        groups[-1].append(survey)
        rows += survey.rows
    return groups


def _sorted_table(partition: Partition) -> Table:
    columns, (values,) = partition.read()
    if partition.rows * ROW_BYTES > 2 * blocks.BLOCK_BYTES:  # the followers of one context
        return_freed_memory()
    order, differs = sort_rows(columns)
    log10s, tags = values.take(order).view(np.uint32).reshape(-1, 2).T
    return Table(columns.take(order, axis=1), log10s.view(np.float32), tags, differs)
