"""One text in each of the formats that `ingest` takes."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

Writer = Callable[[Path, Path], None]
PAGE_LINES = 40


def _groups(text: Path, size: int) -> Iterator[list[str]]:
    with text.open(encoding="utf-8") as file:
        while lines := [line[:-1] for line in islice(file, size)]:
            yield lines


def _writer(
    record: Callable[[int, list[str]], str], size: int = 1, around: tuple[str, str, str] = ("",) * 3
) -> Writer:
    """`record` gets a number and `size` lines. `around` goes before, between and after them."""

    def write(text: Path, target: Path) -> None:
        with target.open("w", encoding="utf-8", newline="") as file:
            for number, lines in enumerate(_groups(text, size)):
                file.write(around[number > 0] + record(number, lines))
            file.write(around[2])

    return write


def _chat(number: int, lines: list[str]) -> str:
    messages = [{"role": "user", "content": line} for line in lines]
    return json.dumps({"id": f"c{number}", "messages": messages}) + "\n"


def _tokens(number: int, lines: list[str]) -> str:
    return json.dumps({"id": f"s{number}", "tokens": lines[0].split(" ")}) + "\n"


def _item(number: int, lines: list[str]) -> str:
    return json.dumps({"id": number, "text": lines[0]}, indent=2)


def _page(number: int, lines: list[str]) -> str:
    text = "\n".join(lines)
    return (
        f"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: http://example.com/{number}\r\n"
        f"Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n\r\n"
    )


def _sentence(number: int, lines: list[str]) -> str:
    words = (f"{at}\t{word}" + "\t_" * 8 for at, word in enumerate(lines[0].split(), 1))
    return "\n".join([f"# sent_id = {number}", *words, "\n"])


def _parquet_tokens(text: Path, target: Path) -> None:
    schema = pa.schema({"tokens": pa.list_(pa.string())})
    with pq.ParquetWriter(target, schema) as file:
        for lines in _groups(text, 100_000):
            file.write(pa.table([[line.split(" ") for line in lines]], schema=schema))


FORMATS: dict[str, tuple[Writer, list[str]]] = {
    "chat.jsonl": (_writer(_chat, 4), ["--field", "messages.content"]),
    "tokens.jsonl": (_writer(_tokens), ["--field", "tokens"]),
    "tokens.parquet": (_parquet_tokens, []),
    "array.json": (_writer(_item, around=("[\n", ",\n", "\n]\n")), []),
    "rows.tsv": (_writer(lambda n, lines: f"{n}\t{lines[0]}\n"), ["--no-header", "--field", "2"]),
    "text": (_writer(lambda n, lines: f"u{n} {lines[0]}\n"), ["--format", "kaldi"]),
    "pages.wet": (_writer(_page, PAGE_LINES), []),
    "treebank.conllu": (_writer(_sentence), []),
}
