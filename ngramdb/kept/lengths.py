"""The id, the words and the sentences of a segment's documents, in the order of its text."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ngramdb.runtime.arrays import to_arrow, to_numpy
from ngramdb.storage.checksums import read_file, write_file
from ngramdb.storage.records import Fingerprint, Segment

LENGTHS = "text/lengths.parquet"
COLUMNS = ["id", "words", "sentences"]


def write_lengths(folder: Path, lengths: np.ndarray) -> Fingerprint:
    table = pa.Table.from_arrays(list(map(to_arrow, lengths)), COLUMNS)
    sink = pa.BufferOutputStream()
    pq.write_table(
        table, sink, compression="zstd", use_dictionary=False, column_encoding="DELTA_BINARY_PACKED"
    )
    return write_file(folder / LENGTHS, sink.getvalue())


def read_lengths(root: Path, segment: Segment) -> np.ndarray:
    """A row for each of the `COLUMNS`."""
    content = read_file(root / segment.folder / LENGTHS, segment.files[LENGTHS])
    table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    return np.stack(list(map(to_numpy, table.columns)))


def last_id(root: Path, segment: Segment) -> int:
    content = read_file(root / segment.folder / LENGTHS, segment.files[LENGTHS])
    footer = pq.read_metadata(pa.BufferReader(content))
    return max(footer.row_group(at).column(0).statistics.max for at in range(footer.num_row_groups))
