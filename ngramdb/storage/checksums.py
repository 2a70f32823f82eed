"""Durable writes and checked reads of a store's immutable files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from ngramdb.errors import DamagedStoreError, QueryError
from ngramdb.storage.records import Fingerprint, Segment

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
            checksum = file_digest(file, new_checksum).hexdigest()
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"
    return None if checksum == expected.checksum else "altered"


@contextmanager
def blaming_damage(root: Path, segments: Iterable[Segment]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        blame_damage(root, segments, error)
        raise


def blame_damage(root: Path, segments: Iterable[Segment], error: BaseException) -> None:
    """If a library's error came from a damaged count table, raise one that says so."""
    tables = {f"{s.folder}/{name}": file for s in segments for name, file in s.files.items()}
    message = "" if isinstance(error, DamagedStoreError) else str(error)
    named = [name for name in tables if name in message]
    for name in named or (tables if _may_be_bad_parquet(error) else ()):
        if problem := problem_with(root / name, tables[name]):
            raise damaged(root / name, f"is {problem}") from error


def _may_be_bad_parquet(error: BaseException) -> bool:
    """Checking every table takes long, so a mistake in a query must not set it off."""
    if isinstance(error, QueryError):
        return type(error.__cause__).__name__ == "Error"  # DuckDB's other errors are subclasses
    if isinstance(error, OSError):
        return error.errno is None
    return type(error).__module__.lstrip("_").startswith(("duckdb", "pyarrow"))


def sync(path: Path) -> None:
    """Make a file's content, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
