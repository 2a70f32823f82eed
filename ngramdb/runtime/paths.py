"""What a path that a user gives stands for, and scratch folders."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ngramdb.errors import OptionError
from ngramdb.runtime.drafts import draft_folder
from ngramdb.runtime.urls import Url, is_url

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]
"""Files, folders or globs."""

STANDARD_STREAM = Path("-")
SCRATCH_PREFIX = "ngramdb-scratch-"
CATALOG = "catalog.sqlite"
UNBORN_CATALOG = "catalog.unborn"
"""The catalog's name until the first commit, so that a killed first write leaves no store."""


def user_path(path: AnyPath) -> Path:
    """With `~` as the home folder. Unlike `Path.expanduser`, it takes `~draft` as a plain name."""
    if is_url(path := os.fspath(path)):
        url = Url.parse(path)
        if not is_remote(path):
            from urllib.request import url2pathname

            return Path(url2pathname(url.place.removeprefix("localhost")))
        raise OptionError(
            f"{url} is a URL, from which only text can be read. "
            "Give a local path for a store, a model or an output."
        )
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_remote(path: object) -> bool:
    return is_url(path) and Url.parse(str(path)).scheme not in ("file", "local")


def listed_paths(paths: Paths) -> list[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def names_folder(path: AnyPath) -> bool:
    return os.fspath(path).endswith((os.sep, "/")) or (
        str(path) != "-" and user_path(path).is_dir()
    )


def is_store(path: AnyPath) -> bool:
    return (user_path(path) / CATALOG).is_file()


def holds_store_files(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (CATALOG, UNBORN_CATALOG))


def work_folder(path: AnyPath) -> Path:
    """The full path of a folder that DuckDB will use, which takes paths only as UTF-8."""
    folder = Path(os.path.realpath(user_path(path)))
    if os.fsencode(folder) != str(folder).encode(errors="replace"):
        raise OptionError(f"The path {folder} is not UTF-8. Rename it, or use a UTF-8 locale.")
    return folder


@contextmanager
def temporary_folder(temp_dir: Path | None) -> Iterator[Path]:
    """Scratch space outside any store: in `temp_dir`, or else the system's."""
    if temp_dir:
        temp_dir.mkdir(parents=True, exist_ok=True)
    with draft_folder(temp_dir or Path(tempfile.gettempdir()), SCRATCH_PREFIX) as folder:
        yield folder.resolve()


def lasting_folder(temp_dir: Path | None) -> Path:
    """Scratch space that is deleted when the process ends."""
    from multiprocessing.util import Finalize  # unlike atexit, it runs in workers too

    held = ExitStack()
    Finalize(None, held.close, exitpriority=0)
    return held.enter_context(temporary_folder(temp_dir))
