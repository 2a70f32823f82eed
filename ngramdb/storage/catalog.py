"""The catalog: one SQLite file that holds the store's `State`.

A commit fills a copy and renames it over the file. So there is never a journal to recover, which a
reader on a read-only disk could not do, and a copy of the store made of hard links stays apart.
"""

import errno
import json
import os
import shutil
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ngramdb.errors import DamagedStoreError, StoreError
from ngramdb.runtime import forks, open_files
from ngramdb.storage.checksums import sync
from ngramdb.storage.records import Files, Fingerprint, Input, Key, ModelRecord, Segment, State

FORMAT_VERSION = 3

metadata = sa.MetaData()


def _table(name: str, /, **columns: Any) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(column, kind, nullable=False) for column, kind in columns.items()),
    )


settings = _table(
    "settings",
    format_version=sa.Integer,
    order=sa.Integer,
    tokenizer=sa.JSON,
    generation=sa.BigInteger,
    counts_version=sa.BigInteger,
    keep_text=sa.Boolean,
)
segments = _table(
    "segments",
    folder=sa.Text,
    source=sa.Text,
    sentences=sa.BigInteger,
    words=sa.BigInteger,
    ngrams=sa.JSON,
    partitions=sa.JSON,
    cutoff=sa.BigInteger,
)
inputs = _table("inputs", source=sa.Text, digest=sa.Text, path=sa.Text)
models = _table(
    "models",
    name=sa.Text,
    folder=sa.Text,
    smoothing=sa.Text,
    ngrams=sa.JSON,
    tokenizer=sa.JSON,
    parameters=sa.JSON,
    recipe=sa.JSON,
    counts_version=sa.BigInteger,
    file=sa.Text,
)
files = _table("files", folder=sa.Text, name=sa.Text, size=sa.BigInteger, checksum=sa.Text)

ADDED_COLUMNS: dict[sa.Column[Any], tuple[int, Any]] = {
    models.c.file: (2, "index.bin"),
    settings.c.keep_text: (3, False),
}
"""The format that added each, and the value that its revision gives to older rows.

With these an older catalog is read as it stands, which a read-only disk allows, without Alembic.
"""
_migrating = forks.new_lock()  # Alembic's context is global

Rows = dict[sa.Table, list[dict[str, Any]]]


def read(path: Path) -> State:
    with _transaction(path, "ro") as connection:
        version = connection.scalar(sa.select(settings.c.format_version))
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise StoreError(
                f"{path.parent} has store format {version}, which is newer than this ngramdb's "
                f"({FORMAT_VERSION}). Upgrade ngramdb to open it."
            )
        if not isinstance(version, int):
            raise _damaged(path, "it has no format version")
        rows = _read_rows(connection, version)
        checksum = connection.exec_driver_sql("PRAGMA user_version").scalar()
    if checksum not in (0, _checksum(rows)):
        raise _damaged(path, "its rows are not as they were written")
    for column, (_, value) in ADDED_COLUMNS.items():
        for row in rows[column.table]:
            row.setdefault(column.name, value)
    for row in rows[segments] if version < 3 else ():
        row["partitions"] = list(map(_unpacked_key, row["partitions"]))
    folders: dict[str, Files] = defaultdict(dict)
    for file in rows[files]:
        folders[file["folder"]][file["name"]] = Fingerprint(file["size"], file["checksum"])
    (values,) = rows[settings]
    del values["format_version"]
    return State(
        **values,
        segments=tuple(Segment(**row, files=folders[row["folder"]]) for row in rows[segments]),
        inputs=tuple(Input(**row) for row in rows[inputs]),
        models=tuple(ModelRecord(**row, files=folders[row["folder"]]) for row in rows[models]),
    )


