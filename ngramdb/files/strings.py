"""Python strings as blocks of lines, under the rules that hold for files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from ngramdb.errors import InputError, OptionError
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import BLOCK_BYTES, Source
from ngramdb.text.tokenizers import Tokenizer


def string_blocks(texts: Iterable[str], tokenizer: Tokenizer) -> Iterator[bytes]:
    if isinstance(texts, str | bytes):
        raise OptionError("Expected several texts, but got one. Put it in a list.")
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = (text.as_py() or "" for text in texts)
    source = Source(Path("The texts"), ReadOptions(), tokenizer.splits_on_spaces)
    end = "\n\n" if tokenizer.split_sentences else "\n"
    for first, batch in _batches(texts):
        block = end.join([*batch, ""]).encode(errors="surrogatepass")
        if not source.is_sound(block):
            for number, text in enumerate(batch, start=first):
                place = f"number {number}"
                source.accepts(source.decode(text.encode(errors="surrogatepass"), place), place)
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _batches(texts: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """About a block of texts at a time, with the number of the first."""
    batch: list[str] = []
    first, size = 1, 0
    for text in texts:
        if not isinstance(text, str):
            kind = type(text).__name__
            raise InputError(f"Text {first + len(batch)} is {kind}, not str. Pass only strings.")
        batch.append(text)
        size += len(text) + 1
        if size >= BLOCK_BYTES:
            yield first, batch
            batch, first, size = [], first + len(batch), 0
    yield first, batch
