"""Lists the n-grams of one of the trie's blocks."""

from typing import Any

import numpy as np

from ngramdb.models.interface import Rows
from ngramdb.models.trie import layout
from ngramdb.models.trie.layout import CELL, EMPTY, FOLLOWER_CELLS
from ngramdb.runtime.kernels import Address, kernel


def block_rows(trie: Address, block: int, words: range, order: int) -> Rows:
    """`words` are those of the block's first level."""
    contexts = np.arange(words.start, words.stop, dtype=np.uint32)[:, None]
    nodes = _first_nodes(trie, block, contexts)
    for depth in range(1, order - 1):
        contexts, _, nodes = _expand(trie, block, depth, contexts, nodes, True)
    return Rows(*_expand(trie, block, order - 1, contexts, nodes, False))


@kernel
def _first_nodes(trie: Address, block: int, contexts: Any) -> Any:
    return np.array([layout.first_node(trie, block, word) for word in contexts[:, 0]], np.int64)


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
