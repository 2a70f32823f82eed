"""Output files, which appear once complete and never replace what a command reads."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ngramdb.errors import OptionError
from ngramdb.files.compression import CODECS
from ngramdb.files.inputs import format_of
from ngramdb.runtime.drafts import draft_file
from ngramdb.runtime.open_files import let_go, replace
from ngramdb.runtime.page_cache import passing_through
from ngramdb.runtime.paths import STANDARD_STREAM, AnyPath, is_store, user_path

_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"))


def check_output(output: AnyPath, inputs: Iterable[AnyPath]) -> None:
    output = user_path(output)
    if store := next(filter(is_store, output.resolve().parents), None):
        raise OptionError(f"{output} is inside the store {store}. Write it somewhere else.")
    local = (file for file in inputs if isinstance(file, Path))
    if output.exists() and any(file.exists() and output.samefile(file) for file in local):
        raise OptionError(f"{output} is also an input. Write the output somewhere else.")


@contextmanager
def open_output(path: AnyPath, threads: int = 1, cached: bool = True) -> Iterator[BinaryIO]:
    """A binary file that compresses by extension, and appears only once it is complete.

    Unless it is `cached`, the system is asked not to keep a large one in memory.
    """
    path = user_path(path)
    if path == STANDARD_STREAM:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with ExitStack() as stack:
        try:
            # /dev/stdout looks like a plain file when the shell has redirected it to one.
            is_special = path.exists() and (not path.is_file() or path.parent in _DEVICE_FOLDERS)
            file = stack.enter_context(path.open("wb") if is_special else _replacing(path))
        except OSError as error:
            raise OptionError(
                f"Cannot write {path}: {error.strerror}. Check its folder and permissions."
            ) from None
        if not (cached or is_special):
            stack.enter_context(passing_through(file.fileno()))
        codec = CODECS.get(path.suffix.lower())
        yield stack.enter_context(codec.writer(file, threads)) if codec else file


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()  # write through a link, not over it
    with draft_file(target.parent) as (draft, claim):
        if target.exists():
            shutil.copymode(target, draft)
        # Some writers close their file, which must not end the claim.
        with os.fdopen(os.dup(claim.fileno()), "wb") as file:
            yield file
        let_go(claim)
        replace(draft, target)


def result_format(path: Path, asked: str | None = None) -> str:
    format = asked or format_of(path)
    if format not in ("parquet", "jsonl", "csv") or format_of(path) not in (format, "text"):
        raise OptionError(
            f"The format of {path} is not clear. Give `--output` a .parquet, .jsonl or .csv file."
        )
    return format
