"""What can follow a context: its whole distribution, its top words, and a random draw.

All three read the context's *chain*: the run of followers of each suffix of the context, shortest
first, with the log10 weight of backing off to it. A word takes its value from the last run that
has it.
"""

from typing import Any

import numpy as np

from ngramdb.models import trie
from ngramdb.models.trie import CELL, EMPTY, FOLLOWER_CELLS, LN_10, SUM_STEP
from ngramdb.runtime.kernels import inline, kernel, pointer
from ngramdb.text.special import BOS, EOS, UNK

LEVEL, FIRST, SIZE, SUMS, CHAIN_FIELDS = range(5)
SLOT = CELL * FOLLOWER_CELLS
ATTEMPTS = 200
NO_WORD = -1


@kernel
def _chain(model: int, context: Any) -> tuple[Any, Any]:
    order = trie.field(model, trie.ORDER)
    length = min(len(context), order - 1)
    skips = trie.skips_lower_orders(model) and length > 0
    runs, weights = np.empty((length + 1, CHAIN_FIELDS), np.int64), np.zeros(length + 1)
    runs[0, LEVEL] = trie.section(model, trie.UNIFORM if skips else trie.UNIGRAMS)
    runs[0, SUMS] = trie.section(model, trie.UNIFORM_SUMS if skips else trie.UNIGRAM_SUMS)
    runs[0, FIRST], runs[0, SIZE] = 0, trie.field(model, trie.WORD_COUNT)
    count, depth, node, block = 1, 0, 0, 0
    if length:
        block = trie.find_block(model, context[-1], context[-2] if length > 1 else UNK)
        node = trie.first_node(model, block, context[-1])
    while node:
        depth += 1
        if depth == length or not skips:
            for shorter in range(count):
                weights[shorter] += trie.log10_at(node)
            first, size = trie.run_of(node, trie.node_cells(depth, order), trie.FIRST_FOLLOWER)
            runs[count, LEVEL] = trie.level_array(model, block, depth, trie.FOLLOWERS)
            runs[count, SUMS] = trie.level_array(model, block, depth, trie.SUMS)
            runs[count, FIRST], runs[count, SIZE] = first, size
            count += 1
        if depth == length:
            break
        children, size = trie.child_run(model, block, depth, node)
        node = trie.find(children, size, trie.node_cells(depth + 1, order), context[-depth - 1])
    for run in range(count):
        weights[run] += trie.unseen_weight(model, length - depth)
    return runs[:count], weights[:count]


@inline
def _address(runs: Any, run: int) -> Any:
    return runs[run, LEVEL] + SLOT * runs[run, FIRST]


@inline
def _is_overridden(runs: Any, run: int, word: int) -> bool:
    for longer in range(run + 1, len(runs)):
        if trie.find(_address(runs, longer), runs[longer, SIZE], FOLLOWER_CELLS, word):
            return True
    return False


@kernel
def log_distribution(model: int, context: Any) -> Any:
    runs, weights = _chain(model, context)
    log_probs = np.empty(runs[0, SIZE], np.float64)
    for run in range(len(runs)):
        for slot in range(_address(runs, run), _address(runs, run) + SLOT * runs[run, SIZE], SLOT):
            word = trie.cell(slot, trie.WORD)
            if word != EMPTY:
                log_probs[np.uint64(word)] = trie.log10_at(slot) + weights[run]
    return log_probs


@kernel
def top_words(model: int, context: Any, limit: int, first_word: int) -> tuple[Any, Any]:
    """The likeliest ids from `first_word` up, and their log10 probabilities. Ties go by id."""
    runs, weights = _chain(model, context)
    best, scores = np.full(limit, NO_WORD, np.int64), np.full(limit, -np.inf)
    least = -np.inf
    for run in range(len(runs) - 1, -1, -1):
        weight = weights[run]
        for slot in range(_address(runs, run), _address(runs, run) + SLOT * runs[run, SIZE], SLOT):
            score = trie.log10_at(slot) + weight
            if not score >= least:  # an empty slot holds NaN
                continue
            word = trie.cell(slot, trie.WORD)
            if score == least and word > best[limit - 1]:
                continue
            if word < first_word or word == BOS or _is_overridden(runs, run, word):
                continue
            at = limit
            while at and (
                score > scores[at - 1] or (score == scores[at - 1] and word < best[at - 1])
            ):
                if at < limit:
                    best[at], scores[at] = best[at - 1], scores[at - 1]
                at -= 1
            if at < limit:
                best[at], scores[at] = word, score
            least = scores[limit - 1]
    while limit and best[limit - 1] == NO_WORD:
        limit -= 1
    return best[:limit], scores[:limit]


@kernel
def uniform(state: Any) -> float:
    """The next number in [0, 1) from SplitMix64, whose state is one word."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float((mixed ^ mixed >> np.uint64(31)) >> np.uint64(11)) / 2.0**53


@kernel
def _spend(level: int, first: int, size: int, sums_address: int, mass: float) -> tuple[int, float]:
    """Add up a run until the total passes `mass`. Returns that word or NO_WORD, and the total."""
    sums = pointer(sums_address, np.float64)
    slot, end, total = first, first + size, 0.0
    while slot < end:
        if slot % SUM_STEP == 0:
            step = low = slot // SUM_STEP
            high = end // SUM_STEP
            while low < high:
                middle = (low + high + 1) // 2
                if total + (sums[middle] - sums[step]) <= mass:
                    low = middle
                else:
                    high = middle - 1
            total, slot = total + (sums[low] - sums[step]), low * SUM_STEP
            if slot == end:
                break
        word = trie.cell(level + SLOT * slot, trie.WORD)
        if word != EMPTY:
            total += np.exp(LN_10 * trie.log10_at(level + SLOT * slot))
            if total > mass:
                return word, total
        slot += 1
    return NO_WORD, total


@kernel
def _draw(model: int, context: Any, first_word: int, state: Any) -> int:
    """Draw from all the runs together, and reject a word that a longer context overrides."""
    runs, weights = _chain(model, context)
    masses = np.empty(len(runs))
    for i, run in enumerate(runs):
        weights[i] = np.exp(LN_10 * weights[i])
        masses[i] = weights[i] * _spend(run[LEVEL], run[FIRST], run[SIZE], run[SUMS], np.inf)[1]
    for _ in range(ATTEMPTS):
        mass, i = uniform(state) * masses.sum(), len(runs) - 1
        while i and mass >= masses[i]:
            mass, i = mass - masses[i], i - 1
        run = runs[i]
        word = _spend(run[LEVEL], run[FIRST], run[SIZE], run[SUMS], mass / weights[i])[0]
        if word >= first_word and word != BOS and not _is_overridden(runs, i, word):
            return word
    return NO_WORD


@kernel
def extend(model: int, ids: Any, length: int, first_word: int, state: Any) -> int:
    """Draw words into `ids` until EOS, its end, or too many rejections. Returns the length."""
    while length < len(ids) and ids[length - 1] != EOS:
        word = _draw(model, ids[:length], first_word, state)
        if word == NO_WORD:
            break
        ids[length] = word
        length += 1
    return length
