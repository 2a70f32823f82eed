"""A batched descent that reports every depth, for a model that weighs the depths itself.

Nodes wait in a queue while their runs are fetched, so searching overlaps with the cache misses.
"""

from typing import Any

import numpy as np

from ngramdb.models.trie import layout
from ngramdb.models.trie.layout import CELL, FOLLOWER_BYTES, FOLLOWER_CELLS
from ngramdb.runtime.kernels import Address, inline, kernel, prefetch, stack
from ngramdb.storage.records import MAX_ORDER

BATCH = 128
FOLLOWERS, LOG_BACKOFF, IS_STORED, LOG_PROB, FACTS = range(5)
_ITEM, _BLOCK, _NODE, _FOLLOWERS, _FOLLOWER_SLOTS, _CHILDREN, _CHILD_SLOTS, _FIELDS = range(8)
_QUEUE_CELLS = BATCH * MAX_ORDER * _FIELDS


@inline
def _fetch(trie: Address, queue: Any, at: int, depth: int, row: Any, is_wanted: bool) -> None:
    """Note where the runs of a queued node lie, and start to load them."""
    (ids, end, length), block, node = row, queue[at + _BLOCK], queue[at + _NODE]
    run, size = layout.follower_run(trie, block, depth, node)
    queue[at + _FOLLOWERS], queue[at + _FOLLOWER_SLOTS] = run * is_wanted, size
    if is_wanted:
        home = run + FOLLOWER_BYTES * layout.home(ids[end], size)
        prefetch(home)
        prefetch(home + FOLLOWER_BYTES * min(size - 1, 8))
    if depth < length:
        run, size = layout.child_run(trie, block, depth, node)
        queue[at + _CHILDREN], queue[at + _CHILD_SLOTS] = run, size
        width = CELL * layout.node_cells(depth + 1, layout.field(trie, layout.ORDER))
        home = run + width * layout.home(ids[end - depth - 1], size)
        prefetch(home)
        prefetch(home + 64)


@kernel
def trace(trie: Address, ids: Any, width: int, lengths: Any, count: int, found: Any) -> None:
    """Item i is the last id of row i, after `lengths[i]` ids. There are at most BATCH rows.

    `found[fact, depth, i]` takes what the trie stores, and must begin as zeros. A word that
    one depth lacks is not looked for at the next, so the trie must have each n-gram's suffix.
    """
    order, unigrams = layout.field(trie, layout.ORDER), layout.section(trie, layout.UNIGRAMS)
    queue, tail, head = stack(_QUEUE_CELLS, np.int64), 0, 0
    for i in range(count):
        end = (i + 1) * width - 1
        prefetch(unigrams + FOLLOWER_BYTES * np.int64(ids[end]))
        if lengths[i]:
            block = layout.find_block(trie, ids, end, lengths[i])
            node = layout.first_node(trie, block, ids[end - 1])
            queue[tail + _ITEM], queue[tail + _BLOCK], queue[tail + _NODE] = i, block, node
            prefetch(node)
            tail += _FIELDS
    for at in range(0, tail, _FIELDS):
        i = queue[at + _ITEM]
        _fetch(trie, queue, at, 1, (ids, (i + 1) * width - 1, lengths[i]), True)
    for i in range(count):
        unigram = unigrams + FOLLOWER_BYTES * np.int64(ids[(i + 1) * width - 1])
        found[LOG_PROB, 0, i] = layout.log10_at(unigram)
    for depth in range(1, order):
        child_cells, first, head = layout.node_cells(depth + 1, order), head, tail
        for at in range(first, head, _FIELDS):
            item, end = np.uint64(queue[at + _ITEM]), (queue[at + _ITEM] + 1) * width - 1
            run, size = queue[at + _FOLLOWERS], queue[at + _FOLLOWER_SLOTS]
            follower = layout.find(run, size, FOLLOWER_CELLS, ids[end]) if run else 0
            found[FOLLOWERS, depth, item] = layout.entries_in(size)
            found[LOG_BACKOFF, depth, item] = layout.log10_at(queue[at + _NODE])
            found[IS_STORED, depth, item] = follower != 0
            found[LOG_PROB, depth, item] = layout.log10_at(follower or unigrams)
            if depth < lengths[item]:
                run, size = queue[at + _CHILDREN], queue[at + _CHILD_SLOTS]
                child = layout.find(run, size, child_cells, ids[end - depth - 1])
                if child:
                    queue[tail + _ITEM], queue[tail + _NODE] = queue[at + _ITEM], child
                    queue[tail + _BLOCK] = queue[at + _BLOCK]
                    _fetch(trie, queue, tail, depth + 1, (ids, end, lengths[item]), follower != 0)
                    tail += _FIELDS
