"""The one descent of a KenLM file, and the scores, steps and distributions that it gives.

A word's *match* is the longest n-gram that ends in it, with the backoff of each suffix. Its score
is that n-gram's, plus those backoffs of the previous word's match that are at least as long.
"""

from functools import partial
from typing import Any

import numpy as np

from ngramdb.errors import DamagedModelError
from ngramdb.models.interface import SHORT_TOKENS
from ngramdb.models.kenlm import search
from ngramdb.models.states import State, read_state, write_state
from ngramdb.models.words import encode_text
from ngramdb.runtime.kernels import Address, expanded, inline, kernel, pointer, stack
from ngramdb.storage.records import MAX_ORDER
from ngramdb.text.special import BOS, WordId

BATCH = 128
BACKOFF_CELLS = BATCH * MAX_ORDER


@expanded
def _new_batch() -> Any:
    """For each item: its word's id, where its context ends, and how much of that to use."""
    return stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)


@expanded
def _new_matches() -> Any:
    """For each item: the probability, the length, and MAX_ORDER cells of backoffs."""
    return stack(BATCH, np.float64), stack(BATCH, np.int64), stack(BACKOFF_CELLS, np.float64)


@kernel
def _match(file: Address, ids: Any, batch: Any, count: int, matches: Any) -> None:
    """All items go down one order at a time, so that their cache misses overlap."""
    (words, ends, reaches), (probs, lengths, backoffs) = batch, matches
    theirs = pointer(search.field(file, search.THEIR_IDS), np.uint32)
    items, firsts, seconds = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    order, active = 1, 0
    for i in range(count):
        _, probs[i], backoffs[i * MAX_ORDER], first, second = search.unigram(
            file, np.int64(theirs[words[i]])
        )
        lengths[i], items[active], firsts[active], seconds[active] = 1, i, first, second
        active += reaches[i] > 0 and search.has_extensions(file, first, second)
    while active and order < search.field(file, search.ORDER):
        for a in range(active):
            word = np.int64(theirs[ids[ends[items[a]] - order]])
            search.prefetch_extension(file, order + 1, firsts[a], seconds[a], word)
        deeper = 0
        for a in range(active):
            i = items[a]
            word = np.int64(theirs[ids[ends[i] - order]])
            found, prob, backoff, first, second = search.extension(
                file, order + 1, firsts[a], seconds[a], word
            )
            if found:
                probs[i], lengths[i], backoffs[i * MAX_ORDER + order] = prob, order + 1, backoff
                items[deeper], firsts[deeper], seconds[deeper] = i, first, second
                deeper += reaches[i] > order and search.has_extensions(file, first, second)
        order, active = order + 1, deeper


@inline
def _backed_off(matches: Any, item: int, previous: int, history: int) -> float:
    probs, lengths, backoffs = matches
    log_prob = probs[item]
    for length in range(lengths[item], min(lengths[previous], history) + 1):
        log_prob += backoffs[previous * MAX_ORDER + length - 1]
    if not log_prob < 1e3:
        raise DamagedModelError(search.DAMAGE)
    return log_prob


@kernel
def _score(file: Address, ids: Any, history: Any, count: int, log_probs: Any, matched: Any) -> None:
    longest = search.field(file, search.ORDER) - 1
    words, ends, reaches = batch = _new_batch()
    matches = _new_matches()
    for start in range(0, count, BATCH - 1):
        first, end = max(start - 1, 0), min(start + BATCH - 1, count)  # with the word before
        for at in range(first, end):
            reach = max(history[at], history[at + 1] - 1 if at + 1 < count else 0)
            words[at - first], ends[at - first], reaches[at - first] = ids[at], at, reach
        _match(file, ids, batch, end - first, matches)
        for at in range(start, end):
            i, log_probs[at], matched[at] = at - first, 0.0, 1
            if history[at] >= 0:
                log_prob = _backed_off(matches, i, max(i - 1, 0), min(history[at], longest))
                log_probs[at] = -np.inf if ids[at] == BOS else log_prob
                matched[at] = matches[1][i]


@kernel
def score_stream(file: Address, ids: Any, history: Any) -> tuple[Any, Any]:
    log_probs, matched = np.empty(len(ids), np.float64), np.empty(len(ids), np.int8)
    found = pointer(log_probs.ctypes.data, np.float64), pointer(matched.ctypes.data, np.int8)
    lengths = pointer(history.ctypes.data, np.int8)
    _score(file, pointer(ids.ctypes.data, np.uint32), lengths, len(ids), *found)
    return log_probs, matched


@partial(kernel, nogil=False)
def score_short(file: Address, words: Address, text: bytes, bos: bool, eos: bool) -> float:
    ids, history = stack(SHORT_TOKENS, np.uint32), stack(SHORT_TOKENS, np.int8)
    log_probs, matched = stack(SHORT_TOKENS, np.float64), stack(SHORT_TOKENS, np.int8)
    count = encode_text(words, text, 0, len(text), bos, eos, (ids, history), 0)
    _score(file, ids, history, count, log_probs, matched)
    total = 0.0
    for i in range(count):
        total += log_probs[i]
    return total


@inline
def _put_context(batch: Any, ids: Any, length: int) -> None:
    """As item 0. Without any words, it is a match that nothing uses."""
    words, ends, reaches = batch
    words[0], ends[0], reaches[0] = ids[length - 1] if length else 0, length - 1, length - 1


@partial(kernel, nogil=False)
def step(file: Address, size: int, before: State, word: WordId, after: State) -> tuple[float, int]:
    """`size` is that of our vocabulary."""
    ids, longest = stack(MAX_ORDER, np.uint32), search.field(file, search.ORDER) - 1
    length = read_state(before, size, ids)
    words, ends, reaches = batch = _new_batch()
    _, lengths, backoffs = matches = _new_matches()
    _put_context(batch, ids, length)
    ids[length], words[1], ends[1], reaches[1] = word, word, length, length
    _match(file, ids, batch, 2, matches)
    kept = min(lengths[1], longest)
    while (
        kept and backoffs[MAX_ORDER + kept - 1] == 0 and np.signbit(backoffs[MAX_ORDER + kept - 1])
    ):
        kept -= 1
    write_state(after, ids, length + 1, kept)
    return _backed_off(matches, 1, 0, min(length, longest)), lengths[1]


@kernel
def distribution(file: Address, context: Any, size: int) -> Any:
    ids, log_probs = pointer(context.ctypes.data, np.uint32), np.empty(size)
    history = min(len(context), search.field(file, search.ORDER) - 1)
    words, ends, reaches = batch = _new_batch()
    matches = _new_matches()
    _put_context(batch, ids, len(context))
    for start in range(0, size, BATCH - 1):
        count = min(BATCH - 1, size - start)
        for i in range(1, count + 1):
            words[i], ends[i], reaches[i] = start + i - 1, len(context), history
        _match(file, ids, batch, count + 1, matches)
        for i in range(1, count + 1):
            log_probs[start + i - 1] = _backed_off(matches, i, 0, history)
    log_probs[BOS] = -np.inf
    return log_probs
