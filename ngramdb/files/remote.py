"""Files behind URLs, listed and read through fsspec.

universal-pathlib would print a URL's secrets, and ask the server again for each size. And fsspec's
own `glob` and `walk` pass over a folder whose listing fails, which would give a shorter corpus.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

from ngramdb.errors import InputError, MissingExtraError, NgramdbError
from ngramdb.runtime.paths import CATALOG, UNBORN_CATALOG
from ngramdb.runtime.urls import Url, without_secrets

_REQUEST_BYTES = 16 << 20
_SILENT_SECONDS = 300
_VERSION_KEYS = ("ETag", "etag", "blob_id", "xet_hash", "Last-Modified", "mtime", "modify")
_CREDENTIALS = {
    "s3": "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. "
    "For a public bucket, set FSSPEC_S3_ANON=true.",
    "hf": "Check HF_TOKEN, and that its account may read the repository.",
}


@dataclass(frozen=True)
class RemoteFile:
    """A file or folder as it was listed. It prints without secrets, and pickles for a worker."""

    url: Url
    key: str
    """What its file system calls it."""
    below: PurePosixPath = field(compare=False)
    """Its path below the folder or the glob's fixed part, or else its name."""
    is_folder: bool = field(default=False, compare=False)
    size: int | None = field(default=None, compare=False)
    version: str = field(default="", compare=False)

    def __str__(self) -> str:
        return str(self.url)

    __repr__ = __fspath__ = __str__

    @property
    def name(self) -> str:
        return self.below.name

    @property
    def suffix(self) -> str:
        return self.below.suffix

    def refreshed(self) -> "RemoteFile":
        with _reaching(self.url) as system:
            system.invalidate_cache(self.key)
            return self._with(system.info(self.key))

    def chunks(self, size: int) -> Iterator[bytes]:
        """All of it, or an error. A web server may take no ranges, so its reply is streamed."""
        done, held = 0, bytearray()
        block_size = 0 if self.url.is_web else _REQUEST_BYTES
        with (
            _reaching(self.url) as system,
            system.open(self.key, "rb", block_size=block_size) as file,
        ):
            while piece := file.read(size - len(held)):
                done += len(piece)
                held += piece
                if len(held) >= size:
                    yield bytes(held)
                    held.clear()
        if self.size not in (None, done):
            raise InputError(
                f"{self} gave {done:,} bytes of {self.size:,}: the transfer broke, or the file "
                "changed. Run the same command again."
            )
        if held:
            yield bytes(held)

    def children(self) -> list["RemoteFile"]:
        with _reaching(self.url) as system:
            entries = system.ls(self.key, detail=True)
        found = []
        for entry in entries:
            key = entry["name"].rstrip("/")
            if key != self.key.rstrip("/"):
                name = key.rpartition("/")[2]
                url = self.url._replace(place=f"{self.url.place.rstrip('/')}/{name}")
                found.append(RemoteFile(url, key, self.below / name)._with(entry))
            elif entry["name"].endswith("/") and entry["type"] == "directory":
                raise InputError(f"Some keys in {self} have // in them. Rename them, or name each.")
        is_store = any(child.name in (CATALOG, UNBORN_CATALOG) for child in found)
        return [] if is_store else sorted(found, key=lambda child: child.name)

    def _with(self, entry: dict[str, Any]) -> "RemoteFile":
        version = next((str(entry[key]) for key in _VERSION_KEYS if entry.get(key)), "")
        is_folder = entry["type"] == "directory"
        size = None if entry["type"] == "link" else entry.get("size")
        return replace(self, is_folder=is_folder, size=size, version=version)


def find(text: str, is_data: Callable[[PurePosixPath], bool]) -> list[RemoteFile]:
    """The files that a URL stands for, in the order that they would have on disk."""
    url = Url.parse(text)
    if re.search(r"::\w+://", text):
        raise InputError("A chain of URLs, joined by ::, cannot be read. Name the file by one URL.")
    if url.is_web and (url.place.endswith("/") or "*" in url.place):
        raise InputError(f"{url} is not one file, and HTTP cannot list files. Name each URL.")
    parts = url.place.split("/")
    fixed = parts if url.is_web else list(takewhile(lambda p: not set(p) & set("*?["), parts))
    patterns = list(filter(None, parts[len(fixed) :]))
    if not any(fixed):
        raise InputError(f"{url} names no bucket or host. Write that out in full.")
    root = _root(url._replace(place="/".join(fixed)))
    if not (root.is_folder or patterns):
        name = PurePosixPath(unquote(url.place) if url.is_web else url.place).name
        return [replace(root, below=PurePosixPath(name))]

    def walk(file: RemoteFile) -> Iterator[RemoteFile]:
        if is_data(file.below):
            yield from (f for c in file.children() for f in walk(c)) if file.is_folder else [file]

    matches = sorted(_matches(root, patterns), key=lambda match: match.below)
    if files := list(dict.fromkeys(file for match in matches for file in walk(match))):
        return files
    if patterns:
        raise InputError(f"No file matches {url}. Check the pattern.")
    raise InputError(f"The folder {url} has no files to read. Check the path.")


