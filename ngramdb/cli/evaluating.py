"""Commands that measure, compare and explain."""

from typing import Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import notify, print_rows, show

TestFiles = Annotated[
    list[str], Argument(metavar="FILE...", help="Text that the store has not counted.")
]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw a .png, .svg or .pdf file.")]
Seed = Annotated[int, Option(help="Decides where each record goes.")]


def explain(
    store: o.StorePath,
    word: o.Word,
    context: o.Context = "",
    model: o.ModelName = "default",
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Show the counts, discounts and backoff steps behind a probability.

    Example: ngramdb explain novels holmes --context "said sherlock"
    """
    with ngramdb.open(store) as opened:
        steps = opened.explain(word, context, model=model)
    filled = [name for name in steps.column_names if steps[name].null_count < len(steps)]
    print_rows(steps.to_pylist(), json, csv, None if csv else filled)


def stats(
    store: o.StorePath,
    plot: Plot = None,
    source: o.Sources = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Give the types, tokens, singletons and sparsity of each order.

    Example: ngramdb stats novels --plot ranks.png
    """
    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        print_rows(opened.stats(source=source, plot=plot).to_pylist(), json, csv)


def split(
    files: o.Files,
    output: Annotated[str, Option(metavar="DIR", help="The folder for the three files.")],
    dev: Annotated[float, Option(help="The share of the records for dev.")] = 0.1,
    test: Annotated[float, Option(help="The share of the records for test.")] = 0.1,
    seed: Seed = 0,
    split_sentences: o.SplitSentences = None,
    field: o.Field = None,
    encoding: o.Encoding = "utf-8",
    format: o.Format = None,
    skip_bad_records: o.SkipBadRecords = False,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Divide records into train, dev and test files of the same format, which share no text.

    Example: ngramdb split corpus.txt --output parts --dev 0.05 --test 0.05
    """
    parts = ngramdb.split(
        files,
        output,
        dev=dev,
        test=test,
        seed=seed,
        split_sentences=bool(split_sentences),
        **o.reading(field, encoding, format, skip_bad_records),
    )
    print_rows(parts.to_pylist(), json, csv)


def compare(
    store: o.StorePath,
    files: TestFiles,
    smoothing: Annotated[
        list[str] | None, Option(metavar="METHOD", help="Repeatable (default: all that can run).")
    ] = None,
    order: Annotated[list[int] | None, Option(help="Repeatable (default: all).")] = None,
    k: o.K = None,
    discount: o.Discount = None,
    lambdas: o.Lambdas = None,
    dev: o.Dev = None,
    min_count: o.MinCount = None,
    max_vocab: o.MaxVocab = None,
    vocab: o.Vocab = None,
    source: o.Sources = None,
    train_perplexity: Annotated[
        bool, Option("--train-perplexity", help="Add the training text's perplexity.")
    ] = False,
    plot: Plot = None,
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
    """Measure methods and orders on one test text, with one vocabulary.

    Example: ngramdb compare novels test.txt --order 2 --order 3 --dev dev.txt --plot methods.png
    """
    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        table = opened.compare(
            files,
            smoothing=smoothing,
            order=order,
            k=k,
            discount=discount,
            lambdas=o.numbers("--lambdas", lambdas, float),
            dev=dev,
            min_count=min_count,
            max_vocab=max_vocab,
            vocab=vocab,
            source=source,
            train_perplexity=train_perplexity,
            plot=plot,
            **o.reading(field, encoding, format, skip_bad_records),
        )
    print_rows(table.to_pylist(), json, csv)


def crossval(
    files: o.Files,
    folds: Annotated[int, Option(help="How many parts, 2 to 100.")] = 10,
    seed: Seed = 0,
    order: Annotated[int, Option(help="The models' order.")] = 5,
    tokenizer: o.TokenizerName = None,
    lowercase: o.Lowercase = None,
    stem: o.Stem = None,
    split_sentences: o.SplitSentences = None,
    smoothing: o.Smoothing = "modified-kneser-ney",
    k: o.K = None,
    discount: o.Discount = None,
    lambdas: o.Lambdas = None,
    dev: o.Dev = None,
    min_count: o.MinCount = None,
    max_vocab: o.MaxVocab = None,
    vocab: o.Vocab = None,
    prune: o.Prune = None,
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
    """Measure each part of a text under a model of the other parts.

    Example: ngramdb crossval corpus.txt --folds 5 --order 3 --smoothing witten-bell
    """
    table = ngramdb.crossval(
        files,
        folds,
        seed=seed,
        order=order,
        tokenizer=tokenizer or "spaces",
        lowercase=bool(lowercase),
        stem=stem,
        split_sentences=bool(split_sentences),
        smoothing=smoothing,
        k=k,
        discount=discount,
        lambdas=o.numbers("--lambdas", lambdas, float),
        dev=dev,
        min_count=min_count,
        max_vocab=max_vocab,
        vocab=vocab,
        prune=o.numbers("--prune", prune, int),
        **o.reading(field, encoding, format, skip_bad_records),
        memory=memory,
        threads=threads,
        temp_dir=temp_dir,
    )
    rows = table.to_pylist()
    if json or csv:
        print_rows(rows, json, csv)
        return
    print_rows(rows, json, csv, table.drop_columns(["mean", "stdev"]).column_names)
    print(f"\nmean {show(rows[0]['mean'])}, standard deviation {show(rows[0]['stdev'])}")


def heldout(
    store: o.StorePath,
    files: TestFiles,
    order: Annotated[int | None, Option(help="The length of the n-grams (default 2).")] = None,
    max_count: Annotated[int, Option(help="The highest training count to show.")] = 9,
    source: o.Sources = None,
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
    """Give the mean held-out count of the n-grams seen 0, 1, 2 and more times.

    Example: ngramdb heldout novels dev.txt --order 2
    """
    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        table = opened.heldout(
            files,
            order=order,
            max_count=max_count,
            source=source,
            **o.reading(field, encoding, format, skip_bad_records),
        )
    rows = table.to_pylist()
    for row in rows:
        if row["types"] < 2**53:  # exact, so it is shown as the whole number that it is
            row["types"] = int(row["types"])
    print_rows(rows, json, csv, table.column_names)


def rerank(
    store: o.StorePath,
    file: Annotated[
        str, Argument(metavar="FILE", help="JSON Lines with `candidates`, and maybe `answer`.")
    ],
    model: o.ModelName = "default",
    field: Annotated[str | None, Option(help="The list's field, if not `candidates`.")] = None,
    encoding: o.Encoding = "utf-8",
    skip_bad_records: o.SkipBadRecords = False,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Pick the likeliest of each item's candidates, and report the accuracy.

    Example: ngramdb rerank novels questions.jsonl
    """
    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        table = opened.rerank(
            file, model=model, field=field, encoding=encoding, skip_bad_records=skip_bad_records
        )
    print_rows((row for batch in table.to_batches() for row in batch.to_pylist()), json, csv)
    if judged := table["correct"].drop_null().to_pylist():
        accuracy = f"accuracy {sum(judged) / len(judged):.2%} ({sum(judged)} of {len(judged)})"
        if json or csv:
            notify(accuracy)
        else:
            print(f"\n{accuracy}")
