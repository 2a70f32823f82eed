"""The layout of a model file, and the compiled steps that walk it.

A model is a trie of contexts, read from the nearest word backwards. A *node* is a context:

    word | log10 backoff | first follower slot | first child slot (not at the deepest level)

A *follower* is a word and its log10 probability after that context. A node's followers and
children each form a *run* of slots, which ends where the next node's begins. A short run is a
sorted list. A long one is a hash table that was filled in order of word id, so a search can stop at
the first greater id; frequent words have low ids, and are found soonest. Lookups are exact.

Each range of keys (see `counts.partitions`) is a *block* with a trie of its own, so blocks are
built independently. Its first level has a node for each word id in the range. A frequent word with
several blocks repeats its bigrams in each.

Kernels name a model by the address of its trailer, whose fields follow. Offsets are in bytes from
the start of the file. All values are little-endian.
"""

from typing import Any

import numpy as np

from ngramdb.counts.partitions import WORD_BITS
from ngramdb.runtime.kernels import inline, pointer

(
    TRAILER_AT,
    ORDER,
    WORD_COUNT,
    WORD_SLOTS,
    WORD_SLOT_COUNT,
    WORD_ENDS,
    WORD_LETTERS,
    UNIGRAMS,  # a run with a slot for each word id
    UNIGRAM_SUMS,
    UNIFORM,  # the same, for a model that skips its lower orders; else 0
    UNIFORM_SUMS,
    UNSEEN_BACKOFF,  # float64: the log10 backoff of a context that has no node
    BLOCK_COUNT,
    BLOCK_KEYS,  # the first key of each block
    BLOCK_LEVELS,  # for each block and depth, the offsets of its NODES, FOLLOWERS and SUMS
    TRAILER_FIELDS,
) = range(16)

NODES, FOLLOWERS, SUMS, LEVEL_FIELDS = range(4)
WORD, LOG10, FIRST_FOLLOWER, FIRST_CHILD = range(4)
CELL = 4
FOLLOWER_CELLS = 2
EMPTY = 2**32 - 1
LIST_LIMIT = 8
"""The longest run that is a sorted list."""
SUM_STEP = 64
"""SUMS holds a running total of probability every this many slots, over the steps that lie within
one run, so that a sampler need not read a long run."""
LN_10 = float(np.log(10))
_HASH = 0x9E3779B1


@inline
def field(model: int, name: int) -> Any:
    return pointer(model, np.int64)[name]


@inline
def section(model: int, name: int) -> Any:
    return model - field(model, TRAILER_AT) + field(model, name)


@inline
def word_table(model: int) -> Any:
    """The vocabulary, as `text.words` searches it."""
    return (
        pointer(section(model, WORD_SLOTS), np.uint64),
        field(model, WORD_SLOT_COUNT),
        pointer(section(model, WORD_ENDS), np.int64),
        pointer(section(model, WORD_LETTERS), np.uint8),
    )


@inline
def cell(address: int, name: int) -> Any:
    return np.int64(pointer(address, np.uint32)[name])


@inline
def log10_at(address: int) -> Any:
    return np.float64(pointer(address, np.float32)[LOG10])


@inline
def node_cells(depth: int, order: int) -> int:
    return 3 if depth == order - 1 else 4


@inline
def find_block(model: int, nearest: int, second: int) -> int:
    """The block for contexts that end in these two words. `second` is 0 if there is none."""
    keys = pointer(section(model, BLOCK_KEYS), np.int64)
    key = np.int64(nearest) << WORD_BITS | np.int64(second)
    block, span = 0, field(model, BLOCK_COUNT)
    while span > 1:
        half = span >> 1
        block += half * (keys[block + half] <= key)
        span -= half
    return block


@inline
def level_array(model: int, block: int, depth: int, name: int) -> Any:
    level = block * (field(model, ORDER) - 1) + depth - 1
    offset = pointer(section(model, BLOCK_LEVELS), np.int64)[level * LEVEL_FIELDS + name]
    return model - field(model, TRAILER_AT) + offset


@inline
def first_node(model: int, block: int, word: int) -> Any:
    """The address of the node for a context of one word."""
    first_word = pointer(section(model, BLOCK_KEYS), np.int64)[block] >> WORD_BITS
    width = CELL * node_cells(1, field(model, ORDER))
    return level_array(model, block, 1, NODES) + width * (np.int64(word) - first_word)


@inline
def run_of(node: int, cells: int, name: int) -> tuple[Any, Any]:
    """The first slot and the size of a node's run: FIRST_FOLLOWER or FIRST_CHILD."""
    first = cell(node, name)
    return first, cell(node, name + cells) - first


@inline
def slots_for(entries: int) -> int:
    return entries if entries <= LIST_LIMIT else entries + (entries + 5) // 6


@inline
def home(word: int, size: int) -> Any:
    """Where the search of a run begins."""
    return ((np.int64(word) * _HASH & EMPTY) * size >> WORD_BITS) * (size > LIST_LIMIT)


@inline
def find(run: int, size: int, cells: int, word: int) -> Any:
    """The address of a word's slot in the run at address `run`, or 0."""
    slot = home(word, size)
    for _ in range(size):
        found = cell(run, slot * cells)
        if found >= word:
            return (run + slot * cells * CELL) * (found == word)
        slot = (slot + 1) * (slot + 1 < size)
    return 0


@inline
def child_run(model: int, block: int, depth: int, node: int) -> tuple[Any, Any]:
    """The address and size of the run of a node's children."""
    first, size = run_of(node, 4, FIRST_CHILD)
    width = CELL * node_cells(depth + 1, field(model, ORDER))
    return level_array(model, block, depth + 1, NODES) + first * width, size


@inline
def unseen_weight(model: int, contexts: int) -> Any:
    """The log10 weight of backing off through this many contexts that have no node."""
    return pointer(model, np.float64)[UNSEEN_BACKOFF] * contexts if contexts else 0.0


@inline
def skips_lower_orders(model: int) -> Any:
    """Whether a context backs off straight to the uniform distribution, as in add-k."""
    return field(model, UNIFORM) != 0
