"""Gathers the n-grams of one order, in whatever order a model lists them, by context."""

import threading
from typing import Any, NamedTuple

import numpy as np

from ngramdb.counts.row_order import DIGITS, sort_items
from ngramdb.models.compact import codebook
from ngramdb.models.compact.codebook import ADDED, new_tallies
from ngramdb.models.compact.pages import BACKOFF, HEAD_FIELDS, KEY_SHIFT, SIZE, START
from ngramdb.models.compact.places import AHEAD, NODE_SHIFT, Places
from ngramdb.models.interface import ABSENT, LN_10, BackoffModel
from ngramdb.runtime.kernels import kernel, pointer, prefetch, stack
from ngramdb.runtime.workspace import Workspace

FINENESS = [(128.0, 512.0), (100.0, 100.0)]
"""Of the grids for values and for backoffs, from order 2 up. The last pair serves the rest."""
MOST_BACKED_OFF = 0.999
"""If backing off gives a greater share of a probability, the rest is too near rounding noise."""
LEAST_WEIGHT = 1e-9
SAMPLE_ROWS = 2**15


class IncompleteError(Exception):
    """The model lacks the context or the suffix of one of its n-grams."""


class Block(NamedTuple):
    starts: np.ndarray
    """The first row of each context, and the end."""
    nodes: np.ndarray
    log_backoffs: np.ndarray
    keys: np.ndarray
    log_probs: np.ndarray
    log_added: np.ndarray
    """What each n-gram adds to its backed-off probability, or NaN."""


