"""A job's rows written to a file: as JSON Lines or Parquet, or in the format of their input."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from ngramdb.errors import OptionError, log
from ngramdb.evaluation.filter import rows
from ngramdb.evaluation.filter.job import ScoringJob
from ngramdb.evaluation.filter.selection import Selection
from ngramdb.files.inputs import display_name, format_of
from ngramdb.files.jsonl import holds_array
from ngramdb.files.options import ReadOptions
from ngramdb.files.outputs import open_output
from ngramdb.files.readers import COPIED_FORMATS, Reader
from ngramdb.files.source import Source
from ngramdb.files.writers import csv_writer, parquet_writer
from ngramdb.runtime.arrays import whole
from ngramdb.text import buffers

WITHOUT_COLUMNS = ("text", *COPIED_FORMATS)


def write(job: ScoringJob, path: Path) -> None:
    if format_of(path) == "parquet":
        _write_parquet(job, path)
    else:
        _write_lines(job, path, rows.in_json_pieces)


def write_like(reader: Reader, options: ReadOptions, job: ScoringJob, path: Path) -> None:
    if reader.format == "parquet":
        _write_parquet(job, path)
    elif reader.format in ("csv", "tsv"):
        _write_delimited(job, path, "," if reader.format == "csv" else "\t", reader.has_header)
    elif reader.format in COPIED_FORMATS:
        _write_lines(job, path, lambda batch: [buffers.content(whole(batch[0]))])
    elif reader.format == "text":
        end = "\n\n" if job.scorer.model.tokenizer.split_sentences else "\n"
        _write_lines(job, path, lambda batch: [buffers.join_lines(whole(batch[0]), end)])
    elif holds_array(Source(reader.path, options)):
        _write_array(job, path)
    else:
        _write_lines(job, path, rows.in_json_pieces)


def require_room(readers: list[Reader], selection: Selection, per_token: bool) -> None:
    """Text can be filtered, but has no place for a column."""
    if not (plain := next((r for r in readers if r.format in WITHOUT_COLUMNS), None)):
        return
    name = display_name(plain.path)
    if selection.buckets or per_token:
        raise OptionError(
            f"The output of {name} would be in its format, with no place for the column of "
            "`--buckets` or `--per-token`. Give `--output` a .jsonl or .parquet file."
        )
    if selection == Selection():
        log.warning(
            "%s is only copied, as its format has no place for scores. "
            "Add a filter, or give `--output` a .jsonl or .parquet file.",
            name,
        )


def _write_lines(job: ScoringJob, path: Path, form: Callable[[pa.Table], Iterable[Any]]) -> None:
    with open_output(path, threads=job.resources.workers) as file:
        file.writelines(chain.from_iterable(job.run(form)))


def _write_array(job: ScoringJob, path: Path) -> None:
    with open_output(path, threads=job.resources.workers) as file:
        file.write(b"[")
        gap = b"\n"
        for piece in map(bytes, filter(len, chain.from_iterable(job.run(rows.in_json_pieces)))):
            file.writelines([gap, piece.removesuffix(b"\n").replace(b"\n", b",\n")])
            gap = b",\n" if piece.endswith(b"\n") else b""
        file.write(b"\n]\n")


def _write_parquet(job: ScoringJob, path: Path) -> None:
    with open_output(path) as file:
        batches = job.batches(same_columns=True)
        first = next(batches)
        # For a dictionary, Arrow takes 130 bytes for each token of a record.
        with parquet_writer(file, first.schema, dictionaries=not job.scorer.per_token) as write:
            for batch in chain([first], batches):
                write(batch)


def _write_delimited(job: ScoringJob, path: Path, delimiter: str, header: bool) -> None:
    with open_output(path, threads=job.resources.workers) as file:
        batches = job.batches(same_columns=True)
        first = next(batches)
        if job.records:
            write = csv_writer(file, first.column_names, delimiter, guard=False, header=header)
            for batch in chain([first], batches):
                write(batch)
