"""CoNLL-U treebanks. A record is a sentence, whose text is its words' forms."""

from collections.abc import Iterator

import conllu
from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS

from ngramdb.files import fields
from ngramdb.files.source import DEFAULT_FIELD, Originals, Source

_COLUMNS = {DEFAULT_FIELD: "form"} | {name: name for name in ("form", "lemma", "upos", "xpos")}


def records(source: Source) -> Iterator[Originals]:
    column = _COLUMNS[fields.choose(source, [fields.Field((name,)) for name in _COLUMNS]).name]
    for sentences in _sentences(source):
        rows = [
            (*row, lines + b"\n")
            for number, lines in sentences
            if (row := _row(source, number, lines, column))
        ]
        yield Originals.of(rows, ["sent_id", DEFAULT_FIELD])


def _sentences(source: Source) -> Iterator[list[tuple[int, bytes]]]:
    """Those of each block, with the numbers of their first lines."""
    held: list[bytes] = []
    number = 0
    for first, block in source.line_blocks():
        sentences = []
        for number, line in enumerate(block.splitlines(keepends=True), first):
            if not line.isspace():
                held.append(line)
            elif held:
                sentences.append((number - len(held), b"".join(held)))
                held.clear()
        yield sentences
    if held:
        yield [(number + 1 - len(held), b"".join(held))]


def _row(source: Source, number: int, lines: bytes, column: str) -> tuple[str, str] | None:
    """A sentence's id and text, unless it is bad or has only comments."""
    if (text := source.decode(lines, f"the sentence at line {number}")) is None:
        return None
    text = text.lstrip("\ufeff")  # concatenated files leave one in the middle
    try:
        for at, line in enumerate(text.split("\n")[:-1], number):
            if line.count("\t") < len(DEFAULT_FIELDS) - 1 and not line.lstrip().startswith("#"):
                number = at
                raise ParseException("a word must have ten columns, with tabs between")
        wanted = DEFAULT_FIELDS[: DEFAULT_FIELDS.index(column) + 1]
        sentence = conllu.parse_token_and_metadata(text, wanted)
    except ParseException as error:
        source.reject(f"line {number}", f"not valid CoNLL-U ({error})", "Correct the sentence")
        return None
    # The ids of contractions and of elided words are ranges and decimals.
    words = [word[column] or "_" for word in sentence if isinstance(word["id"], int)]
    return (sentence.metadata.get("sent_id") or "", " ".join(words)) if words else None
