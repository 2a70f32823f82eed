"""Commands that ask questions of the counts."""

import os
import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import print_rows
from ngramdb.errors import InputError, OptionError

BATCH_ROWS = 2**17
NgramOrder = Annotated[int, Option(help="The number of words in an n-gram.")]


def count(
    store: o.StorePath,
    ngrams: Annotated[list[str], Argument(metavar="NGRAM...", help="Quote each n-gram.")],
    source: o.Sources = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Show how often n-grams occur.

    Example: ngramdb count novels "of the" "sherlock holmes"
    """
    with ngramdb.open(store) as opened:
        rows = [{"ngram": ngram, "count": opened.count(ngram, source=source)} for ngram in ngrams]
    print_rows(rows, json, csv)


def top(
    store: o.StorePath,
    order: NgramOrder = 1,
    limit: o.Limit = 20,
    source: o.Sources = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """List the most frequent n-grams.

    Example: ngramdb top novels --order 3 --limit 10
    """
    from ngramdb.cli.streaming import print_table

    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        print_table(opened.top(order, limit, source=source), json, csv)


def search(
    store: o.StorePath,
    pattern: Annotated[
        str,
        Argument(
            metavar="PATTERN",
            help=r"* is any word, un* and *ing match parts of one, and \* is the asterisk.",
        ),
    ],
    limit: o.Limit = 20,
    source: o.Sources = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """List the n-grams that fit a pattern, most frequent first.

    Example: ngramdb search novels "the * of" --limit 10
    """
    from ngramdb.cli.streaming import print_table

    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        print_table(opened.search(pattern, limit, source=source), json, csv)


def collocations(
    store: o.StorePath,
    word: Annotated[
        str | None, Argument(metavar="[WORD]", help="Only pairs with this word on either side.")
    ] = None,
    measure: Annotated[
        str, Option(help="log-likelihood, pmi, t-score or logdice.")
    ] = "log-likelihood",
    min_count: Annotated[int, Option(help="Leave out pairs seen fewer times.")] = 5,
    limit: o.Limit = 20,
    source: o.Sources = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """List the pairs of adjacent words that attract each other most.

    Example: ngramdb collocations novels tea --measure logdice
    """
    from ngramdb.cli.streaming import print_table

    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        pairs = opened.collocations(
            word, measure=measure, min_count=min_count, limit=limit, source=source
        )
    print_table(pairs, json, csv)


def keywords(
    store: o.StorePath,
    source_a: Annotated[str, Argument(metavar="SOURCE_A", help="The source to describe.")],
    source_b: Annotated[str, Argument(metavar="SOURCE_B", help="The source to compare it with.")],
    order: NgramOrder = 1,
    measure: Annotated[str, Option(help="log-likelihood or log-ratio.")] = "log-likelihood",
    min_count: Annotated[int, Option(help="Leave out n-grams seen fewer times in both.")] = 1,
    limit: o.Limit = 20,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """List the n-grams most typical of one source beside another.

    Example: ngramdb keywords books doyle austen --order 2
    """
    from ngramdb.cli.streaming import print_table

    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        ranked = opened.keywords(
            source_a, source_b, order=order, measure=measure, min_count=min_count, limit=limit
        )
    print_table(ranked, json, csv)


def overlap(
    store: o.StorePath,
    files: o.Files,
    order: Annotated[
        int | None, Option(help="The number of words in an n-gram (default: the store's order).")
    ] = None,
    source: o.Sources = None,
    field: o.Field = None,
    encoding: o.Encoding = "utf-8",
    format: o.Format = None,
    skip_bad_records: o.SkipBadRecords = False,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Show how much of each record the store has seen, to find leaked test data.

    Example: ngramdb overlap novels test.jsonl --field question --order 5
    """
    from ngramdb.cli.streaming import print_batches

    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        batches = opened.overlap_batches(
            files,
            order=order,
            source=source,
            field=field,
            encoding=encoding,
            format=format,
            skip_bad_records=skip_bad_records,
        )
        first = next(batches)
        print_batches(first.schema, chain([first], batches), json, csv)


def sql(
    store: o.StorePath,
    query: Annotated[
        str | None,
        Argument(metavar="[QUERY]", help="Without one: standard input, or a prompt in a terminal."),
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .parquet, .jsonl or .csv file.")
    ] = None,
    source: o.Sources = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Query the counts and models in SQL.

    Example: ngramdb sql novels "FROM ngrams_2 WHERE w1 = 'of' ORDER BY count DESC LIMIT 5"
    """
    from ngramdb.cli import streaming
    from ngramdb.files.outputs import check_output
    from ngramdb.sql.guard import read_batches, split_script

    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        session = opened.sql_session(source=source)

        def show(script: str) -> None:
            for statement in split_script(script):
                if (relation := session.sql(statement)) is not None:
                    streaming.print_batches(*read_batches(relation, BATCH_ROWS), json, csv)

        if query is None and output is None and sys.stdin.isatty():
            from ngramdb.cli.prompt import converse

            converse(show)
            return
        script = _read_script() if query in (None, "-") else str(query)
        if output is None or str(output) == "-":
            show(script)
            return
        format = streaming.file_format(output, json, csv)
        check_output(output, _files_named(script))
        *earlier, last = split_script(script)
        if any(session.sql(s) is not None for s in earlier) or (found := session.sql(last)) is None:
            raise OptionError("--output takes the result of one query. Give one, and put it last.")
        streaming.save_batches(output, format, *read_batches(found, BATCH_ROWS))


def schema(store: o.StorePath, source: o.Sources = None) -> None:
    """Print SQL that makes the views and macros in plain DuckDB.

    Example: ngramdb schema novels > novels.sql
    """
    with ngramdb.open(store) as opened:
        print(opened.schema(source=source), end="")


def _read_script() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The query on standard input is not UTF-8. Save it as UTF-8.") from None


def _files_named(query: str) -> Iterator[Path]:
    """What a query may read: any name in it with an extension is taken for a file or a glob."""
    from glob import glob

    for parts in re.findall(r"'((?:[^']|'')*)'|\"([^\"]*)\"|([\w.]+)", query):
        name = os.path.expanduser("".join(parts).replace("''", "'"))  # noqa: PTH111
        if re.search(r"\.\w+$", name):
            yield from map(Path, glob(name, recursive=True))  # noqa: PTH207
