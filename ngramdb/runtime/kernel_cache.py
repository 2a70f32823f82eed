"""Compiled kernels on disk: a file for each kernel, argument types and processor.

Numba's own cache is ignored where it cannot be written, as in an image that another user runs. It
misses a change to a kernel's helpers, and processes that compile at once race for its index.
"""

import fnmatch
import os
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

PACKAGE = Path(__file__).parents[1]
SUFFIX = ".kernel"
failures: list[OSError] = []
"""Why the kernels that this process could not keep were refused."""


class KernelCache(caching.NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._kernel = f"{function.__module__}.{function.__qualname__}"

    def load_overload(self, types: Any, context: Any) -> Any:
        name = self._file_name(types, context)
        for folder in folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                if content[:4] == _checksum(content[4:]):  # a power cut can leave it empty
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(content[4:]))
        return None

    def save_overload(self, types: Any, result: Any) -> None:
        """In the first folder that takes it. With none, the next process compiles again."""
        if result.library.has_dynamic_globals:  # addresses in this process
            return
        name = self._file_name(types, result.target_context)
        content = serialize.dumps(result._replace(type_annotation=None)._reduce())
        errors = []
        for folder in folders():
            try:
                _write(folder / name, _checksum(content) + content)
                return
            except OSError as error:
                errors.append(error)
        failures.append(errors[0])

    def _file_name(self, types: Any, context: Any) -> str:
        key = self._kernel, [each.name for each in types], context.codegen().magic_tuple()
        digest = sha256(repr((*key, sys.implementation.cache_tag)).encode()).hexdigest()
        return f"{digest[:20]}-{_stamp()}{SUFFIX}"


@cache
def folders() -> list[Path]:
    """That of NUMBA_CACHE_DIR if it is set, the package's own, and the user's."""
    places: list[Any] = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
    if vars(numba.config)["CACHE_DIR"]:
        places = [caching.UserProvidedCacheLocator, *places]
    return [Path(place(_write, __file__).get_cache_path()) for place in places]


def files() -> list[Path]:
    return [path for folder in folders() for path in folder.glob(f"*{_stamp()}{SUFFIX}")]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_files(path.parent)
    draft = path.with_name(f"{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


@cache
def _stamp() -> str:
    """Of the package's source, and of the compiler."""
    stamp = zlib.crc32(numba.__version__.encode())
    for folder, inner, names in os.walk(PACKAGE):
        inner[:] = sorted(set(inner) - {"__pycache__", "migrations"})
        for name in sorted(fnmatch.filter(names, "[!.]*.py")):
            stamp = zlib.crc32(Path(folder, name).read_bytes(), stamp)
    return f"{stamp:08x}"


@cache
def _remove_stale_files(folder: Path) -> None:
    for path in folder.glob(f"*{SUFFIX}"):
        if not path.stem.endswith(_stamp()):
            with suppress(OSError):  # another process was first, or another user owns it
                path.unlink()
