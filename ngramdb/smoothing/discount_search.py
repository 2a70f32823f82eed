"""Finds the discounts that make a dev text likeliest, by Newton's method within bounds."""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import kernel
from ngramdb.smoothing.dev_counts import COUNT, CUT, ONCE, TOTAL, DevCounts

LEAST_DISCOUNT = 1e-3
"""Leaves something for unseen words, even if the dev text has none."""
MOST_TRIALS = 200
TOLERANCE = 1e-7
"""The search ends when a step promises less than this, in nats a token."""
COUNT_CLASSES = 3


def best_discounts(dev: DevCounts, start: list[list[float]]) -> list[list[float]]:
    """`start` has one or three discounts an order. The result is never worse on the dev text."""
    shape = np.shape(start)
    discounts = np.ravel(start)
    most = np.tile(np.arange(1.0, shape[1] + 1), shape[0])

    def measure(trial: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        sums = dev.sum(_likelihood, trial.reshape(shape), dev.vocabulary_size)
        sums /= sum(map(len, dev.parts))
        return sums[-1, -1], sums[-1, :-1], sums[:-1, :-1] + np.tril(sums[:-1, :-1], -1).T

    likelihood, slope, curvature = measure(discounts)
    scale = 1.0
    for _ in range(MOST_TRIALS):
        free = np.where(slope > 0, discounts < most, discounts > LEAST_DISCOUNT)
        step = np.zeros(len(discounts))
        step[free] = scale * np.linalg.lstsq(curvature[free][:, free], slope[free])[0]
        if step @ slope < TOLERANCE:
            break
        trial = np.clip(discounts + step, LEAST_DISCOUNT, most)
        if (measured := measure(trial))[0] > likelihood:
            discounts, (likelihood, slope, curvature), scale = trial, measured, min(2 * scale, 1)
        else:
            scale /= 4
    return list(discounts.reshape(shape).tolist())


@kernel
def _likelihood(part: Any, discounts: Any, vocabulary_size: int) -> Any:
    """The lower triangle of the curvature, above a row of the slopes and the log likelihood.

    The curvature is the sum of the outer products of the tokens' slopes. That is exact within an
    order, because a probability is linear in one order's discounts.
    """
    orders, classes = discounts.shape
    sums = np.zeros((discounts.size + 1, discounts.size + 1))
    slopes, backoffs = np.empty(discounts.size), np.empty(orders)
    for token in range(len(part)):
        prob, seen = 1 / vocabulary_size, 0
        while seen < orders and part[token, seen, TOTAL] > 0:
            count, share = part[token, seen, COUNT], 1.0 / part[token, seen, TOTAL]
            first, backoff, own = seen * classes, part[token, seen, CUT] * share, 0.0
            for i in range(classes):
                slopes[first + i] = 0.0
            for i in range(COUNT_CLASSES):
                followers = part[token, seen, ONCE + i] * share
                backoff += discounts[seen, min(i, classes - 1)] * followers
                slopes[first + min(i, classes - 1)] += followers * prob
            if count > 0:
                own_class = int(min(count, classes)) - 1
                own = (count - discounts[seen, own_class]) * share
                slopes[first + own_class] -= share
            prob, backoffs[seen] = own + backoff * prob, backoff
            seen += 1
        weight = 1 / prob
        for order in range(seen - 1, -1, -1):
            for i in range(classes):
                slopes[order * classes + i] *= weight
            weight *= backoffs[order]
        for i in range(np.uint64(seen * classes)):
            slope = slopes[i]
            sums[-1, i] += slope
            for j in range(i + np.uint64(1)):
                sums[i, j] += slope * slopes[j]
        sums[-1, -1] += np.log(prob)
    return sums
