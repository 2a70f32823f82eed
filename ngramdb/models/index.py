"""Writes a model file, and maps one into memory. `trie` describes the layout."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from ngramdb.models import trie
from ngramdb.storage.checksums import damaged, new_checksum
from ngramdb.storage.records import Fingerprint
from ngramdb.text.special import BOS

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.models.packing import Block
    from ngramdb.text.vocabulary import Vocabulary

INDEX_FILE = "index.bin"
MAGIC = b"ngramdb1"
CHECKSUM_BYTES = 8
TRAILER_BYTES = 8 * trie.TRAILER_FIELDS + CHECKSUM_BYTES
ALIGNMENT = 64
WRITE_BYTES = 2**23
"""Whole, aligned writes let the system cache the file in huge pages, which speed up lookups."""


@dataclass(frozen=True)
class BackoffRule:
    """What a model does where its tables have no entry."""

    unseen_backoff: float = 0.0
    """The log10 backoff weight of a context that was never seen."""
    skips_lower_orders: bool = False
    """Back off straight to the uniform distribution."""


def write_index(
    path: Path,
    order: int,
    vocabulary: Vocabulary,
    unigram_log_probs: np.ndarray,
    blocks: Iterable[Block],
    rule: BackoffRule = BackoffRule(),
) -> tuple[Fingerprint, list[int]]:
    """Returns the file's fingerprint and the n-grams of each order. Blocks come in key order."""
    from ngramdb.models.packing import dense_run

    fields = np.zeros(trie.TRAILER_FIELDS, np.int64)
    fields[[trie.ORDER, trie.WORD_COUNT]] = order, len(vocabulary)
    fields.view(np.float64)[trie.UNSEEN_BACKOFF] = rule.unseen_backoff
    fields[trie.WORD_SLOT_COUNT] = len(vocabulary.slots) // 2
    dense = {(trie.UNIGRAMS, trie.UNIGRAM_SUMS): unigram_log_probs.astype(np.float32)}
    if rule.skips_lower_orders:
        uniform = -np.log10(len(vocabulary) - 1)
        dense[trie.UNIFORM, trie.UNIFORM_SUMS] = np.full(len(vocabulary), uniform, np.float32)
    ngrams = np.array([len(vocabulary)] + [0] * (order - 1))
    keys, levels = [], []
    with path.open("wb") as file:
        out = _Appender(file)
        out.append(np.frombuffer(MAGIC, np.uint8))
        fields[trie.WORD_SLOTS] = out.append(vocabulary.slots)
        fields[trie.WORD_ENDS] = out.append(vocabulary.ends)
        fields[trie.WORD_LETTERS] = out.append(vocabulary.letters)
        for names, log_probs in dense.items():
            log_probs[BOS] = -np.inf
            fields[list(names)] = [out.append(array) for array in dense_run(log_probs)]
        del vocabulary  # the blocks need its memory
        for block in blocks:
            keys.append(block.first_key)
            levels += [out.append(array) for array in block.arrays]
            ngrams[1:] += block.ngrams
        directory = np.array(keys + levels, np.int64)
        fields[trie.BLOCK_COUNT] = len(keys)
        fields[trie.BLOCK_KEYS] = out.next_offset
        fields[trie.BLOCK_LEVELS] = out.next_offset + 8 * len(keys)
        fields[trie.TRAILER_AT] = out.next_offset + directory.nbytes
        ending = directory.tobytes() + fields.tobytes()
        out.append(np.frombuffer(ending + new_checksum(ending).digest(), np.uint8))
        return out.finish(), ngrams.tolist()


class _Appender:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._buffer = np.empty(WRITE_BYTES, np.uint8)
        self._size = 0
        self._checksum = new_checksum()

    @property
    def next_offset(self) -> int:
        return self._size + -self._size % ALIGNMENT

    def append(self, array: np.ndarray) -> int:
        offset = self.next_offset
        self._copy(np.zeros(offset - self._size, np.uint8))
        self._copy(array.reshape(-1).view(np.uint8))
        return offset

    def finish(self) -> Fingerprint:
        self._write(self._size % WRITE_BYTES)
        self._file.flush()
        os.fsync(self._file.fileno())
        return Fingerprint(self._size, self._checksum.hexdigest())

    def _copy(self, content: np.ndarray) -> None:
        while len(content):
            at = self._size % WRITE_BYTES
            part, content = content[: WRITE_BYTES - at], content[WRITE_BYTES - at :]
            self._buffer[at : at + len(part)] = part
            self._size += len(part)
            if self._size % WRITE_BYTES == 0:
                self._write(WRITE_BYTES)

    def _write(self, size: int) -> None:
        self._checksum.update(self._buffer[:size].data)
        self._file.write(self._buffer[:size].data)


class Index:
    """A mapped model file. Opening reads only its two ends; it stays usable if it is deleted."""

    def __init__(self, path: Path, size: int) -> None:
        self.path, self.size = path, size
        try:
            with path.open("rb") as file:
                if os.fstat(file.fileno()).st_size != size:
                    raise damaged(path, "is not the size that it was written")
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            raise damaged(path, "is missing") from None
        self._bytes = np.frombuffer(content, np.uint8)
        self._fields = self._array(size - TRAILER_BYTES, trie.TRAILER_FIELDS, np.int64)
        checksum = new_checksum(content[self._field(trie.BLOCK_KEYS) : -CHECKSUM_BYTES]).digest()
        if content[: len(MAGIC)] != MAGIC or content[-CHECKSUM_BYTES:] != checksum:
            raise damaged(path, "has a damaged header")
        with suppress(AttributeError, OSError):  # only Linux has huge pages for files
            content.madvise(mmap.MADV_HUGEPAGE)
        self.address: int = self._fields.ctypes.data
        """What kernels take. It is valid for as long as this object lives."""
        self.order = self._field(trie.ORDER)
        self.word_count = self._field(trie.WORD_COUNT)
        self.rule = BackoffRule(
            float(self._fields.view(np.float64)[trie.UNSEEN_BACKOFF]),
            self._field(trie.UNIFORM) != 0,
        )
        self.block_keys = self._section(trie.BLOCK_KEYS, self._field(trie.BLOCK_COUNT), np.int64)
        self._ends = self._section(trie.WORD_ENDS, self.word_count + 1, np.int64)
        self._letters = self._section(trie.WORD_LETTERS, int(self._ends[-1]), np.uint8)

    def __reduce__(self) -> tuple[type, tuple[Path, int]]:
        return Index, (self.path, self.size)

    @cached_property
    def words(self) -> pa.Array:
        import pyarrow as pa

        buffers = map(pa.py_buffer, (self._ends, self._letters))
        return pa.LargeStringArray.from_buffers(self.word_count, *buffers)

    def spell(self, ids: np.ndarray) -> list[str]:
        letters = self._letters.data
        spans = zip(self._ends[ids].tolist(), self._ends[ids + 1].tolist(), strict=True)
        return [str(letters[start:end], "utf-8") for start, end in spans]

    def _field(self, name: int) -> int:
        return int(self._fields[name])

    def _section(self, name: int, length: int, dtype: type) -> np.ndarray:
        return self._array(self._field(name), length, dtype)

    def _array(self, offset: int, length: int, dtype: type) -> np.ndarray:
        return np.frombuffer(self._bytes, dtype, length, offset)
