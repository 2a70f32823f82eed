"""Durable writes and checked reads of a store's immutable files."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from ngramdb.errors import DamagedStoreError, NgramdbError
from ngramdb.storage.records import Files, Fingerprint

new_checksum = xxhash.xxh3_64


def write_file(path: Path, content: Any) -> Fingerprint:
    """Write a buffer, and flush it to the disk."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        size = file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return Fingerprint(size, new_checksum(content).hexdigest())


def read_file(path: Path, expected: Fingerprint) -> bytes:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    if Fingerprint(len(content), new_checksum(content).hexdigest()) != expected:
        raise damaged(path, "is not as it was written")
    return content


def damaged(path: Path, problem: str) -> DamagedStoreError:
    return DamagedStoreError(
        f"{path} {problem}. Run `ngramdb verify` to list all damage, and restore the files from "
        "a copy, or drop their source or model and make it again."
    )


def problem_with(path: Path, expected: Fingerprint) -> str | None:
    """Whether a file is missing, truncated, altered or unreadable."""
    from hashlib import file_digest

    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < expected.size:
                return "truncated"
            checksum = file_digest(file, new_checksum).hexdigest()  # type: ignore[arg-type]
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"
    return None if checksum == expected.checksum else "altered"


@contextmanager
def blaming_damage(root: Path, folders: Mapping[str, Files]) -> Iterator[None]:
    """If a library fails while it reads these folders, look for the file that is at fault."""
    try:
        yield
    except Exception as error:
        has_a_cause = isinstance(error, OSError) and error.errno not in (None, errno.ENOENT)
        if not (has_a_cause or isinstance(error, NgramdbError)):
            for folder, files in folders.items():
                for name, expected in files.items():
                    if problem := problem_with(root / folder / name, expected):
                        raise damaged(root / folder / name, f"is {problem}") from error
        raise


def sync(path: Path) -> None:
    """Make a file's content, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
