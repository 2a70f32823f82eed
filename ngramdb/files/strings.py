"""Python strings and lists of tokens as blocks of lines."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import pyarrow as pa

from ngramdb.files.documents import DocumentBlock
from ngramdb.files.source import BLOCK_BYTES
from ngramdb.text import buffers, token_lists
from ngramdb.text.batches import python_values
from ngramdb.text.tokenizers import Tokenizer

TEXTS, TOKENS = 0, 1


def string_blocks(
    texts: Any, tokenizer: Tokenizer, as_documents: bool = False
) -> Iterator[tuple[int, bytes]]:
    """Each block comes with its kind: TEXTS, or TOKENS for `Tokenizer.for_tokens`.

    With `as_documents` they are `DocumentBlock`s, and keep the order of the texts.
    """
    strings: list[bytes] = []
    lists: list[bytes] = []
    size = 0

    def blocks() -> Iterator[tuple[int, bytes]]:
        end = b"\n\n" if tokenizer.split_sentences else b"\n"
        for kind, batch in ((TEXTS, strings), (TOKENS, lists)):
            if batch and as_documents:
                rows = buffers.strings(b"".join(batch), [0, *accumulate(map(len, batch))])
                yield kind, DocumentBlock.of(rows, pa.Table.from_arrays([], []), end.decode())
            elif block := end.join([*batch, b""]):
                yield kind, block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            batch.clear()

    for number, text in enumerate(python_values(texts), 1):
        batch = strings
        if not isinstance(text, str):
            batch, text = lists, tokenizer.token_line(text, f"Text {number}")
        if as_documents and not batch:
            yield from blocks()
        try:
            batch.append(text.encode())
        except UnicodeEncodeError:
            raise token_lists.half_pair(f"Text {number}") from None
        if (size := size + len(text) + 1) >= BLOCK_BYTES:
            yield from blocks()
            size = 0
    yield from blocks()
