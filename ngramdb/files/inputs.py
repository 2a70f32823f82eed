"""Finding input files, and reading them by their extension."""

import glob
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path, PurePath
from typing import BinaryIO

from ngramdb.errors import InputError, OptionError
from ngramdb.files import remote
from ngramdb.files.compression import CODECS, decompress
from ngramdb.files.remote import RemoteFile
from ngramdb.runtime.paths import (
    STANDARD_STREAM,
    AnyPath,
    Paths,
    holds_store_files,
    is_remote,
    listed_paths,
    user_path,
)
from ngramdb.runtime.urls import without_secrets

InputFile = Path | RemoteFile

_CHUNK_BYTES = 1 << 20
MODEL_FORMATS = {".ngram": "ngramdb", ".bin": "kenlm", ".binary": "kenlm", ".klm": "kenlm"}
"""Any other extension of a model's file stands for ARPA."""
_FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "tsv",
    ".conllu": "conllu",
    ".wet": "wet",
    ".kaldi": "kaldi",
}


def display_name(path: InputFile) -> str:
    """What messages and tables call a file, whose name may not be UTF-8."""
    if path == STANDARD_STREAM:
        return "standard input"
    return str(path).encode(errors="backslashreplace").decode()


def extension_of(path: AnyPath) -> str:
    """In lower case, and under any compression."""
    path = Path(path.name if isinstance(path, RemoteFile) else path)
    return (path.with_suffix("") if path.suffix.lower() in CODECS else path).suffix.lower()


def format_of(path: AnyPath) -> str:
    """The format that a file's extension names; otherwise `text`."""
    return _FORMATS.get(extension_of(path), "text")


def size_of(path: InputFile) -> int | None:
    """The bytes as they are stored, or None for a pipe and where a server does not say."""
    if isinstance(path, RemoteFile):
        return path.size
    return path.stat().st_size if path != STANDARD_STREAM and path.is_file() else None


def stamp_of(path: InputFile) -> str:
    """It changes when the file does. That of a remote file is as it was listed."""
    if isinstance(path, RemoteFile):
        return f"{path.size} {path.version}"
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def expand(paths: Paths) -> list[InputFile]:
    """The files that some files, folders, globs and URLs stand for, in a repeatable order."""
    try:
        files = [file for path in listed_paths(paths) for file in _expand_any(path)]
    except OSError as error:
        raise _unreadable(error.filename, error) from None
    if not files:
        raise InputError("No input was given. Name a file, a folder, or - for standard input.")
    return files


def one_file(given: AnyPath) -> InputFile:
    path, *others = expand(given)
    if others:
        name = without_secrets(os.fspath(given))
        raise OptionError(f"{name} is {len(others) + 1} files. Name one file.")
    return path


def _expand_any(path: AnyPath) -> Sequence[InputFile]:
    if isinstance(path, RemoteFile):
        return [path]
    name = os.fspath(path)
    return remote.find(name, _has_data_name) if is_remote(name) else _expand_one(name)


def _expand_one(name: str) -> list[Path]:
    if name == "-":
        return [STANDARD_STREAM]
    if not name:
        raise InputError("A file name is empty. Name a file, a folder, or - for standard input.")
    if not Path(name).exists():
        name = str(user_path(name))
    if holds_store_files(Path(name)):
        raise InputError(f"{name} is a store, not text. Check the order of the arguments.")
    if Path(name).exists():
        if files := list(_walk(Path(name))):
            return files
        raise InputError(f"The folder {name} has no files to read. Check the path.")
    if not set(name) & set("*?["):
        raise InputError(f"{name} does not exist. Check the path.")
    matches = sorted(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207
    stores = set(filter(holds_store_files, {folder for m in matches for folder in m.parents}))
    matches = [match for match in matches if _is_data(match) and stores.isdisjoint(match.parents)]
    # `**` matches both a folder and the files in it.
    files = list(dict.fromkeys(file for match in matches for file in _walk(match)))
    if not files:
        raise InputError(f"No file matches {name}. Check the pattern.")
    return files


def _has_data_name(path: PurePath) -> bool:
    """Not hidden, nor a marker such as _SUCCESS that Spark leaves beside shards."""
    is_marker = path.name.startswith("_") and not path.suffix
    return not (path.name.startswith(".") or is_marker)


def _is_data(path: Path) -> bool:
    return _has_data_name(path) and not holds_store_files(path)


def _walk(path: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        path.stat()  # a broken link fails now, not hours into the work
        yield path
    elif (real := path.resolve()) not in ancestors:  # links can form a loop
        for child in sorted(filter(_is_data, path.iterdir())):
            yield from _walk(child, (*ancestors, real))


def _unreadable(name: str, error: OSError) -> InputError:
    return InputError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.")


def standard_input() -> BinaryIO:
    if sys.stdin is None or sys.stdin.closed:
        raise InputError("Standard input is closed. Pipe something into it, or name the input.")
    return sys.stdin.buffer


def read_chunks(
    path: InputFile, on_read: Callable[[int], None] = lambda _: None
) -> Iterator[bytes]:
    """A file's decompressed content. `on_read` is told how many stored bytes each read took."""

    def stored() -> Iterator[bytes]:
        for chunk in path.chunks(_CHUNK_BYTES) if isinstance(path, RemoteFile) else _chunks(path):
            on_read(len(chunk))
            yield chunk

    codec = CODECS.get(path.suffix.lower())
    return decompress(stored(), codec, str(path)) if codec else stored()


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with nullcontext(standard_input()) if path == STANDARD_STREAM else path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        raise _unreadable(display_name(path), error) from None
