"""Counts shuffled windows in SQL, a partition at a time, and writes a segment.

A window is an n-gram of the highest order, filled out on the left with `<s>` where its sentence
is too short. Dropping the first word and grouping gives each lower order in turn.
"""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from ngramdb.counts.grouping import count_rows, count_suffixes
from ngramdb.counts.layout import table_name
from ngramdb.counts.partitions import Step, groups, rounds, row_bytes
from ngramdb.counts.shuffle import Partition
from ngramdb.counts.tables import ROW_GROUP, Ngrams, write_table
from ngramdb.runtime import duck
from ngramdb.runtime.resources import Resources
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import Fingerprint, Key, Segment
from ngramdb.text.special import BOS, EOS

LEAST_ROW_GROUP = 2**13
Written = dict[str, tuple[int, int, Fingerprint]]
"""The order, rows and fingerprint of each file."""


def window_order(order: int) -> int:
    """Unigram counts come from bigrams, so windows hold at least two words."""
    return max(order, 2)


@dataclass(frozen=True)
class Destination:
    """The segment to be written."""

    root: Path
    folder: str
    source: str
    order: int
    scratch: Path
    words_before: int = 0
    row_group: int = ROW_GROUP

    @classmethod
    def within(cls, transaction: Transaction, source: str) -> "Destination":
        """A new segment of the store, with a scratch folder of its own."""
        folder = transaction.new_folder("segments")
        scratch = Path(tempfile.mkdtemp(dir=transaction.scratch))
        state = transaction.state
        words = sum(segment.words for segment in state.segments)
        return cls(transaction.root, folder, source, state.order, scratch, words)

    def for_words(self, words: int) -> "Destination":
        """A small segment gets small row groups, as it is read in the ranges of the whole."""
        rows = ROW_GROUP * words // max(self.words_before, words, 1)
        return replace(self, row_group=max(rows, LEAST_ROW_GROUP))

    def write(self, ngrams: Ngrams, partition: int, words: pa.Array | None = None) -> Written:
        name = table_name(ngrams.order, partition)
        if ngrams.order == self.order:
            ngrams = replace(ngrams, continuations=None)
        fingerprint = write_table(self.path(ngrams.order, partition), ngrams, words, self.row_group)
        return {name: (ngrams.order, len(ngrams), fingerprint)}

    def path(self, order: int, partition: int) -> Path:
        folder = self.root / self.folder if order <= self.order else self.scratch
        return folder / table_name(order, partition)

    def segment(self, written: Written, unigrams: Ngrams, partitions: list[Key]) -> Segment:
        kept = {name: file for name, file in sorted(written.items()) if file[0] <= self.order}
        ids = unigrams.word(1)
        return Segment(
            folder=self.folder,
            source=self.source,
            sentences=int(unigrams.counts[ids == BOS].sum()),
            words=int(unigrams.counts[(ids != BOS) & (ids != EOS)].sum()),
            ngrams=[
                sum(rows for order, rows, _ in kept.values() if order == n)
                for n in range(1, self.order + 1)
            ],
            partitions=partitions,
            files={name: fingerprint for name, (_, _, fingerprint) in kept.items()},
        )


def count_windows(
    waves: Iterable[list[Partition]],
    words: pa.Array,
    destination: Destination,
    resources: Resources,
) -> Segment:
    """The partitions come in order, and a wave is done before the next is asked for.

    `words` spells each id.
    """
    order, counter = window_order(destination.order), _Counter(destination, resources.task_memory)
    written: Written = {}
    for wave in waves:
        starts = wave[0].shuffle.partitions
        first, *joins = rounds(starts, range(2, order + 1))
        tasks = [(first[partition.number], partition) for partition in wave]
        for files in resources.map_many(counter.count, tasks, "Counting", counter.cost):
            written |= files
    for steps in joins:
        for files in resources.map(counter.join, steps, cost=lambda _: len(words) * row_bytes(1)):
            written |= files
    (unigrams,) = resources.map(partial(counter.unigrams, resources.workers), [groups(starts, 2)])
    written |= destination.write(unigrams, 0, words)
    return destination.segment(written, unigrams, starts)


@dataclass(frozen=True)
class _Counter:
    destination: Destination
    memory: int

    def cost(self, task: tuple[Step, Partition]) -> int:
        return task[1].rows * row_bytes(task[0].orders.start)

    def count(self, task: tuple[Step, Partition]) -> Written:
        step, partition = task
        return self._roll(step, count_rows(partition, self.memory))

    def join(self, step: Step) -> Written:
        order = step.orders.start
        paths = [self._share_path(order, part) for part in step.parts]
        shares = duck.parquet_scan(paths)
        query = duck.statement(__file__, "joined_shares", shares=shares, last=f"w{order}")
        with duck.scan_connection(paths, self.destination.scratch, self.memory) as db:
            return self._roll(step, Ngrams.from_arrow(db.sql(query).to_arrow_table(), order))

    def unigrams(self, threads: int, owners: list[range]) -> Ngrams:
        paths = [self.destination.path(2, group.start) for group in owners]
        bigrams = duck.parquet_scan(paths)
        query = duck.statement(__file__, "unigram_counts", bigrams=bigrams, bos=BOS, eos=EOS)
        with duck.scan_connection(paths, self.destination.scratch, self.memory, threads) as db:
            return Ngrams.from_arrow(db.sql(query).to_arrow_table(), 1)

    def _roll(self, step: Step, ngrams: Ngrams) -> Written:
        """Write the step's orders, and its share of the next."""
        number, written = step.partitions.start, Written()
        for order in step.orders:
            if order == 2:
                return written | self.destination.write(ngrams, number)
            written |= self.destination.write(ngrams.where(ngrams.word(2) != BOS), number)
            ngrams = count_suffixes(ngrams)
            assert ngrams.continuations is not None
            ngrams.continuations[ngrams.word(1) == BOS] = 0  # what stands before it is only filling
        write_table(self._share_path(ngrams.order, number), ngrams)
        return written

    def _share_path(self, order: int, number: int) -> Path:
        return self.destination.scratch / f"share-{order}-{number}.parquet"
