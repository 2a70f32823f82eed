"""Commands that ask about documents, and about records beside them."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.groups import Group
from ngramdb.cli.output import Printer, notify, print_concordance

if TYPE_CHECKING:
    import pyarrow as pa

By = Option(metavar="FIELD", help="A field of the documents, or SQL such as year // 10 * 10.")
SHOWN_LETTERS = 40


def concordance(
    store: o.StorePath,
    pattern: o.Pattern,
    *,
    width: Annotated[int, Option(help="The words to show on either side.")] = 8,
    limit: o.Limit = 20,
    show: Annotated[
        list[str] | None, Option(metavar="FIELD", help="Add a field of the document. Repeatable.")
    ] = None,
    choice: o.Choice,
    limits: o.Limits,
    printer: Printer,
) -> None:
    """Show a phrase or a pattern in its contexts.

    Example: ngramdb concordance sotu "the * of war" --show year --show president
    """
    with ngramdb.open(store, **limits) as opened:
        lines = opened.concordance_batches(pattern, width=width, limit=limit, show=show, **choice)
        (printer.tables if printer.format else print_concordance)(lines)


def trend(
    store: o.StorePath,
    ngrams: Annotated[list[str], Argument(metavar="NGRAM...", help="Phrases or patterns, quoted.")],
    *,
    by: Annotated[str, By],
    plot: o.Plot = None,
    smooth: Annotated[
        int | None,
        Option(help="In the plot, pool so many groups on either side (default: 3, if many)."),
    ] = None,
    choice: o.Choice,
    limits: o.Limits,
    printer: Printer,
) -> None:
    """Show how often phrases occur for each value of a field.

    Example: ngramdb trend sotu "civil rights" "the union" --by year --plot trend.png
    """
    with ngramdb.open(store, **limits) as opened:
        printer.table(opened.trend(ngrams, by=by, plot=plot, smooth=smooth, **choice))


def overlap(
    store: o.StorePath,
    files: o.Files,
    *,
    order: Annotated[
        int | None, Option(help="The number of words in an n-gram (default: the store's order).")
    ] = None,
    loose: Annotated[bool, Option("--loose", help="Ignore case and punctuation.")] = False,
    output: o.RowsFile = None,
    choice: o.Choice,
    reading: o.Reading,
    limits: o.Limits,
    printer: Printer,
) -> None:
    """Show how much of each record the store has seen, to find leaked test data.

    Example: ngramdb overlap novels test.jsonl --field question --order 13 --loose
    """
    with ngramdb.open(store, **limits) as opened:
        asked = {"order": order, "loose": loose, **choice, **reading}
        if output in (None, "-"):
            batches = opened.overlap_batches(files, **asked)
            printer.tables(batches if printer.format else map(_for_people, batches))
        else:
            printer.record(vars(opened.overlap(files, output=output, **asked)))


class Models(Group):
    by: Annotated[str | None, By] = None
    order: Annotated[int | None, Option(help="The models' order (default 3, or 4 for chars).")] = (
        None
    )
    smoothing: Annotated[str | None, Option(help="As in train (default: absolute).")] = None
    k: o.AddedCount = None
    discount: o.Discount = None
    shared_weight: Annotated[
        float | None, Option(help="The weight of a model of all labels in each (default 0.5).")
    ] = None


def classify(
    store: o.StorePath,
    files: o.Files,
    *,
    models: Models,
    output: o.RowsFile = None,
    choice: o.Choice,
    reading: o.Reading,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Label records with a value of a field, or with a source, by a model of each.

    Example: ngramdb classify sotu held-out.jsonl --by party
    """
    from ngramdb.evaluation.classifier import ClassifySummary

    asked, summary = {**models, **choice, **reading}, ClassifySummary()
    with ngramdb.open(store, **resources) as opened:
        if output not in (None, "-"):
            printer.record(vars(opened.classify(files, output=output, **asked)))
            return
        batches = map(summary.noting, opened.classify_batches(files, **asked))
        printer.tables(batches if printer.format else map(_for_people, batches))
    if summary.judged:
        verdict = f"accuracy {summary.accuracy:.2%} ({summary.correct} of {summary.judged})"
        if printer.format:
            notify(verdict)
        else:
            print(f"\n{verdict}")


def _for_people(rows: "pa.Table") -> "pa.Table":
    """Only the start of each field, and the wide columns last."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def short(name: str) -> pa.ChunkedArray:
        if name in ("label", "matched") or rows[name].type not in (pa.string(), pa.large_string()):
            return rows[name]
        return pc.replace_substring_regex(rows[name], f"(?s)^(.{{{SHOWN_LETTERS}}}).+", r"\1…")

    names = sorted(rows.column_names, key=("documents", "matched", "log10_probs").__contains__)
    return pa.table(list(map(short, names)), names)
