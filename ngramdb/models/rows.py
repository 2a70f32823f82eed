"""Reads a model's n-grams back as rows, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngramdb.counts.partitions import continues_word
from ngramdb.models import scoring, trie
from ngramdb.models.index import Index
from ngramdb.models.trie import CELL, EMPTY, FOLLOWER_CELLS
from ngramdb.runtime.kernels import inline, kernel, pointer, prefetch, stack
from ngramdb.text.special import UNK

BATCH = 128
SCORED_ROWS = 2**14
SLOT = CELL * FOLLOWER_CELLS
ABSENT = 0


@dataclass(frozen=True)
class Rows:
    """N-grams of one order. Those of a context are adjacent; otherwise they are in no order."""

    words: np.ndarray
    """uint32 ids, a row for each n-gram, w1 first."""
    log_probs: np.ndarray
    slots: np.ndarray
    """A number for each n-gram, unique in the model and below `slot_count`."""


def slot_count(index: Index) -> int:
    return index.size // SLOT


def parts(index: Index, order: int) -> list[int]:
    """The blocks that hold each n-gram of an order once."""
    if order == 1:
        return [0]
    keys = index.block_keys.tolist()
    return [block for block, key in enumerate(keys) if order > 2 or not continues_word(key)]


def read_rows(index: Index, order: int, block: int) -> Rows:
    if order == 1:
        words = np.arange(index.word_count, dtype=np.uint32)[:, None]
        return Rows(words, log_probs_of(index, words).astype(np.float32), slots_of(index, words))
    contexts, nodes = read_contexts(index, order - 1, block)
    return Rows(*_expand(index.address, block, order - 1, contexts, nodes, False))


def read_contexts(index: Index, depth: int, block: int) -> tuple[np.ndarray, np.ndarray]:
    """A block's contexts of one length, w1 first, and the address of each one's node."""
    keys = [*index.block_keys[block : block + 2].tolist(), index.word_count << trie.WORD_BITS]
    first, end = keys[0] >> trie.WORD_BITS, -(-keys[1] >> trie.WORD_BITS)
    contexts = np.arange(first, end, dtype=np.uint32)[:, None]
    nodes = _first_nodes(index.address, block, first, end)
    for shorter in range(1, depth):
        contexts, _, nodes = _expand(index.address, block, shorter, contexts, nodes, True)
    return contexts, nodes


def all_rows(index: Index, order: int) -> Iterator[Rows]:
    return (read_rows(index, order, block) for block in parts(index, order))


def log_probs_of(index: Index, words: np.ndarray) -> np.ndarray:
    """The model's log10 probability of each row's last word after the others."""
    history = np.full(words[:SCORED_ROWS].shape, scoring.UNSCORED, np.int8)
    history[:, -1] = words.shape[1] - 1
    log_probs = np.empty(len(words))
    for at in range(0, len(words), SCORED_ROWS):
        ids = np.ascontiguousarray(words[at : at + SCORED_ROWS], np.uint32)
        stream, _ = scoring.score_stream(index.address, ids.ravel(), history.ravel())
        log_probs[at : at + SCORED_ROWS] = stream.reshape(ids.shape)[:, -1]
    return log_probs


def log_backoffs_of(index: Index, words: np.ndarray) -> np.ndarray:
    """The log10 backoff weight of each row as a context."""
    log_backoffs = np.full(len(words), index.rule.unseen_backoff, np.float32)
    if words.shape[1] < index.order:
        _look_up_backoffs(index.address, np.ascontiguousarray(words), log_backoffs)
    return log_backoffs


def slots_of(index: Index, words: np.ndarray) -> np.ndarray:
    """The slot of each row as an n-gram, or ABSENT."""
    return _look_up_slots(index.address, np.ascontiguousarray(words))


@inline
def _slot_number(model: int, address: int) -> Any:
    return (address - model + trie.field(model, trie.TRAILER_AT)) // SLOT


@kernel
def _first_nodes(model: int, block: int, first: int, end: int) -> Any:
    nodes = np.empty(end - first, np.int64)
    for word in range(first, end):
        nodes[word - first] = trie.first_node(model, block, word)
    return nodes


@kernel
def _expand(
    model: int, block: int, depth: int, contexts: Any, nodes: Any, to_children: bool
) -> tuple[Any, Any, Any]:
    """Words, log10s and places of the nodes' children (addresses) or followers (slots)."""
    order = trie.field(model, trie.ORDER)
    cells = trie.node_cells(depth, order)
    name = trie.FIRST_CHILD if to_children else trie.FIRST_FOLLOWER
    width = CELL * (trie.node_cells(depth + 1, order) if to_children else FOLLOWER_CELLS)
    array = trie.NODES if to_children else trie.FOLLOWERS
    level = trie.level_array(model, block, depth + to_children, array)
    most = trie.cell(nodes[-1], name + cells) if len(nodes) else 0
    words = np.empty((most, depth + 1), np.uint32)
    values, addresses = np.empty(most, np.float32), np.empty(most, np.int64)
    count = 0
    for i in range(len(nodes)):
        first, size = trie.run_of(nodes[i], cells, name)
        for slot in range(level + width * first, level + width * (first + size), width):
            word = trie.cell(slot, trie.WORD)
            if word != EMPTY:
                for position in range(depth):
                    words[count, position + to_children] = contexts[i, position]
                words[count, 0 if to_children else depth] = word
                values[count] = trie.log10_at(slot)
                addresses[count] = slot if to_children else _slot_number(model, slot)
                count += 1
    return words[:count], values[:count], addresses[:count]


