"""Reads the words of a list, a pronouncing lexicon or a symbol table."""

import re
from itertools import groupby

from ngramdb.errors import InputError
from ngramdb.files.inputs import MODEL_FORMATS, extension_of, one_file
from ngramdb.files.options import ReadOptions
from ngramdb.files.readers import Reader
from ngramdb.runtime.paths import AnyPath, is_remote, user_path
from ngramdb.text import rules
from ngramdb.text.tokenizers import Tokenizer

EPSILON, COMMENT = "<eps>", ";;;"
DISAMBIGUATION = re.compile(r"#\d+")
VARIANT = re.compile(r"(?<=.)\(\d+\)$")
"""As in CMUdict's `read(2)`."""
ARPA_HEADER = re.compile(rb"^\\data\\\s+ngram\s", re.MULTILINE)


def read_word_list(name: AnyPath, tokenizer: Tokenizer, given: ReadOptions) -> list[str]:
    """The first column, without the symbols that only a decoder's graph has."""
    options = ReadOptions(
        format="text", encoding=given.encoding, skip_bad_records=given.skip_bad_records
    )
    path = one_file(name) if is_remote(name) else user_path(name)
    if extension_of(path) in MODEL_FORMATS:
        raise _model_error(path)
    blocks = Reader(path, options).blocks()
    if ARPA_HEADER.search(first := next(blocks, b"")):
        raise _model_error(path)
    text = b"".join([first, *blocks]).decode()
    rows = [
        rules.tokens(line if tokenizer.name == "verbatim" else rules.tidy(line)[0])
        for line in text.split("\n")
    ]
    entries = {n: row for n, row in enumerate(rows, start=1) if len(row) > 1 and row[0] != COMMENT}
    if entries:
        _check_entries(path, entries)
    words = [
        VARIANT.sub("", row[0]) if len(row) > 1 else row[0]
        for number, row in enumerate(rows, start=1)
        if len(row) == 1 or number in entries
    ]
    if EPSILON in words:
        words = [word for word in words if word != EPSILON and not DISAMBIGUATION.fullmatch(word)]
    if not words:
        raise InputError(f"{path} is empty. List one word on each line.")
    return words


def _model_error(path: AnyPath) -> InputError:
    return InputError(
        f"{path} is a model, not a list of words. "
        "Write its words to a file with `ngramdb export` and `--words`, and name that."
    )


def _check_entries(path: AnyPath, entries: dict[int, list[str]]) -> None:
    """Of other files with several columns, the first would make a list that looks right."""
    number, row = next(iter(entries.items()))
    place = f"{path}, line {number}: {' '.join(row)[:60]!r}"
    firsts = [word for word, _ in groupby(row[0] for row in entries.values())]
    if all(map(str.isdecimal, firsts)):
        raise InputError(f"{place} begins with a number. Put the word first, or alone.")
    # A lexicon keeps the entries of a word together, while sentences keep beginning alike.
    if len(firsts) == 1 or len(set(firsts)) < len(firsts) / 2:
        raise InputError(
            f"{place} is more than one word, and the file is not a lexicon. "
            "Put each word on a line of its own."
        )
