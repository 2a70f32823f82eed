"""CoNLL-U treebanks. A record is a sentence, whose text is its words' forms.

With the `conllu` package, an ingest took 2.3 times as long.
"""

import re
from collections.abc import Iterator

from ngramdb.files import fields, plain
from ngramdb.files.source import DEFAULT_FIELD, Originals, Source

_COLUMNS = {DEFAULT_FIELD: 1, "form": 1, "lemma": 2, "upos": 3, "xpos": 4}
_BLANK_LINES = re.compile(rb"(\n(?:[^\S\n]*+\n)++)")
# Each of these begins with the end of the line before, which is quick to search for.
_ID = re.compile(r"\n *# *sent_id *=(.*)")
_BAD_LINE = re.compile(r"\n(?![ \t]*#|\d+(?:[-.]\d+)?(?:\t[^\t\n]*+){9})")


def records(source: Source) -> Iterator[Originals]:
    column = _COLUMNS[fields.choose(source, [fields.Field((name,)) for name in _COLUMNS]).name]
    # The ids of contractions and of elided words are ranges and decimals.
    word = re.compile(r"\n\d++" + r"\t[^\t]*+" * (column - 1) + r"\t([^\t]*+)")
    for first, block in plain.whole_paragraphs(source, source.line_blocks()):
        rows = []
        for number, lines in _sentences(first, block):
            if (text := _checked(source, number, lines)) and (words := word.findall(text)):
                name = "".join(_ID.findall(text)[-1:]).strip()
                rows.append((name, " ".join([w or "_" for w in words]), lines + b"\n\n"))
        yield Originals.of(rows, ["sent_id", DEFAULT_FIELD])


def _sentences(first: int, block: bytes) -> Iterator[tuple[int, bytes]]:
    """Each without its last line end, and with the number of its first line."""
    number = first - 1
    for part in _BLANK_LINES.split(b"\n" + block + b"\n"):
        if lines := part.removeprefix(b"\n") if part.strip() else b"":
            yield number + len(part) - len(lines), lines
        number += part.count(b"\n")


def _checked(source: Source, number: int, lines: bytes) -> str | None:
    """The text with a line end before it, unless it was rejected."""
    if (text := source.decode(lines, f"the sentence at line {number}")) is None:
        return None
    text = "\n" + text.lstrip("\ufeff")  # concatenated files leave one in the middle
    if bad := _BAD_LINE.search(text):
        number += text.count("\n", 0, bad.start())
        cause = "not valid CoNLL-U (a word must have a number and ten columns, with tabs between)"
        source.reject(f"line {number}", cause, "Correct the sentence")
    return None if bad else text
