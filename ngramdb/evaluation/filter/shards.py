"""One output for each input file, made only if it is missing or out of date."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from ngramdb.errors import OptionError, log
from ngramdb.evaluation.filter import sinks
from ngramdb.evaluation.filter.job import Judged, ScoreSummary, ScoringJob
from ngramdb.evaluation.filter.pieces import Files, ShardFile
from ngramdb.evaluation.filter.receipts import Receipt, Shard, digest
from ngramdb.evaluation.filter.scores import Scorer
from ngramdb.evaluation.filter.selection import Selection
from ngramdb.files.options import ReadOptions
from ngramdb.files.outputs import open_output
from ngramdb.files.source import report_skipped
from ngramdb.runtime.paths import temporary_folder
from ngramdb.runtime.progress import progress
from ngramdb.runtime.resources import Resources
from ngramdb.storage.checksums import sync


@dataclass(frozen=True)
class ShardSummary(ScoreSummary):
    """The records are those of all the shards."""

    shards: int
    reused: int
    """Outputs that an earlier run had finished."""


@dataclass(frozen=True)
class ShardWork:
    """What is done to one shard, here or on a worker."""

    scorer: Scorer
    selection: Selection
    reading: ReadOptions
    resources: Resources

    def save_scores(self, shard: Shard, path: Path) -> None:
        draft = shard.new_draft().with_suffix("")
        with (
            self._job(shard, None) as (job, _),
            open_output(draft) as sink,
            pa.ipc.new_stream(sink, self.scorer.schema) as stream,
        ):
            for scores in job.scores():
                stream.write(scores)
        shard.require_unchanged()
        sync(draft)
        draft.replace(path)

    def write(
        self, shard: Shard, recipe: str, scores: Path, verdicts: np.ndarray | None
    ) -> tuple[Receipt, int]:
        """Also returns how many bad records were skipped."""
        draft = shard.new_draft()
        judged = None if verdicts is None else Judged(_saved(scores), verdicts)
        try:
            with self._job(shard, judged) as (job, file):
                sinks.write_like(file.readers[0], self.reading, job, draft)
            return shard.publish(draft, recipe, job.records, job.kept), file.skipped
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _job(self, shard: Shard, judged: Judged | None) -> Iterator[tuple[ScoringJob, Files]]:
        shard.require_unchanged()
        file = ShardFile(shard.input, self.scorer.model.tokenizer, self.reading)
        with temporary_folder(self.resources.temp_dir) as scratch:
            yield (
                ScoringJob(file, self.scorer, self.selection, scratch, self.resources, judged),
                file,
            )


def score_shards(work: ShardWork, shards: list[Shard]) -> ShardSummary:
    earlier = [shard.receipt() for shard in shards]  # which refuses before any work is done
    scorer, resources = work.scorer, work.resources
    if resources.executor:
        work = replace(work, resources=replace(resources.local(), threads=1))
    models = [(m.file.checksum(), m.record.tokenizer) for m in (scorer.model, scorer.minus) if m]
    scoring = digest(models, scorer.per_token, scorer.bos, scorer.eos, vars(work.reading))
    settings = [value and float(value) for value in vars(work.selection).values()]
    with temporary_folder(resources.temp_dir) as scratch:
        verdicts: list[Any] = [None] * len(shards)
        if work.selection.needs_all:
            verdicts = _verdicts(work, shards, scoring, scratch, resources)
        finished, tasks = [], []
        for shard, receipt, own in zip(shards, earlier, verdicts, strict=True):
            recipe = digest(scoring, settings, own is None or xxhash.xxh3_128_hexdigest(own))
            if receipt and _is_current(shard, receipt, recipe):
                finished.append(receipt)
            else:
                tasks.append((shard, recipe, shard.scores_file(scoring), own))
        if outdated := sum(map(bool, earlier)) - len(finished):
            log.warning(
                "%d output(s) are made again, as an input, the model or an option has changed.",
                outdated,
            )
        for shard, _, scores, _ in tasks:
            shard.prepare(scores)
        receipts = list(finished)
        for receipt, skipped in _each(work.write, tasks, resources, "Writing shards"):
            receipts.append(receipt)
            if resources.executor:  # a worker's own notice is in its log
                report_skipped(receipt.input, skipped)
    records, kept = sum(r.records for r in receipts), sum(r.kept for r in receipts)
    return ShardSummary(records, kept, len(shards), len(finished))


def _is_current(shard: Shard, receipt: Receipt, recipe: str) -> bool:
    is_current = (receipt.stamp, receipt.recipe) == (shard.stamp, recipe)
    if shard.was_edited(receipt):
        if not is_current:
            raise OptionError(
                f"{shard.output} is out of date, but was changed after it was made. "
                "Move or delete it, or give `--output` another folder."
            )
        log.warning("%s was changed after it was made. Delete it to make it again.", shard.output)
    return is_current


def _verdicts(
    work: ShardWork, shards: list[Shard], scoring: str, scratch: Path, resources: Resources
) -> list[np.ndarray]:
    """Those of each shard, from the scores of all."""
    files = [shard.scores_file(scoring) for shard in shards]
    tasks = [(shard, file) for shard, file in zip(shards, files, strict=True) if not file.exists()]
    for shard, _ in tasks:
        shard.prepare()
    list(_each(work.save_scores, tasks, resources, "Scoring shards"))
    sizes = []

    def measures(file: Path) -> np.ndarray:
        sizes.append(len(scores := _saved(file)))
        return work.scorer.measures(scores)

    verdicts = np.asarray(work.selection.verdicts(map(measures, files), scratch))
    return np.split(verdicts, np.cumsum(sizes)[:-1])


def _each(method: Any, tasks: list[Any], resources: Resources, description: str) -> Iterator[Any]:
    """An executor takes whole shards. Here they go one by one, each on all the cores."""
    work = partial(_call, method)
    with progress(description, len(tasks)) as report:
        for done, result in enumerate((resources.map if resources.executor else map)(work, tasks)):
            report(done + 1)
            yield result


def _call(function: Any, arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)


def _saved(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()
