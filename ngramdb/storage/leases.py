"""Keeps files for as long as a reader needs them.

Each commit leaves a small file that lists the folders of that generation. A reader holds a shared
lock on it, which the system releases however the reader ends. Folders that no current or locked
list names are garbage.
"""

import fcntl
import re
import shutil
from pathlib import Path
from typing import BinaryIO

from ngramdb.storage.records import State

LEASES = "leases"
DATA_FOLDERS = ("segments", "models")
_OUR_NAME = re.compile("[0-9a-f]{16}")


def publish(root: Path, state: State) -> None:
    (root / LEASES).mkdir(exist_ok=True)
    with (root / LEASES / str(state.generation)).open("a") as lease:  # never cut short a held one
        lease.write("".join(f"\n{folder}\n" for folder in state.folders))


def hold(root: Path, state: State) -> BinaryIO | None:
    """Lock a generation until the result is closed. None if it has been swept away."""
    path = root / LEASES / str(state.generation)
    try:
        lease = path.open("rb")
    except FileNotFoundError:
        return None
    fcntl.flock(lease, fcntl.LOCK_SH)
    if path.exists():
        return lease
    lease.close()
    return None


def restore(root: Path, state: State) -> BinaryIO | None:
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
    needed = set(current.folders)
    for path in (root / LEASES).glob("[0-9]*"):
        if path.name == str(current.generation):
            continue
        with path.open("r+b") as lease:
            try:
                fcntl.flock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                needed.update(lease.read().decode().split())
            else:
                path.unlink()
    for kind in DATA_FOLDERS:
        for folder in (root / kind).glob("*"):
            if _OUR_NAME.fullmatch(folder.name) and f"{kind}/{folder.name}" not in needed:
                shutil.rmtree(folder, ignore_errors=True)