def write(path: Path, state: State) -> None:
    """Replace the stored state, in the present format. The caller holds the write lock."""
    contents: Rows = {
        settings: [vars(state) | {"format_version": FORMAT_VERSION}],
        segments: [vars(segment) for segment in state.segments],
        inputs: [vars(entry) for entry in state.inputs],
        models: [vars(model) for model in state.models],
        files: [
            {"folder": folder, "name": name, **fingerprint._asdict()}
            for folder, listed in state.folders.items()
            for name, fingerprint in listed.items()
        ],
    }
    draft = draft_of(path)
    shutil.copy(path, draft)
    with _transaction(draft, "rw") as connection:
        if draft.stat().st_size:
            version = connection.scalar(sa.select(settings.c.format_version))
        else:
            version = _create(connection)
    if version != FORMAT_VERSION:
        _migrate(draft)
    with _transaction(draft, "rw") as connection:
        for table, rows in contents.items():
            connection.execute(table.delete())
            if rows:
                names = [column.name for column in _values(table)]
                connection.execute(table.insert(), [{n: row[n] for n in names} for row in rows])
        connection.exec_driver_sql(f"PRAGMA user_version = {_checksum(_read_rows(connection))}")
    sync(draft, whole_drive=True)
    open_files.replace(draft, path)


def draft_of(path: Path) -> Path:
    return path.with_suffix(".draft")


def _unpacked_key(pair: int) -> Key:
    """Formats 1 and 2 have two words in one number."""
    nearest, second = divmod(pair, 2**32)
    return [nearest, second] if second else [nearest] if nearest else []


def _create(connection: sa.Connection) -> int:
    """What all the revisions would make, without the quarter second that Alembic takes to load."""
    metadata.create_all(connection, checkfirst=False)
    number = sa.Column("version_num", sa.String(32), primary_key=True)
    revision = sa.Table("alembic_version", sa.MetaData(), number)
    revision.create(connection)
    connection.execute(revision.insert(), {number.name: f"{FORMAT_VERSION:04}"})
    return FORMAT_VERSION


def _migrate(path: Path) -> None:
    """Run the Alembic revisions that a catalog lacks."""
    from alembic import command
    from alembic.config import Config

    package = Path(__file__).parents[1]
    # A wheel holds the revisions inside the package; a checkout, beside it.
    revisions = next(p for p in (package, package.parent) if (p / "migrations").is_dir())
    config = Config()
    config.set_main_option("script_location", str(revisions / "migrations").replace("%", "%%"))
    with _migrating, _transaction(path, "rw") as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _values(table: sa.Table, version: int = FORMAT_VERSION) -> list[sa.Column[Any]]:
    later = {column for column, (since, _) in ADDED_COLUMNS.items() if since > version}
    return [column for column in table.columns if not column.primary_key and column not in later]


def _read_rows(connection: sa.Connection, version: int = FORMAT_VERSION) -> Rows:
    tables = metadata.tables.values()
    queries = {t: sa.select(*_values(t, version)).order_by(t.c.id) for t in tables}
    return {t: list(map(dict, connection.execute(q).mappings())) for t, q in queries.items()}


def _checksum(rows: Rows) -> int:
    """SQLite does not notice an altered value. Its header has room for a signed 32-bit number."""
    return zlib.crc32(json.dumps(list(rows.values()), default=repr).encode()) >> 1


def _damaged(path: Path, problem: object) -> DamagedStoreError:
    return DamagedStoreError(
        f"{path} is not an intact ngramdb catalog: {problem}. Restore it from a copy."
    )


def _connect() -> sqlite3.Connection:
    connection = sqlite3.connect(_uri.get(), uri=True)
    connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
    return connection


_uri: ContextVar[str] = ContextVar("uri")
_engine = sa.create_engine("sqlite://", creator=_connect, poolclass=sa.NullPool)
"""One for all catalogs, as it keeps the compiled statements."""


@contextmanager
def _transaction(path: Path, mode: str) -> Iterator[sa.Connection]:
    _uri.set(f"{path.as_uri()}?mode={mode}")
    try:
        with _engine.begin() as connection:
            yield connection
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise _damaged(path, error) from error
    except sa.exc.DatabaseError as error:
        name = getattr(error.orig, "sqlite_errorname", "")
        if name == "SQLITE_FULL":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        if not name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READ")):
            raise _damaged(path, error.orig) from error
        raise StoreError(
            f"Cannot use {path}: {error.orig}. Check its permissions and the free disk space."
        ) from error
