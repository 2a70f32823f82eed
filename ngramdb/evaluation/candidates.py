"""Picks the likeliest of each item's candidates."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import InputError, OptionError, log
from ngramdb.files.inputs import expand
from ngramdb.files.jsonl import parse_objects
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Source
from ngramdb.models.scores import LOG10_PROB, TOKENS
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.paths import AnyPath
from ngramdb.runtime.progress import progress
from ngramdb.text.special import BOS, EOS, SPECIAL_WORDS

BATCH_ITEMS = 5000


class _Item(NamedTuple):
    id: Any
    candidates: list[str]
    answer: int | None


def rerank(model: TextModel, given: AnyPath, options: ReadOptions) -> pa.Table:
    path, *others = expand(given)
    if others:
        raise OptionError(f"{given} is {len(others) + 1} files. Name one JSON Lines file.")
    source = Source(path, options, model.tokenizer.splits_on_spaces)
    items = _items(source)
    ids: list[Any] = []
    tables = []
    with progress("Reranking", path.stat().st_size if path.is_file() else None) as report:
        while batch := list(islice(items, BATCH_ITEMS)):
            ids += (item.id for item in batch)
            tables.append(_ranked(model, batch))
            report(source.position)
    if not ids:
        raise InputError(f"{source.name} has no items. Write one JSON object on each line.")
    if source.skipped:
        log.warning("%s: skipped %d bad record(s).", source.name, source.skipped)
    return pa.concat_tables(tables).add_column(0, "id", _id_column(ids))


def _ranked(model: TextModel, items: list[_Item]) -> pa.Table:
    totals = model.totals([text for item in items for text in item.candidates])
    # An empty text scores 0, which would beat every sentence. It is a sentence that ends at once.
    empty = model.log10_prob(SPECIAL_WORDS[EOS], [SPECIAL_WORDS[BOS]])
    scores = np.where(totals[TOKENS], totals[LOG10_PROB], empty)
    bounds = np.cumsum([0, *(len(item.candidates) for item in items)])
    best = [int(own.argmax()) for own in np.split(scores, bounds[1:-1])]
    answers = pa.array([item.answer for item in items], pa.int64())
    return pa.table(
        {
            "best": best,
            "answer": answers,
            "correct": pc.equal(answers, pa.array(best)),
            "log10_probs": pa.ListArray.from_arrays(bounds, scores),
        }
    )


def _id_column(ids: list[Any]) -> pa.Array:
    if all(type(value) is int and abs(value) < 2**63 for value in ids):
        return pa.array(ids)
    texts = (value if isinstance(value, str) else json.dumps(value) for value in ids)
    return pa.array([text.encode(errors="backslashreplace") for text in texts], pa.string())


def _items(source: Source) -> Iterator[_Item]:
    field = (source.options.field or "candidates").casefold()
    objects = (found for block in source.line_blocks() for found in parse_objects(source, *block))
    for number, (place, _, written) in enumerate(objects, start=1):
        row = {key.strip().casefold(): _whole(value) for key, value in written.items()}
        candidates = row.get(field)
        answer: Any = row.get("answer")
        texts = candidates if isinstance(candidates, list) else []
        if not texts or not all(isinstance(text, str) for text in texts):
            source.reject(
                place,
                f"there is no list of texts in '{field}' (the fields: {', '.join(written)})",
                'Write {"candidates": ["one", "another"]}, name the list with `--field`',
            )
            continue
        if answer in texts:
            answer = texts.index(answer)
        elif answer in map(str, range(len(texts))):
            answer = int(answer)
        if answer is not None and (isinstance(answer, bool) or answer not in range(len(texts))):
            source.reject(
                place,
                f"the answer {json.dumps(answer)[:40]} is none of the {len(texts)} candidates",
                "Give the right one's index from 0, or its text",
            )
            continue
        content = " ".join(texts).encode(errors="surrogatepass")
        if source.accepts(source.decode(content, place), place):
            yield _Item(row.get("id", number), texts, answer)


def _whole(value: Any) -> Any:
    """Data frames write a column of integers that has gaps as 2.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
