"""Commands that train, import, mix, prune and export models."""

from typing import Annotated, Any

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import Printer
from ngramdb.errors import OptionError, log
from ngramdb.files.outputs import check_output
from ngramdb.runtime.paths import user_path

NewModel = Annotated[str, Option("--model", metavar="NAME", help="The name of the new model.")]
KeptModel = Annotated[
    str | None, Option("--model", metavar="NAME", help="The name of the new model in the store.")
]
Output = Annotated[
    str | None,
    Option(metavar="FILE", help="Without a store: the file to write, as export does."),
]
MaxNgrams = Annotated[
    int | None, Option(help="Keep at most this many n-grams, of all orders together.")
]
MaxSize = Annotated[
    str | None,
    Option(metavar="SIZE", help="Keep what fits a compact .ngram file of this size, such as 20MB."),
]


class ImportRules(o.WordRules):
    tokenizer: Annotated[
        str | None, Option(help="For a file that holds none: verbatim (default), or as in ingest.")
    ] = None


def train(
    store: o.StorePath,
    *,
    model: o.ModelName = "default",
    order: Annotated[int | None, Option(help="The model's order (default: the store's).")] = None,
    smoothing: o.Smoothing = "modified-kneser-ney",
    training: o.Training,
    prune: o.Prune = None,
    max_ngrams: MaxNgrams = None,
    max_size: MaxSize = None,
    choice: o.Choice,
    reading: o.Reading,
    cluster: o.Cluster,
    printer: Printer,
) -> None:
    """Build a model from the stored counts.

    Example: ngramdb train novels --model small --order 3 --prune 0,0,1
    """
    with cluster.connect(store) as resources, ngramdb.open(store, **resources) as opened:
        trained = opened.train(
            model,
            order=order,
            smoothing=smoothing,
            **training,
            prune=prune,
            max_ngrams=max_ngrams,
            max_size=max_size,
            **choice,
            **reading,
        )
    printer.record(trained.summary())


