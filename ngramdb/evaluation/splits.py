"""Deals records into files by a seeded hash of their text, so that equal ones stay together."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from ngramdb.errors import InputError, OptionError, log
from ngramdb.files import writers
from ngramdb.files.corpus import Corpus
from ngramdb.files.inputs import display_name
from ngramdb.files.jsonl import Objects
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.files.outputs import check_output, open_output
from ngramdb.files.readers import Reader
from ngramdb.files.source import Originals, Records
from ngramdb.runtime.arguments import checked
from ngramdb.runtime.paths import AnyPath, Paths, user_path
from ngramdb.text import buffers, rules
from ngramdb.text.tokenizers import Tokenizer

PARTS = ("train", "dev", "test")
SAMPLE_RECORDS = 100_000
"""Folds are balanced on this many of the first records."""
NO_TEXT = -1
_ONE_BY_ONE = "Split each into its own folder: one `--seed` sends equal texts to the same side."


class _Placed(NamedTuple):
    reader: Reader
    records: Records
    places: np.ndarray
    """From 0 to 1, by the hash of each record's text; or `NO_TEXT`."""


@checked
def split(
    paths: Paths,
    output: AnyPath,
    *,
    dev: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    split_sentences: bool = False,
    language: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> pa.Table:
    """Write `train`, `dev` and `test` into a folder, in the input's format. A row for each file."""
    if not (dev >= 0 and test >= 0 and dev + test < 1):
        raise OptionError(
            "`--dev` and `--test` are shares of the text, such as 0.1: each 0 or more, and "
            f"together below 1. They are {dev:g} and {test:g}."
        )
    rules_of_text = Tokenizer.from_options(split_sentences=split_sentences, language=language)
    corpus = Corpus(paths, rules_of_text, ReadOptions(**reading))
    format = _common_format(corpus.readers, split_sentences)
    extension = "txt" if format == "text" else format
    files = [user_path(output) / f"{part}.{extension}" for part in PARTS]
    for file in files:
        check_output(file, [reader.path for reader in corpus.readers])
    try:
        files[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptionError(
            f"Cannot make the folder {output}: {error.strerror}. Give `--output` another."
        ) from None
    # JSON Lines are copied as they are written, and need no parsing into columns.
    placed = _place(corpus, seed, rules_of_text, keep_fields=format not in ("text", "jsonl"))
    sizes = _deal(placed, [1 - dev - test, 1 - test], files, format)
    for file, share, size in zip(files, (1, dev, test), sizes, strict=True):
        if share and not size:
            log.warning("%s got no records. Use more text, or another share or `--seed`.", file)
    return pa.table({"part": PARTS, "path": list(map(display_name, files)), "records": sizes})


def write_folds(corpus: Corpus, files: list[Path], seed: int, tokenizer: Tokenizer) -> None:
    """Give each file the text of about as many distinct records, and none of them nothing."""
    placed = _place(corpus, seed, tokenizer, keep_fields=False)
    head: list[_Placed] = []
    places = np.empty(0)
    while len(places) < SAMPLE_RECORDS and (batch := next(placed, None)):
        head.append(batch)
        places = np.union1d(places, batch.places[batch.places != NO_TEXT])
    if len(places) < len(files):
        raise InputError(
            f"The text has {len(places)} distinct record(s), too few for {len(files)} folds. "
            "Use more text, or lower `--folds`."
        )
    bounds = places[np.arange(1, len(files)) * len(places) // len(files)]
    _deal(
        chain(head, placed),
        bounds.tolist(),
        files,
        "text",
        "\n\n" if tokenizer.split_sentences else "\n",
    )


def _common_format(readers: list[Reader], split_sentences: bool) -> str:
    first = readers[0]
    if other := next((reader for reader in readers if reader.format != first.format), None):
        raise InputError(
            f"{display_name(first.path)} is {first.format} and {display_name(other.path)} is "
            f"{other.format}. {_ONE_BY_ONE}"
        )
    if split_sentences and first.format != "text":
        raise OptionError(
            f"The records of {first.format} stay whole in a split. "
            "Leave out `--split-sentences` here, and give it to `ingest`."
        )
    return first.format


def _place(corpus: Corpus, seed: int, tokenizer: Tokenizer, keep_fields: bool) -> Iterator[_Placed]:
    sizes = [0] * len(corpus.readers)
    for file, records in corpus.numbered_records("Splitting", keep_fields):
        reader = corpus.readers[file]
        if tokenizer.split_sentences and reader.format == "text":
            paragraphs = buffers.join_lines(records.texts, "\n\n").decode()
            sentences = rules.split_sentences(paragraphs, tokenizer.language)
            records = records._replace(texts=buffers.split_lines(sentences.encode()))
        places = _places(records.texts, int(seed) % 2**64, tokenizer.language)
        sizes[file] += int(np.count_nonzero(places != NO_TEXT))
        yield _Placed(reader, records, places)
    corpus.require_text(sizes)


def _places(texts: pa.LargeStringArray, seed: int, language: str | None) -> np.ndarray:
    """Letter case, spacing and markers do not count, as a tokenizer may make such texts equal."""
    block = buffers.join_lines(texts, "\n")
    if buffers.count_lines(block) > len(texts):  # a record of several lines has one place
        block = buffers.join_lines(pc.replace_substring_regex(texts, "[\r\n]", " "), "\n")
    folded, _ = Tokenizer(lowercase=True, language=language).normalize_block(block)
    letters = folded.replace(b"<s>", b"").replace(b"</s>", b"").translate(None, b" \t\0")
    keys = letters.split(b"\n")[:-1]
    return np.array([(xxh3_64_intdigest(k, seed) >> 11) / 2**53 if k else NO_TEXT for k in keys])


def _deal(
    placed: Iterator[_Placed],
    bounds: Sequence[float],
    files: list[Path],
    format: str,
    line_end: str = "\n",
) -> list[int]:
    """Blank lines are left out. A row without text has other fields, and goes to the first file."""
    first, sizes = next(placed), [0] * len(files)
    columns = first.records.fields.schema
    with ExitStack() as stack:
        outputs = [
            _open_part(stack, file, format, columns, line_end, first.reader.has_header)
            for file in files
        ]
        for reader, records, places in chain([first], placed):
            if format != "text" and records.fields.schema != columns:
                raise InputError(
                    f"{display_name(reader.path)} has other columns than "
                    f"{display_name(first.reader.path)}. {_ONE_BY_ONE}"
                )
            parts = np.searchsorted(bounds, places, side="right")
            for part, write in enumerate(outputs):
                chosen = (parts == part) & ((places != NO_TEXT) | (format != "text"))
                write(records, chosen)
                sizes[part] += int(np.count_nonzero(chosen))
    return sizes


def _open_part(
    stack: ExitStack, path: Path, format: str, columns: pa.Schema, line_end: str, header: bool
) -> Callable[[Records, np.ndarray], None]:
    """A function that writes the records that a mask chooses, as they were read."""
    file = stack.enter_context(open_output(path))
    if format == "parquet":
        write_rows = stack.enter_context(writers.parquet_writer(file, columns))
    elif format in ("csv", "tsv"):
        delimiter = "," if format == "csv" else "\t"
        write_rows = writers.csv_writer(file, columns.names, delimiter, guard=False, header=header)

    def write(records: Records, chosen: np.ndarray) -> None:
        if format == "text":
            file.write(buffers.join_lines(records.texts.filter(chosen), line_end))
        elif isinstance(records, Originals):
            file.write(buffers.content(records.written.filter(chosen)))
        elif isinstance(records, Objects):
            file.writelines(compress(io.BytesIO(records.block), chosen.tolist()))
        else:
            write_rows(records.fields.filter(chosen))

    return write
