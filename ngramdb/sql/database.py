"""An in-memory DuckDB database with the views, macros and functions of one state of a store."""

import os
import re
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import duckdb

from ngramdb.documents.collection import Documents
from ngramdb.errors import QueryError
from ngramdb.runtime import duck, forks, guard
from ngramdb.runtime.resources import Resources
from ngramdb.runtime.sql_functions import register
from ngramdb.sql import schema
from ngramdb.sql.cluster_function import ClusterFunction
from ngramdb.sql.model_functions import ModelFunctions
from ngramdb.sql.scans import Scans
from ngramdb.storage.folder import StoreFolder
from ngramdb.storage.sums import Table, is_worth_keeping
from ngramdb.text.patterns import pattern_tokens

if TYPE_CHECKING:
    import pyarrow as pa

Parameters = Sequence[Any] | Mapping[str, Any] | None
_COUNT_VIEW = re.compile(r"(?i)\b(source_ngrams|ngrams|contexts|counts)_(\d+)")
_GIVEN_WORD = re.compile(r"""(?i)\bw\d+"?\s*=\s*['?$]""")


class _Relation(duckdb.DuckDBPyRelation):
    __slots__ = ()

    def to_arrow_reader(self, *arguments: Any, **options: Any) -> Any:
        """DuckDB's reader would let go of the cursor, and so of the functions and the lease."""
        reader = super().to_arrow_reader(*arguments, **options)
        weakref.finalize(reader, id, self)
        return reader


class Session:
    """Statements that share temporary tables, views and macros. Read one result at a time."""

    def __init__(self, cursor: duck.Connection, database: "Database") -> None:
        self._cursor, self._database, self._process = cursor, database, os.getpid()

    def sql(
        self, script: str, parameters: Parameters = None, *, tables: Mapping[str, Any] | None = None
    ) -> duckdb.DuckDBPyRelation | None:
        """The result of the last statement, which takes the parameters; None if it is no query."""
        if os.getpid() != self._process:
            raise QueryError("A SQL session does not survive a fork. Begin one in each process.")
        self._database.prepare_for(script)
        with guard.query_errors():
            *earlier, last = guard.statements(self._cursor, script)
            for name, table in (tables or {}).items():
                self._cursor.register(name, table)
            for statement in earlier:
                guard.run(self._cursor, statement)
            if (relation := guard.run(self._cursor, last, parameters)) is not None:
                relation.__class__ = _Relation
            return relation


class Database:
    """Safe to share between threads: each query has a cursor of its own."""

    def __init__(
        self, scans: Scans, folder: StoreFolder, documents: Documents, resources: Resources
    ) -> None:
        self.documents = documents
        self.scans, self.state, self._resources = scans, folder.state, resources.local()
        self._adding, self._added = threading.Lock(), set[tuple[str | None, Table]]()
        self._model_functions = ModelFunctions(folder, resources)
        self._connection = connection = duck.query_connection(resources)
        connection.execute(
            "SET GLOBAL parquet_metadata_cache = true;SET GLOBAL python_enable_replacements = false"
        )
        register(connection, "tokens", self.state.rules.split, ["VARCHAR"], "VARCHAR[]")
        register(connection, "pattern_tokens", self._pattern_tokens, ["VARCHAR"], "VARCHAR[]")
        register(connection, "readable", self.state.rules.shown, ["VARCHAR"], "VARCHAR")
        self._model_functions.register(connection)
        self._clusters = ClusterFunction(folder.root, self.state, scans.sources, self._resources)
        self._clusters.register(connection)
        with guard.query_errors():
            if self.state.keep_text:
                documents.install(connection)
            connection.execute(schema.definitions(scans, self.state.keep_text))

    def sql(
        self, query: str, parameters: Parameters = None, tables: Mapping[str, Any] | None = None
    ) -> duckdb.DuckDBPyRelation:
        relation = self.session().sql(query, parameters, tables=tables)
        if relation is None:
            raise QueryError(
                "Temporary objects last only for this call. End it with a query that uses them, "
                "or keep them in a store.sql_session()."
            )
        return relation

    def prepare_for(self, script: str) -> None:
        """A query that gives two words reads too little of a view to wait for a sum."""
        if len(_GIVEN_WORD.findall(script)) >= 2:
            return
        views = {(kind.lower(), int(order)) for kind, order in _COUNT_VIEW.findall(script)}
        for kind, order in sorted(views, key=lambda view: view[0] != "ngrams"):
            table = Table(order, kind == "ngrams" and order < self.state.order)
            self.add_up(self.scans.sources if kind == "source_ngrams" else [None], table)

    def add_up(self, sources: Sequence[str | None], table: Table) -> None:
        """Put a sum behind a view of each source, where None stands for all together."""
        if not 1 < table.order <= self.state.order:
            return
        with self._adding:
            for name in sources:
                segments = (self.scans.of_source(name) if name else self.scans).segments
                if (name, table) not in self._added and is_worth_keeping(segments):
                    if not self.scans.sums.find(segments, table):
                        from ngramdb.counts.merge import kept_sum

                        kept_sum(self.scans.sums, segments, self._resources, table)
                    self.scans = replace(self.scans)  # which looks for its tables again
                    with guard.query_errors(), self._connection.cursor() as cursor:
                        views = schema.count_definitions(self.scans, self.state.keep_text)
                        cursor.execute(f"BEGIN; {views} COMMIT")
                    self._added.add((name, table))

    def backoff(self, tokens: list[str]) -> "pa.Table":
        return guard.read_table(self.sql("FROM raw.backoff(?::VARCHAR[])", [tokens]))

    def session(self) -> "Session":
        with guard.query_errors():
            cursor = forks.after_fork(self._connection.cursor(), forks.abandon)
        weakref.finalize(cursor, id, self)  # so that a relation keeps the functions and files
        return Session(cursor, self)

    def close(self) -> None:
        self._connection.close()
        self.documents.close()

    def _pattern_tokens(self, pattern: str) -> list[str]:
        return pattern_tokens(self.state.rules, pattern)
