"""The catalog: one SQLite file that holds the store's `State`.

It keeps SQLite's rollback journal, which unlike WAL also opens on a read-only disk.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ngramdb.errors import DamagedStoreError, StoreError
from ngramdb.storage.records import Files, Fingerprint, Input, ModelRecord, Segment, State

FORMAT_VERSION = 1
BUSY_SECONDS = 60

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
)
files = _table("files", folder=sa.Text, name=sa.Text, size=sa.BigInteger, checksum=sa.Text)


def create(path: Path, state: State) -> None:
    """Make the tables by running every Alembic revision, and store the first state."""
    from alembic import command
    from alembic.config import Config

    package = Path(__file__).parents[1]
    # A wheel holds the revisions inside the package; a checkout, beside it.
    revisions = next(p for p in (package, package.parent) if (p / "migrations").is_dir())
    config = Config()
    config.set_main_option("script_location", str(revisions / "migrations").replace("%", "%%"))
    with _transaction(path, "rwc") as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        _replace(connection, state)


def read(path: Path) -> State:
    with _transaction(path) as connection:
        version = connection.scalar(sa.select(settings.c.format_version))
        if version is None:
            raise DamagedStoreError(f"{path} has no settings. Restore it from a copy.")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{path.parent} has store format {version}, which is newer than this ngramdb's "
                f"({FORMAT_VERSION}). Upgrade ngramdb to open it."
            )
        folders: dict[str, Files] = defaultdict(dict)
        for file in _rows(connection, files):
            folders[file["folder"]][file["name"]] = Fingerprint(file["size"], file["checksum"])
        (values,) = _rows(connection, settings)
        del values["format_version"]
        return State(
            **values,
            segments=tuple(
                Segment(**row, files=folders[row["folder"]]) for row in _rows(connection, segments)
            ),
            inputs=tuple(Input(**row) for row in _rows(connection, inputs)),
            models=tuple(
                ModelRecord(**row, files=folders[row["folder"]])
                for row in _rows(connection, models)
            ),
        )


def write(path: Path, state: State) -> None:
    """Replace the stored state in one transaction."""
    with _transaction(path) as connection:
        _replace(connection, state)


def _replace(connection: sa.Connection, state: State) -> None:
    contents = {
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
    for table, rows in contents.items():
        connection.execute(table.delete())
        if rows:
            names = [column.name for column in _values(table)]
            connection.execute(table.insert(), [{n: row[n] for n in names} for row in rows])


def _values(table: sa.Table) -> list[sa.Column[Any]]:
    return [column for column in table.columns if not column.primary_key]


def _rows(connection: sa.Connection, table: sa.Table) -> list[dict[str, Any]]:
    query = sa.select(*_values(table)).order_by(table.c.id)
    return [dict(row) for row in connection.execute(query).mappings()]


@contextmanager
def _transaction(path: Path, mode: str = "rw") -> Iterator[sa.Connection]:
    # Readers ask for "rw" too, to roll back a killed commit. SQLite reads a protected file anyway.
    def connect() -> sqlite3.Connection:
        address = f"{path.as_uri()}?mode={mode}"
        return sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, isolation_level=None)

    engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")  # the driver would not begin one for reads or DDL
            yield connection
    except sa.exc.DatabaseError as error:
        name = getattr(error.orig, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise DamagedStoreError(
                f"{path} is not an intact ngramdb catalog: {error.orig}. Restore it from a copy."
            ) from error
        raise StoreError(
            f"Cannot use {path}: {error.orig}. Check its permissions and the free disk space."
        ) from error
