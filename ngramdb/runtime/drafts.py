"""Temporary files and folders that a later run deletes if their process was killed.

The owner holds a lock on the file, or on one in the folder, which ends however the process does.
Where the file system has no locks, drafts work but are never swept.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ngramdb.errors import StoreError
from ngramdb.runtime.locks import lock
from ngramdb.runtime.open_files import discard, let_go

PREFIX = ".ngramdb-partial-"
LOCK, FILES = ".lock", "files"


@contextmanager
def draft_file(folder: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A hidden file, which is deleted unless it has been renamed."""
    _sweep(folder, PREFIX)
    path = folder / f"{PREFIX}{os.urandom(8).hex()}"
    try:
        with _claim(path) as file:
            yield path, file
    finally:
        discard(path)


@contextmanager
def draft_folder(parent: Path, prefix: str = PREFIX) -> Iterator[Path]:
    _sweep(parent, prefix)
    path, owner = parent / f"{prefix}{os.urandom(8).hex()}", os.getpid()
    try:
        with _claim(path / LOCK, in_new_folder=True):
            (path / FILES).mkdir()
            yield path / FILES
    finally:
        if os.getpid() == owner:
            _remove_folder(path)


def _claim(path: Path, in_new_folder: bool = False) -> BinaryIO:
    while True:
        if in_new_folder:
            path.parent.mkdir(0o700)
        file = path.open("xb")
        with suppress(StoreError):
            lock(file)
        if path.exists():  # or else a sweep came before the lock
            return file
        file.close()


def _sweep(folder: Path, prefix: str) -> None:
    for path in folder.glob(f"{prefix}*"):
        with suppress(OSError, StoreError):  # it is not a draft, or cannot be locked
            if path.is_symlink() or path.stat().st_uid != _user():
                continue
            with (path / LOCK if path.is_dir() else path).open("r+b") as file:
                if lock(file, wait=False):
                    let_go(file)
                    (_remove_folder if path.is_dir() else os.unlink)(path)


def _remove_folder(path: Path) -> None:
    """Its lock stays, for a later sweep, while Windows holds on to a file that is mapped."""
    shutil.rmtree(path / FILES, ignore_errors=True)
    if not (path / FILES).exists():
        shutil.rmtree(path, ignore_errors=True)


def _user() -> int:
    """As a file's status gives it."""
    return 0 if sys.platform == "win32" else os.geteuid()
