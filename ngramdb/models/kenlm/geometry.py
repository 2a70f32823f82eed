"""Where everything lies in KenLM's binary files, format version 5. All is little-endian.

    ┌────────┬─────────────┬────────────┬──────────┬─────────┬───┬─────────┬─────────┐
    │ header │ word hashes │ quantisers │ unigrams │ 2-grams │ … │ n-grams │ words   │
    └────────┴─────────────┴────────────┴──────────┴─────────┴───┴─────────┴─────────┘
    header    magic │ test values │ order │ multiplier │ kind │ has words │ version │ counts
    words     each ends in NUL, in the order of KenLM's ids, from `<unk>`

Both kinds find an n-gram from its last word backwards, so every suffix of one must be there too.
The highest order has no backoff. A backoff of -0.0 says that nothing follows the n-gram.

In a *probing* file each order is a hash table with linear probing, in which key 0 is empty:

    a unigram   float prob │ float backoff │ float rest cost, if the kind has them
    an n-gram   64-bit hash of its ids │ the same       a prob is positive if a word can precede

In a *trie* each order is sorted by suffix and then by first word, and packed into bits:

    a unigram   float prob │ float backoff │ 64-bit index of its first extension
    an n-gram   first word │ prob without its sign │ backoff │ index of its first extension
    quantised   first word │ code of backoff │ code of prob │ the same

With array compression, an index keeps only its low bits, and a table before the n-grams has the
first row for each value of the high ones.
"""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

MAGIC = b"mmap lm http://kheafield.com/code "
SIGNATURE = struct.pack("<56s3f3IQ", MAGIC + b"format version 5\n", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
SETTINGS = struct.Struct("<B3xfi?3xI")
"""The order, the multiplier, the kind, whether the words are there, and the kind's version."""
PROBING, WITH_RESTS, TRIE, QUANTISED_TRIE, ARRAY_TRIE, QUANTISED_ARRAY_TRIE = range(6)
QUANTISER_VERSION, ARRAY_VERSION = 2, 0
WORD_ENTRY = np.dtype([("key", "<u8"), ("id", "<u4")])
TRIE_UNIGRAM = np.dtype([("prob", "<f4"), ("backoff", "<f4"), ("next", "<u8")])


class Table(NamedTuple):
    """One order. Places are bytes from the start of the file."""

    start: int
    rows: int
    """Buckets, or n-grams."""
    width: int
    """Of a row: bytes for a unigram or a bucket, and otherwise bits."""
    end: int
    index_bits: int = 0
    highs: int = 0
    high_count: int = 0
    probs: int = 0
    backoffs: int = 0
    """The quantiser's values, if there is one."""


@dataclass(frozen=True)
class Geometry:
    kind: int
    counts: tuple[int, ...]
    multiplier: float = 1.5
    prob_bits: int = 8
    backoff_bits: int = 8
    most_high_bits: int = 64

    @property
    def is_trie(self) -> bool:
        return self.kind >= TRIE

    @property
    def is_quantised(self) -> bool:
        return self.kind in (QUANTISED_TRIE, QUANTISED_ARRAY_TRIE)

    @property
    def header(self) -> bytes:
        order = len(self.counts)
        settings = SETTINGS.pack(order, self.multiplier, self.kind, True, self.is_trie)
        content = SIGNATURE + settings + struct.pack(f"<{order}Q", *self.counts)
        return content + bytes(-len(content) % 8)

    @property
    def word_bits(self) -> int:
        return self.counts[0].bit_length()

    @property
    def quantisers(self) -> int:
        """Where the word hashes end."""
        words = self.counts[0]
        size = 8 * words if self.is_trie else WORD_ENTRY.itemsize * self.buckets(words)
        return len(self.header) + 8 + size

    def buckets(self, entries: int) -> int:
        return max(entries + 1, int(np.float32(self.multiplier) * np.float32(entries)))

    @cached_property
    def tables(self) -> list[Table]:
        """From the unigrams up."""
        return self._trie_tables() if self.is_trie else self._probing_tables()

    def _probing_tables(self) -> list[Table]:
        weights = 12 if self.kind == WITH_RESTS else 8
        tables: list[Table] = []
        for order, count in enumerate(self.counts, start=1):
            rows = self.buckets(count) if tables else count + 1
            width = weights if order == 1 else 8 + (weights if order < len(self.counts) else 4)
            start = tables[-1].end if tables else self.quantisers
            tables.append(Table(start, rows, width, start + rows * width))
        return tables

    def _trie_tables(self) -> list[Table]:
        prob_bits, backoff_bits = (
            (self.prob_bits, self.backoff_bits) if self.is_quantised else (31, 32)
        )
        prob_bytes, pair_bytes = 4 << prob_bits, (4 << prob_bits) + (4 << backoff_bits)
        values = start = self.quantisers
        if self.is_quantised:
            start += 8 + (len(self.counts) - 2) * pair_bytes + prob_bytes
        width = TRIE_UNIGRAM.itemsize
        tables = [Table(start, self.counts[0], width, start + (self.counts[0] + 2) * width)]
        for at, rows in enumerate(self.counts[1:]):
            start, width = tables[-1].end, self.word_bits + prob_bits
            index_bits = highs = high_count = 0
            if at + 2 < len(self.counts):
                index_bits = (longer := self.counts[at + 2]).bit_length()
                if self.kind >= ARRAY_TRIE:
                    index_bits -= self._high_bits(rows + 1, longer)
                    highs, high_count = start + -start % 8 + 8, (longer >> index_bits) + 1
                    start += 8 * (1 + high_count) + 7
                width += backoff_bits + index_bits
            end = start + ((rows + 1) * width + 7) // 8 + 8
            probs = values + 8 + at * pair_bytes
            coded = (probs, probs + prob_bytes) if self.is_quantised else ()
            tables.append(Table(start, rows, width, end, index_bits, highs, high_count, *coded))
        return tables

    def _high_bits(self, rows: int, longer: int) -> int:
        """As many as make the file smallest, since KenLM works that out again when it loads one."""
        bits = longer.bit_length()
        choices = range(min(bits, self.most_high_bits) + 1)
        return min(choices, key=lambda high: 64 * (longer >> (bits - high)) - rows * high)
