"""Commands that measure, compare and explain."""

from typing import Annotated, Any

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.groups import Group
from ngramdb.cli.output import Printer
from ngramdb.files.text_tables import show

TestFiles = Annotated[
    list[str], Argument(metavar="FILE...", help="Text that the store has not counted.")
]
Seed = Annotated[int, Option(help="Decides where each record goes.")]


def explain(
    store: o.StorePath,
    word: o.Word,
    *,
    context: o.Context = "",
    model: o.ModelName = "default",
    printer: Printer,
) -> None:
    """Show the counts, discounts and backoff steps behind a probability.

    Example: ngramdb explain novels holmes --context "said sherlock"
    """
    with ngramdb.open(store) as opened:
        steps = opened.explain(word, context, model=model)
    filled = [name for name in steps.column_names if steps[name].null_count < len(steps)]
    printer.spelling(opened.tokenizer).rows(steps.to_pylist(), None if printer.csv else filled)


def stats(
    store: o.StorePath,
    *,
    plot: o.Plot = None,
    source: o.Sources = None,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Give the types, tokens, singletons and sparsity of each order.

    Example: ngramdb stats novels --plot ranks.png
    """
    with ngramdb.open(store, **resources) as opened:
        table: Any = opened.stats(source=source, plot=plot)
    printer.rows(table.to_pylist())


class Dealing(Group):
    dev: Annotated[float, Option(help="The share of the records for dev.")] = 0.1
    test: Annotated[float, Option(help="The share of the records for test.")] = 0.1
    seed: Seed = 0
    split_sentences: o.SplitSentences = None
    language: o.Language = None


def split(
    files: o.Files,
    *,
    output: Annotated[str, Option(metavar="DIR", help="The folder for the three files.")],
    dealing: Dealing,
    reading: o.Reading,
    printer: Printer,
) -> None:
    """Divide records into train, dev and test files of the same format, which share no text.

    Example: ngramdb split corpus.txt --output parts --dev 0.05 --test 0.05
    """
    parts = ngramdb.split(files, output, **dealing, **reading)
    printer.rows(parts.to_pylist())


def compare(
    store: o.StorePath,
    files: TestFiles,
    *,
    smoothing: Annotated[
        list[str] | None, Option(metavar="METHOD", help="Repeatable (default: all that can run).")
    ] = None,
    order: Annotated[list[int] | None, Option(help="Repeatable (default: all).")] = None,
    training: o.Training,
    source: o.Sources = None,
    train_perplexity: Annotated[
        bool, Option("--train-perplexity", help="Add the training text's perplexity.")
    ] = False,
    plot: o.Plot = None,
    reading: o.Reading,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Measure methods and orders on one test text, with one vocabulary.

    Example: ngramdb compare novels test.txt --order 2 --order 3 --dev dev.txt --plot methods.png
    """
    with ngramdb.open(store, **resources) as opened:
        table: Any = opened.compare(
            files,
            smoothing=smoothing,
            order=order,
            **training,
            source=source,
            train_perplexity=train_perplexity,
            plot=plot,
            **reading,
        )
    printer.rows(table.to_pylist())


def crossval(
    files: o.Files,
    *,
    folds: Annotated[int, Option(help="How many parts, 2 to 100.")] = 10,
    seed: Seed = 0,
    order: Annotated[int, Option(help="The models' order.")] = 5,
    rules: o.TextRules,
    smoothing: o.Smoothing = "modified-kneser-ney",
    training: o.Training,
    prune: o.Prune = None,
    reading: o.Reading,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Measure each part of a text under a model of the other parts.

    Example: ngramdb crossval corpus.txt --folds 5 --order 3 --smoothing witten-bell
    """
    table = ngramdb.crossval(
        files,
        folds,
        seed=seed,
        order=order,
        **rules,
        smoothing=smoothing,
        **training,
        prune=prune,
        **reading,
        **resources,
    )
    rows = table.to_pylist()
    if printer.format:
        printer.rows(rows)
        return
    printer.rows(rows, table.drop_columns(["mean", "stdev"]).column_names)
    print(f"\nmean {show(rows[0]['mean'])}, standard deviation {show(rows[0]['stdev'])}")


def heldout(
    store: o.StorePath,
    files: TestFiles,
    *,
    order: Annotated[int | None, Option(help="The length of the n-grams (default 2).")] = None,
    max_count: Annotated[int, Option(help="The highest training count to show.")] = 9,
    source: o.Sources = None,
    reading: o.Reading,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Give the mean held-out count of the n-grams seen 0, 1, 2 and more times.

    Example: ngramdb heldout novels dev.txt --order 2
    """
    with ngramdb.open(store, **resources) as opened:
        table = opened.heldout(files, order=order, max_count=max_count, source=source, **reading)
    rows = table.to_pylist()
    for row in rows:
        if row["types"] < 2**53:  # exact, so it is shown as the whole number that it is
            row["types"] = int(row["types"])
    printer.rows(rows, table.column_names)
