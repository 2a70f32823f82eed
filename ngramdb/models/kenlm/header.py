"""Reads and checks the two ends of a KenLM file. Nothing that they claim is taken on trust."""

import struct
from dataclasses import replace
from typing import NoReturn

import numpy as np

from ngramdb.errors import DamagedModelError, InputError
from ngramdb.models.kenlm import geometry as g
from ngramdb.storage.records import MAX_ORDER

MOST_CODE_BITS = 25
_REBUILD = "Build it again from its ARPA file, or load that"


class Header:
    def __init__(self, content: np.ndarray, name: str) -> None:
        self._content, self._name = content, name
        self._check_signature()
        self.geometry = self._read_geometry()
        self.words = self._read_words()
        """Each ends in NUL."""

    def damaged(self, problem: str) -> NoReturn:
        raise DamagedModelError(
            f"{self._name} is a damaged KenLM file: {problem}. Get a fresh copy, or build it again."
        )

    def _unpack(self, shape: str, at: int) -> tuple[int, ...]:
        if at + struct.calcsize(shape) > len(self._content):
            self.damaged(
                f"it is cut short, or its header is wrong: it has {len(self._content):,} bytes"
            )
        return struct.unpack_from(shape, self._content.data, at)

    def _check_signature(self) -> None:
        start = self._content[: len(g.SIGNATURE)].tobytes()
        if start and not any(a == b for a, b in zip(start, g.MAGIC[:8], strict=False)):
            raise InputError(
                f"{self._name} is not a model: it lacks KenLM's header. "
                "Name an ARPA, KenLM or .ngram file."
            )
        line = start.removeprefix(g.MAGIC).partition(b"\n")[0]
        if line == b"incomplete":
            self.damaged("`build_binary` did not finish it")
        if start != g.SIGNATURE and line.startswith(b"format version ") and b"\n" in start:
            version = line.split()[-1].decode(errors="replace")
            if version != "5":
                raise InputError(f"{self._name} has KenLM's format {version}, not 5. {_REBUILD}.")
        if self._unpack(f"{len(g.SIGNATURE)}s", 0) != (g.SIGNATURE,):
            self.damaged("its header is changed, or is that of an old 32-bit or big-endian machine")

    def _read_geometry(self) -> g.Geometry:
        at = len(g.SIGNATURE)
        order, multiplier, kind, has_words, version = self._unpack(g.SETTINGS.format, at)
        if not (order > 1 and 0 <= kind <= g.QUANTISED_ARRAY_TRIE and 1 <= multiplier < 1e6):
            self.damaged("its order, kind or multiplier is impossible")
        if order > MAX_ORDER:
            raise InputError(f"{self._name} has order {order}. The most is {MAX_ORDER}.")
        if not has_words:
            raise InputError(
                f"{self._name} lacks its words, as after `build_binary -v`. {_REBUILD}."
            )
        found = g.Geometry(kind, self._unpack(f"<{order}Q", at + g.SETTINGS.size), multiplier)
        if max(found.counts) > 8 * len(self._content):
            self.damaged("it is cut short, or its counts are wrong")
        self._check_version(version, found.is_trie)
        if found.is_quantised:
            version, prob_bits, backoff_bits = self._unpack("3B", found.quantisers)
            self._check_version(version, g.QUANTISER_VERSION)
            if not all(1 <= bits <= MOST_CODE_BITS for bits in (prob_bits, backoff_bits)):
                self.damaged("its quantiser is impossible")
            found = replace(found, prob_bits=prob_bits, backoff_bits=backoff_bits)
        if kind >= g.ARRAY_TRIE and order > 2:
            version, most_high_bits = self._unpack("2B", found.tables[0].end)
            self._check_version(version, g.ARRAY_VERSION)
            found = replace(found, most_high_bits=most_high_bits)
        return found

    def _check_version(self, version: int, known: int) -> None:
        if version != known:
            raise InputError(
                f"{self._name} is damaged, or comes from an older KenLM: it has version {version} "
                f"of a structure, not {known:d}. {_REBUILD}."
            )

    def _read_words(self) -> np.ndarray:
        found = self.geometry
        if self._unpack("6s", found.tables[-1].end) != (b"<unk>\0",):
            self.damaged("its words are not where its header says")
        if found.is_trie:
            count = self._unpack("<Q", len(found.header))[0] + 1
        else:
            version, count = self._unpack("<2I", len(found.header))
            self._check_version(version, 0)
        words = self._content[found.tables[-1].end :]
        if words[-1] or np.count_nonzero(words == 0) != count or count > found.tables[0].rows:
            self.damaged("it is cut short, or has the wrong number of words")
        return words
