"""Kaldi's `text` files, whose lines each begin with an utterance id."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.files import fields, plain
from ngramdb.files.source import DEFAULT_FIELD, Originals, Source
from ngramdb.runtime.arrays import constant, to_arrow
from ngramdb.text import buffers
from ngramdb.text.rules import RARE_SPACES

_ODD_START = rf"^[\s{RARE_SPACES}]*([^\s{RARE_SPACES}]+)[{RARE_SPACES}]"


def records(source: Source) -> Iterator[Originals]:
    fields.choose(source, [fields.Field((DEFAULT_FIELD,))])
    for block in plain.blocks(source, paragraphs=False):
        lines = buffers.lines_with_ends(block)
        spaced = lines
        if not block.isascii():  # any space ends the id, but later ones are for the tokenizer
            spaced = pc.replace_substring_regex(lines, _ODD_START, r"\1 ")
        trimmed = pc.ascii_ltrim_whitespace(spaced)
        filled = to_arrow(np.diff(buffers.unpack(trimmed)[1]) > 0)
        # The line's end is white space too, so an id without words also has a second part.
        parts = pc.ascii_split_whitespace(trimmed.filter(filled), max_splits=1)
        ids, texts = (pc.list_element(parts, constant(part)) for part in (0, 1))
        texts = pc.ascii_rtrim(texts, " \t\n")
        batch = Originals(texts, pa.Table.from_arrays([ids, texts], ["id", DEFAULT_FIELD]))
        batch.written = lines.filter(filled)
        yield batch
