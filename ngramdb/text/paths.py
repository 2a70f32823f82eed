"""What a path that a user gives stands for."""

import os
from pathlib import Path

CATALOG = "catalog.sqlite"
UNBORN_CATALOG = "catalog.unborn"
"""The catalog's name until the first commit, so that a killed first write leaves no store."""


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. Unlike `Path.expanduser`, it takes `~draft` as a plain name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_store(path: str | os.PathLike[str]) -> bool:
    return (user_path(path) / CATALOG).is_file()


def holds_store_files(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (CATALOG, UNBORN_CATALOG))
