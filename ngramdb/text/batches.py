"""Many texts from Python, of which any may be a list of tokens."""

from collections.abc import Iterable, Sized
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import ArgumentError
from ngramdb.text import buffers, token_lists
from ngramdb.text.tokenizers import Tokenizer

_ROWS = 4096


def as_strings(texts: Any, tokenizer: Tokenizer) -> tuple[pa.LargeStringArray, Tokenizer]:
    """The texts as strings, and the tokenizer that those still need."""
    texts = texts if isinstance(token_lists.several(texts), Sized) else list(texts)
    with suppress(ArgumentError):
        return buffers.as_texts(texts), tokenizer
    strings, lines = [], []
    for number, text in enumerate(python_values(texts), 1):
        is_string = text is None or isinstance(text, str)
        strings.append(text if is_string else None)
        lines.append(None if is_string else tokenizer.token_line(text, f"Text {number}"))
    lists = pa.array(lines, pa.large_string())
    both = tokenizer.for_tokens.normalize_array(lists), tokenizer.normalize_array(strings)
    return pc.if_else(lists.is_valid(), *both), Tokenizer("verbatim")


def python_values(texts: Any) -> Iterable[Any]:
    """The nulls of an Arrow column are empty texts."""
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        return token_lists.several(texts)
    parts = (texts[start : start + _ROWS] for start in range(0, len(texts), _ROWS))
    return ("" if text is None else text for part in parts for text in part.to_pylist())
