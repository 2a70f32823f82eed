"""Arguments, options and groups of options that several commands share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, CallbackParam, Option

import ngramdb
from ngramdb.cli.groups import Group
from ngramdb.errors import OptionError
from ngramdb.runtime.paths import user_path

if TYPE_CHECKING:
    from ngramdb.runtime.resources import ResourceOptions


def numbers(kind: type[int] | type[float]) -> Callable[..., Any]:
    """The callback of an option that takes a list as one argument, with commas or spaces."""

    def parse(option: CallbackParam, text: str | None) -> list[float] | None:
        try:
            return None if text is None else list(map(kind, text.replace(",", " ").split()))
        except ValueError:
            wanted = "whole numbers" if kind is int else "numbers"
            message = f"--{option.name} takes {wanted} with commas between, not {text!r}."
            raise OptionError(message) from None

    return parse


StorePath = Annotated[str, Argument(metavar="STORE", help="The store's folder.")]
ModelSource = Annotated[str, Argument(metavar="STORE", help="A store's folder, or a model file.")]
Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="Files, folders, globs or URLs; - is standard input."),
]
ModelName = Annotated[str, Option("--model", metavar="NAME", help="The model.")]
Source = Annotated[str, Option("--source", metavar="NAME", help="The source to add to.")]
Sources = Annotated[
    list[str] | None, Option("--source", metavar="NAME", help="Use only this source. Repeatable.")
]
Where = Annotated[
    str | None,
    Option(metavar="SQL", help='Use only the documents that meet this, as "year < 1900".'),
]
Pattern = Annotated[
    str,
    Argument(
        metavar="PATTERN",
        help=r"* is any word, un* and *ing match parts of one, and \* is the asterisk.",
    ),
]
AddedCount = Annotated[
    float | None, Option("--k", help="What add-k adds to each count (default 1).")
]
Discount = Annotated[
    float | None, Option(help="What absolute and kneser-ney subtract (default 0.75).")
]
RowsFile = Annotated[
    str | None, Option(metavar="FILE", help="Write a .parquet, .jsonl or .csv file.")
]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw a .png, .svg or .pdf file.")]
Limit = Annotated[int, Option(help="The most rows to show.")]
Word = Annotated[
    str, Argument(metavar="WORD", help="One word, or </s>. Put -- before one that begins with -.")
]
Context = Annotated[
    str, Option(help="The words before it. Begin with <s> for the start of a sentence.")
]
Order = Annotated[int | None, Option(help="The highest order of a new store, 1 to 16 (default 5).")]
KeepText = Annotated[
    bool | None,
    Option("--keep-text", help="A new store keeps the text and its fields, and reveals them."),
]
Encoding = Annotated[str, Option(help="The files' encoding, such as cp1252.")]
SkipBadRecords = Annotated[
    bool, Option("--skip-bad-records", help="Skip and count records that cannot be read.")
]
SplitSentences = Annotated[
    bool | None, Option("--split-sentences", help="Join wrapped lines, and split into sentences.")
]
Language = Annotated[
    str | None,
    Option(metavar="CODE", help="The language, such as de, for case, words and sentences."),
]
Smoothing = Annotated[
    str,
    Option(
        help="mle, laplace, add-k, interpolation, witten-bell, absolute, kneser-ney, "
        "modified-kneser-ney, katz, stupid-backoff or ensemble."
    ),
]
Prune = Annotated[
    Any,
    Option(
        metavar="0,0,1",
        callback=numbers(int),
        help="For each order, drop n-grams up to this count.",
    ),
]


class Choice(Group):
    source: Sources = None
    where: Where = None


class Reading(Group):
    field: Annotated[
        str | None,
        Option(help="The field that holds the text: a name, a.b if nested, or a column's number."),
    ] = None
    encoding: Encoding = "utf-8"
    format: Annotated[
        str | None,
        Option(
            help="text, jsonl, parquet, csv, tsv, conllu, wet or kaldi, whatever the extension."
        ),
    ] = None
    no_header: Annotated[
        bool, Option("--no-header", help="The first row of a table is a record.")
    ] = False
    skip_bad_records: SkipBadRecords = False


class WordRules(Group):
    tokenizer: Annotated[
        str | None,
        Option(help="spaces (default), verbatim, words, chars, hf:NAME_OR_PATH or sp:FILE."),
    ] = None
    lowercase: Annotated[bool | None, Option("--lowercase", help="Put the text in lower case.")] = (
        None
    )
    stem: Annotated[
        str | None, Option(metavar="LANGUAGE", help="Reduce words to Snowball stems.")
    ] = None
    language: Language = None


class TextRules(WordRules):
    split_sentences: SplitSentences = None


class Training(Group):
    k: AddedCount = None
    discount: Discount = None
    lambdas: Annotated[
        Any,
        Option(
            metavar="0.2,0.3,0.5",
            callback=numbers(float),
            help="Interpolation weights, unigram first.",
        ),
    ] = None
    dev: Annotated[str | None, Option(metavar="FILE", help="Held-out text to tune on.")] = None
    cache: Annotated[
        bool, Option("--cache", help="Let an ensemble remember the document so far.")
    ] = False
    min_count: Annotated[int | None, Option(help="Words seen fewer times become <unk>.")] = None
    max_vocab: Annotated[
        int | None, Option(help="Keep only this many words, the most frequent.")
    ] = None
    vocab: Annotated[
        str | None,
        Option(metavar="FILE", help="The model's words: a list, lexicon or symbol table."),
    ] = None
    shared_vocab: Annotated[
        bool,
        Option("--shared-vocab", help="Keep the words of every source, so that models compare."),
    ] = False


class Limits(Group):
    memory: Annotated[
        str | None,
        Option(metavar="SIZE", help="Memory limit (default: 4GB, or half of what there is)."),
    ] = None
    threads: Annotated[int | None, Option(help="Tasks to run at once (default: one a core).")] = (
        None
    )


class Resources(Limits):
    temp_dir: Annotated[str | None, Option(metavar="DIR", help="Where scratch files go.")] = None


class Cluster(Resources):
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the tasks on this Dask cluster.")
    ] = None

    def connect(self, store: str) -> AbstractContextManager["ResourceOptions"]:
        from ngramdb.runtime.cluster import cluster

        resources = dict(self)
        return cluster(resources.pop("scheduler", None), store, **resources)


class FileRules(WordRules):
    tokenizer: Annotated[
        str | None, Option(help="For an ARPA or KenLM file: verbatim (default), or as in ingest.")
    ] = None
    lowercase: Annotated[
        bool | None, Option("--lowercase", help="For such a file: lower its words and the text.")
    ] = None


def open_model(source: str, name: str, rules: FileRules, **resources: Any) -> "ngramdb.Model":
    """A store's model, or a model file."""
    if source == "-" or (user_path(source).exists() and not user_path(source).is_dir()):
        if name != "default":
            raise OptionError(f"{source} is one model. Leave out --model, or name a store.")
        return ngramdb.load(source, **rules, **resources)
    with ngramdb.open(source, **resources) as store:
        if given := rules.keys():
            raise OptionError(f"A store's models have their own tokenizer. Leave out --{given[0]}.")
        return store.model(name)
