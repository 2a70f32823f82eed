"""The trie's one batched descent, for streams of text and for rows of n-grams.

A batch goes down one depth at a time, so that its cache misses overlap. They overlap most when a
loop does nothing but ask for the lines.
"""

from functools import partial
from typing import Any

import numpy as np

from ngramdb.models.interface import SHORT_TOKENS
from ngramdb.models.trie import layout
from ngramdb.models.trie.layout import CELL, FOLLOWER_BYTES, FOLLOWER_CELLS
from ngramdb.models.words import encode_text
from ngramdb.runtime.kernels import Address, inline, kernel, pointer, prefetch, stack

BATCH = 512
FEW_ITEMS = 128
"""So few would leave the memory idle, so they ask for children before they know they need them."""
LINE_BYTES = 64
EACH = -1
LOG_PROB, SLOT, LOG_BACKOFF = range(3)
"""What to find: a word's probability; the slot of just this n-gram; or its context's weight."""


@inline
def _length(history: tuple[Any, int], item: int) -> int:
    """A history is one length for each item, or else one for all."""
    each, common = history
    return each[item] if common == EACH else common


@inline
def _load(addresses: Any, count: int) -> None:
    """Start to load two cache lines at each, which serve nearly every search."""
    for a in range(count):
        prefetch(addresses[a])
        prefetch(addresses[a] + LINE_BYTES)


@inline
def _descend(
    trie: Address,
    goal: int,
    nested: bool,
    ids: Any,
    stride: int,
    history: Any,
    count: int,
    found: Any,
) -> None:
    """Item i is the word `ids[i * stride]`, after as many ids as the `history` gives it.

    `found` takes the values, and the orders that matched. A slot or a weight that the trie lacks is
    left as it is. If a stream's n-grams are `nested`, one that is absent rules out the longer ones
    that end in it, and those that go on from it.
    """
    values, matched = found
    order, skips = layout.field(trie, layout.ORDER), layout.skips_lower_orders(trie)
    unigrams = layout.section(trie, layout.UNIGRAMS)
    floor = layout.section(trie, layout.UNIFORM) if skips else unigrams
    backs_off = goal == LOG_PROB and not skips
    items, blocks, nodes = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    runs, sizes, wanted = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    for first in range(0, count, BATCH):
        active, end = 0, min(first + BATCH, count)
        for i in range(first, end):
            at, length = i * stride, min(_length(history, i), order - 1)
            if length > 0:
                block = layout.find_block(trie, ids, at, length)
                items[active], blocks[active] = i, block
                nodes[active] = layout.first_node(trie, block, ids[at - 1])
                active += 1
            if goal == LOG_PROB:
                prefetch(unigrams + FOLLOWER_BYTES * np.int64(ids[at]))
        _load(nodes, active)
        for i in range(first, end if goal == LOG_PROB else first):
            length, word = min(_length(history, i), order - 1), np.int64(ids[i * stride])
            unigram = (floor if length else unigrams) + FOLLOWER_BYTES * word
            values[i], matched[i] = layout.log10_at(unigram) if length >= 0 else 0.0, 1
        depth = 1
        while active:
            child_cells, asked = layout.node_cells(depth + 1, order), 0
            for a in range(active):
                item = items[a]
                at, length = item * stride, min(_length(history, item), order - 1)
                if backs_off or (depth == length and goal != LOG_BACKOFF):
                    run, size = layout.follower_run(trie, blocks[a], depth, nodes[a])
                    may_match = not nested or matched[item] >= depth
                    runs[a], sizes[a] = run, size * may_match
                    wanted[asked] = run + FOLLOWER_BYTES * layout.home(ids[at], size)
                    asked += may_match
                if count < FEW_ITEMS and depth < length:
                    run, size = layout.child_run(trie, blocks[a], depth, nodes[a])
                    wanted[asked] = run + CELL * child_cells * layout.home(
                        ids[at - depth - 1], size
                    )
                    asked += 1
            _load(wanted, asked)
            longer = 0
            for a in range(active):
                item, block, node = items[a], blocks[a], nodes[a]
                at, length = item * stride, min(_length(history, item), order - 1)
                if depth == length and goal == LOG_BACKOFF:
                    weight = layout.log10_at(node) + 0.0
                    if weight or layout.follower_run(trie, block, depth, node)[1]:
                        values[item] = weight
                elif (depth == length or backs_off) and goal != LOG_BACKOFF:
                    follower = layout.find(runs[a], sizes[a], FOLLOWER_CELLS, ids[at])
                    if follower and goal == SLOT:
                        values[item] = layout.slot_number(trie, follower)
                    elif follower:
                        values[item], matched[item] = layout.log10_at(follower), depth + 1
                    elif goal == LOG_PROB:
                        values[item] += layout.log10_at(node)
                is_absent = nested and (_length(history, item - 1) >= depth) & (
                    matched[item - 1] <= depth
                )
                if depth < length and not is_absent:
                    run, size = layout.child_run(trie, block, depth, node)
                    slot = layout.home(ids[at - depth - 1], size)
                    items[longer], blocks[longer] = item, block
                    runs[longer], sizes[longer] = run, size
                    wanted[longer] = run + CELL * child_cells * slot
                    longer += 1
            _load(wanted, longer)
            active = 0
            for a in range(longer):
                item = items[a]
                child = layout.find(runs[a], sizes[a], child_cells, ids[item * stride - depth - 1])
                if child:
                    items[active], blocks[active], nodes[active] = item, blocks[a], child
                    active += 1
                elif goal == LOG_PROB:
                    length = min(_length(history, item), order - 1)
                    values[item] += layout.unseen_weight(trie, length - depth)
            depth += 1


