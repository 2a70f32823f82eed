"""The SQLAlchemy dialect for `ngramdb:///path?source=NAME`, and the DB-API driver under it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any

import duckdb
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql import compiler

import ngramdb
from ngramdb.errors import OptionError, QueryError
from ngramdb.sql.database import Parameters
from ngramdb.sql.guard import query_errors

_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "VARCHAR": sa.String(),
    "INTEGER": sa.Integer(),
    "BIGINT": sa.BigInteger(),
    "BIGINT[]": sa.ARRAY(sa.BigInteger),
    "JSON": sa.JSON(),
}


class Cursor:
    arraysize = 1
    rowcount = -1

    def __init__(self, connection: "Connection") -> None:
        self.connection = connection
        self.description: Sequence[Any] | None = None
        self._rows: Iterator[tuple[Any, ...]] = iter(())

    def execute(self, query: str, parameters: Parameters = None) -> None:
        store, sources = self.connection.store, self.connection.sources
        relation = store.sql(query, parameters or None, source=sources)
        self.description = [(name, str(kind), *rest) for name, kind, *rest in relation.description]
        self._rows = relation.iter_rows()

    def executemany(self, query: str, rows: Sequence[Sequence[Any]]) -> None:
        for parameters in rows:
            self.execute(query, parameters)

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(iter(self.fetchmany(1)), None)

    def fetchmany(self, size: int | None = None) -> list[tuple[Any, ...]]:
        with query_errors():
            return list(islice(self._rows, size or self.arraysize))

    def fetchall(self) -> list[tuple[Any, ...]]:
        with query_errors():
            return list(self._rows)

    def close(self) -> None:
        self._rows = iter(())


class Connection:
    def __init__(self, path: str, sources: Sequence[str], **resources: Any) -> None:
        self.store = ngramdb.open(path, **resources)
        self.sources = sources

    def cursor(self) -> Cursor:
        return Cursor(self)

    def commit(self) -> None:
        """Nothing is ever written."""

    rollback = commit

    def close(self) -> None:
        self.store.close()


class _Compiler(compiler.SQLCompiler):
    def limit_clause(self, select: Any, **options: Any) -> str:
        """The default writes LIMIT -1 before an offset alone."""
        clauses = {"LIMIT": select._limit_clause, "OFFSET": select._offset_clause}
        return "".join(
            f" {word} {self.process(value, **options)}"
            for word, value in clauses.items()
            if value is not None
        )

    def visit_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        text, pattern = (self.process(side, **options) for side in (binary.left, binary.right))
        return f"regexp_matches({text}, {pattern})"

    def visit_not_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"NOT {self.visit_regexp_match_op_binary(binary, operator, **options)}"


class _Types(compiler.GenericTypeCompiler):
    def visit_float(self, type_: Any, **options: Any) -> str:
        return "DOUBLE"  # DuckDB's FLOAT has single precision


class _Preparer(compiler.IdentifierPreparer):
    def _requires_quotes(self, value: str) -> bool:
        tokens = duckdb.tokenize(value)
        is_keyword = bool(tokens) and tokens[0][1] == duckdb.token_type.keyword
        return is_keyword or super()._requires_quotes(value)


class NgramdbDialect(DefaultDialect):
    name = "ngramdb"
    driver = "duckdb"
    statement_compiler = _Compiler
    type_compiler_cls = _Types
    preparer = _Preparer
    supports_statement_cache = True
    supports_native_boolean = True
    supports_native_decimal = True
    div_is_floordiv = False
    _json_serializer = _json_deserializer = None

    @classmethod
    def import_dbapi(cls) -> Any:
        return SimpleNamespace(connect=Connection, paramstyle="qmark", Error=QueryError)

    def create_connect_args(self, url: sa.URL) -> tuple[list[Any], dict[str, Any]]:
        options = dict(url.normalized_query)
        if url.host or not url.database or options.keys() - {"source", "memory", "threads"}:
            raise OptionError(
                f"{url} is not a store's URL. Write ngramdb:///relative/path or "
                "ngramdb:////absolute/path. Its options are source, memory and threads."
            )
        sources = options.pop("source", ())
        if not options.get("threads", ["1"])[-1].isdigit():
            raise OptionError(f"In {url}, threads must be a whole number.")
        limits = {name: int(v[-1]) if v[-1].isdigit() else v[-1] for name, v in options.items()}
        return [url.database, sources], limits

    def do_begin(self, dbapi_connection: Any) -> None:
        """A pooled connection lives long, so each transaction looks for new commits."""
        dbapi_connection.store.refresh()

    def _get_default_schema_name(self, connection: sa.Connection) -> str:
        return "main"

    def get_schema_names(self, connection: sa.Connection, **options: Any) -> list[str]:
        return ["main", "raw"]

    def get_table_names(
        self, connection: sa.Connection, schema: str | None = None, **options: Any
    ) -> list[str]:
        """The views count as tables too, as most tools list and reflect only those."""
        query = "SELECT table_name FROM information_schema.tables WHERE table_schema = ? ORDER BY 1"
        return list(connection.exec_driver_sql(query, (schema or "main",)).scalars())

    get_view_names = get_table_names

    def has_table(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> bool:
        return table_name in self.get_table_names(connection, schema)

    def get_columns(
        self, connection: sa.Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        if not self.has_table(connection, table_name, schema):
            raise sa.exc.NoSuchTableError(table_name)
        result = connection.exec_driver_sql(f"DESCRIBE {schema or 'main'}.{table_name}")
        return [
            {"name": name, "type": _TYPES[kind], "nullable": True, "default": None}
            for name, kind, *_ in result
        ]

    def get_pk_constraint(self, *table: Any, **options: Any) -> Any:
        return {"name": None, "constrained_columns": []}

    def get_foreign_keys(self, *table: Any, **options: Any) -> list[Any]:
        return []

    get_indexes = get_unique_constraints = get_check_constraints = get_foreign_keys
