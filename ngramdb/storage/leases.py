"""Keeps files for as long as a reader needs them.

Each commit leaves a small file that lists the folders of that generation. A reader holds a shared
lock on it, which the system releases however the reader ends. Folders that no current or locked
list names are garbage.
"""

import fcntl
import re
import shutil
import weakref
from pathlib import Path
from typing import BinaryIO

from ngramdb.errors import StoreError
from ngramdb.storage.records import State

LEASES = "leases"
DATA_FOLDERS = ("segments", "models", "sums")
_OUR_NAME = re.compile("[0-9a-f]{16}")


class Lease:
    """Keeps a generation's files until it is closed, or nothing refers to it."""

    def __init__(self, file: BinaryIO) -> None:
        self.close = weakref.finalize(self, file.close)


def lock(file: BinaryIO, operation: int) -> bool:
    """`flock`. False if it was not to wait, and another has the lock."""
    try:
        fcntl.flock(file, operation)
    except BlockingIOError:
        return False
    except OSError as error:
        raise StoreError(
            f"Cannot lock {file.name}: {error.strerror}. A store needs a file system with flock "
            "locks. Mount it with them (flock on Lustre, lock on NFS), or use a local disk."
        ) from error
    return True


def publish(root: Path, state: State) -> None:
    (root / LEASES).mkdir(exist_ok=True)
    with (root / LEASES / str(state.generation)).open("a") as lease:  # never cut short a held one
        lease.write("".join(f"\n{folder}\n" for folder in _needs(state)))


def hold(root: Path, state: State) -> Lease | None:
    """Lock a generation until the result is closed. None if it has been swept away."""
    path = root / LEASES / str(state.generation)
    try:
        lease = Lease(file := path.open("rb"))
    except FileNotFoundError:
        return None
    lock(file, fcntl.LOCK_SH)
    return lease if path.exists() else None


def restore(root: Path, state: State) -> Lease | None:
    """`hold`, for a store that was copied without its leases. None if it is read-only."""
    try:
        publish(root, state)
    except OSError:
        return None
    return hold(root, state)


def is_superseded(root: Path, state: State) -> bool:
    return any(path.name != str(state.generation) for path in (root / LEASES).glob("[0-9]*"))


def sweep(root: Path, current: State) -> None:
    """Delete the folders that nobody needs. The caller holds the write lock."""
    needed = set(_needs(current))
    for path in (root / LEASES).glob("[0-9]*"):
        if path.name == str(current.generation):
            continue
        with path.open("r+b") as lease:
            if lock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB):
                path.unlink()
            else:
                needed.update(lease.read().decode().split())
    for kind in DATA_FOLDERS:
        for folder in (root / kind).glob("*"):
            if _OUR_NAME.fullmatch(folder.name) and f"{kind}/{folder.name}" not in needed:
                shutil.rmtree(folder, ignore_errors=True)


def _needs(state: State) -> list[str]:
    return [*state.folders, state.sums_folder]
