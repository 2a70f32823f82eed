"""The forms that a count file's lines may have, and how a file's first lines tell which."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc

from ngramdb.errors import InputError, OptionError, log
from ngramdb.formats.count_files import rewrites
from ngramdb.formats.count_files.rewrites import COUNT, IGNORED, WORDS
from ngramdb.runtime.arrays import constant
from ngramdb.text import buffers

Years = int | str | Sequence[int] | None
"""A year, `1900-1999`, a pair or a range."""

SAMPLE_BYTES = 2**14
MOST_TITLE_LINES = 10
DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
_NUMBER = r'"?\d+(?:\.\d+)?(?:[eE]\+?\d+)?"?'
_ENDING = re.compile(
    rf"(?:(\t).*|( )\d{{1,3}}(?:,\d{{3}})+|[^ ]([,;|]) *{_NUMBER}[,;|]*|( ){_NUMBER}) *$"
)
"""Its group is the delimiter. In `the 1,000` that is the space, which makes the count an error."""
_COUNT_NAME = re.compile(r"(?:match.?)?counts?|freq(?:uency)?|occurrences")
_WORDS_NAME = re.compile(r"(?:n.?|uni|bi|tri)?grams?|(?:w|word|token).?\d|words?|token|term|phrase")
_TAG = r"_(?:NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|X|\.|ROOT)_?[ \t]"


@dataclass(frozen=True)
class Table:
    """Columns with a delimiter. The default is the form that the scanner reads as it is."""

    delimiter: str = "\t"
    quoted: bool = False
    roles: tuple[int, ...] = (WORDS, COUNT)
    header_lines: int = 0

    @property
    def shape(self) -> str:
        if self.roles != (WORDS, COUNT):
            return "a row with the header's columns"
        return f"an n-gram, a {DELIMITERS[self.delimiter]} and a count"

    @property
    def remedy(self) -> str:
        if self.quoted:
            return f"Quote an n-gram that has a {DELIMITERS[self.delimiter]} or a quote in it"
        return (
            f"Put spaces between the words, and one {DELIMITERS[self.delimiter]} before the count; "
            "for Google Books give `--layout books`"
        )

    def rewritten(self, block: bytes) -> bytes:
        text = np.frombuffer(block, np.uint8)
        if self.delimiter == " ":
            return bytes(rewrites.from_spaces(text))
        if not self.quoted and self.roles == (WORDS, COUNT):
            return block
        table = ord(self.delimiter), self.quoted, np.array(self.roles)
        return bytes(rewrites.from_table(text, buffers.count_lines(block), *table))


@dataclass(frozen=True)
class Books:
    """Google Books n-grams, summed over some years."""

    first_year: int = 0
    last_year: int = 9999

    header_lines: ClassVar[int] = 0
    shape: ClassVar[str] = "an n-gram and its years, as in Google Books version 2 or 3"
    remedy: ClassVar[str] = "For lines of an n-gram and a count, leave out `--layout books`"

    @classmethod
    def of(cls, years: Years) -> "Books":
        if years is None:
            return cls()
        given = years if isinstance(years, list | tuple) else [years]
        if isinstance(years, range) and years.step == 1:
            given = [years.start, years.stop - 1]
        match = re.fullmatch(r"(\d{1,4})(?: *[-\u2013] *(\d{1,4}))?", "-".join(map(str, given)))
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise OptionError(f"`--years` takes a year or a span like 1900-1999, not {years!r}.")
        return cls(int(match[1]), int(match[2] or match[1]))

    def rewritten(self, block: bytes) -> bytes:
        text = np.frombuffer(block, np.uint8)
        block = bytes(rewrites.from_books(text, self.first_year, self.last_year))
        if b"_" not in block:
            return block
        # Entries with part-of-speech tags count the same text again.
        lines = buffers.lines_with_ends(block)
        lines = pc.if_else(pc.match_substring_regex(lines, _TAG), constant("\n"), lines)
        for name, marker in (("START", "<s>"), ("END", "</s>")):
            if f"_{name}_".encode() in block:
                lines = pc.replace_substring_regex(
                    lines, rf"(^| )_{name}_([ \t])", rf"\1{marker}\2"
                )
        return bytes(buffers.content(lines))


Form = Table | Books


def table_of(block: bytes, name: str, is_csv: bool) -> Table:
    """One delimiter serves a whole file, so `the year 1999` among tabs is a bad line."""
    lines = block[:SAMPLE_BYTES].decode(errors="ignore").split("\n")
    votes = Counter(
        "".join(filter(None, ending.groups()))
        for line in lines
        if (ending := _ENDING.search(line.rstrip()[-200:]))
    )
    if is_csv and votes.keys() - {" "}:
        del votes[" "]
    likeliest = max(DELIMITERS, key=lambda delimiter: votes[delimiter])
    for delimiter in dict.fromkeys([likeliest, *DELIMITERS]):
        if table := _headed(lines, delimiter, likeliest, name):
            return table
    quotes_all = re.fullmatch(r'".*"\t"\d+"', lines[0])
    return Table(likeliest, quoted=likeliest not in "\t " or bool(quotes_all))


def _headed(lines: list[str], delimiter: str, likeliest: str, name: str) -> Table | None:
    """A header names the count's column, and comes before any line with a count."""
    for number, line in enumerate(lines[:MOST_TITLE_LINES], start=1):
        if re.search(rf"{re.escape(likeliest)} *{_NUMBER}\W*$", line):
            break
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        names = [cell.strip().lower() for cell in cells]
        counts = [at for at, cell in enumerate(names) if _COUNT_NAME.fullmatch(cell)]
        if len(counts) != 1 or len(names) < 2 or (delimiter == " " and counts != [1]):
            continue
        others = [at for at, cell in enumerate(names) if cell and at not in counts]
        words = [at for at in others if _WORDS_NAME.fullmatch(names[at])] or others
        is_numbered = all(names[at][-1].isdigit() for at in words)
        if (
            not words
            or (len(words) > 1 and not is_numbered)
            or (delimiter == " " and others != [0])
        ):
            if delimiter == " ":
                continue
            raise InputError(
                f"{name}, line {number}: it is not clear which column holds the n-gram. "
                "Name it ngram, or name a column for each word w1, w2 and so on."
            )
        roles = [
            COUNT if at in counts else WORDS if at in words else IGNORED for at in range(len(names))
        ]
        if any(line.strip() for line in lines[: number - 1]):
            log.warning("%s: the lines above the header on line %d were left out.", name, number)
        return Table(delimiter, delimiter not in "\t " or '"' in line, tuple(roles), number)
    return None
