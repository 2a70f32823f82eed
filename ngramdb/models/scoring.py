"""The one scorer: verbatim text to word ids, and word ids to log10 probabilities.

Between the two steps, text is a stream of `ids` with a `history` for each: how many of the ids
before it are its context, or UNSCORED for one that is only context, such as `<s>`.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import typeof, types

from ngramdb.models import trie
from ngramdb.models.trie import CELL, FOLLOWER_CELLS
from ngramdb.runtime.kernels import inline, kernel, pointer, prefetch, stack
from ngramdb.text import words
from ngramdb.text.special import BOS, EOS, UNK

UNSCORED = -1
LONGEST_HISTORY = 127
BATCH = 96
"""Tokens that walk the trie together, so that their cache misses overlap."""
SHORT_BYTES = 2000
CACHED_WORDS = 500_000
"""A larger vocabulary misses the cache so often that it pays to read the text twice."""
LOOKAHEAD_BYTES = 256
STACK_TOKENS = 2 * SHORT_BYTES
LOG10_PROB, TOKENS, OOV, KNOWN_LOG10_PROB, ZERO_PROB_TOKENS, SENTENCES, TOTALS = range(7)


@inline
def _most_tokens(text_bytes: int, records: int) -> int:
    """A sentence of one letter has three tokens."""
    return 3 * (text_bytes + records) // 2 + 3


@inline
def _prefetch_words(model: int, text: Any, at: int, limit: int) -> int:
    slots, count = trie.section(model, trie.WORD_SLOTS), trie.field(model, trie.WORD_SLOT_COUNT)
    while at < limit:
        end, key = words.scan_word(text, at, limit)
        prefetch(slots + words.SLOT_BYTES * words.home_slot(key, count))
        at = end + 1
    return at


@inline
def _encode(
    model: int, text: Any, at: int, limit: int, bos: bool, eos: bool, ids: Any, history: Any, n: int
) -> int:
    """Append a record to the stream at `n`, and return the new end.

    A literal marker stands for itself even where `bos` or `eos` is off.
    """
    table = trie.word_table(model)
    seen, marked = 0, False
    ahead = at if trie.field(model, trie.WORD_COUNT) > CACHED_WORDS else limit + 1
    while at <= limit:
        if ahead <= at:
            ahead = _prefetch_words(model, text, at, min(at + LOOKAHEAD_BYTES, limit))
        if at < limit and not words.is_separator(text[at]):
            end, key = words.scan_word(text, at, limit)
            word = max(words.find_word(table, text, at, end, key)[0], UNK)
            at = end + (end < limit and text[end] == 32)
            if word != BOS and word != EOS:
                if seen == 0 and (bos or marked):
                    ids[n], history[n] = BOS, UNSCORED
                    n, seen = n + 1, 1
                ids[n], history[n] = word, min(seen, LONGEST_HISTORY)
                n, seen = n + 1, seen + 1
                continue
        else:
            at, word = at + 1, UNK
            if at <= limit and not words.is_line_end(text[at - 1]):
                continue
        if seen and (eos or word == EOS):
            ids[n], history[n] = EOS, min(seen, LONGEST_HISTORY)
            n += 1
        seen, marked = 0, word == BOS
    return n


@kernel
def _walk(model: int, ids: Any, history: Any, count: int, log_probs: Any, matched: Any) -> None:
    """Score a stream, given as pointers. Each batch descends the trie one depth at a time."""
    order = trie.field(model, trie.ORDER)
    skips = trie.skips_lower_orders(model)
    unigrams = trie.section(model, trie.UNIGRAMS)
    floor = trie.section(model, trie.UNIFORM) if skips else unigrams
    tokens, blocks, nodes = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    followers, follower_sizes = stack(BATCH, np.int64), stack(BATCH, np.int64)
    children, child_sizes = stack(BATCH, np.int64), stack(BATCH, np.int64)
    i = 0
    while i < count:
        active = 0
        while i < count and active < BATCH:
            log_probs[i], matched[i] = 0.0, 1
            length = min(history[i], order - 1)
            if length == 0:
                log_probs[i] = trie.log10_at(unigrams + CELL * FOLLOWER_CELLS * np.int64(ids[i]))
            elif length > 0:
                log_probs[i] = trie.log10_at(floor + CELL * FOLLOWER_CELLS * np.int64(ids[i]))
                block = trie.find_block(model, ids[i - 1], ids[i - 2] if length > 1 else UNK)
                tokens[active], blocks[active] = i, block
                nodes[active] = trie.first_node(model, block, ids[i - 1])
                prefetch(nodes[active])
                active += 1
            i += 1
        depth = 1
        while active:
            cells, child_cells = trie.node_cells(depth, order), trie.node_cells(depth + 1, order)
            for a in range(active):
                token = tokens[a]
                length = min(history[token], order - 1)
                first, size = trie.run_of(nodes[a], cells, trie.FIRST_FOLLOWER)
                level = trie.level_array(model, blocks[a], depth, trie.FOLLOWERS)
                followers[a], follower_sizes[a] = level + CELL * FOLLOWER_CELLS * first, size
                prefetch(followers[a] + CELL * FOLLOWER_CELLS * trie.home(ids[token], size))
                if depth < length:
                    children[a], size = trie.child_run(model, blocks[a], depth, nodes[a])
                    child_sizes[a] = size
                    home = children[a] + CELL * child_cells * trie.home(
                        ids[token - depth - 1], size
                    )
                    prefetch(home)
                    prefetch(home + 64)
            deeper = 0
            for a in range(active):
                token = tokens[a]
                length = min(history[token], order - 1)
                if depth == length or not skips:
                    found = trie.find(followers[a], follower_sizes[a], FOLLOWER_CELLS, ids[token])
                    if found:
                        log_probs[token], matched[token] = trie.log10_at(found), depth + 1
                    else:
                        log_probs[token] += trie.log10_at(nodes[a])
                if depth < length:
                    word = ids[token - depth - 1]
                    child = trie.find(children[a], child_sizes[a], child_cells, word)
                    if child:
                        tokens[deeper], blocks[deeper], nodes[deeper] = token, blocks[a], child
                        deeper += 1
                    else:
                        log_probs[token] += trie.unseen_weight(model, length - depth)
            active = deeper
            depth += 1


@kernel
def encode_records(
    model: int, text: Any, offsets: Any, bos: bool, eos: bool
) -> tuple[Any, Any, Any]:
    """The `ids` and `history` of Arrow strings, and where each record's tokens begin and end."""
    records = len(offsets) - 1
    size = _most_tokens(offsets[-1] - offsets[0], records)
    ids, history = np.empty(size, np.uint32), np.empty(size, np.int8)
    bounds = np.zeros(records + 1, np.int64)
    letters = pointer(text.ctypes.data, np.uint8)
    id_cells, history_cells = (
        pointer(ids.ctypes.data, np.uint32),
        pointer(history.ctypes.data, np.int8),
    )
    for i in range(records):
        start, end = offsets[i], offsets[i + 1]
        bounds[i + 1] = _encode(
            model, letters, start, end, bos, eos, id_cells, history_cells, bounds[i]
        )
    return ids[: bounds[-1]], history[: bounds[-1]], bounds


