"""Durable writes and checked reads of files that never change.

DuckDB and the model kernels read only parts of a file, and trust them. So a file is read whole
before its first use, and an empty file in the user's cache folder then stands for "these were
intact". Its name is a hash of their sizes, times and inodes, which any write or copy changes.
"""

import os
import sys
import time
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any

import xxhash

from ngramdb.errors import DamagedStoreError, StoreError
from ngramdb.options import Sources
from ngramdb.runtime.paths import user_path
from ngramdb.storage.records import Files, Fingerprint, Segment, State

READ_BYTES = 2**18
LEAST_REMEMBERED_BYTES = 2**20
"""Less is as quick to read again."""
MOST_STAMPS = 10_000
CLOCK_TICK = 0.016
"""A second write within so many seconds may leave a file's times as they were."""

new_checksum = xxhash.xxh3_64


def write_file(path: Path, content: Any) -> Fingerprint:
    """Write a buffer, and flush it to the disk."""
    path.parent.mkdir(exist_ok=True)
    size = path.write_bytes(content)
    sync(path)
    return Fingerprint(size, new_checksum(content).hexdigest())


def fingerprint_of(path: Path) -> Fingerprint:
    """Of a file that a library wrote."""
    with path.open("rb") as file:
        return Fingerprint(path.stat().st_size, file_digest(file, new_checksum).hexdigest())


def read_file(path: Path, expected: Fingerprint) -> bytes:
    with suppress(FileNotFoundError):
        content = path.read_bytes()
        if Fingerprint(len(content), new_checksum(content).hexdigest()) == expected:
            return content
    raise _damaged(path, problem_with(path, expected) or "altered")


def sync(path: Path, whole_drive: bool = False) -> None:
    """Make a file's content, or the names in a folder, survive a power cut.

    macOS only hands them to the drive. `whole_drive` empties its cache, of all earlier files too,
    which is too slow to do for each.
    """
    mode = os.O_RDONLY
    if sys.platform == "win32":
        if path.is_dir():  # it cannot be opened, and NTFS logs its changes
            return
        mode = os.O_RDWR | os.O_BINARY  # opened as text, a file loses a last byte of 0x1A
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
        if whole_drive and sys.platform == "darwin":
            import fcntl

            with suppress(OSError):  # network file systems lack it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def problem_with(path: Path, expected: Fingerprint, unsummed: int = 0) -> str | None:
    """Whether a file is missing, truncated, altered or unreadable.

    The checksum leaves out the last `unsummed` bytes.
    """
    checksum, summed = new_checksum(), expected.size - unsummed
    try:
        with path.open("rb", buffering=0) as file:
            if (size := os.fstat(file.fileno()).st_size) != expected.size:
                return "truncated" if size < expected.size else "altered"
            while summed > 0 and (chunk := file.read(min(READ_BYTES, summed))):
                checksum.update(chunk)
                summed -= len(chunk)
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"
    return None if checksum.hexdigest() == expected.checksum else "altered"


def first_problem(folder: Path, files: Files, unsummed: int = 0) -> tuple[Path, str] | None:
    """`problem_with` each file, unless they were intact before and have not changed since."""
    stamp = _stamp(folder, files)
    if stamp and os.access(stamp, os.F_OK):
        return None
    for name, expected in files.items():
        if problem := problem_with(folder / name, expected, unsummed):
            return folder / name, problem
    _keep(stamp)
    return None


def check_folder(folder: Path, files: Files) -> None:
    if found := first_problem(folder, files):
        raise _damaged(*found)


def checked_segments(root: Path, state: State, sources: Sources) -> list[Segment]:
    segments = state.segments_of(sources)
    for segment in segments:
        check_folder(root / segment.folder, segment.files)
    return segments


def counted_segments(root: Path, state: State, sources: Sources) -> list[Segment]:
    """The same, for work that needs some."""
    if segments := checked_segments(root, state, sources):
        return segments
    raise StoreError(f"{root} has no counts. Add text with `ngramdb ingest`.")


def trust(folder: Path, files: Files) -> None:
    """Spare the first reader of files that this process has just summed as it wrote them."""
    _keep(_stamp(folder, files))


def stamp_folder() -> Path:
    return user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "ngramdb" / "checked"


def _stamp(folder: Path, files: Files) -> Path | None:
    if sum(file.size for file in files.values()) < LEAST_REMEMBERED_BYTES:
        return None
    try:
        found = {name: os.stat(f"{folder}/{name}") for name in sorted(files)}  # noqa: PTH116
    except OSError:
        return None
    if 0 <= (age := time.time() - max(stat.st_ctime for stat in found.values())) < CLOCK_TICK:
        time.sleep(CLOCK_TICK - age)
    facts = [
        (files[name].checksum, s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
        for name, s in found.items()
    ]
    return stamp_folder() / xxhash.xxh3_128_hexdigest(repr(facts).encode())


def _keep(stamp: Path | None) -> None:
    if stamp and stamp.is_absolute():  # it is not, for a user who has no home
        with suppress(OSError):  # then the files are read each time
            stamp.parent.mkdir(parents=True, exist_ok=True)
            for old in list(stamp.parent.iterdir())[MOST_STAMPS:]:
                old.unlink()
            stamp.touch()


def _damaged(path: Path, problem: str) -> DamagedStoreError:
    return DamagedStoreError(
        f"{path} is {problem}. Run `ngramdb verify` to list all damage, and restore the files "
        "from a copy, or drop their source or model and make it again."
    )
