"""DuckDB connections, and the safe way to put names and paths into SQL."""

import glob
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from ngramdb.errors import OptionError
from ngramdb.runtime import forks
from ngramdb.runtime.paths import SCRATCH_PREFIX
from ngramdb.runtime.resources import Resources

Connection = duckdb.DuckDBPyConnection
LEAST_MEMORY = 128 * 10**6
SMALL_BYTES = 10**6
OUT_OF_MEMORY = "A query ran out of memory. Raise `--memory`, or lower `--threads`."


def connect(threads: int, memory: int, spill_folder: Path | None) -> Connection:
    """An in-memory database. It makes `spill_folder` only if it needs it, and removes it."""
    config: dict[str, Any] = {
        "threads": min(threads, os.cpu_count() or 1),  # it starts them all at once
        "memory_limit": f"{min(max(memory, LEAST_MEMORY), sys.maxsize // 2)}B",
        "temp_directory": str(spill_folder or ""),
        "autoinstall_known_extensions": False,
    }
    connection = forks.after_fork(duckdb.connect(config=config), forks.abandon)
    # In a notebook without ipywidgets, DuckDB has no bar and refuses the setting.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


def query_connection(resources: Resources) -> Connection:
    """It leaves memory for the count index, and never spills into the store."""
    folder = resources.temp_dir or Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    spill = folder / f"{SCRATCH_PREFIX}{os.urandom(8).hex()}"
    return connect(resources.workers, resources.memory // 2, spill)


@contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB passes on Ctrl-C as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def cancellable(
    subject: Connection | duckdb.DuckDBPyRelation, call: Callable[..., Any], *arguments: Any
) -> Any:
    """Arrow's waits, and some of DuckDB's, are deaf to Ctrl-C, so another thread does them."""
    # Only a connection can interrupt, and a relation has no public way to name its own.
    connection = subject if isinstance(subject, Connection) else subject._con
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(call, *arguments)
        try:
            return outcome.result()
        finally:
            while not outcome.done():  # the query may not have begun yet
                connection.interrupt()
                wait([outcome], timeout=0.05)


@contextmanager
def task_connection(scratch: Path, memory: int, threads: int = 1) -> Iterator[Connection]:
    """A connection for one step of a write, which spills into the write's scratch folder."""
    spill_folder = scratch / f"duckdb-{os.urandom(8).hex()}"
    with _step_errors(), connect(threads, memory, spill_folder) as connection:
        yield connection


@contextmanager
def _step_errors() -> Iterator[None]:
    try:
        with interruptible():
            yield
    except duckdb.OutOfMemoryException as error:
        raise OptionError(OUT_OF_MEMORY) from error
    except duckdb.IOException as error:
        raise OSError(str(error)) from error


@contextmanager
def small_connection() -> Iterator[Connection]:
    """For a query that takes less memory than its input. To start a database takes 13 ms."""
    with _step_errors(), _small_database().cursor() as connection:
        yield connection


def scan_connection(
    paths: Iterable[Path], scratch: Path, memory: int, threads: int = 1
) -> AbstractContextManager[Connection]:
    """A `task_connection` for a query of these files, unless they are too small to need one."""
    is_small = sum(path.stat().st_size for path in paths) < SMALL_BYTES
    return small_connection() if is_small else task_connection(scratch, memory, threads)


@cache
def _small_database() -> Connection:
    database = connect(1, sys.maxsize, None)
    database.execute("SET GLOBAL enable_external_file_cache = false")
    return database


forks.after_fork(_small_database, lambda made: made.cache_clear())


def register_stream(connection: Connection, name: str, rows: Any) -> None:
    """Let one query read Arrow batches directly, not through `pyarrow.dataset` and its threads."""
    connection.register(name, rows.__arrow_c_stream__())


def literal(text: str) -> str:
    """A string constant, for the places where SQL takes no parameter."""
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parquet_scan(paths: Iterable[Path], rows: int | None = None) -> str:
    """Read exactly these files: their paths are neither globs nor Hive partitions."""
    names = ", ".join(literal(_only(path.as_posix())) for path in paths)
    size = "" if rows is None else f", explicit_cardinality = {rows}"
    return f"read_parquet([{names}], hive_partitioning = false{size})"


def _only(path: str) -> str:
    """DuckDB cuts a glob at each backslash, and takes one that matches nothing as it is written."""
    return path if "\\" in path else glob.escape(path)


@cache
def _template(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def statement(module_file: str, name: str, **fragments: object) -> str:
    """`queries/NAME.sql` beside a module, with its column lists and tables filled in."""
    return _template(Path(module_file).with_name("queries") / f"{name}.sql").format(**fragments)
