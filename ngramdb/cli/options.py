"""Arguments and options that several commands share."""

from collections.abc import Callable
from typing import Annotated, TypeVar

import typer
from typer import Argument, Option

from ngramdb.errors import OptionError
from ngramdb.files.options import ReadKeywords

Number = TypeVar("Number", int, float)


def _one_format(context: typer.Context, asked: bool) -> bool:
    """Checked while parsing, so that no write is done whose summary is then refused."""
    if asked and (context.params.get("json") or context.params.get("csv")):
        raise OptionError("Give --json or --csv, not both.")
    return asked


StorePath = Annotated[str, Argument(metavar="STORE", help="The store's folder.")]
Files = Annotated[
    list[str], Argument(metavar="FILE...", help="Files, folders or globs; - is standard input.")
]
Json = Annotated[bool, Option("--json", callback=_one_format, help="Print one JSON object a line.")]
Csv = Annotated[bool, Option("--csv", callback=_one_format, help="Print CSV for a spreadsheet.")]
ModelName = Annotated[str, Option("--model", metavar="NAME", help="The model.")]
Sources = Annotated[
    list[str] | None, Option("--source", metavar="NAME", help="Use only this source. Repeatable.")
]
Limit = Annotated[int, Option(help="The most rows to show.")]
Word = Annotated[
    str, Argument(metavar="WORD", help="One word, or </s>. Put -- before one that begins with -.")
]
Context = Annotated[
    str, Option(help="The words before it. Begin with <s> for the start of a sentence.")
]
Bos = Annotated[bool, Option(help="Begin each sentence with <s>.")]
Eos = Annotated[bool, Option(help="Score </s> at the end of each sentence.")]

Field = Annotated[str | None, Option(help="The field that holds the text, in rows with several.")]
Encoding = Annotated[str, Option(help="The files' encoding, such as cp1252.")]
Format = Annotated[
    str | None, Option(help="text, jsonl, parquet, csv or tsv, where the extension does not say.")
]
SkipBadRecords = Annotated[
    bool, Option("--skip-bad-records", help="Skip and count records that cannot be read.")
]
AllowDuplicates = Annotated[
    bool, Option("--allow-duplicates", help="Count a file that the source already holds.")
]
Source = Annotated[str, Option("--source", metavar="NAME", help="The source to add to.")]

Order = Annotated[int | None, Option(help="The highest order of a new store, 1 to 16 (default 5).")]
TokenizerName = Annotated[
    str | None,
    Option("--tokenizer", help="spaces (default), verbatim, words, chars or hf:NAME_OR_PATH."),
]
Lowercase = Annotated[bool | None, Option("--lowercase", help="Put the text in lower case.")]
Stem = Annotated[str | None, Option(metavar="LANGUAGE", help="Reduce words to Snowball stems.")]
SplitSentences = Annotated[
    bool | None, Option("--split-sentences", help="Join wrapped lines, and split into sentences.")
]

ModelOrder = Annotated[int | None, Option(help="The model's order (default: the store's).")]
Smoothing = Annotated[
    str,
    Option(
        help="mle, laplace, add-k, interpolation, witten-bell, absolute, kneser-ney, "
        "modified-kneser-ney, katz or stupid-backoff."
    ),
]
K = Annotated[float | None, Option("--k", help="What add-k adds to each count (default 1).")]
Discount = Annotated[
    float | None, Option(help="What absolute and kneser-ney subtract (default 0.75).")
]
Lambdas = Annotated[
    str | None, Option(metavar="0.2,0.3,0.5", help="Interpolation weights, unigram first.")
]
Dev = Annotated[str | None, Option(metavar="FILE", help="Held-out text to tune on.")]
MinCount = Annotated[int | None, Option(help="Words seen fewer times become <unk>.")]
MaxVocab = Annotated[int | None, Option(help="Keep only this many words, the most frequent.")]
Vocab = Annotated[str | None, Option(metavar="FILE", help="Keep only these words, one a line.")]
Prune = Annotated[
    str | None, Option(metavar="0,0,1", help="For each order, drop n-grams up to this count.")
]

Memory = Annotated[
    str | None, Option(metavar="SIZE", help="Memory limit (default: 4GB, or half the machine's).")
]
Threads = Annotated[int | None, Option(help="Tasks to run at once (default: one a core).")]
TempDir = Annotated[str | None, Option(metavar="DIR", help="Where scratch files go.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the tasks on this Dask cluster.")
]


def reading(
    field: str | None, encoding: str, format: str | None, skip_bad_records: bool
) -> ReadKeywords:
    return {
        "field": field,
        "encoding": encoding,
        "format": format,
        "skip_bad_records": skip_bad_records,
    }


def numbers(option: str, text: str | None, kind: Callable[[str], Number]) -> list[Number] | None:
    """A list given as one argument, with commas or spaces."""
    if text is None:
        return None
    try:
        return [kind(part) for part in text.replace(",", " ").split()]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise OptionError(f"{option} takes {wanted} with commas between, not {text!r}.") from None
