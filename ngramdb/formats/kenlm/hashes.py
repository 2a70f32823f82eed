"""The hashes by which KenLM finds words and n-grams, and its tables of them."""

from typing import Any

import numpy as np

from ngramdb.models.kenlm.search import extended_hash
from ngramdb.runtime.kernels import inline, kernel, prefetch

MURMUR = np.uint64(0xC6A4A7935BD1E995)
AHEAD = 16


@inline
def _folded(value: Any) -> Any:
    return value ^ value >> np.uint64(47)


@inline
def _little_endian(letters: Any, start: int, end: int) -> Any:
    value = np.uint64(0)
    for at in range(end - 1, start - 1, -1):
        value = value << np.uint64(8) | np.uint64(letters[at])
    return value


@kernel
def word_hashes(letters: Any, ends: Any) -> Any:
    """Austin Appleby's MurmurHash64A of each word, with seed 0."""
    hashes = np.empty(len(ends) - 1, np.uint64)
    for word in range(len(hashes)):
        start, end = ends[word], ends[word + 1]
        value, rest = np.uint64(end - start) * MURMUR, end - (end - start) % 8
        for at in range(start, rest, 8):
            value = (
                value ^ _folded(_little_endian(letters, at, at + 8) * MURMUR) * MURMUR
            ) * MURMUR
        if rest < end:
            value = (value ^ _little_endian(letters, rest, end)) * MURMUR
        hashes[word] = _folded(_folded(value) * MURMUR)
    return hashes


@kernel
def ngram_hashes(ngrams: Any) -> Any:
    hashes = np.empty(len(ngrams), np.uint64)
    for row in range(len(ngrams)):
        value = np.uint64(ngrams[row, -1])
        for position in range(ngrams.shape[1] - 2, -1, -1):
            value = extended_hash(value, ngrams[row, position])
        hashes[row] = value
    return hashes


def as_entries(
    hashes: np.ndarray, buckets: int, *values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of uint32 for a table, from a hash and 4-byte values; and the bucket of each."""
    entries = np.empty((len(hashes), 2 + len(values)), np.uint32)
    entries[:, :2] = hashes.view(np.uint32).reshape(-1, 2)
    for column, value in enumerate(values, start=2):
        entries[:, column] = value.view(np.uint32)
    return entries, hashes % np.uint64(buckets)


@kernel
def insert(table: Any, entries: Any, homes: Any) -> None:
    for row in range(len(homes)):
        ahead = np.int64(homes[min(row + AHEAD, len(homes) - 1)])
        prefetch(np.int64(table.ctypes.data) + table.strides[0] * ahead)
        bucket: Any = np.int64(homes[row])
        while table[bucket, 0] | table[bucket, 1]:
            bucket = bucket + 1 if bucket + 1 < len(table) else 0
        for column in range(table.shape[1]):
            table[bucket, column] = entries[row, column]
