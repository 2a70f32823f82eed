"""The weight and the word bonus that give the fewest word errors (Och, 2003).

Along a line in the plane of the two, each candidate's total is a line too, so the errors change
only where an item's highest line does. That gives the best point of a whole line exactly, with no
grid, whatever the scale of the recogniser's scores.
"""

from typing import Any

import numpy as np

from ngramdb.evaluation.rerank.lists import Lists, Weights
from ngramdb.runtime.kernels import kernel

DIRECTIONS = 8
STARTS = (0, 0.25, 1, 4)
"""Weights, in units at which the model and the recogniser vary alike."""
NARROWEST = 1e-7
"""A narrower stretch of a line, in those units, may be only rounding."""


def fit(lists: Lists, weight: float | None, word_bonus: float | None) -> Weights:
    """One that is given stays as it is."""
    spread = [_spread(lists, values) for values in (lists.scores, lists.ln_probs, lists.words)]
    units = spread[0] / np.array(spread[1:])
    if weight is None and word_bonus is None:
        angles = np.pi * np.arange(DIRECTIONS) / DIRECTIONS
        directions = units * np.column_stack([np.cos(angles), np.sin(angles)]).round(9)
    else:
        directions = np.array([units * [weight is None, word_bonus is None]])
    starts = [units[0] * start for start in STARTS] if weight is None else [weight]
    ends = (_descend(lists, Weights(start, word_bonus or 0.0), directions) for start in starts)
    best = min(ends, key=lists.errors_with)
    # With as few digits as will do, so that the values shown can be given as options.
    for digits in range(2, 17):
        short = Weights(
            float(f"{best.weight:.{digits}g}") if weight is None else weight,
            float(f"{best.word_bonus:.{digits}g}") if word_bonus is None else word_bonus,
        )
        if lists.errors_with(short) <= lists.errors_with(best):
            return short
    return best


def _spread(lists: Lists, values: np.ndarray) -> float:
    """How far a candidate's value usually is from that of its item's first."""
    gaps = np.abs(values - values[lists.bounds[:-1]].repeat(lists.sizes))
    return float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0


def _descend(lists: Lists, point: Weights, directions: np.ndarray) -> Weights:
    errors = lists.errors_with(point)
    while True:
        best = min((_best_along(lists, point, way) for way in directions), key=lists.errors_with)
        if (fewer := lists.errors_with(best)) >= errors:
            return point
        point, errors = best, fewer


def _best_along(lists: Lists, point: Weights, way: np.ndarray) -> Weights:
    """The middle of the line's best stretch, where the weight is above 0."""
    way = -way if way[0] < 0 else way
    slopes = way[0] * lists.ln_probs + way[1] * lists.words
    steps, changes = _crossings(lists.bounds, lists.totals(point), slopes, lists.errors)
    steps, changes = steps[changes != 0], changes[changes != 0]
    order = steps.argsort()
    lowest = -point.weight / way[0] if way[0] else steps.min(initial=0) - 2
    edges = np.concatenate([[lowest], steps[order], [steps.max(initial=0) + 2]]).clip(lowest)
    errors = np.append(0.0, changes[order].cumsum())
    errors[np.diff(edges) < NARROWEST] = np.inf
    middles = ((edges[:-1] + edges[1:]) / 2)[errors == errors.min()]
    return Weights(*map(float, point + way * middles[np.abs(middles).argmin()]))


@kernel
def _crossings(bounds: Any, heights: Any, slopes: Any, errors: Any) -> tuple[Any, Any]:
    """Each step at which an item's highest line changes, and the errors that the change adds."""
    steps, changes = np.empty(len(heights)), np.empty(len(heights), np.int64)
    count = 0
    for item in range(len(bounds) - 1):
        top = bounds[item]
        for at in range(top, bounds[item + 1]):
            if (slopes[at], -heights[at]) < (slopes[top], -heights[top]):
                top = at
        while True:
            nearest, following = np.inf, top
            for at in range(bounds[item], bounds[item + 1]):
                if slopes[at] > slopes[top]:
                    step = (heights[top] - heights[at]) / (slopes[at] - slopes[top])
                    if step < nearest:
                        nearest, following = step, at
            if following == top:
                break
            steps[count], changes[count] = nearest, errors[following] - errors[top]
            count += 1
            top = following
    return steps[:count], changes[:count]
