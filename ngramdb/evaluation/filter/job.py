"""Scoring records: read in order, then score, filter and format on all cores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ngramdb.evaluation.filter import rows, tables
from ngramdb.evaluation.filter.pieces import ROW_BYTES, Documents
from ngramdb.evaluation.filter.scores import Scorer, floats
from ngramdb.evaluation.filter.selection import DROPPED, NO_BUCKET, Selection
from ngramdb.evaluation.filter.spool import Spool
from ngramdb.files.documents import report_renamed
from ngramdb.files.source import Records
from ngramdb.runtime.arrays import to_arrow, with_nulls
from ngramdb.runtime.resources import Resources

Result = TypeVar("Result")
BUCKET = "bucket"
PEAK_FACTOR, PER_TOKEN_PEAK_FACTOR = 12, 150
"""The most memory that scoring takes for each byte of a piece."""


@dataclass(frozen=True)
class ScoreSummary:
    records: int
    kept: int


class Judged(NamedTuple):
    """What an earlier pass found, with a row for each record."""

    scores: pa.Table
    verdicts: np.ndarray


class _Piece(NamedTuple):
    start: int
    records: Records


@dataclass
class ScoringJob:
    documents: Documents
    scorer: Scorer
    selection: Selection
    scratch: Path
    resources: Resources
    judged: Judged | None = None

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

    def scores(self) -> Iterator[pa.Table]:
        """Only the scorer's columns, of every record."""
        return self._map(lambda piece: self.scorer.columns(piece.records.texts))

    def run(self, form: Callable[[pa.Table], Result]) -> Iterator[Result]:
        """The form of each batch of kept rows."""

        def finish(batch: pa.Table, verdicts: np.ndarray) -> tuple[int, Result]:
            if self.selection.buckets:
                buckets = with_nulls(verdicts.astype(np.int64), verdicts != NO_BUCKET)
                batch = batch.set_column(batch.num_columns - 1, BUCKET, buckets)
            if not (kept := verdicts != DROPPED).all():
                batch = batch.filter(to_arrow(kept))
            return len(batch), form(batch)

        def at_once(piece: _Piece) -> tuple[int, Result]:
            batch = self._score(piece)
            if self.judged:
                return finish(batch, self.judged.verdicts[piece.start :][: len(batch)])
            return finish(batch, self.selection.by_bounds(floats(batch["perplexity"])))

        if self.judged or not self.selection.needs_all:
            results = self._map(at_once)
        else:
            results = self.resources.map(
                lambda pair: finish(*pair),
                self._with_verdicts(),
                cost=lambda pair: PEAK_FACTOR * pair[0].nbytes,
            )
        for count, result in results:
            self.kept += count
            yield result
        report_renamed(self._renamed)

    @property
    def _score_names(self) -> list[str]:
        return [*self.scorer.schema.names, *([BUCKET] if self.selection.buckets else [])]

    def _tables(self) -> Iterator[pa.Table]:
        yield from self.run(rows.as_table)
        if not self.kept:  # JSON Lines have only the columns of their rows
            yield rows.as_table(self._score(_Piece(0, self._first))).slice(0, 0)

    def _with_verdicts(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        spool = Spool(self.scratch / "unranked")
        measures = map(self.scorer.measures, spool.noting(self._map(self._score)))
        verdicts = self.selection.verdicts(measures, self.scratch)
        for batch in spool.batches():
            yield batch, verdicts[: len(batch)]
            verdicts = verdicts[len(batch) :]

    def _map(self, work: Callable[[_Piece], Result]) -> Iterator[Result]:
        return self.resources.map(work, self._read(), cost=self._memory)

    def _read(self) -> Iterator[_Piece]:
        for records in self.documents.batches():
            if not self.records:
                self._first = records
            start, self.records = self.records, self.records + len(records.texts)
            yield _Piece(start, records)

    def _score(self, piece: _Piece) -> pa.Table:
        start, (texts, fields) = piece
        if self.judged:
            scores = self.judged.scores.slice(start, len(texts))
        else:
            scores = self.scorer.columns(texts)
        if self.selection.buckets:
            scores = scores.append_column(BUCKET, pa.nulls(len(scores), pa.int64()))
        batch, renamed = rows.beside(fields, scores)
        self._renamed.update(renamed)
        return batch

    def _memory(self, piece: _Piece) -> int:
        texts, fields = piece.records
        factor = PER_TOKEN_PEAK_FACTOR if self.scorer.per_token else PEAK_FACTOR
        return int(factor * fields.nbytes + PEAK_FACTOR * ROW_BYTES * len(texts))
