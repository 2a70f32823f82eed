"""How large a stored vocabulary is, known before it is read."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ngramdb.counts.layout import table_name
from ngramdb.storage.records import Segment

LENGTH_BYTES = 4
"""What Parquet stores before each string."""


def stored_extent(root: Path, segments: Iterable[Segment]) -> tuple[int, int]:
    """Its words and their bytes, by the files' footers. For several segments, an estimate."""
    ids, rows, sizes = 0, 0, [0]
    for segment in segments:
        sizes.append(0)
        path = root / segment.folder / table_name(1, 0)
        # Damage is for the reader of the words to report.
        with suppress(OSError, ValueError, pa.ArrowException), path.open("rb") as file:
            footer = pq.read_metadata(file)
            spellings = footer.schema.names.index("word")
            for group in map(footer.row_group, range(footer.num_row_groups)):
                if found := group.column(0).statistics:
                    ids = max(ids, found.max + 1)
                rows += group.num_rows
                stored = group.column(spellings).total_uncompressed_size
                sizes[-1] += stored - LENGTH_BYTES * group.num_rows
    words = min(ids, rows)
    return words, max(*sizes, sum(sizes) * words // max(rows, 1))
