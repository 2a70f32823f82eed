"""A caller's request to score files, checked and run as a job."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from ngramdb.errors import OptionError
from ngramdb.evaluation.filter.job import Documents, ScoringJob
from ngramdb.evaluation.filter.scores import Scorer
from ngramdb.files.inputs import format_of
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.files.outputs import check_output
from ngramdb.models.text_model import TextModel
from ngramdb.options import Filter
from ngramdb.runtime.keywords import by_group
from ngramdb.runtime.paths import STANDARD_STREAM, AnyPath, Paths, temporary_folder
from ngramdb.runtime.resources import ResourceOptions

Options = Mapping[str, Any]


@dataclass(frozen=True)
class ScoreSummary:
    records: int
    kept: int


def score_files(
    model: TextModel,
    minus: TextModel | None,
    paths: Paths,
    output: AnyPath | None,
    options: Options,
) -> pa.Table | ScoreSummary:
    with _job(model, minus, paths, options) as job:
        if output is None:
            return job.table()
        inputs = [reader.path for reader in job.documents.readers]
        _check_scores_file(Path(output), [*inputs, model.path, (minus or model).path])
        job.write(Path(output))
        return ScoreSummary(job.records, job.kept)


def score_batches(
    model: TextModel, minus: TextModel | None, paths: Paths, same_columns: bool, options: Options
) -> Iterator[pa.Table]:
    with _job(model, minus, paths, options) as job:
        for batch in job.batches(same_columns):
            if len(batch):
                yield batch
        if not job.kept:
            yield batch  # which has no rows, but gives the columns


@contextmanager
def _job(
    model: TextModel, minus: TextModel | None, paths: Paths, options: Options
) -> Iterator[ScoringJob]:
    wanted, reading, limits = by_group(options, Filter, ReadKeywords, ResourceOptions)
    keep_best, max_perplexity = wanted.pop("keep_best", None), wanted.pop("max_perplexity", None)
    if keep_best is not None and not 0 < keep_best <= 1:
        raise OptionError(
            f"`--keep-best` is a share above 0 and at most 1, such as 0.25; not {keep_best}."
        )
    if max_perplexity is not None and not max_perplexity >= 1:
        raise OptionError(f"`--max-perplexity` must be at least 1, not {max_perplexity}.")
    if max_perplexity is not None or minus:
        model.require_probabilities()
    if minus:
        minus.require_probabilities()
    documents = Documents(paths, model.tokenizer, ReadOptions(**reading))
    scorer, resources = Scorer(model, minus, **wanted), model.resources.updated(**limits).local()
    with temporary_folder(resources.temp_dir) as scratch:
        yield ScoringJob(documents, scorer, max_perplexity, keep_best, scratch, resources)


def _check_scores_file(output: Path, inputs: list[Path]) -> None:
    if output == STANDARD_STREAM:
        return
    if output.suffix and format_of(output) not in ("jsonl", "parquet"):
        raise OptionError(
            f"`--output` takes a .jsonl or .parquet file, not {output}. "
            "For CSV, redirect the command's --csv."
        )
    # Standard input may be a redirected file.
    check_output(output, (Path("/dev/stdin") if p == STANDARD_STREAM else p for p in inputs))
