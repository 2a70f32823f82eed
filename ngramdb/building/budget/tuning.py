"""Tunes the discounts for the n-grams that a budget keeps."""

from functools import partial
from typing import Any

import numpy as np

from ngramdb.building.budget.estimates import Estimates
from ngramdb.building.budget.forest import Tier, find_rows
from ngramdb.building.budget.ranking import discount_of
from ngramdb.counts.cutoff import CUT_MASS
from ngramdb.files.corpus import Corpus
from ngramdb.models.words import Stream, Words
from ngramdb.runtime.kernels import kernel
from ngramdb.runtime.workspace import Workspace
from ngramdb.smoothing.dev_counts import COUNT, CUT, FIELDS, ONCE, TOTAL, DevCounts
from ngramdb.smoothing.discount_search import COUNT_CLASSES, best_discounts
from ngramdb.text.tokenizers import Tokenizer

TOKEN_BYTES = 250
"""Peak memory for each token of a task, apart from its result."""
TASK_TOKENS = 2**18
LISTED, UNLISTED = range(2)
ENOUGH_TOKENS = 2000
"""Fewer would overfit, and so move the discounts only part of the way."""


def read_dev(
    corpus: Corpus, tokenizer: Tokenizer, words: Words, ids: np.ndarray, workspace: Workspace
) -> list[Stream]:
    """Some sentences at a time. `ids` has the forest's id for each of the model's words."""
    streams = []
    for _, block in corpus.blocks("Reading"):
        stream = words.encode_one(tokenizer.normalize_block(block)[0])
        firsts = np.flatnonzero(stream.history < 0)
        cuts = firsts[np.unique(firsts // TASK_TOKENS, return_index=True)[1][1:]]
        for own, history in zip(*(np.split(part, cuts) for part in stream[:2]), strict=True):
            saved = workspace.zeros(len(own), np.uint32), workspace.zeros(len(own), np.int8)
            saved[0][:], saved[1][:] = ids.take(own), history
            streams.append(Stream(*saved, stream.bounds[:0]))
    return streams


def tune(
    estimates: Estimates, dev: list[Stream], start: list[list[float]], workspace: Workspace
) -> list[list[float]]:
    """The estimates must be those of the `start` discounts."""
    order, resources = len(start), workspace.resources
    sizes = [int(np.count_nonzero(stream.history >= 0)) for stream in dev]
    parts = [workspace.zeros((size, order, FIELDS), np.float32) for size in sizes]
    look_up, tasks = partial(_look_up, estimates, start), list(zip(dev, parts, strict=True))
    list(resources.map(look_up, tasks, "Tuning", lambda task: TOKEN_BYTES * len(task[1])))
    best = best_discounts(DevCounts(order, estimates.vocabulary_size, parts, resources), start)
    share = min(sum(sizes) / ENOUGH_TOKENS, 1)
    return (share * np.array(best) + (1 - share) * np.array(start)).tolist()


def _look_up(
    estimates: Estimates, discounts: list[list[float]], task: tuple[Stream, np.ndarray]
) -> None:
    (ids, history, _), part = task
    rows, runs, scored = ids.astype(np.int64), np.zeros(len(ids), np.int64), history >= 0
    for depth, tier in enumerate(estimates.forest):
        if depth:
            runs, rows = find_rows(tier, rows, ids, history, depth)
        if not len(tier.words):
            break
        counts, kept = estimates.counts[depth], estimates.kept[depth]
        distinct, at = np.unique(runs[scored], return_inverse=True)
        given = estimates.backoffs[depth], np.array(discounts[depth])
        rows[~kept.take(rows)] = -1
        found = rows[scored]
        fields = _describe(tier, counts, kept, *given, distinct)
        part[:, depth] = fields[at, np.where(found < 0, UNLISTED, LISTED)]
        part[:, depth, COUNT] = np.where(found < 0, 0, counts.take(found))


@kernel
def _describe(tier: Tier, counts: Any, kept: Any, backoffs: Any, discounts: Any, runs: Any) -> Any:
    """The fields of each context, for a word that the model lists after it and for any other.

    The other also gets what the dropped followers had, magnified because the kept ones get none of
    it. That magnification is taken as fixed, which leaves the weight linear in the discounts.
    """
    fields, dropped = (
        np.zeros((len(runs), 2, FIELDS), np.float64),
        np.zeros(COUNT_CLASSES, np.float64),
    )
    for at, run in enumerate(runs):
        if run < 0:
            continue
        listed, is_live = fields[at, LISTED], False
        total = freed = lost = lost_count = 0.0
        dropped[:] = 0
        for i in range(tier.starts[run], tier.starts[run + 1]):
            total += counts[i]
            if tier.words[i] == CUT_MASS:
                listed[CUT] = counts[i]
            elif counts[i]:
                kind = min(counts[i], COUNT_CLASSES) - 1
                discount = discount_of(discounts, counts[i])
                listed[ONCE + kind], freed = listed[ONCE + kind] + 1, freed + discount
                if not kept[i]:
                    dropped[kind] += 1
                    lost, lost_count = lost + counts[i] - discount, lost_count + counts[i]
                is_live |= kept[i]
        listed[TOTAL] = total * is_live
        scale = max((backoffs[run] * total - freed - listed[CUT]) / lost, 1.0) if lost else 1.0
        for field in range(FIELDS):  # to assign an array takes two seconds to compile
            fields[at, UNLISTED, field] = listed[field]
        for kind in range(COUNT_CLASSES):
            fields[at, UNLISTED, ONCE + kind] -= scale * dropped[kind]
        fields[at, UNLISTED, CUT] += scale * lost_count
    return fields
