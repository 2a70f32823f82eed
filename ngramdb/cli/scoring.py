"""The command that scores and filters records."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from json import loads
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import Row, print_record, print_rows
from ngramdb.errors import OptionError

if TYPE_CHECKING:
    import pyarrow as pa


ROWS_AT_ONCE = 1000


def score(
    store: o.StorePath,
    files: o.Files,
    model: o.ModelName = "default",
    minus: Annotated[
        str | None, Option(metavar="MODEL", help="Add the cross-entropy less that under MODEL.")
    ] = None,
    per_token: Annotated[bool, Option("--per-token", help="Give each token's score.")] = False,
    max_perplexity: Annotated[
        float | None, Option(help="Keep only records up to this perplexity.")
    ] = None,
    keep_best: Annotated[
        float | None, Option(metavar="FRACTION", help="Keep only this share of the records.")
    ] = None,
    output: Annotated[
        str | None, Option(metavar="FILE", help="Write the rows to a .jsonl or .parquet file.")
    ] = None,
    bos: o.Bos = True,
    eos: o.Eos = True,
    field: o.Field = None,
    encoding: o.Encoding = "utf-8",
    format: o.Format = None,
    skip_bad_records: o.SkipBadRecords = False,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Score each record of files, and keep all or the best.

    Example: ngramdb score novels posts.jsonl --keep-best 0.25 --output kept.jsonl
    """
    if csv and (json or output == "-"):
        raise OptionError("Give --json or --csv, not both.")
    options: dict[str, Any] = {
        "model": model,
        "minus": minus,
        "per_token": per_token,
        "max_perplexity": max_perplexity,
        "keep_best": keep_best,
        "bos": bos,
        "eos": eos,
        **o.reading(field, encoding, format, skip_bad_records),
    }
    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        if output not in (None, "-"):
            print_record(asdict(opened.score(files, output=output, **options)), json, csv)
        elif (json or output) and not sys.stdout.isatty():
            opened.score(files, output="-", **options)
        elif json or output:
            print_rows(_rows(opened.score_batches(files, **options)), True, False)
        else:
            rows = _rows(opened.score_batches(files, same_columns=not per_token, **options))
            print_rows(_token_rows(rows) if per_token else rows, False, csv)


def _rows(batches: Iterable["pa.Table"]) -> Iterator[dict[str, Any]]:
    import pyarrow as pa

    for batch in batches:
        encoded = [field.name for field in batch.schema if isinstance(field.type, pa.JsonType)]
        for part in batch.to_batches(ROWS_AT_ONCE):
            for row in part.to_pylist():
                yield row | {name: row[name] and loads(row[name]) for name in encoded}


def _token_rows(rows: Iterable[Row]) -> Iterator[Row]:
    for number, row in enumerate(rows, 1):
        yield from ({"record": number} | token for token in row["token_scores"])
