"""Commands that import, mix, prune and export models."""

from typing import Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import print_record

NewModel = Annotated[str, Option("--model", metavar="NAME", help="The name of the new model.")]


def export(
    store: o.StorePath,
    file: Annotated[
        str, Argument(metavar="FILE", help="Compressed by its extension; - is standard output.")
    ],
    model: o.ModelName = "default",
    unk: Annotated[
        str | None, Option(metavar="NAME", help="Write the unknown word under this name.")
    ] = None,
    words: Annotated[
        str | None, Option(metavar="FILE", help="Also write the vocabulary, one word a line.")
    ] = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
) -> None:
    """Write a model as an ARPA file.

    Example: ngramdb export novels novels.arpa.gz --words words.txt
    """
    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        opened.export(file, model, unk, words)


def import_(
    store: o.StorePath,
    file: Annotated[
        str, Argument(metavar="FILE", help="Plain or compressed; - is standard input.")
    ],
    model: NewModel,
    tokenizer: Annotated[
        str, Option(help="For text to score: verbatim, spaces, words, chars or hf:NAME_OR_PATH.")
    ] = "verbatim",
    lowercase: o.Lowercase = None,
    stem: o.Stem = None,
    encoding: o.Encoding = "utf-8",
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Read an ARPA file into a new or existing store.

    Example: ngramdb import speech general.arpa.gz --model general
    """
    with ngramdb.open_or_create(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        imported = opened.import_arpa(
            file,
            model,
            tokenizer=tokenizer,
            lowercase=bool(lowercase),
            stem=stem,
            encoding=encoding,
        )
    print_record(imported.summary(), json, csv)


def mix(
    store: o.StorePath,
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Two or more models.")],
    model: NewModel,
    weights: Annotated[
        str | None, Option(metavar="0.7,0.3", help="One for each model (default: equal).")
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Held-out text to fit the weights on.")
    ] = None,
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
    """Interpolate models into one backoff model.

    Example: ngramdb mix speech general default --model mixed --dev dev.txt
    """
    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        mixed = opened.mix(
            models,
            model,
            o.numbers("--weights", weights, float),
            dev,
            **o.reading(field, encoding, format, skip_bad_records),
        )
    print_record(mixed.summary(), json, csv)


def prune(
    store: o.StorePath,
    original: Annotated[str, Argument(metavar="MODEL", help="The model to prune.")],
    model: NewModel,
    threshold: Annotated[
        float | None,
        Option(metavar="1e-8", help="Drop n-grams that change perplexity by a smaller fraction."),
    ] = None,
    max_ngrams: Annotated[
        int | None, Option(help="Keep at most this many n-grams, of all orders together.")
    ] = None,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Make a smaller model by relative-entropy pruning.

    Example: ngramdb prune speech mixed --model small --max-ngrams 2000000
    """
    with ngramdb.open(store, memory=memory, threads=threads, temp_dir=temp_dir) as opened:
        pruned = opened.prune(original, model, threshold, max_ngrams)
    print_record(pruned.summary(), json, csv)
