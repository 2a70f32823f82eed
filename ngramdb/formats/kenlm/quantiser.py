"""Chooses a few values to stand for many, from a histogram of their float32 bits.

KenLM gives each value an equal share of the n-grams, so the likeliest ones, which are few but often
used, are rounded most. Here a cell is halved wherever that lowers the squared error most.
"""

import heapq
from typing import Any

import numpy as np

from ngramdb.runtime.kernels import kernel

BIN_SHIFT = 12
"""A bin is a float32 without this many of its last bits."""
BINS = 2 ** (32 - BIN_SHIFT)
ZERO_BINS = [BINS // 2, 0]
"""Those of -0.0 and 0.0, which as backoffs have the codes 0 and 1."""


class Quantiser:
    def __init__(self, bits: int, keeps_zeros: bool) -> None:
        self._size, self._reserved = 2**bits, ZERO_BINS if keeps_zeros else []
        self._histogram = np.zeros((BINS, 2))

    def add(self, values: np.ndarray) -> None:
        _tally(self._histogram, values)

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The value of each code, and the code of each bin."""
        self._histogram[self._reserved] = 0
        bins = np.flatnonzero(self._histogram[:, 0])
        bins = bins[np.argsort(self._histogram[bins, 1] / self._histogram[bins, 0])]
        counts, sums = np.pad(self._histogram[bins].cumsum(axis=0), ((1, 0), (0, 0))).T
        first = len(self._reserved)
        cuts = _cuts(counts, sums, self._size - first) if len(bins) else np.zeros(1, int)
        codes = np.zeros(BINS, np.uint32)
        codes[self._reserved] = range(first)
        codes[bins] = first + np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        values = np.zeros(self._size, np.float32)
        values[:first] = (-0.0, 0.0)[:first]
        values[first : first + len(cuts) - 1] = np.diff(sums[cuts]) / np.diff(counts[cuts])
        return values, codes


def _cuts(counts: np.ndarray, sums: np.ndarray, cells: int) -> np.ndarray:
    """Where each cell begins, and the end, given running totals over the bins."""

    def offer(start: int, end: int) -> None:
        if end - start > 1:
            left = counts[start + 1 : end] - counts[start]
            right = counts[end] - counts[start + 1 : end]
            means = (
                (sums[start + 1 : end] - sums[start]) / left,
                (sums[end] - sums[start + 1 : end]) / right,
            )
            gains = left * right / (left + right) * (means[0] - means[1]) ** 2
            heapq.heappush(offers, (-gains.max(), start, start + 1 + int(gains.argmax()), end))

    offers: list[tuple[float, int, int, int]] = []
    cuts = [0, len(counts) - 1]
    offer(*cuts)
    while offers and len(cuts) <= cells:
        _, start, cut, end = heapq.heappop(offers)
        cuts.append(cut)
        offer(start, cut)
        offer(cut, end)
    return np.sort(cuts)


@kernel
def _tally(histogram: Any, values: Any) -> None:
    for i, bits in enumerate(values.view(np.uint32)):
        histogram[bits >> np.uint32(BIN_SHIFT), 0] += 1
        histogram[bits >> np.uint32(BIN_SHIFT), 1] += values[i]
