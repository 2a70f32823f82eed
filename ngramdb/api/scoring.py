"""Scoring the records of files, and keeping the best."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from ngramdb.api.modelling import Modelling
from ngramdb.errors import OptionError
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.runtime.resources import ResourceOptions
from ngramdb.storage.records import DEFAULT_MODEL

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.evaluation.filter.job import ScoringJob
    from ngramdb.runtime.paths import AnyPath


class ScoreOptions(ReadKeywords, ResourceOptions, total=False):
    """Keyword arguments of `score` and `score_batches`."""

    model: str
    minus: str | None
    """A second model. Adds `cross_entropy_difference`: bits a token, less those under this one."""
    per_token: bool
    """Adds `token_scores`: each token with its `log10_prob`, `order` and `oov`."""
    bos: bool
    eos: bool
    max_perplexity: float | None
    keep_best: float | None
    """The share of records to keep: by cross-entropy or, with `minus`, by its difference."""


@dataclass(frozen=True)
class ScoreSummary:
    records: int
    kept: int


class Scoring(Modelling):
    @overload
    def score(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        output: AnyPath,
        **options: Unpack[ScoreOptions],
    ) -> ScoreSummary: ...

    @overload
    def score(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        output: None = None,
        **options: Unpack[ScoreOptions],
    ) -> pa.Table: ...

    def score(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        output: AnyPath | None = None,
        **options: Unpack[ScoreOptions],
    ) -> pa.Table | ScoreSummary:
        """A row for each record, in order: its fields, `log10_prob tokens oov perplexity`.

        With `output`, the rows are streamed to that JSON Lines or Parquet file instead.
        """
        with self._scoring_job(paths, output, **options) as job:
            if output is None:
                return job.table()
            job.write(Path(output))
            return ScoreSummary(job.records, job.kept)

    def score_batches(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        same_columns: bool = False,
        **options: Unpack[ScoreOptions],
    ) -> Iterator[pa.Table]:
        """The rows of `score`, in bounded memory.

        Each batch has the fields of its own records. With `same_columns` it has those of all, which
        for JSON Lines or several tables means that everything is read before the first comes.
        """
        with self._scoring_job(paths, None, **options) as job:
            yield from filter(len, job.batches(same_columns))

    @contextmanager
    def _scoring_job(
        self,
        paths: AnyPath | Iterable[AnyPath],
        output: AnyPath | None,
        model: str = DEFAULT_MODEL,
        minus: str | None = None,
        per_token: bool = False,
        bos: bool = True,
        eos: bool = True,
        max_perplexity: float | None = None,
        keep_best: float | None = None,
        **others: Any,
    ) -> Iterator[ScoringJob]:
        from ngramdb.evaluation.filter.job import Documents, ScoringJob
        from ngramdb.evaluation.filter.scores import Scorer

        if keep_best is not None and not 0 < keep_best <= 1:
            raise OptionError(
                f"`--keep-best` is a share above 0 and at most 1, such as 0.25; not {keep_best}."
            )
        if max_perplexity is not None and not max_perplexity >= 1:
            raise OptionError(f"`--max-perplexity` must be at least 1, not {max_perplexity}.")
        limits = {key: others.pop(key) for key in others.keys() & ResourceOptions.__annotations__}
        reading = ReadOptions(**others)
        scorer = Scorer(
            self.model(model), None if minus is None else self.model(minus), per_token, bos, eos
        )
        if max_perplexity is not None or scorer.minus:
            scorer.model.require_probabilities()
        if scorer.minus:
            scorer.minus.require_probabilities()
        documents = Documents(paths, scorer.model.tokenizer, reading)
        if output is not None:
            _check_scores_file(Path(output), [reader.path for reader in documents.readers])
        with self._scratch(**limits) as (scratch, chosen):
            yield ScoringJob(documents, scorer, max_perplexity, keep_best, scratch, chosen.local())


def _check_scores_file(output: Path, inputs: list[Path]) -> None:
    from ngramdb.files.inputs import format_of
    from ngramdb.files.outputs import check_output
    from ngramdb.runtime.paths import STANDARD_STREAM

    if output == STANDARD_STREAM:
        return
    if output.suffix and format_of(output) not in ("jsonl", "parquet"):
        raise OptionError(
            f"`--output` takes a .jsonl or .parquet file, not {output}. "
            "For CSV, redirect the command's --csv."
        )
    # Standard input may be a redirected file.
    check_output(output, (Path("/dev/stdin") if p == STANDARD_STREAM else p for p in inputs))
