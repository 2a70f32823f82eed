"""Picks the best of each item's candidates, and judges the choice."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import InputError, OptionError, log
from ngramdb.evaluation.rerank.items import Item, item_batches
from ngramdb.evaluation.rerank.lists import Lists, Weights
from ngramdb.files.options import ReadOptions
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.arrays import table_of, to_arrow, with_nulls
from ngramdb.text import buffers

DEFAULT_WEIGHT = 0.5
ERRORS = {"first": "first_errors", "chosen": "errors", "best possible": "fewest_errors"}
"""The column of word errors for each way to pick a candidate."""


def rerank(
    model: TextModel,
    given: Any,
    weight: float | None,
    word_bonus: float | None,
    dev: Any,
    options: ReadOptions,
) -> pa.Table:
    _check(weight, word_bonus, dev)
    read = partial(item_batches, options=options)
    weights = Weights(float(DEFAULT_WEIGHT if weight is None else weight), float(word_bonus or 0))
    if dev is not None:
        from ngramdb.evaluation.rerank.fitting import fit

        lists, dev_has_scores = _dev_lists(model, read(dev))
        weights = fit(lists, weight, word_bonus)
    ids: list[Any] = []
    tables, scored = [], 0
    for items in read(given):
        ids += (item.id for item in items)
        scored += sum(item.scores is not None for item in items)
        tables.append(_ranked(items, Lists.measured(model, items), weights))
    if dev is not None and dev_has_scores != bool(scored):
        raise InputError(
            "Of the items and those of `--dev`, only one set has 'scores', so the fitted weights "
            "would not suit the other. Give both the scores of the same recogniser."
        )
    if scored and weight is None and dev is None:
        log.warning(
            "The model's weight beside the items' scores is the default, %g. "
            "Fit it with `--dev`, or set it with `--weight`.",
            DEFAULT_WEIGHT,
        )
    if scored < len(ids) and (scored or weight is not None):
        log.warning("%d item(s) have no 'scores', so those count as 0.", len(ids) - scored)
    table = pa.concat_tables(tables).add_column(0, "id", _id_column(ids))
    has_references = table["words"].null_count < len(table)
    if not has_references:
        table = table.drop_columns([*ERRORS.values(), "words"])
    is_rescored = scored or has_references or (weight, word_bonus) != (None, None)
    return table if is_rescored else table.drop_columns(["text", *Weights._fields])


def _check(weight: float | None, word_bonus: float | None, dev: Any) -> None:
    if weight is not None and not 0 <= weight < math.inf:
        raise OptionError(f"`--weight` must be 0 or more, such as 0.5; not {weight}.")
    if word_bonus is not None and not math.isfinite(word_bonus):
        raise OptionError(f"`--word-bonus` must be a finite number, not {word_bonus}.")
    if dev is not None and None not in (weight, word_bonus):
        raise OptionError("`--dev` has nothing to fit. Leave out `--weight` or `--word-bonus`.")


def _dev_lists(model: TextModel, batches: Iterator[list[Item]]) -> tuple[Lists, bool]:
    """Those with a reference, and whether they have scores."""
    parts, has_scores = [], False
    for batch in batches:
        if items := [item for item in batch if item.reference is not None]:
            parts.append(Lists.measured(model, items))
            has_scores |= any(item.scores for item in items)
    if not parts:
        raise InputError(
            "No item of `--dev` has a 'reference', so there are no word errors to count. "
            "Add each item's right words under that name."
        )
    return Lists.joined(parts), has_scores


def _ranked(items: Sequence[Item], lists: Lists, weights: Weights) -> pa.Table:
    chosen, starts = lists.chosen(weights), lists.bounds[:-1]
    best = chosen - starts
    answers = with_nulls(
        [item.answer or 0 for item in items], [item.answer is not None for item in items]
    )
    judged = partial(with_nulls, valid=np.array([item.reference is not None for item in items]))
    texts = [item.candidates[at] for item, at in zip(items, best.tolist(), strict=True)]
    columns = {
        "best": best,
        "answer": answers,
        "correct": pc.equal(answers, to_arrow(best)),
        "log10_probs": pa.ListArray.from_arrays(*map(to_arrow, (lists.bounds, lists.log10_probs))),
        "text": buffers.from_words(texts),
        "errors": judged(lists.errors[chosen]),
        "words": judged(lists.reference_words),
        "first_errors": judged(lists.errors[starts]),
        "fewest_errors": judged(np.minimum.reduceat(lists.errors, starts)),
    } | {name: np.full(len(items), value) for name, value in weights._asdict().items()}
    return table_of(**columns)


def _id_column(ids: list[Any]) -> pa.Array:
    if all(type(value) is int and abs(value) < 2**63 for value in ids):
        return to_arrow(ids)
    texts = (value if isinstance(value, str) else json.dumps(value, default=str) for value in ids)
    spelled = [text.encode(errors="backslashreplace").decode() for text in texts]
    return buffers.from_words(spelled).cast(pa.string())