class Runs:
    """The `heads` and `cells` of one level, filled from any thread."""

    def __init__(
        self,
        model: BackoffModel,
        order: int,
        counts: list[int],
        below: tuple[Places, np.ndarray | None],
        workspace: Workspace,
    ) -> None:
        """`below` is the places of the order below, and the first follower of its contexts."""
        self._model, self._order, (self._below, self._firsts) = model, order, below
        contexts, count = counts[order - 2 : order]
        self.heads = workspace.zeros((contexts, HEAD_FIELDS), np.uint32)
        self.cells = workspace.zeros(count + 1, np.int64)
        self.places = Places(model.slot_count, workspace)
        self._lock, self._used = threading.Lock(), 0
        self._fineness = FINENESS[min(order, len(FINENESS) + 1) - 2]
        blocks = model.blocks(order)
        self._adds = bool(blocks) and _adding_is_shorter(self._read(blocks[len(blocks) // 2])[0])

    def add(self, number: int) -> np.ndarray:
        """Enter a block of the model. Returns the tallies of its values and of its backoffs."""
        (block, slots), tallies = self._read(number), np.stack([new_tallies(), new_tallies()])
        with self._lock:
            start, self._used = self._used, self._used + len(slots)
        weights = np.exp(block.log_probs * np.float32(LN_10))
        _enter_heads(block, self._fineness[1], start, self.heads, tallies[1])
        cells = self.cells[start:]
        places = _enter_cells(block, weights, self._adds, self._fineness[0], cells, tallies[0])
        if self._order < self._model.order:
            self.places.put(slots, places)
        return tallies

    def add_lone_weights(self, number: int) -> np.ndarray:
        """The same for a block of the order below: the weights of n-grams that nothing follows."""
        words, _, slots = self._model.ngrams(self._order - 1, number)
        nodes, tallies = self._nodes(slots), np.stack([new_tallies(), new_tallies()])
        lone = np.flatnonzero(self.heads[nodes, SIZE] == 0)
        weights = self._model.log_backoffs(words[lone])
        costs = weights != np.float32(self._model.rule.unseen_backoff)
        _enter_weights(
            nodes[lone[costs]], weights[costs], self._fineness[1], self.heads, tallies[1]
        )
        return tallies

    def _read(self, number: int) -> tuple[Block, np.ndarray]:
        """And its slots."""
        links = self._model.links(self._order, number)
        context_slots = self._model.slots(links.contexts)
        if (context_slots == ABSENT).any() or (links.suffix_slots == ABSENT).any():
            raise IncompleteError
        with np.errstate(all="ignore"):
            shares = np.repeat(links.log_backoffs, np.diff(links.starts))
            shares += links.suffix_log_probs - links.log_probs
            shares = np.exp(shares * np.float32(LN_10), out=shares)
            shares[shares > MOST_BACKED_OFF] = np.nan
            log_added = links.log_probs + np.log(1 - shares) / np.float32(LN_10)
        keys = self._below.take(links.suffix_slots).astype(np.uint32)
        runs = links.starts, self._nodes(context_slots), links.log_backoffs
        return Block(*runs, keys, links.log_probs, log_added), links.slots

    def _nodes(self, slots: np.ndarray) -> np.ndarray:
        """A word's is kept as that of its context."""
        places = self._below.take(slots)
        if self._firsts is None:
            return (places >> NODE_SHIFT).astype(np.uint32)
        return self._firsts.take(places >> NODE_SHIFT) + places.astype(np.uint32)


def _adding_is_shorter(block: Block) -> bool:
    """Whether added values, as of an interpolated model, give the shorter palettes."""
    sizes = np.diff(block.starts)
    runs = np.repeat(np.arange(len(sizes)) * (sizes > 1), sizes)[:SAMPLE_ROWS]
    added = np.where(np.isnan(block.log_added), block.log_probs, block.log_added)
    forms = [
        len(np.unique(runs * 2.0**16 + np.round(64 * log10s[:SAMPLE_ROWS].clip(-99))))
        for log10s in (added, block.log_probs)
    ]
    return forms[0] < forms[1]


@kernel
def _enter_heads(block: Block, fineness: float, start: int, heads: Any, tallies: Any) -> None:
    """A value weighs by how often it may be used, for which its run's size stands in."""
    address, starts, nodes = np.int64(heads.ctypes.data), block.starts, block.nodes
    for run in range(len(nodes)):
        prefetch(address + 4 * HEAD_FIELDS * nodes[min(run + AHEAD, len(nodes) - 1)])
        head = pointer(address + 4 * HEAD_FIELDS * nodes[run], np.uint32)
        size = starts[run + 1] - starts[run]
        head[START], head[SIZE] = start + starts[run], size
        head[BACKOFF] = 1 + codebook.tally(
            tallies, block.log_backoffs[run], 0, fineness, size, size
        )


@kernel
def _enter_cells(
    block: Block, probs: Any, adds: bool, fineness: float, cells: Any, tallies: Any
) -> Any:
    """Returns what `Places` keeps of each row."""
    starts, nodes, _, keys, log_probs, log_added = block
    places, buffer = np.empty(len(keys), np.int64), np.empty((2, len(keys)), np.int64)
    items, spare = pointer(buffer.ctypes.data, np.int64), pointer(buffer[1].ctypes.data, np.int64)
    digits = stack(DIGITS, np.int64)
    for run in range(len(nodes)):
        first, size = starts[run], starts[run + 1] - starts[run]
        for i in range(size):
            items[i] = np.int64(keys[np.uint64(first + i)]) << KEY_SHIFT | first + i
        if size > 1:
            sort_items(items, spare, size, digits)
        for place in range(size):
            row = np.uint32(buffer[0, np.uint64(place)])
            is_added = adds and not np.isnan(log_added[row])
            log10, weight = log_added[row] if is_added else log_probs[row], size * probs[row]
            value = codebook.tally(
                tallies, log10, ADDED * is_added, fineness, weight + LEAST_WEIGHT, size
            )
            cells[np.uint64(first + place)] = np.int64(keys[row]) << KEY_SHIFT | value
            places[row] = np.int64(nodes[run]) << NODE_SHIFT | place
    return places


@kernel
def _enter_weights(
    nodes: Any, log_backoffs: Any, fineness: float, heads: Any, tallies: Any
) -> None:
    for i in range(len(nodes)):
        heads[nodes[i], BACKOFF] = 1 + codebook.tally(tallies, log_backoffs[i], 0, fineness, 1, 0)
