"""Lists the n-grams of one of the trie's blocks."""

from typing import Any

import numpy as np

from ngramdb.models.interface import ABSENT, Links, Rows
from ngramdb.models.trie import layout
from ngramdb.models.trie.layout import CELL, EMPTY, FOLLOWER_BYTES, FOLLOWER_CELLS
from ngramdb.runtime.kernels import Address, kernel


def block_rows(trie: Address, block: int, words: range, order: int) -> Rows:
    """`words` are those of the block's first level."""
    contexts, nodes = _nodes(trie, block, words, order - 1)
    return Rows(*_expand(trie, block, order - 1, contexts, nodes, False))


def block_links(trie: Address, block: int, words: range, order: int) -> Links:
    """For an order above 2. An absent suffix has no probability."""
    return Links(*_link(trie, block, order - 1, *_nodes(trie, block, words, order - 2)))


def _nodes(trie: Address, block: int, words: range, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """The contexts of a depth, and their addresses."""
    contexts = np.arange(words.start, words.stop, dtype=np.uint32)[:, None]
    nodes = _first_nodes(trie, block, contexts)
    for above in range(1, depth):
        contexts, _, nodes = _expand(trie, block, above, contexts, nodes, True)
    return contexts, nodes


@kernel
def _first_nodes(trie: Address, block: int, contexts: Any) -> Any:
    nodes = np.empty(len(contexts), np.int64)
    for i in range(len(contexts)):
        nodes[i] = layout.first_node(trie, block, contexts[i, 0])
    return nodes


@kernel
def _expand(
    trie: Address, block: int, depth: int, contexts: Any, nodes: Any, to_children: bool
) -> tuple[Any, Any, Any]:
    """Words, log10s and places of the nodes' children (addresses) or followers (slots)."""
    order = layout.field(trie, layout.ORDER)
    cells = layout.node_cells(depth, order)
    name = layout.FIRST_CHILD if to_children else layout.FIRST_FOLLOWER
    width = CELL * (layout.node_cells(depth + 1, order) if to_children else FOLLOWER_CELLS)
    array = layout.NODES if to_children else layout.FOLLOWERS
    level = layout.level_array(trie, block, depth + to_children, array)
    most = layout.cell(nodes[-1], name + cells) if len(nodes) else 0
    words = np.empty((most, depth + 1), np.uint32)
    values, addresses = np.empty(most, np.float32), np.empty(most, np.int64)
    count = 0
    for i in range(len(nodes)):
        first, size = layout.run_of(nodes[i], cells, name)
        for slot in range(level + width * first, level + width * (first + size), width):
            word = layout.cell(slot, layout.WORD)
            if word != EMPTY:
                for position in range(depth):
                    words[count, position + to_children] = contexts[i, position]
                words[count, 0 if to_children else depth] = word
                values[count] = layout.log10_at(slot)
                addresses[count] = slot if to_children else layout.slot_number(trie, slot)
                count += 1
    return words[:count], values[:count], addresses[:count]


@kernel
def _link(trie: Address, block: int, depth: int, shorter: Any, parents: Any) -> Any:
    """A suffix is in the run of its context's parent, so it needs no descent."""
    cells = layout.node_cells(depth, layout.field(trie, layout.ORDER))
    nodes = layout.cell(parents[-1], layout.FIRST_CHILD + 4) if len(parents) else 0
    last = layout.level_array(trie, block, depth, layout.NODES) + CELL * cells * nodes
    most = layout.cell(last, layout.FIRST_FOLLOWER)
    contexts, log_backoffs = np.empty((nodes, depth), np.uint32), np.empty(nodes, np.float32)
    log_probs, suffix_log_probs = np.empty(most, np.float32), np.empty(most, np.float32)
    slots, suffix_slots = np.empty(most, np.int64), np.empty(most, np.int64)
    starts, count, rows = np.zeros(nodes + 1, np.int64), 0, 0
    for i in range(len(parents)):
        lower, lower_size = layout.follower_run(trie, block, depth - 1, parents[i])
        children, child_count = layout.child_run(trie, block, depth - 1, parents[i])
        for node in range(children, children + CELL * cells * child_count, CELL * cells):
            run, size = layout.follower_run(trie, block, depth, node)
            for follower in range(run, run + FOLLOWER_BYTES * size, FOLLOWER_BYTES):
                word, row = layout.cell(follower, layout.WORD), np.uint64(rows)
                if word != EMPTY:
                    suffix = layout.find(lower, lower_size, FOLLOWER_CELLS, word)
                    log_probs[row], slots[row] = (
                        layout.log10_at(follower),
                        layout.slot_number(trie, follower),
                    )
                    suffix_log_probs[row] = layout.log10_at(suffix) if suffix else np.nan
                    suffix_slots[row] = layout.slot_number(trie, suffix) if suffix else ABSENT
                    rows += 1
            if size:
                contexts[count, 0], log_backoffs[count] = (
                    layout.cell(node, layout.WORD),
                    layout.log10_at(node),
                )
                for position in range(1, depth):
                    contexts[count, position] = shorter[i, position - 1]
                count += 1
                starts[count] = rows
    runs = contexts[:count], log_backoffs[:count], starts[: count + 1]
    return runs + (log_probs[:rows], slots[:rows], suffix_log_probs[:rows], suffix_slots[:rows])  # noqa: RUF005