@kernel
def score_stream(model: int, ids: Any, history: Any) -> tuple[Any, Any]:
    """Each token's log10 probability, and the order of the n-gram that gave it.

    The arrays are contiguous uint32 and int8.
    """
    log_probs, matched = np.empty(len(ids), np.float64), np.empty(len(ids), np.int8)
    _walk(
        model,
        pointer(ids.ctypes.data, np.uint32),
        pointer(history.ctypes.data, np.int8),
        len(ids),
        pointer(log_probs.ctypes.data, np.float64),
        pointer(matched.ctypes.data, np.int8),
    )
    return log_probs, matched


@kernel
def total_records(ids: Any, history: Any, log_probs: Any, bounds: Any) -> Any:
    """A row for each of LOG10_PROB, TOKENS and so on, with a column for each record."""
    totals = np.empty((TOTALS, len(bounds) - 1), np.float64)
    for record in range(len(bounds) - 1):
        total = known = 0.0
        tokens = oov = zeros = sentences = 0
        for i in range(np.uint64(bounds[record]), np.uint64(bounds[record + 1])):
            total += log_probs[i]
            known += 0.0 if ids[i] == UNK else log_probs[i]
            tokens += history[i] != UNSCORED
            oov += ids[i] == UNK
            zeros += log_probs[i] == -np.inf
            sentences += history[i] <= 0
        totals[LOG10_PROB, record], totals[KNOWN_LOG10_PROB, record] = total, known
        totals[TOKENS, record], totals[OOV, record] = tokens, oov
        totals[ZERO_PROB_TOKENS, record], totals[SENTENCES, record] = zeros, sentences
    return totals


@cache
def short_scorer() -> Callable[[int, bytes, bool, bool], float]:
    """`_score_short` itself. Numba's dispatch on types would take longer than a short sentence."""
    return _score_short.compile((types.int64, typeof(b""), types.boolean, types.boolean))


@partial(kernel, nogil=False)
def _score_short(model: int, text: bytes, bos: bool, eos: bool) -> float:
    """The log10 probability of at most SHORT_BYTES of text, without allocating."""
    ids, history = stack(STACK_TOKENS, np.uint32), stack(STACK_TOKENS, np.int8)
    log_probs, matched = stack(STACK_TOKENS, np.float64), stack(STACK_TOKENS, np.int8)
    count = _encode(model, text, 0, len(text), bos, eos, ids, history, 0)
    _walk(model, ids, history, count, log_probs, matched)
    total = 0.0
    for i in range(count):
        total += log_probs[i]
    return total


@kernel
def word_id(model: int, word: bytes) -> int:
    """UNK if the model does not know it."""
    end, key = words.scan_word(word, 0, len(word))
    found = words.find_word(trie.word_table(model), word, 0, end, key)[0]
    return max(found, UNK) if end == len(word) else UNK
