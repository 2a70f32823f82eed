"""Counts shuffled windows in SQL, a partition at a time, and writes a segment.

A window is an n-gram of the highest order, filled out on the left with `<s>` where its sentence
is too short. Dropping the first word and grouping gives each lower order in turn.
"""

import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.layout import table_name
from ngramdb.counts.partitions import continues_word, row_bytes, word_owner
from ngramdb.counts.shuffle import Partition
from ngramdb.counts.tables import ROW_GROUP, Ngrams, write_table
from ngramdb.runtime import duck
from ngramdb.runtime.arrays import to_arrow, to_numpy
from ngramdb.runtime.resources import Resources
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import Fingerprint, Segment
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

    def segment(self, written: Written, unigrams: Ngrams, partitions: list[int]) -> Segment:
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
    partitions: list[Partition], words: pa.Array, destination: Destination, resources: Resources
) -> Segment:
    """`words` spells each id."""
    starts = partitions[0].shuffle.partitions
    counter = _Counter(destination, resources.task_memory)
    cost = row_bytes(window_order(destination.order))
    written: Written = {}
    for files in resources.map(counter.count, partitions, "Counting", lambda p: p.rows * cost):
        written |= files

    shares = defaultdict(list)
    for number in range(len(starts)):
        shares[word_owner(starts, number)].append(number)
    with duck.task_connection(destination.scratch, resources.task_memory, resources.workers) as db:
        for owner, numbers in shares.items():
            if len(numbers) > 1:
                scan = duck.parquet_scan(counter.share_path(number) for number in numbers)
                joined = db.sql(duck.statement(__file__, "joined_bigrams", shares=scan))
                written |= destination.write(Ngrams.from_arrow(joined.to_arrow_table(), 2), owner)
        bigrams = duck.parquet_scan(destination.path(2, owner) for owner in shares)
        query = duck.statement(__file__, "unigram_counts", bigrams=bigrams, bos=BOS, eos=EOS)
        unigrams = Ngrams.from_arrow(db.sql(query).to_arrow_table(), 1)
    written |= destination.write(unigrams, 0, words)
    return destination.segment(written, unigrams, starts)


@dataclass(frozen=True)
class _Counter:
    destination: Destination
    memory: int

    def share_path(self, number: int) -> Path:
        return self.destination.scratch / f"bigrams-{number}.parquet"

    def count(self, partition: Partition) -> Written:
        shuffle, number = partition.shuffle, partition.number
        written: Written = {}
        with duck.task_connection(self.destination.scratch, self.memory) as db:
            tally = "sum(count)" if shuffle.values else "count(*)"
            ngrams = group_rows(db, "window_counts", partition.read(), shuffle.layout, tally=tally)
            while ngrams.order > 2:
                written |= self.destination.write(ngrams.where(ngrams.word(2) != BOS), number)
                ngrams = _suffixes(db, ngrams)
        if any(map(continues_word, shuffle.partitions[number : number + 2])):
            write_table(self.share_path(number), ngrams)
            return written
        return written | self.destination.write(ngrams, number)


def _suffixes(db: duck.Connection, ngrams: Ngrams) -> Ngrams:
    columns = [*ngrams.columns[:-2], ngrams.columns[-1]]
    layout = KeyLayout.for_columns(columns)
    arrays = [*map(to_arrow, layout.pack(columns)), to_arrow(ngrams.counts)]
    rows = pa.Table.from_arrays(arrays, [*layout.names, "count"])
    suffixes = group_rows(db, "suffix_counts", rows.to_reader(), layout)
    # What stands before <s> is only filling.
    return replace(suffixes, continuations=suffixes.continuations * (suffixes.word(1) != BOS))


def group_rows(
    db: duck.Connection, name: str, rows: pa.RecordBatchReader, layout: KeyLayout, **fragments: str
) -> Ngrams:
    duck.register_stream(db, "rows", rows)
    query = duck.statement(__file__, name, keys=", ".join(layout.names), **fragments)
    table = db.sql(query).to_arrow_table(batch_size=2**22)
    columns = np.empty((len(layout.fields), len(table)), np.uint32)
    layout.unpack([to_numpy(table[lane]) for lane in layout.names], columns)
    counts = [to_numpy(column) for column in table.columns[len(layout.names) :]]
    return Ngrams(columns, counts[0], counts[1] if len(counts) > 1 else None)
