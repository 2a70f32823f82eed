"""An in-memory DuckDB database with the views, macros and functions of one state of a store."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from ngramdb.queries import guard, schema
from ngramdb.queries.patterns import pattern_tokens
from ngramdb.queries.scans import Scans
from ngramdb.storage import duck
from ngramdb.storage.folder import SCRATCH_PREFIX
from ngramdb.storage.resources import Resources
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramdb.models.model import Model

Parameters = Sequence[Any] | Mapping[str, Any] | None


def connect(resources: Resources) -> duck.Connection:
    """It spills outside the store, which may be read-only. The count index has the other half
    of the memory."""
    folder = resources.temp_dir or Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    spill = folder / f"{SCRATCH_PREFIX}{os.urandom(8).hex()}"
    return duck.connect(resources.threads, resources.task_memory // 2, spill)


class Database:
    """Safe to share between threads: each query has a cursor of its own."""

    def __init__(
        self,
        scans: Scans,
        info: Mapping[str, Any],
        tokenizer: Tokenizer,
        open_model: Callable[[str], "Model"],
        resources: Resources,
    ) -> None:
        from ngramdb.queries.model_functions import ModelFunctions

        self.scans = scans
        self._connection = connection = connect(resources)
        connection.execute(
            "SET GLOBAL parquet_metadata_cache = true;SET GLOBAL python_enable_replacements = false"
        )
        connection.create_function("tokens", tokenizer.split, ["VARCHAR"], "VARCHAR[]")
        connection.create_function(
            "pattern_tokens", lambda text: pattern_tokens(tokenizer, text), ["VARCHAR"], "VARCHAR[]"
        )
        ModelFunctions(open_model, resources.threads).register(connection)
        with guard.query_errors():
            connection.execute(schema.definitions(scans, info))

    def sql(
        self, query: str, parameters: Parameters = None, tables: Mapping[str, Any] | None = None
    ) -> duckdb.DuckDBPyRelation:
        with guard.query_errors():
            cursor = self._connection.cursor()
            guard.require_reading(cursor, query)
            for name, table in (tables or {}).items():
                cursor.register(name, table)
            return cursor.sql(query, params=parameters)

    def close(self) -> None:
        self._connection.close()
