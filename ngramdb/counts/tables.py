"""Count tables as Parquet files and as arrays."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ngramdb.counts.layout import table_name
from ngramdb.counts.partitions import as_key, is_shared, key_order, owner, widened
from ngramdb.runtime.arrays import to_arrow, to_numpy
from ngramdb.storage.checksums import read_file, write_file
from ngramdb.storage.records import Fingerprint, Key, Segment
from ngramdb.text.buffers import from_words, joined, take
from ngramdb.text.special import SPECIAL_WORDS

ROW_GROUP = 2**17


@dataclass(frozen=True)
class Ngrams:
    """Distinct n-grams of one order, sorted in key order."""

    columns: np.ndarray
    """Word ids, uint32: one row for each word position, in key order."""
    counts: np.ndarray
    continuations: np.ndarray | None
    """The distinct words seen before each. None at the store's highest order."""

    @property
    def order(self) -> int:
        return len(self.columns)

    def __len__(self) -> int:
        return self.columns.shape[1]

    def word(self, position: int) -> np.ndarray:
        """The ids of w1, w2 and so on."""
        return self.columns[key_order(self.order)[position - 1]]

    def where(self, keep: np.ndarray) -> "Ngrams":
        rows = np.flatnonzero(keep)
        continuations = None if self.continuations is None else self.continuations.take(rows)
        return Ngrams(self.columns.take(rows, axis=1), self.counts.take(rows), continuations)

    @classmethod
    def none(cls, order: int) -> "Ngrams":
        return cls(np.empty((order, 0), np.uint32), np.empty(0, np.int64), None)

    @classmethod
    def from_arrow(cls, table: pa.Table, order: int) -> "Ngrams":
        columns = np.empty((order, len(table)), np.uint32)
        for column, position in zip(columns.view(np.int32), key_order(order), strict=True):
            chunks = table[f"w{position + 1}"].chunks
            np.concatenate([column[:0], *map(np.from_dlpack, chunks)], out=column)
        has_continuations = "continuation_count" in table.column_names
        continuations = to_numpy(table["continuation_count"]) if has_continuations else None
        return cls(columns, to_numpy(table["count"]), continuations)


def write_table(
    path: Path, ngrams: Ngrams, words: pa.Array | None = None, row_group: int = ROW_GROUP
) -> Fingerprint:
    """`words` spells the ids of a unigram table."""
    order = ngrams.order
    columns = {f"w{i}": to_arrow(ngrams.word(i).view(np.int32)) for i in range(1, order + 1)}
    if words is not None:
        columns["word"] = take(words, ngrams.word(1).view(np.int32))
    columns["count"] = to_arrow(ngrams.counts)
    if ngrams.continuations is not None:
        columns["continuation_count"] = to_arrow(ngrams.continuations)
    schema = pa.schema(pa.field(name, array.type, False) for name, array in columns.items())

    encodings = {name: "BYTE_STREAM_SPLIT" for name in columns if name != "word"}
    if order > 2:
        encodings[f"w{order - 2}"] = "DELTA_BINARY_PACKED"
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_arrays(list(columns.values()), schema=schema),
        sink,
        row_group_size=row_group,
        compression="zstd",
        compression_level=1,
        use_dictionary=False,
        column_encoding=encodings,
        write_batch_size=2**14 if words is None else 2**8,
        max_rows_per_page=ROW_GROUP,
        store_schema=False,
    )
    return write_file(path, sink.getvalue())


@dataclass(frozen=True)
class CountTables:
    """Reads one segment, checking each file against its checksum."""

    root: Path
    segment: Segment

    @property
    def order(self) -> int:
        return len(self.segment.ngrams)

    def read(self, order: int, partition: int = 0) -> Ngrams:
        """With the n-grams that the partition shares, whichever stores them."""
        return Ngrams.from_arrow(self.read_arrow(order, partition), order)

    def read_ranges(self, order: int, keys: list[Key]) -> Iterator[Ngrams]:
        """The n-grams from each key to the next, with those that the range shares."""
        ranges = [widened(*pair, order) for pair in pairwise(keys)]
        table = self._row_groups(order, ranges[0][0], ranges[-1][1])
        rows, columns = len(table), [table.column(at) for at in key_order(order)[:-1]]

        def row_of(key: Key) -> int:
            near = columns[: len(key)]
            return bisect_left(range(rows), key, key=lambda at: [c[at].as_py() for c in near])

        parts = deque(table[row_of(first) : row_of(end)] for first, end in ranges)
        del table, columns[:]  # so that the last part frees all
        while parts:
            yield Ngrams.from_arrow(parts.popleft(), order)

    def _row_groups(self, order: int, first_key: Key, end_key: Key) -> pa.Table:
        """Those that may hold a key of the range, by their statistics."""
        starts, tables = self.segment.partitions, []
        for number in range(bisect_right(starts, first_key) - 1, bisect_left(starts, end_key)):
            if is_shared(starts[number], order):
                continue
            file = self.open(order, number)
            groups = range(file.num_row_groups if file.metadata.num_rows else 0)
            first = bisect_left(groups, first_key, key=partial(_bound, file, order, "max"))
            end = bisect_left(groups, end_key, first, key=partial(_bound, file, order, "min"))
            tables.append(file.read_row_groups(groups[first:end], use_threads=False))
        return pa.concat_tables(tables)

    def read_arrow(
        self, order: int, partition: int = 0, columns: list[str] | None = None
    ) -> pa.Table:
        return self.open(order, partition).read(columns, use_threads=False)

    def open(self, order: int, partition: int = 0) -> pq.ParquetFile:
        name = table_name(order, owner(self.segment.partitions, partition, order))
        content = read_file(self.root / self.segment.folder / name, self.segment.files[name])
        return pq.ParquetFile(pa.BufferReader(content))

    def rows(self, order: int, partition: int) -> int:
        """How many n-grams a file holds, by its footer. 0 if the partition has no such file."""
        name = table_name(order, partition)
        if name not in self.segment.files:
            return 0
        with (self.root / self.segment.folder / name).open("rb") as file:
            return int(pq.read_metadata(file).num_rows)


def _bound(file: pq.ParquetFile, order: int, side: str, group: int) -> Key:
    """A bound on a row group's keys, and so on those of all before it or of all after it."""
    columns = map(file.metadata.row_group(group).column, key_order(order)[:-1])
    return as_key(getattr(column.statistics, side) for column in columns)


def read_words(root: Path, segments: Iterable[Segment]) -> pa.Array:
    """The spelling of each word id, which is empty for ids that these segments do not use."""
    parts, columns = [from_words(["", *SPECIAL_WORDS])], ["w1", "word"]
    position = np.arange(1, count := len(parts[0]), dtype=np.uint32)
    for segment in segments:
        for batch in CountTables(root, segment).open(1).iter_batches(2**12, columns=columns):
            ids: np.ndarray = np.from_dlpack(batch["w1"])
            if ids.max() >= len(position):
                position = np.pad(position, (0, ids.max() + 1))
            new = np.flatnonzero(position[ids] == 0)
            position[ids[new]] = np.arange(count, count := count + len(new))
            if len(new):
                parts.append(batch["word"].cast(pa.large_string()).take(to_arrow(new)))
    return take(joined(parts), np.trim_zeros(position, "b"))
