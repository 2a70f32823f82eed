"""Commands that ask questions of the counts."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.groups import Group
from ngramdb.cli.output import Printer, save
from ngramdb.errors import InputError, OptionError
from ngramdb.runtime.paths import user_path

NgramOrder = Annotated[int, Option(help="The number of words in an n-gram.")]


def count(
    store: o.StorePath,
    ngrams: Annotated[list[str], Argument(metavar="NGRAM...", help="Quote each n-gram.")],
    *,
    choice: o.Choice,
    printer: Printer,
) -> None:
    """Show how often n-grams occur.

    Example: ngramdb count novels "of the" "sherlock holmes"
    """
    with ngramdb.open(store) as opened:
        rows = [{"ngram": ngram, "count": opened.count(ngram, **choice)} for ngram in ngrams]
    printer.rows(rows)


def top(
    store: o.StorePath,
    *,
    order: NgramOrder = 1,
    limit: o.Limit = 20,
    choice: o.Choice,
    limits: o.Limits,
    printer: Printer,
) -> None:
    """List the most frequent n-grams.

    Example: ngramdb top novels --order 3 --limit 10
    """
    with ngramdb.open(store, **limits) as opened:
        printer.spelling(opened.tokenizer).table(opened.top(order, limit, **choice))


def search(
    store: o.StorePath,
    pattern: o.Pattern,
    *,
    limit: o.Limit = 20,
    choice: o.Choice,
    limits: o.Limits,
    printer: Printer,
) -> None:
    """List the n-grams that fit a pattern, most frequent first.

    Example: ngramdb search novels "the * of" --limit 10
    """
    with ngramdb.open(store, **limits) as opened:
        printer.spelling(opened.tokenizer).table(opened.search(pattern, limit, **choice))


class Pairs(Group):
    measure: Annotated[str, Option(help="log-likelihood, pmi, t-score or logdice.")] = (
        "log-likelihood"
    )
    min_count: Annotated[int, Option(help="Leave out pairs seen fewer times.")] = 5
    window: Annotated[int, Option(help="The second word may be up to so many after the first.")] = 1
    no_punctuation: Annotated[
        bool, Option("--no-punctuation", help="Leave out tokens that have no letter or digit.")
    ] = False
    limit: o.Limit = 20


def collocations(
    store: o.StorePath,
    word: Annotated[
        str | None, Argument(metavar="[WORD]", help="Only pairs with this word on either side.")
    ] = None,
    *,
    wanted: Pairs,
    choice: o.Choice,
    limits: o.Limits,
    printer: Printer,
) -> None:
    """List the pairs of nearby words that attract each other most.

    Example: ngramdb collocations novels tea --measure logdice
    """
    with ngramdb.open(store, **limits) as opened:
        pairs = opened.collocations(word, **wanted, **choice)
    printer.spelling(opened.tokenizer).table(pairs)


class Keyness(Group):
    where: Annotated[
        list[str] | None,
        Option(
            metavar="SQL",
            help="The documents to describe; again, those to compare (default: the others).",
        ),
    ] = None
    order: NgramOrder = 1
    measure: Annotated[str, Option(help="log-likelihood or log-ratio.")] = "log-likelihood"
    min_count: Annotated[int, Option(help="Leave out n-grams seen fewer times in both.")] = 1
    limit: o.Limit = 20


def keywords(
    store: o.StorePath,
    source_a: Annotated[
        str | None, Argument(metavar="[SOURCE_A]", help="The source to describe.")
    ] = None,
    source_b: Annotated[
        str | None, Argument(metavar="[SOURCE_B]", help="The source to compare it with.")
    ] = None,
    *,
    keyness: Keyness,
    limits: o.Limits,
    printer: Printer,
) -> None:
    """List the n-grams most typical of one source, or some documents, beside others.

    Example: ngramdb keywords books doyle austen --order 2
    """
    with ngramdb.open(store, **limits) as opened:
        ranked = opened.keywords(source_a, source_b, **keyness)
    printer.spelling(opened.tokenizer).table(ranked)


def sql(
    store: o.StorePath,
    query: Annotated[
        str | None,
        Argument(metavar="[QUERY]", help="Without one: standard input, or a prompt in a terminal."),
    ] = None,
    *,
    output: o.RowsFile = None,
    source: o.Sources = None,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Query the counts and models in SQL.

    Example: ngramdb sql novels "FROM ngrams_2 WHERE w1 = 'of' ORDER BY count DESC LIMIT 5"
    """
    from ngramdb.files.outputs import check_output, result_format
    from ngramdb.files.writers import BATCH_ROWS
    from ngramdb.runtime.guard import read_batches, split_script

    with ngramdb.open(store, **resources) as opened:
        session, printer = opened.sql_session(source=source), printer.spelling(opened.tokenizer)

        def show(script: str) -> None:
            for statement in split_script(script):
                if (relation := session.sql(statement)) is not None:
                    printer.batches(*read_batches(relation, BATCH_ROWS))

        if query is None and output is None and sys.stdin and sys.stdin.isatty():
            from ngramdb.cli.prompt import converse

            converse(show)
            return
        script = _read_script() if query in (None, "-") else str(query)
        if output is None or output == "-":
            show(script)
            return
        format = result_format(file := user_path(output), printer.format)
        check_output(file, _files_named(script))
        *earlier, last = split_script(script)
        if any(session.sql(s) is not None for s in earlier) or (found := session.sql(last)) is None:
            raise OptionError("--output takes the result of one query. Give one, and put it last.")
        save(file, format, *read_batches(found, BATCH_ROWS))


def schema(store: o.StorePath, source: o.Sources = None) -> None:
    """Print SQL that makes the views and macros in plain DuckDB.

    Example: ngramdb schema novels > novels.sql
    """
    with ngramdb.open(store) as opened:
        print(opened.schema(source=source), end="")


def _read_script() -> str:
    from ngramdb.files.inputs import standard_input

    try:
        return standard_input().read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The query on standard input is not UTF-8. Save it as UTF-8.") from None


def _files_named(query: str) -> Iterator[Path]:
    """What a query may read: any name in it with an extension is taken for a file or a glob."""
    from glob import glob

    for parts in re.findall(r"'((?:[^']|'')*)'|\"([^\"]*)\"|([\w.]+)", query):
        name = os.path.expanduser("".join(parts).replace("''", "'"))  # noqa: PTH111
        if re.search(r"\.\w+$", name):
            yield from map(Path, glob(name, recursive=True))  # noqa: PTH207
