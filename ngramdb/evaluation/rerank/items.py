"""Items with candidates, read from a file or from Python's rows, and checked."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ngramdb.errors import ArgumentError, InputError
from ngramdb.files.frames import as_table, is_table
from ngramdb.files.inputs import one_file, size_of
from ngramdb.files.jsonl import numbered_blocks, parse_objects
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Source, report_skipped
from ngramdb.runtime.progress import progress
from ngramdb.text import token_lists

BATCH_ITEMS = 2000
LARGEST_SCORE = 1e300
Rows = Iterator[tuple[str, Any]]
"""Each with its place, for messages."""


class Item(NamedTuple):
    id: Any
    candidates: list[str]
    answer: int | None
    scores: list[float] | None
    reference: str | None
    token_lists: list[Any] | None
    """The candidates as they were given, if any is a list of tokens."""


class _BadItem(Exception):
    """Its arguments are the cause and the remedy."""


def item_batches(given: Any, options: ReadOptions) -> Iterator[list[Item]]:
    if isinstance(given, str | PathLike):
        source = Source(one_file(given), options)
        rows = _file_rows(source)
        size = size_of(source.path)
    else:
        source, size = Source(Path("The list"), options), None
        rows = _python_rows(given)
    items, is_empty = _items(source, rows), True
    with progress("Reranking", size) as report:
        while batch := list(islice(items, BATCH_ITEMS)):
            is_empty = False
            yield batch
            report(source.position)
    if is_empty:
        raise InputError(f"{source.name} has no items. Write one JSON object on each line.")
    report_skipped(source.name, source.skipped)


def _file_rows(source: Source) -> Rows:
    for block in numbered_blocks(source):
        yield from ((place, row) for place, _, row in parse_objects(source, *block))


def _python_rows(rows: Iterable[Any]) -> Rows:
    if is_table(rows):
        batches = as_table(rows).to_batches(BATCH_ITEMS)
        rows = (row for batch in batches for row in batch.to_pylist())
    return ((f"item {number}", row) for number, row in enumerate(rows, start=1))


def _items(source: Source, rows: Rows) -> Iterator[Item]:
    field = str(source.options.field or "candidates").casefold()
    for number, (place, row) in enumerate(rows, start=1):
        try:
            item = _item(row if isinstance(row, Mapping) else {field: row}, field, number)
        except _BadItem as bad:
            source.reject(place, *bad.args)
            continue
        content = " ".join([*item.candidates, item.reference or ""]).encode(errors="surrogatepass")
        if source.decode(content, place) is not None:
            yield item


def _item(written: Mapping[str, Any], field: str, number: int) -> Item:
    row = {str(key).strip().casefold(): _plain(value) for key, value in written.items()}
    given: Any = row.get(field)
    reference = _joined(row.get("reference"))
    texts = list(map(_joined, given)) if isinstance(given, list) else None
    if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
        raise _BadItem(
            f"there is no list of texts in '{field}' (the fields: {', '.join(map(str, written))})",
            'Write {"candidates": ["one", "another"]}, name the list with `--field`',
        )
    if not isinstance(reference, str | None):
        raise _BadItem(f"the reference {_shown(reference)} is not text", "Give the right words")
    answer = _answer(_joined(row.get("answer")), texts)
    scores = _scores(row.get("scores"), len(texts))
    has_lists = not all(isinstance(text, str) for text in given)
    return Item(
        row.get("id", number), texts, answer, scores, reference, given if has_lists else None
    )


def _joined(text: Any) -> Any:
    """A list of tokens as a text. Anything else stays as it is."""
    if isinstance(text, str) or not isinstance(tokens := _plain(text), list):
        return text
    try:
        return token_lists.as_line(tokens, "A candidate or reference")
    except ArgumentError:
        raise _BadItem(
            f"{_shown(tokens)} is neither a text nor a list of single tokens", "Give one of those"
        ) from None


def _answer(answer: Any, texts: list[str]) -> int | None:
    if answer is None:
        return None
    if answer in texts:
        return texts.index(answer)
    if str(answer) in map(str, range(len(texts))):
        return int(answer)
    raise _BadItem(
        f"the answer {_shown(answer)} is none of the {len(texts)} candidates",
        "Give the right one's index from 0, or its text",
    )


def _scores(scores: Any, count: int) -> list[float] | None:
    remedy = "Give each candidate a finite number, higher for a better one"
    if scores is None:
        return None
    if not isinstance(scores, list) or len(scores) != count:
        raise _BadItem(f"the scores {_shown(scores)} are not a list of {count}", remedy)
    for score in scores:
        number = score.item() if isinstance(score, np.generic) else score
        if not (type(number) in (float, int) and abs(number) <= LARGEST_SCORE):
            raise _BadItem(f"the score {_shown(score)} is not a finite number", remedy)
    return scores


def _plain(value: Any) -> Any:
    """As JSON would give it. Data frames write integers among gaps as 2.0, and a gap as NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return int(value) if value.is_integer() else None if value != value else value
    return list(value) if isinstance(value, tuple) else value


def _shown(value: Any) -> str:
    return json.dumps(value, default=str)[:40]
