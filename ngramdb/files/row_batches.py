"""Batches of Arrow rows that take about `BLOCK_BYTES` once they are decoded.

A Parquet footer cannot tell that size: it counts a repeated value once, and says nothing of where
the long rows are.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ngramdb.files.source import BLOCK_BYTES
from ngramdb.runtime.arrays import constant, types_within
from ngramdb.text import buffers

MOST_ROWS = 1 << 15
READ_ROWS = 512
"""The most rows to decode before their size is seen."""


def read_batches(file: pq.ParquetFile, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    """Each read is sized by the one before, and small ones are gathered."""
    gathered: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in file.iter_batches(1, columns=columns, use_threads=False):
        # Each read copies a dictionary whole, so fewer rows would take no less.
        sizes = [column.nbytes for column in batch.columns if not _is_coded(column.type)]
        has_codes = len(sizes) < batch.num_columns
        fitting = BLOCK_BYTES * len(batch) // max(sum(sizes), 1)
        most = min(8 * len(batch), MOST_ROWS if has_codes else READ_ROWS)
        file.reader.set_batch_size(max(min(fitting, most), 1))
        gathered.append(batch)
        rows, size = rows + len(batch), size + sum(sizes)
        if has_codes or size >= BLOCK_BYTES * 7 // 8 or rows >= MOST_ROWS:
            yield pa.concat_batches(gathered) if len(gathered) > 1 else batch
            gathered, rows, size = [], 0, 0
    if gathered:
        yield pa.concat_batches(gathered)


def cut_by_decoded_size(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    """For dictionary columns, whose texts are spelt out later."""
    sizes = np.zeros(len(batch), np.int64)
    for column in batch.columns:
        kind = column.type
        if pa.types.is_dictionary(kind) and kind.value_type in buffers.STRINGS + buffers.BINARIES:
            lengths = pc.binary_length(column.dictionary.cast(pa.large_binary()))
            decoded = pc.coalesce(lengths.take(column.indices), constant(0))
            sizes += np.from_dlpack(decoded).astype(np.int64)
    spans = buffers.spans(buffers.offsets_of(sizes), BLOCK_BYTES)
    return [batch[start:end] for start, end in spans]


def _is_coded(kind: pa.DataType) -> bool:
    return any(map(pa.types.is_dictionary, types_within(kind)))
