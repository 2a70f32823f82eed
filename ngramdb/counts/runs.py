"""Kernels over n-grams in key order, where the followers of each context form a run."""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import inline, kernel


@inline
def compare(left: Any, i: int, right: Any, j: int, depth: int) -> Any:
    """Below, at or above 0, as the first `depth` words sort before, with or after the others."""
    for position in range(depth):
        if left[position, i] != right[position, j]:
            return np.int64(left[position, i]) - np.int64(right[position, j])
    return 0


@kernel
def find_runs(contexts: Any) -> tuple[Any, Any]:
    """The row at which each distinct context starts (and the end), and each row's context."""
    depth, rows = contexts.shape
    changed = np.zeros(rows, np.uint8)
    for position in range(depth):
        later, earlier, flags = contexts[position, 1:], contexts[position, :-1], changed[1:]
        for i in range(rows - 1):
            flags[i] |= later[i] != earlier[i]
    starts = np.empty(rows + 1, np.int64)
    run_of_row = np.empty(rows, np.int64)
    starts[0] = run = 0
    for i in range(rows):
        starts[np.uint64(run + 1)] = i
        run += changed[i]
        run_of_row[i] = run
    run += rows > 0
    starts[run] = rows
    return starts[: run + 1], run_of_row


def find_parents(contexts: np.ndarray, shorter: np.ndarray) -> np.ndarray:
    """For each context, the one in `shorter` that lacks only its farthest word, or -1."""
    return _find_parents(contexts, find_runs(contexts[: len(shorter)])[0], shorter)


@kernel
def _find_parents(contexts: Any, starts: Any, shorter: Any) -> Any:
    depth, candidates = shorter.shape
    parents = np.empty(contexts.shape[1], np.int64)
    at = 0
    for run in range(len(starts) - 1):
        row, parent = starts[run], -1
        while at < candidates:
            position = 0
            while position < depth and shorter[position, at] == contexts[position, row]:
                position += 1
            if position < depth and shorter[position, at] > contexts[position, row]:
                break
            at += 1
            if position == depth:
                parent = at - 1
                break
        for i in range(row, starts[run + 1]):
            parents[i] = parent
    return parents


@kernel
def suffix_values(
    words: Any, run_of_row: Any, parents: Any, lower: Any, vocabulary_size: int
) -> Any:
    """For each n-gram, the value of its suffix in the order below, or NaN. Parents must rise.

    `lower` is that order's `starts`, `words` and values.
    """
    starts, followers, values = lower
    found = np.empty(len(words), np.float64)
    row_of = np.empty(vocabulary_size, np.uint32)  # never cleared, so each entry is checked
    loaded, first, end = -1, np.uint64(0), np.uint64(0)
    for i in range(len(words)):
        parent = parents[np.uint64(run_of_row[i])]
        if parent != loaded:
            loaded, first, end = parent, np.uint64(starts[parent]), np.uint64(starts[parent + 1])
            for row in range(first, end):
                row_of[followers[row]] = row
        row = row_of[words[i]]
        found[i] = values[row] if first <= row < end and followers[row] == words[i] else np.nan
    return found


@kernel
def run_sums(values: Any, run_of_row: Any, runs: int) -> Any:
    sums = np.zeros(runs, np.float64)
    for i in range(len(values)):
        sums[np.uint64(run_of_row[i])] += values[i]
    return sums
