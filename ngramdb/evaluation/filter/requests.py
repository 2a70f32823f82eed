"""A caller's request to score records, checked and run as a job."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from ngramdb.errors import OptionError, log
from ngramdb.evaluation.filter import sinks
from ngramdb.evaluation.filter.job import ScoreSummary, ScoringJob
from ngramdb.evaluation.filter.pieces import Documents, Files, Frame
from ngramdb.evaluation.filter.scores import Scorer
from ngramdb.evaluation.filter.selection import Selection
from ngramdb.files.frames import is_table, texts_as_table
from ngramdb.files.inputs import format_of
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.files.outputs import check_output
from ngramdb.models.text_model import TextModel
from ngramdb.options import ScoreColumns, SelectionOptions
from ngramdb.runtime.keywords import by_group
from ngramdb.runtime.paths import (
    STANDARD_STREAM,
    AnyPath,
    names_folder,
    temporary_folder,
    user_path,
)
from ngramdb.runtime.resources import ResourceOptions


class Request:
    """`given` is paths, or a table or data frame."""

    def __init__(
        self, model: TextModel, minus: TextModel | None, given: Any, options: Mapping[str, Any]
    ) -> None:
        groups = ScoreColumns, SelectionOptions, ReadKeywords, ResourceOptions
        columns, selection, reading, limits = by_group(options, *groups)
        self.scorer, self.selection = Scorer(model, minus, **columns), Selection(**selection)
        self.reading, self.resources = ReadOptions(**reading), model.resources.updated(**limits)
        if self.selection.has_bounds or self.selection.buckets or minus:
            model.require_probabilities()
        if minus:
            minus.require_probabilities()
            if len(model.layout.words) != len(minus.layout.words):
                log.warning(
                    "The two models have different vocabularies, which favours the smaller on "
                    "words that it lacks. Train both with `--shared-vocab`."
                )
        if isinstance(given, list) and any(isinstance(row, Mapping) for row in given):
            given = texts_as_table(given)
        kind = Frame if is_table(given) else Files
        self.documents: Documents = kind(given, model.tokenizer, self.reading)

    def result(self, output: AnyPath | None) -> pa.Table | ScoreSummary:
        if output is None:
            with self._job() as job:
                table = job.table()
            return self.documents.like(table) if isinstance(self.documents, Frame) else table
        if names_folder(output):
            return self._write_shards(output)
        self._check_file(file := user_path(output))
        with self._job() as job:
            sinks.write(job, file)
        return ScoreSummary(job.records, job.kept)

    def batches(self, same_columns: bool) -> Iterator[pa.Table]:
        with self._job() as job:
            for batch in job.batches(same_columns):
                if len(batch):
                    yield batch
            if not job.kept:
                yield batch  # which has no rows, but gives the columns

    @contextmanager
    def _job(self) -> Iterator[ScoringJob]:
        resources = self.resources.local()
        with temporary_folder(resources.temp_dir) as scratch:
            yield ScoringJob(self.documents, self.scorer, self.selection, scratch, resources)

    def _write_shards(self, folder: AnyPath) -> ScoreSummary:
        from ngramdb.evaluation.filter.shard_names import shards_of
        from ngramdb.evaluation.filter.shards import ShardWork, score_shards

        if not isinstance(self.documents, Files):
            raise OptionError("A table has no file's name. Give `--output` a file, not a folder.")
        shards = shards_of(self.documents, folder)
        sinks.require_room(self.documents.readers, self.selection, self.scorer.per_token)
        work = ShardWork(self.scorer, self.selection, self.reading, self.resources)
        return score_shards(work, shards)

    def _check_file(self, output: Path) -> None:
        if output == STANDARD_STREAM:
            return
        if output.suffix and format_of(output) not in ("jsonl", "parquet"):
            raise OptionError(
                f"`--output` takes a .jsonl or .parquet file, or a folder that ends in {os.sep}; "
                f"not {output}. For one CSV file, redirect the command's --csv."
            )
        readers = self.documents.readers if isinstance(self.documents, Files) else []
        models = filter(None, [self.scorer.model, self.scorer.minus])
        inputs = [reader.path for reader in readers] + [model.path for model in models]
        # Standard input may be a redirected file.
        check_output(output, (Path("/dev/stdin") if p == STANDARD_STREAM else p for p in inputs))
