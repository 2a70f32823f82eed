"""The files of a split, which take records in the format that they were read in."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.files.jsonl import Objects
from ngramdb.files.outputs import open_output
from ngramdb.files.source import Records
from ngramdb.text import buffers

Writer = Callable[[Records, np.ndarray], None]
"""Writes the records that a mask chooses."""


@contextmanager
def open_part(path: Path, format: str, columns: pa.Schema, line_end: str) -> Iterator[Writer]:
    with open_output(path) as file, ExitStack() as stack:
        if format == "parquet":
            import pyarrow.parquet as pq

            table = stack.enter_context(pq.ParquetWriter(file, columns))
        elif format in ("csv", "tsv"):
            text = io.TextIOWrapper(file, "utf-8", newline="")
            stack.callback(text.detach)
            rows = csv.writer(text, "excel" if format == "csv" else "excel-tab")
            rows.writerow(columns.names)

        def write(records: Records, chosen: np.ndarray) -> None:
            if format == "text":
                file.write(buffers.join_lines(records.texts.filter(chosen), line_end))
            elif isinstance(records, Objects):
                file.writelines(compress(io.BytesIO(records.block), chosen.tolist()))
            elif format == "parquet":
                table.write(records.fields.filter(chosen))
            else:
                cells = (column.to_pylist() for column in records.fields.filter(chosen).columns)
                rows.writerows(zip(*cells, strict=True))

        yield write
