"""ngramdb's own model file, which describes and checks itself.

    0       8        64
    ┌───────┬────────┬────────────────────┬─────────────┬──────────┬──────────┐
    │ magic │ layout │ the layout's bytes │ description │ body end │ checksum │
    └───────┴────────┴────────────────────┴─────────────┴──────────┴──────────┘
    └──────────────── body ───────────────┘     JSON       8 bytes    8 bytes

The magic is `ngramdb` and the digit of the file's format. The layout's name is padded with NULs.
The checksum is the XXH3 of all that is before it.

A file of format 1 is a body and 8 more bytes. It names no layout, and is a trie. Its description
and its checksum are only in its store's catalog.
"""

import json
import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ngramdb.errors import DamagedModelError, InputError, StoreError
from ngramdb.models.compact.model import CompactModel
from ngramdb.models.ensemble.model import Ensemble
from ngramdb.models.interface import LanguageModel
from ngramdb.models.trie.model import Trie
from ngramdb.storage.checksums import check_folder, first_problem, new_checksum
from ngramdb.storage.records import Fingerprint, ModelRecord

MAGIC = b"ngramdb"
FORMAT_VERSION = 3
HEADER_BYTES = ALIGNMENT = 64
FIELD_BYTES = 8
DESCRIBED = ("name", "smoothing", "ngrams", "tokenizer", "parameters")
NESTED = ("kneser-ney", "modified-kneser-ney")
"""They take only whole counts, and their pruning keeps what longer n-grams need."""
LAYOUTS: dict[str, Callable[[np.ndarray], LanguageModel]] = {
    "trie": Trie,
    "compact": CompactModel,
    "ensemble": Ensemble,
}
WRITE_BYTES = 2**23
"""Whole, aligned writes let the system cache the file in huge pages, which speed up lookups."""


class ModelWriter:
    def __init__(self, file: BinaryIO, layout: str) -> None:
        self._file = file
        self._buffer = np.empty(WRITE_BYTES, np.uint8)
        self._size = 0
        self._checksum = new_checksum()
        self._copy(b"%b%d%b" % (MAGIC, FORMAT_VERSION, layout.encode()))

    def append(self, array: np.ndarray) -> int:
        """Returns its offset in the file, which is aligned."""
        self._copy(bytes(-self._size % ALIGNMENT))
        offset = self._size
        self._copy(array.reshape(-1).view(np.uint8))
        return offset

    @property
    def next_offset(self) -> int:
        return self._size + -self._size % ALIGNMENT

    def finish(self, record: ModelRecord) -> Fingerprint:
        description = json.dumps({name: vars(record)[name] for name in DESCRIBED})
        self._copy(description.encode() + self._size.to_bytes(FIELD_BYTES, "little"))
        return Fingerprint(self._size + FIELD_BYTES, self._seal())

    def _seal(self) -> str:
        """End the file with its checksum, and return that of the whole."""
        self._write(self._buffer[: self._size % WRITE_BYTES].data)
        self._write(self._checksum.digest())
        return self._checksum.hexdigest()

    def _copy(self, data: Any) -> None:
        content = np.frombuffer(data, np.uint8)
        while len(content):
            at = self._size % WRITE_BYTES
            part, content = content[: WRITE_BYTES - at], content[WRITE_BYTES - at :]
            self._buffer[at : at + len(part)] = part
            self._size += len(part)
            if self._size % WRITE_BYTES == 0:
                self._write(self._buffer.data)

    def _write(self, content: Any) -> None:
        self._checksum.update(content)
        self._file.write(content)


class ModelFile:
    """A checked and mapped file, which stays usable if it is deleted."""

    def __init__(self, path: Path, stored: ModelRecord | None = None) -> None:
        """`stored` is the catalog's record, if the file is in a store."""
        self.path, self._stored = path, stored
        if stored:
            check_folder(path.parent, stored.files)
        content = map_file(path)
        self._ending, self.size = content[-FIELD_BYTES:], len(content)
        version, end = content[len(MAGIC) : FIELD_BYTES], len(content) - FIELD_BYTES
        if not stored:
            self._check(content[:FIELD_BYTES], Fingerprint(len(content), self._ending.hex()))
        if version != b"1":
            end = int.from_bytes(content[end - FIELD_BYTES : end], "little")
        self.record = stored or ModelRecord(**json.loads(content[end : -2 * FIELD_BYTES]))
        self.kind = content[FIELD_BYTES:HEADER_BYTES].rstrip(b"\0").decode() or "trie"
        if self.kind not in LAYOUTS:
            raise InputError(f"{path} has a newer layout. Upgrade ngramdb to open it.")
        self.body = np.frombuffer(content, np.uint8, end)
        self.layout = LAYOUTS[self.kind](self.body)
        self.layout.is_nested = self.record.smoothing in NESTED

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.path.exists():
            raise self._gone()
        return ModelFile, (self.path, self._stored), self._ending

    def __setstate__(self, ending: bytes) -> None:
        if ending != self._ending:
            raise self._gone()

    def checksum(self) -> str:
        return new_checksum(self.body.data).hexdigest()

    def copy_to(self, file: BinaryIO, record: ModelRecord) -> Fingerprint:
        """The same model in the present format, with this description."""
        writer = ModelWriter(file, self.kind)
        writer.append(self.body[HEADER_BYTES:])
        return writer.finish(record)

    def _check(self, magic: bytes, own: Fingerprint) -> None:
        if magic == MAGIC + b"1":
            raise InputError(
                f"{self.path} is part of a store, and does not describe itself. "
                "Export its model from the store to an .ngram file."
            )
        files = {self.path.name: own}
        if not magic.startswith(MAGIC) or first_problem(self.path.parent, files, FIELD_BYTES):
            raise DamagedModelError(
                f"{self.path} is not an intact ngramdb model: it was cut short, changed or badly "
                "copied. Get a fresh copy, or export it again."
            )
        if magic > b"%b%d" % (MAGIC, FORMAT_VERSION):
            raise InputError(f"{self.path} has a newer format. Upgrade ngramdb to open it.")

    def _gone(self) -> StoreError:
        return StoreError(
            f"Model {self.record.name!r} was replaced or dropped after it was opened, so it cannot "
            "be sent to another process. Open it again."
        )


def map_file(path: Path) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:  # which cannot be mapped
            return b""
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with suppress(AttributeError, OSError):  # only Linux has huge pages for files
        content.madvise(mmap.MADV_HUGEPAGE)
    return content
