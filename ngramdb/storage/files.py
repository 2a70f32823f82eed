"""Durable writes and checked reads of a store's immutable files."""

import os
from pathlib import Path
from typing import Any

import xxhash

from ngramdb.errors import DamagedStoreError
from ngramdb.storage.records import Fingerprint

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


def sync_folder(path: Path) -> None:
    """Make the names in a folder survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
