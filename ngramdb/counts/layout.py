"""Where a segment keeps its count tables. docs/sql.md describes their columns."""

from pathlib import Path

from ngramdb.storage.records import Segment


def table_name(order: int, partition: int = 0) -> str:
    return f"ngrams_{order}/{partition:05}.parquet"


def table_paths(root: Path, segment: Segment, order: int) -> list[Path]:
    """The files that hold a segment's n-grams of one order, each n-gram once."""
    names = (name for name in segment.files if name.startswith(f"ngrams_{order}/"))
    return [root / segment.folder / name for name in sorted(names)]