@kernel
def _score(trie: Address, nested: bool, ids: Any, history: Any, count: int, found: Any) -> None:
    _descend(trie, LOG_PROB, nested, ids, 1, (history, EACH), count, found)


@kernel
def score_stream(trie: Address, nested: bool, ids: Any, history: Any) -> tuple[Any, Any]:
    log_probs, matched = np.empty(len(ids), np.float64), np.empty(len(ids), np.int8)
    found = pointer(log_probs.ctypes.data, np.float64), pointer(matched.ctypes.data, np.int8)
    lengths = pointer(history.ctypes.data, np.int8)
    _score(trie, nested, pointer(ids.ctypes.data, np.uint32), lengths, len(ids), found)
    return log_probs, matched


@partial(kernel, nogil=False)
def score_short(
    trie: Address, nested: bool, words: Address, text: bytes, bos: bool, eos: bool
) -> float:
    """The total of at most SHORT_BYTES of text, without allocating."""
    ids, history = stack(SHORT_TOKENS, np.uint32), stack(SHORT_TOKENS, np.int8)
    log_probs, matched = stack(SHORT_TOKENS, np.float64), stack(SHORT_TOKENS, np.int8)
    count = encode_text(words, text, 0, len(text), bos, eos, (ids, history), 0)
    _score(trie, nested, ids, history, count, (log_probs, matched))
    total = 0.0
    for i in range(count):
        total += log_probs[i]
    return total


@inline
def _descend_rows(trie: Address, goal: int, rows: Any, length: int, values: Any) -> None:
    """`rows` are contiguous ids, each a context of `length` and perhaps a word."""
    ids = pointer(np.int64(rows.ctypes.data) + CELL * length, np.uint32)
    matched = np.empty(len(rows) * (goal == LOG_PROB), np.int8)
    _descend(trie, goal, False, ids, rows.shape[1], (matched, length), len(rows), (values, matched))


@kernel
def find_log_probs(trie: Address, ngrams: Any, log_probs: Any) -> None:
    _descend_rows(trie, LOG_PROB, ngrams, ngrams.shape[1] - 1, log_probs)


@kernel
def find_slots(trie: Address, ngrams: Any, slots: Any) -> None:
    _descend_rows(trie, SLOT, ngrams, ngrams.shape[1] - 1, slots)


@kernel
def find_log_backoffs(trie: Address, contexts: Any, log_backoffs: Any) -> None:
    _descend_rows(trie, LOG_BACKOFF, contexts, contexts.shape[1], log_backoffs)