@inline
def _find_nodes(model: int, rows: Any, length: int, blocks: Any, nodes: Any, sizes: Any) -> None:
    """The block and the node, or 0, of the first words of each row. Their cache misses overlap."""
    order, width = trie.field(model, trie.ORDER), rows.shape[1]
    words = pointer(rows.ctypes.data + CELL * (length - 1), np.uint32)
    for i in range(len(rows)):
        second = words[i * width - 1] if length > 1 else UNK
        blocks[i] = trie.find_block(model, words[i * width], second)
        nodes[i] = trie.first_node(model, blocks[i], words[i * width])
        prefetch(nodes[i])
    for depth in range(1, length):
        cells = trie.node_cells(depth + 1, order)
        for i in range(len(rows)):
            sizes[i] = 0
            if nodes[i]:
                nodes[i], sizes[i] = trie.child_run(model, blocks[i], depth, nodes[i])
                home = nodes[i] + CELL * cells * trie.home(words[i * width - depth], sizes[i])
                prefetch(home)
                prefetch(home + 64)
        for i in range(len(rows)):
            nodes[i] = trie.find(nodes[i], sizes[i], cells, words[i * width - depth])


@kernel
def _look_up_backoffs(model: int, words: Any, log_backoffs: Any) -> None:
    blocks, nodes, sizes = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    for start in range(0, len(words), BATCH):
        rows = words[start : start + BATCH]
        _find_nodes(model, rows, words.shape[1], blocks, nodes, sizes)
        for i in range(len(rows)):
            if nodes[i]:
                log_backoffs[start + i] = trie.log10_at(nodes[i])


@kernel
def _look_up_slots(model: int, words: Any) -> Any:
    depth, slots = words.shape[1] - 1, np.full(len(words), ABSENT, np.int64)
    if depth == 0:
        for i in range(len(words)):
            slots[i] = _slot_number(model, trie.section(model, trie.UNIGRAMS)) + words[i, 0]
        return slots
    cells = trie.node_cells(depth, trie.field(model, trie.ORDER))
    blocks, nodes, sizes = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    for start in range(0, len(words), BATCH):
        rows = words[start : start + BATCH]
        _find_nodes(model, rows, depth, blocks, nodes, sizes)
        for i in range(len(rows)):
            sizes[i] = 0
            if nodes[i]:
                first, sizes[i] = trie.run_of(nodes[i], cells, trie.FIRST_FOLLOWER)
                nodes[i] = trie.level_array(model, blocks[i], depth, trie.FOLLOWERS) + SLOT * first
                prefetch(nodes[i] + SLOT * trie.home(rows[i, depth], sizes[i]))
        for i in range(len(rows)):
            found = trie.find(nodes[i], sizes[i], FOLLOWER_CELLS, rows[i, depth])
            if found:
                slots[start + i] = _slot_number(model, found)
    return slots
