"""Scoring files: read in order, score and format on all cores, filter, and write."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ngramdb.errors import log
from ngramdb.evaluation.filter import rows, tables
from ngramdb.evaluation.filter.scores import Scorer, floats
from ngramdb.evaluation.filter.spool import best_fraction
from ngramdb.files.corpus import Corpus
from ngramdb.files.inputs import format_of
from ngramdb.files.outputs import open_output
from ngramdb.files.source import Records
from ngramdb.files.writers import parquet_writer
from ngramdb.runtime.arrays import to_arrow
from ngramdb.runtime.resources import Resources
from ngramdb.text import buffers

Result = TypeVar("Result")
PIECE_BYTES = 2**19
ROW_BYTES = 50
"""What a row's scores take, as if they were so much more text."""
PEAK_FACTOR, PER_TOKEN_PEAK_FACTOR = 12, 150
"""The most memory that scoring takes for each byte of a piece."""


class Documents(Corpus):
    def batches(self) -> Iterator[Records]:
        """Every record with its fields, which for JSON Lines are left unparsed."""
        counts = [0] * len(self.readers)
        for number, reader, report in self._tracked("Scoring"):
            for records in reader.records(keep_fields=reader.format != "jsonl"):
                counts[number] += len(records.texts)
                yield from _pieces(records.texts, rows.fields_of(records))
                report()
        self.require_text(counts)

    @property
    def has_fixed_columns(self) -> bool:
        formats = [reader.format for reader in self.readers]
        return set(formats) == {"text"} or (len(formats) == 1 and formats != ["jsonl"])


def _pieces(texts: pa.Array, fields: pa.Table) -> Iterator[Records]:
    """Small ones keep the memory low, and all cores busy on a small file."""
    ends = buffers.unpack(texts)[1] + ROW_BYTES * np.arange(len(texts) + 1)
    cuts = ends.searchsorted(np.arange(ends[0], ends[-1], PIECE_BYTES))
    for start, end in pairwise(sorted({*cuts.tolist(), len(texts)})):
        yield Records(texts[start:end], fields[start:end])


@dataclass
class ScoringJob:
    documents: Documents
    scorer: Scorer
    max_perplexity: float | None
    keep_best: float | None
    scratch: Path
    resources: Resources

    def __post_init__(self) -> None:
        self.records = self.kept = 0
        self._renamed: dict[str, str] = {}

    def batches(self, same_columns: bool) -> Iterator[pa.Table]:
        """There is at least one, and some may be empty."""
        batches = self._tables()
        if same_columns and not self.documents.has_fixed_columns:
            return tables.aligned(batches, self._score_names, self.scratch)
        return batches

    def table(self) -> pa.Table:
        return tables.joined(self._tables(), self._score_names)

    def write(self, path: Path) -> None:
        with open_output(path) as file:
            if format_of(path) == "parquet":
                batches = self.batches(same_columns=True)
                first = next(batches)
                with parquet_writer(file, first.schema) as write:
                    for batch in chain([first], batches):
                        write(batch)
            else:
                file.writelines(self._run(rows.as_json_lines))

    @property
    def _score_names(self) -> list[str]:
        return list(self.scorer.columns(buffers.from_words([""])).column_names)

    def _tables(self) -> Iterator[pa.Table]:
        yield from self._run(rows.as_table)
        if not self.kept:  # JSON Lines have only the columns of their rows
            yield rows.as_table(self._score(self._first)).slice(0, 0)

    def _run(self, form: Callable[[pa.Table], Result]) -> Iterator[Result]:
        def finish(batch: pa.Table) -> tuple[int, Result]:
            if self.max_perplexity is not None:
                batch = batch.filter(to_arrow(floats(batch["perplexity"]) <= self.max_perplexity))
            return len(batch), form(batch)

        def at_once(records: Records) -> tuple[int, Result]:
            return finish(self._score(records))

        run = self.resources.map
        if self.keep_best is None:
            results = run(at_once, self._read(), cost=self._memory)
        else:
            scored = run(self._score, self._read(), cost=self._memory)
            best = best_fraction(scored, self.scorer.costs, self.keep_best, self.scratch)
            results = run(finish, best, cost=lambda batch: PEAK_FACTOR * batch.nbytes)
        for count, result in results:
            self.kept += count
            yield result
        for name, new in self._renamed.items():
            log.warning("The name %r was taken, so the input's field is now %r.", name, new)

    def _read(self) -> Iterator[Records]:
        for records in self.documents.batches():
            if not self.records:
                self._first = records
            self.records += len(records.texts)
            yield records

    def _score(self, records: Records) -> pa.Table:
        batch, renamed = rows.beside(records.fields, self.scorer.columns(records.texts))
        self._renamed.update(renamed)
        return batch

    def _memory(self, records: Records) -> int:
        factor = PER_TOKEN_PEAK_FACTOR if self.scorer.per_token else PEAK_FACTOR
        return int(factor * records.fields.nbytes + PEAK_FACTOR * ROW_BYTES * len(records.texts))