def clusters(
    store: o.StorePath,
    *,
    classes: Annotated[int, Option(help="How many classes.")] = 150,
    source: o.Sources = None,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Put every word in a class of words that have like neighbours.

    Example: ngramdb clusters novels --classes 150 --csv
    """
    with ngramdb.open(store, **resources) as opened:
        printer.spelling(opened.tokenizer).table(opened.clusters(classes, source=source))


def export(
    store: o.ModelSource,
    file: Annotated[
        str,
        Argument(metavar="FILE", help="The extension chooses the format; - is standard output."),
    ],
    *,
    model: o.ModelName = "default",
    rules: o.FileRules,
    format: Annotated[
        str | None,
        Option(help="arpa, ngramdb (.ngram) or kenlm (.bin), where the extension does not say."),
    ] = None,
    compact: Annotated[
        bool, Option("--compact", help="The small form of an .ngram or KenLM file.")
    ] = False,
    sorted: Annotated[
        bool, Option("--sorted", help="ARPA in the order that IRSTLM needs.")
    ] = False,
    unk: Annotated[
        str | None, Option(metavar="NAME", help="Write the unknown word under this name.")
    ] = None,
    words: Annotated[
        str | None, Option(metavar="FILE", help="Also write the vocabulary, one word a line.")
    ] = None,
    resources: o.Resources,
) -> None:
    """Write a model as a file: ngramdb's own, KenLM's or ARPA.

    Example: ngramdb export novels novels.arpa.gz --words words.txt
    """
    opened = o.open_model(store, model, rules, **resources)
    opened.export(file, unk, words, format=format, compact=compact, sorted=sorted)


def import_(
    store: o.StorePath,
    file: Annotated[
        str, Argument(metavar="FILE", help="Plain or compressed; - is standard input.")
    ],
    *,
    model: NewModel,
    rules: ImportRules,
    encoding: o.Encoding = "utf-8",
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Read a model file into a new or existing store.

    Example: ngramdb import speech general.arpa.gz --model general
    """
    with ngramdb.open_or_create(store, **resources) as opened:
        imported = opened.import_arpa(file, model, **rules, encoding=encoding)
    printer.record(imported.summary())


def mix(
    store: o.ModelSource,
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Two or more models, or files.")
    ],
    *,
    model: KeptModel = None,
    output: Output = None,
    weights: Annotated[
        Any,
        Option(
            metavar="0.7,0.3",
            callback=o.numbers(float),
            help="One for each model (default: equal).",
        ),
    ] = None,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Held-out text to fit the weights on.")
    ] = None,
    reading: o.Reading,
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Interpolate models into one backoff model.

    Example: ngramdb mix speech general default --model mixed --dev dev.txt
    """
    if _has_store(store, model, output):
        with _store_for(store, models, resources) as opened:
            mixed = opened.mix(models, str(model), weights, dev, **reading)
    else:
        check_output(str(output), map(user_path, [store, *models]))
        mixed = ngramdb.mix([store, *models], weights, dev, **reading, **resources)
        mixed.export(str(output))
    if output != "-":
        printer.record(mixed.summary())


def prune(
    store: o.ModelSource,
    original: Annotated[
        str | None, Argument(metavar="[MODEL]", help="With a store: the model or file to prune.")
    ] = None,
    *,
    model: KeptModel = None,
    output: Output = None,
    threshold: Annotated[
        float | None,
        Option(metavar="1e-8", help="Drop n-grams that change perplexity by a smaller fraction."),
    ] = None,
    max_ngrams: MaxNgrams = None,
    max_size: MaxSize = None,
    vocab: Annotated[
        str | None,
        Option(metavar="FILE", help="Keep only these words: a list, lexicon or symbol table."),
    ] = None,
    encoding: Annotated[str, Option(help="That of the file of --vocab.")] = "utf-8",
    resources: o.Resources,
    printer: Printer,
) -> None:
    """Make a smaller model, by relative-entropy pruning or with fewer words.

    Example: ngramdb prune speech mixed --model small --max-size 20MB
    """
    limits: dict[str, Any] = {"max_size": max_size, "vocab": vocab, "encoding": encoding}
    if _has_store(store, model, output):
        if original is None:
            raise OptionError("Name the model to prune, after the store.")
        with _store_for(store, [original], resources) as opened:
            pruned = opened.prune(original, str(model), threshold, max_ngrams, **limits)
    elif original is not None:
        raise OptionError(f"{store} is the model to prune. Leave out {original}.")
    else:
        from ngramdb.formats.model_files import format_for

        check_output(str(output), map(user_path, [store]))
        whole = ngramdb.load(store, **resources)
        pruned = whole.prune(threshold, max_ngrams, **limits)
        is_compact = max_size is not None and format_for(str(output)) == "ngramdb"
        pruned.export(str(output), compact=is_compact)
        if max_size is not None and not is_compact:
            log.warning(
                "`--max-size` is the size of a compact .ngram file, so %s may be several times "
                "larger. For this format, choose the size with `--max-ngrams`.",
                output,
            )
    if output != "-":
        printer.record(pruned.summary())


def _has_store(first: str, model: str | None, output: str | None) -> bool:
    if first == "-" or user_path(first).is_file() or (output and not user_path(first).is_dir()):
        if output is None or model is not None:
            raise OptionError(f"{first} is not a store. Give --output FILE, and no --model.")
        return False
    if model is None or output is not None:
        raise OptionError(
            f"The result goes in the store {first}. Give --model NAME, and no --output."
        )
    return True


def _store_for(path: str, models: list[str], resources: o.Resources) -> "ngramdb.Store":
    """It may be new if all the models are files."""
    are_files = all(user_path(name).is_file() for name in models)
    return (ngramdb.open_or_create if are_files else ngramdb.open)(path, **resources)
