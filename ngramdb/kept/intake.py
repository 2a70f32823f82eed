"""What tokenizing a block of documents leaves for the writer: their lengths and their fields."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.files.documents import DocumentBlock
from ngramdb.kept.fields import as_columns
from ngramdb.runtime.arrays import to_arrow
from ngramdb.runtime.kernels import kernel, pointer
from ngramdb.text import buffers, words
from ngramdb.text.sentences import BOUNDARY_KEYS
from ngramdb.text.tokenizers import Tokenizer

RENAMED = b"renamed"


class Block(NamedTuple):
    """Text that has been tokenized."""

    words: int
    sentences: int
    ids: Callable[[], np.ndarray]
    """Each sentence's words and `</s>`. It must pickle."""
    note: Path
    """What `normalized` wrote, unless this is part of a plain file."""


def normalized(tokenizer: Tokenizer, block: bytes, note: Path) -> tuple[bytes, bool]:
    """`Tokenizer.normalize_block`. For documents it writes a `note` too, with a row for each."""
    if not isinstance(block, DocumentBlock):
        return tokenizer.normalize_block(block)
    texts, nfc_changed = tokenizer.normalize_rows(buffers.strings(block, block.bounds))
    fields, lengths = as_columns(block.fields), _lengths(*buffers.unpack(texts))
    names = zip(block.fields.column_names, fields.column_names, strict=True)
    renamed = json.dumps({old: new for old, new in names if old.strip() not in ("", new)})
    own = [("words", pa.int64()), ("sentences", pa.int64())]
    schema = pa.schema([*own, *fields.schema], {RENAMED: renamed})
    with pa.ipc.new_stream(str(note), schema) as file:
        file.write(pa.Table.from_arrays([*map(to_arrow, lengths), *fields.columns], schema=schema))
    return buffers.join_lines(texts, "\n"), nfc_changed


@kernel
def _lengths(letters: Any, offsets: Any) -> Any:
    """The words and the sentences of each text in verbatim form."""
    text = pointer(letters.ctypes.data, np.uint8)
    lengths = np.zeros((2, len(offsets) - 1), np.int64)
    for row in range(len(offsets) - 1):
        at, limit, is_open = offsets[row], offsets[row + 1], False
        while at < limit:
            end, key = words.scan_word(text, at, limit)
            if end - at <= words.KEY_BYTES and key in BOUNDARY_KEYS:
                is_open = False
            elif end > at:
                lengths[0, row] += 1
                lengths[1, row] += not is_open
                is_open = True
            is_open = is_open and end < limit and not words.is_line_end(text[end])
            at = end + 1
    return lengths
