"""Lays out the levels of one range of keys as a block of the trie that `layout` describes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ngramdb.counts.partitions import is_shared
from ngramdb.models.interface import LN_10
from ngramdb.models.levels import Level, link_levels
from ngramdb.models.trie import layout
from ngramdb.models.trie.layout import EMPTY, FIRST_CHILD, FIRST_FOLLOWER, LOG10, SUM_STEP, WORD
from ngramdb.runtime.kernels import kernel
from ngramdb.storage.records import Key


@dataclass(frozen=True)
class Block:
    first_key: Key
    arrays: list[Any]
    """The nodes, followers and sums of each depth in turn, in a form that the file's writer takes.
    None for those of the block before."""
    ngrams: list[int]
    """How many n-grams it adds to each order from 2."""


def pack_block(
    levels: list[Level], first_key: Key, end_key: Key, unseen_backoff: float = 0.0
) -> Block:
    """`levels` has orders 2 and up. They include the contexts that the range shares.

    The last block of a model ends at the vocabulary's size.
    """
    levels, links = link_levels(levels, unseen_backoff)
    nearest = layout.words_between(first_key, end_key)
    nodes = _empty_nodes(len(nearest), deepest=len(levels) == 1)
    nodes[:, WORD] = np.arange(nearest.start, nearest.stop + 1)
    nodes.view(np.float32)[:, LOG10] = unseen_backoff
    slots = levels[0].contexts[0].astype(np.int64) - nearest.start
    nodes.view(np.float32)[slots, LOG10] = levels[0].log_backoffs

    arrays: list[np.ndarray | None] = []
    for depth, level in enumerate(levels, start=1):
        size = _allot(nodes, FIRST_FOLLOWER, slots, level.starts)
        if is_shared(first_key, depth + 1):
            arrays += [nodes, None, None]
        else:
            followers = np.full((size, layout.FOLLOWER_CELLS), EMPTY, np.uint32)
            _fill(
                followers, nodes, FIRST_FOLLOWER, slots, level.starts, level.words, level.log_probs
            )
            arrays += [nodes, followers, running_sums(followers, nodes)]
        if depth < len(levels):
            deeper, starts = levels[depth], _child_starts(links[depth - 1], len(slots))
            size = _allot(nodes, FIRST_CHILD, slots, starts)
            children = _empty_nodes(size, deepest=depth + 1 == len(levels))
            words, log_backoffs = deeper.contexts[-1], deeper.log_backoffs
            slots = _fill(children, nodes, FIRST_CHILD, slots, starts, words, log_backoffs)
            nodes = children
    ngrams = [
        0 if is_shared(first_key, n) else len(level.words) for n, level in enumerate(levels, 2)
    ]
    return Block(first_key, arrays, ngrams)


def dense_run(log_probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The followers and sums of a run with a slot for each word."""
    followers = np.empty((len(log_probs), layout.FOLLOWER_CELLS), np.uint32)
    followers[:, WORD] = np.arange(len(log_probs))
    followers.view(np.float32)[:, LOG10] = log_probs
    nodes = _empty_nodes(1, deepest=True)
    nodes[:, FIRST_FOLLOWER] = 0, len(log_probs)
    return followers, running_sums(followers, nodes)


def _empty_nodes(size: int, deepest: bool) -> np.ndarray:
    """One more node closes the last one's runs."""
    return np.full((size + 1, 3 if deepest else 4), EMPTY, np.uint32)


@kernel
def _child_starts(parents: Any, count: int) -> Any:
    starts = np.zeros(count + 1, np.int64)
    for i in range(len(parents)):
        starts[np.uint64(parents[i] + 1)] = i + 1
    for i in range(count):
        starts[i + 1] = max(starts[i + 1], starts[i])
    return starts


@kernel
def _allot(nodes: Any, name: int, slots: Any, starts: Any) -> int:
    """Give each node the first slot of its run, and return the slots needed in all."""
    sizes = np.zeros(len(nodes), np.uint32)
    for i in range(len(slots)):
        sizes[np.uint64(slots[i])] = layout.slots_for(starts[i + 1] - starts[i])
    total = 0
    for slot in range(len(nodes)):
        nodes[slot, np.uint64(name)] = total
        total += sizes[slot]
    return total


@kernel
def _fill(
    table: Any, nodes: Any, name: int, slots: Any, starts: Any, words: Any, log10s: Any
) -> Any:
    """Put each word and value in its node's run, and return the slots that they took."""
    taken = np.empty(len(words), np.int64)
    for i in range(len(slots)):
        first = np.int64(nodes[np.uint64(slots[i]), np.uint64(name)])
        size = layout.slots_for(starts[i + 1] - starts[i])
        slot = 0
        for row in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            if size > layout.LIST_LIMIT:
                slot = layout.home(words[row], size)
                while table[np.uint64(first + slot), WORD] != EMPTY:
                    slot = (slot + 1) * (slot + 1 < size)
            table[np.uint64(first + slot), WORD] = words[row]
            table[np.uint64(first + slot), LOG10] = np.float32(log10s[row]).view(np.uint32)
            taken[row] = first + slot
            slot += 1
    return taken


@kernel
def running_sums(followers: Any, nodes: Any) -> Any:
    sums = np.zeros(len(followers) // SUM_STEP + 1, np.float64)
    for i in range(len(nodes) - 1):
        first, end = nodes[i, FIRST_FOLLOWER], nodes[i + 1, FIRST_FOLLOWER]
        if end - first < SUM_STEP:
            continue
        for step in range((first + SUM_STEP - 1) // SUM_STEP, end // SUM_STEP):
            for slot in range(step * SUM_STEP, (step + 1) * SUM_STEP):
                if followers[slot, WORD] != EMPTY:
                    log_prob = np.uint32(followers[slot, LOG10]).view(np.float32)
                    sums[step + 1] += np.exp(LN_10 * log_prob)
    for step in range(1, len(sums)):
        sums[step] += sums[step - 1]
    return sums
