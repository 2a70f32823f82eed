"""The exchange algorithm: move each word in turn to the class where it most raises the likelihood
of the class bigram model.

With f(n) = n ln n, that is the sum of f over the counts of pairs of classes, less its sums
over the counts of the classes, as the first of a pair and as the second.
"""

from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ngramdb.runtime.kernels import inline, kernel
from ngramdb.runtime.vector_math import ln
from ngramdb.text.special import SPECIAL_WORDS

FIRST_CLASS = len(SPECIAL_WORDS)
"""Classes are numbered as words are, and `<s>` and `</s>` each have their own."""
MOST_PASSES = 8
SETTLED = 3e-3
"""The passes end when one gains less than this, in nats a token."""
SPARE_WORK = 2 * 10**7
MOST_STARTS = 16
AFTER, BEFORE = range(2)
_F = np.float32


class Neighbours(NamedTuple):
    """The bigram table twice over. Run 2w has the words AFTER word w; run 2w + 1, those BEFORE."""

    starts: np.ndarray
    words: np.ndarray
    counts: np.ndarray


def exchange(neighbours: Neighbours, ranked: np.ndarray, size: int) -> np.ndarray:
    """The class of each word id. Those that are not `ranked`, most frequent first, are unseen.

    The search can stop short of the best classes, so a small table gets several starts.
    """
    dealt, random = np.arange(len(ranked)) % size, np.random.default_rng(0)
    count = min(SPARE_WORK // (size * len(neighbours.words) + 1), MOST_STARTS)
    starts = [dealt, *(random.permutation(dealt) for _ in range(count - 1))]
    outcomes = (_search(neighbours, ranked, start, size) for start in starts)
    classes = max(outcomes, key=itemgetter(0))[1]
    classes[classes == 0] = _class_of_unseen(neighbours, ranked, classes, size)
    return classes


def _class_of_unseen(
    neighbours: Neighbours, ranked: np.ndarray, classes: np.ndarray, size: int
) -> int:
    """The one that best predicts the neighbours of the words with the fewest."""
    breadths, pooled = np.diff(neighbours.starts[::2])[ranked], classes.copy()
    pooled[ranked[breadths == breadths.min(initial=len(neighbours.words))]] = 0
    wanted = _pairs(neighbours, pooled, classes, size)[:, 0].copy()
    pairs = _pairs(neighbours, classes, classes, size)
    fits = [
        (wanted * np.log((rows + 0.5) / (rows + 0.5).sum(axis=1)[:, None])).sum()
        for rows in pairs.swapaxes(0, 1)
    ]
    return FIRST_CLASS + int(np.argmax(fits[FIRST_CLASS:]))


def _pairs(
    neighbours: Neighbours, owners: np.ndarray, classes: np.ndarray, size: int
) -> np.ndarray:
    """Counts by side, the owner of a word, and the class of its neighbour."""
    pairs = np.zeros((2, FIRST_CLASS + size, FIRST_CLASS + size))
    _count_pairs(*neighbours, owners, classes, pairs)
    return pairs


def _search(
    neighbours: Neighbours, ranked: np.ndarray, start: np.ndarray, size: int
) -> tuple[float, np.ndarray]:
    classes = np.zeros(len(neighbours.starts) // 2, np.uint32)
    classes[:FIRST_CLASS], classes[ranked] = np.arange(FIRST_CLASS), FIRST_CLASS + start
    pairs = _pairs(neighbours, classes, classes, size)
    totals = pairs.sum(axis=2)
    members = np.bincount(classes[ranked], minlength=FIRST_CLASS + size)
    for _ in range(MOST_PASSES):
        gain = sum(
            _move(*neighbours, words, classes, pairs, totals, members)
            for words in np.array_split(ranked, 16)  # so that Ctrl-C is heard
        )
        if gain < SETTLED * totals[AFTER].sum():
            break
    return _sum_of_f(pairs[AFTER]) - _sum_of_f(totals), classes


def _sum_of_f(counts: np.ndarray) -> float:
    return sum(float((row * np.log(np.maximum(row, 1))).sum()) for row in counts)


@kernel
def _count_pairs(
    starts: Any, words: Any, counts: Any, owners: Any, classes: Any, pairs: Any
) -> None:
    for run in range(len(starts) - 1):
        row = pairs[run % 2, owners[run // 2]]
        for at in range(starts[run], starts[run + 1]):
            row[classes[words[at]]] += counts[at]


@inline
def _rise(count: Any, added: Any) -> Any:
    """f(count + added) - f(count) - added. The mean of ln between the two is ln of a point there,
    which this finds to 2%. The plain difference would need float64, and twice the logarithms."""
    count, added = _F(count), _F(added)
    share = _F(0.5) - _F(0.5 - 1 / np.e) * added / (added + _F(4.5) * count)
    return added * ln(count + share * added)


@inline
def _shift(pairs: Any, beside: Any, others: Any, repeats: float, target: int, sign: int) -> None:
    """Add a word's bigrams to a class, or take them out."""
    for side in range(2):
        for other in others:
            pairs[side, target, other] += sign * beside[side, other]
            pairs[1 - side, other, target] += sign * beside[side, other]
        pairs[side, target, target] += sign * repeats


@inline
def _weigh(
    pairs: Any, totals: Any, beside: Any, others: Any, sums: Any, repeats: float, gains: Any
) -> None:
    """What each class would gain by a word, less a constant. Its neighbours are in the `others`."""
    starting, ending = max(sums[AFTER], 1e-9), max(sums[BEFORE], 1e-9)  # 0 in cut-off counts
    for new in range(len(gains)):
        gains[new] = -_rise(totals[AFTER, new], starting) - _rise(totals[BEFORE, new], ending)
    for other in others:
        for side in range(2):
            added = beside[side, other]
            for new in range(len(gains) if added else 0):
                gains[new] += _rise(pairs[1 - side, other, new], added)
        after, before = beside[AFTER, other], beside[BEFORE, other]
        if repeats or (after and before):  # all three fall in one cell
            within = pairs[AFTER, other, other]
            apart = _rise(within, after) if after else 0.0
            apart += _rise(within, before) if before else 0.0
            gains[other] += _rise(within, after + before + repeats) - apart


@partial(kernel, fastmath={"contract"})
def _move(
    starts: Any,
    words: Any,
    counts: Any,
    ranked: Any,
    classes: Any,
    pairs: Any,
    totals: Any,
    members: Any,
) -> float:
    """One pass. Returns the gain."""
    size, gained = len(members), 0.0
    beside, gains = np.zeros((2, size)), np.empty(size, np.float32)
    listed, sums = np.empty(size + 1, np.uint32), np.empty(2)
    for word in ranked:
        old, repeats, count = classes[word], 0.0, 0
        if members[old] == 1:
            continue
        for side in range(2):
            sums[side] = 0.0
            for at in range(starts[2 * word + side], starts[2 * word + side + 1]):
                sums[side] += counts[at]
                if words[at] == word:
                    repeats = counts[at]
                else:
                    beside[side, classes[words[at]]] += counts[at]
            totals[side, old] -= sums[side]
        for other in range(size):
            listed[np.uint64(count)] = other
            count += beside[AFTER, other] + beside[BEFORE, other] + repeats > 0
        others = listed[:count]
        _shift(pairs, beside, others, repeats, old, -1)
        _weigh(pairs, totals, beside, others, sums, repeats, gains)
        best, most = old, gains[old]
        for new in range(FIRST_CLASS, size):
            if gains[new] > most:
                best, most = new, gains[new]
        gained += most - gains[old]
        _shift(pairs, beside, others, repeats, best, 1)
        for side in range(2):
            totals[side, best] += sums[side]
            for other in others:
                beside[side, other] = 0.0
        members[old] -= 1
        members[best] += 1
        classes[word] = best
    return gained
