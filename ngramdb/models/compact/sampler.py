"""Samples words from a compact model, without working out a whole distribution.

A word's probability is a sum of terms: its value in each of the context's runs, times the weight of
backing off to that run. A term is drawn, and is rejected if a longer context lists the word with a
value that is not added to the rest.
"""

from typing import Any

import numpy as np

from ngramdb.models.compact import layout
from ngramdb.models.compact.descent import follow, get_fields, log_backoff, put_fields
from ngramdb.models.compact.layout import NO_NODE
from ngramdb.models.compact.rows import RUN_CELLS, follower
from ngramdb.models.interface import LN_10
from ngramdb.models.sampler import uniform
from ngramdb.runtime.kernels import Address, inline, kernel, pointer, stack
from ngramdb.storage.records import MAX_ORDER
from ngramdb.text.special import BOS, EOS, WordId

ATTEMPTS = 200
NO_WORD = -1


@kernel
def _spend(level: Address, run: layout.Run, mass: float) -> tuple[int, float]:
    """Add up a run's values until the total passes `mass`. Returns that place, and the total."""
    total = 0.0
    for place in range(run[1]):
        total += layout.value_at(level, run, place)[0]
        if total > mass:
            return place, total
    return run[1] - 1, total


@inline
def _is_overridden(model: Address, runs: Any, depths: range, key: int) -> bool:
    for depth in depths:
        level, run = layout.level_of(model, depth), get_fields(runs, depth)
        key = layout.place_among(layout.keys_near(level, run, key))
        if key == NO_NODE or not layout.value_at(level, run, key)[1]:
            return key != NO_NODE
    return False


@inline
def _draw_word(
    model: Address, context: Any, length: int, sums: Any, first: WordId, seed: Any
) -> Any:
    nodes, runs = stack(MAX_ORDER, np.int64), stack(RUN_CELLS, np.int64)
    weights, masses = stack(MAX_ORDER, np.float64), stack(MAX_ORDER, np.float64)
    if length:
        follow(model, context, length, nodes)
    weight, total, top = 1.0, 0.0, 0
    for depth in range(length, 0, -1):
        level, node = layout.level_of(model, depth), nodes[depth - 1]
        run = layout.run_of(level, node) if node != NO_NODE else (0, 0, 0, 0, 0)
        put_fields(runs, depth, run)
        weights[depth], masses[depth] = weight, weight * _spend(level, run, np.inf)[1]
        weight = weight * np.exp(LN_10 * log_backoff(model, depth, node))
        total = total + masses[depth]
        top = max(top, depth * (run[1] > 0))
    total += weight * sums[-1]
    for _ in range(ATTEMPTS if 0 < total < np.inf else 0):
        mass, depth = uniform(seed) * total, top
        while depth and mass >= masses[depth]:
            mass, depth = mass - masses[depth], depth - 1
        if depth:
            level = layout.level_of(model, depth)
            key = _spend(level, get_fields(runs, depth), mass / weights[depth])[0]
            follower(model, runs, depth, key, nodes)
        else:
            nodes[0] = min(np.searchsorted(sums, mass / weight, "right"), len(sums) - 1)
            key = layout.rank_of(model, nodes[0])
        is_wanted = nodes[0] >= first and nodes[0] != BOS
        if is_wanted and not _is_overridden(model, runs, range(depth + 1, top + 1), key):
            return nodes[0]
    return NO_WORD


@kernel
def draw(model: Address, sums: Any, ids: Any, length: int, first_word: WordId, seed: Any) -> int:
    """`sums` is the running total of the words' own probabilities."""
    while length < len(ids) and ids[length - 1] != EOS:
        used = min(length, layout.field(model, layout.ORDER) - 1)
        context = pointer(np.int64(ids.ctypes.data) + 4 * (length - used), np.uint32)
        word = _draw_word(model, context, used, sums, first_word, seed)
        if word == NO_WORD:
            break
        ids[length] = word
        length += 1
    return length
