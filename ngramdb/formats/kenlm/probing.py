"""Writes a KenLM probing file, one table at a time. Our word ids serve as KenLM's."""

import struct
from typing import BinaryIO

import numpy as np

from ngramdb.formats.kenlm.hashes import as_entries, insert, ngram_hashes
from ngramdb.formats.kenlm.writer import Writer
from ngramdb.models.interface import Rows
from ngramdb.runtime.arrays import scratch_array


class ProbingWriter(Writer):
    def write(self, file: BinaryIO) -> None:
        ids = np.arange(len(self.hashes), dtype=np.uint32)
        words = np.zeros((self.geometry.buckets(len(ids)), 3), np.uint32)
        insert(words, *as_entries(self.hashes[1:], len(words), ids[1:]))  # `<unk>` is left out
        file.writelines([self.geometry.header, struct.pack("<2I", 0, len(ids)), words.data])
        self._signs = scratch_array(self.scratch, self.layout.slot_count, np.bool_)
        """By slot, whether a word can precede an n-gram."""
        for order in range(2, self.order + 1):
            for _ in self.map_blocks(self._mark_suffixes, order, "Linking"):
                pass
        unigrams = np.stack(self._signed_weights(self.layout.ngrams(1, 0)), axis=1)
        file.write(np.pad(unigrams, ((0, 1), (0, 0))).data)
        for order in range(2, self.order + 1):
            file.write(self._table_of(order).data)
        self.write_words(file, ids)

    def _mark_suffixes(self, ngrams: Rows) -> None:
        self._signs[self.suffix_slots(ngrams)] = True

    def _signed_weights(self, ngrams: Rows) -> list[np.ndarray]:
        log_probs, *log_backoffs = self.weights(ngrams)
        return [
            np.copysign(log_probs, self._signs.take(ngrams.slots) - np.float32(0.5)),
            *log_backoffs,
        ]

    def _table_of(self, order: int) -> np.ndarray:
        shape = self.geometry.tables[order - 1]
        table = self.table(shape.rows, shape.width // 4)

        def entries(ngrams: Rows) -> tuple[np.ndarray, np.ndarray]:
            return as_entries(ngram_hashes(ngrams.words), shape.rows, *self._signed_weights(ngrams))

        for block in self.map_blocks(entries, order, "Writing"):
            insert(table, *block)
        return table
