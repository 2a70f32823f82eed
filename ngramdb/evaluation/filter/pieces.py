"""The records to score, from files or from Python, in small pieces."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from ngramdb.evaluation.filter import rows
from ngramdb.files.corpus import Corpus
from ngramdb.files.frames import as_table
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import DEFAULT_FIELD, Originals, Records, Source, report_skipped
from ngramdb.text import buffers
from ngramdb.text.tokenizers import Tokenizer

PIECE_BYTES = 2**19
ROW_BYTES = 50
"""What a row's scores take, as if they were so much more text."""


class Documents(Protocol):
    def batches(self) -> Iterator[Records]:
        """At least one."""

    @property
    def has_fixed_columns(self) -> bool: ...


class Files(Corpus):
    def batches(self) -> Iterator[Records]:
        """Every record with its fields, which for JSON Lines are left unparsed."""
        counts = [0] * len(self.readers)
        for number, reader, report in self.tracked("Scoring"):
            for records in reader.records(keep_fields=reader.format != "jsonl"):
                counts[number] += len(records.texts)
                yield from _pieces(records.texts, self._fields(records))
                report()
        self.require_text(counts)

    def _fields(self, records: Records) -> pa.Table:
        return rows.fields_of(records)

    @property
    def has_fixed_columns(self) -> bool:
        formats = [reader.format for reader in self.readers]
        return set(formats) == {"text"} or (len(formats) == 1 and formats != ["jsonl"])


class ShardFile(Files):
    """It may be empty, as when an earlier filter kept nothing of it."""

    def batches(self) -> Iterator[Records]:
        batches = super().batches()
        yield next(batches, None) or self._no_records()
        yield from batches

    def require_text(self, tokens: Any) -> None:
        pass

    def _fields(self, records: Records) -> pa.Table:
        if isinstance(records, Originals):
            return pa.Table.from_arrays([records.written], [DEFAULT_FIELD])
        return super()._fields(records)

    def _no_records(self) -> Records:
        (reader,), nothing = self.readers, buffers.from_words([])
        if reader.format != "parquet":
            return Records(nothing, pa.Table.from_arrays([nothing], [DEFAULT_FIELD]))
        from ngramdb.files import parquet

        return Records(nothing, parquet.no_rows(Source(reader.path, self._options)))


class Frame:
    """A table or a data frame."""

    has_fixed_columns = True

    def __init__(self, rows: Any, tokenizer: Tokenizer, options: ReadOptions) -> None:
        self._table = as_table(rows)
        self._source = Source(
            Path("The table"), options, "\n\n" if tokenizer.split_sentences else "\n"
        )

    def like(self, scored: pa.Table) -> pa.Table:
        """With the notes from which pandas gets a frame's index and types back."""
        return scored.replace_schema_metadata(self._table.schema.metadata)

    def batches(self) -> Iterator[Records]:
        from ngramdb.files.parquet import table_records

        count = 0
        for texts, fields in table_records(self._source, self._table):
            count += len(texts)
            yield from _pieces(texts, fields)
        if not count:
            yield Records(buffers.from_words([]), self._table.slice(0, 0))
        report_skipped(self._source.name, self._source.skipped)


def _pieces(texts: pa.Array, fields: pa.Table) -> Iterator[Records]:
    """Small ones keep the memory low, and all cores busy on a small file."""
    ends = buffers.unpack(texts)[1] + ROW_BYTES * np.arange(len(texts) + 1)
    for start, end in buffers.spans(ends, PIECE_BYTES):
        yield Records(texts[start:end], fields[start:end])