def _root(url: Url) -> RemoteFile:
    with _reaching(url) as system:
        system.invalidate_cache()  # a long-lived process must see new shards
        key = system._strip_protocol(_address(url))
        return RemoteFile(url, key, PurePosixPath())._with(system.info(key))


def _matches(file: RemoteFile, patterns: list[str]) -> Iterator[RemoteFile]:
    if patterns in ([], ["**"]):
        yield file
    elif file.is_folder:
        pattern, *rest = patterns
        children = file.children()
        shown = [child for child in children if pattern[0] == "." or child.name[0] != "."]
        if pattern == "**":
            yield from _matches(file, rest)
            chosen, rest = shown, patterns
        else:
            exact = [child for child in children if child.name == pattern]
            chosen = exact or [child for child in shown if fnmatchcase(child.name, pattern)]
        for child in chosen:
            yield from _matches(child, rest)


def _address(url: Url) -> str:
    text = f"{url.scheme}://{'' if url.scheme == 's3' else url.login}{url.place}{url.query}"
    # What is escaped already stays so, or a link's signature would no longer fit.
    return quote(text, safe="%/:?#[]@!$&'()*+,;=") if url.is_web else text


def _file_system(url: Url) -> Any:
    try:
        import fsspec
    except ImportError:
        raise MissingExtraError(f"Reading {url}", "remote") from None
    if url.scheme not in {*fsspec.available_protocols(), *fsspec.registry}:
        raise InputError(f"{url} has a scheme that fsspec does not know. Check its spelling.")
    try:
        fsspec.get_filesystem_class(url.scheme)
    except ImportError as error:
        if url.is_web or url.scheme in _CREDENTIALS:
            raise MissingExtraError(f"Reading {url}", "remote") from None
        raise InputError(f"Reading {url} needs a package that is missing. {error}") from None
    options: dict[str, Any] = {}
    if url.is_web:
        from aiohttp import ClientTimeout

        # By default a whole transfer may take only five minutes.
        timeout = ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
        client = {"timeout": timeout, "trust_env": True, "headers": {"Accept-Encoding": "identity"}}
        options = {"encoded": True, "client_kwargs": client}
    elif url.scheme == "s3" and url.login:
        key, _, secret = url.login[:-1].partition(":")
        options = {"key": unquote(key), "secret": unquote(secret)}
    return fsspec.url_to_fs(_address(url), **options)[0]


@contextmanager
def _reaching(url: Url) -> Iterator[Any]:
    try:
        yield _file_system(url)
    except (NgramdbError, MemoryError):
        raise
    except Exception as error:  # each backend has classes of its own
        raise InputError(_explained(url, error)) from None


def _explained(url: Url, error: BaseException) -> str:
    if isinstance(error, FileNotFoundError) and error.__cause__ and url.is_web:
        error = error.__cause__  # fsspec calls every failure a missing file
    response = getattr(error, "response", None)
    status = getattr(error, "status", None) or getattr(response, "status_code", None)
    is_refused = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
    if is_refused or status in (401, 403):
        remedy = _CREDENTIALS.get(url.scheme, "Check them, and that they have not expired.")
        return f"Cannot read {url}: the credentials are missing or were refused. {remedy}"
    if isinstance(error, FileNotFoundError) or status == 404:
        private = ", and HF_TOKEN if the repository is private" if url.scheme == "hf" else ""
        return f"{url} does not exist. Check the path{private}."
    cause = f"HTTP status {status}" if status else str(error) or type(error).__name__
    cause = re.sub(r"\w+://[^\s'\"]+", lambda found: without_secrets(found[0]), cause)
    for secret in filter(None, [url.query[1:], *url.login[:-1].split(":", 1)]):
        cause = cause.replace(secret, "…").replace(unquote(secret), "…")
    return (
        f"Cannot read {url}: the transfer failed ({cause}). "
        "Check the address and the connection, and run the same command again."
    )
