"""The SQLAlchemy dialect for `ngramdb:///path?source=NAME`."""

import re
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

from ngramdb.dialect.compiler import Compiler, Interval, JsonKey, JsonPath, Preparer, Types
from ngramdb.dialect.driver import Connection, share_parameters
from ngramdb.errors import OptionError, QueryError

_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "VARCHAR": sa.String(),
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT"], sa.Integer()),
    **dict.fromkeys(["BIGINT", "UINTEGER", "UBIGINT"], sa.BigInteger()),
    **dict.fromkeys(["FLOAT", "DOUBLE"], sa.Double()),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"], sa.DateTime()),
    "TIMESTAMP WITH TIME ZONE": sa.DateTime(timezone=True),
    "DATE": sa.Date(),
    "TIME": sa.Time(),
    "DECIMAL": sa.Numeric(),
    "BOOLEAN": sa.Boolean(),
    "BLOB": sa.LargeBinary(),
    "JSON": sa.JSON(),
}


def _type_of(name: str) -> sa.types.TypeEngine[Any]:
    """The fields of documents can have any. Values of one that is not known pass as they are."""
    if name.endswith("]"):
        item = _TYPES.get(name.removesuffix("[]"))
        return sa.types.NullType() if item is None else sa.ARRAY(item)
    return _TYPES.get(name.partition("(")[0], sa.types.NullType())


class NgramdbDialect(DefaultDialect):
    name = "ngramdb"
    driver = "duckdb"
    statement_compiler = Compiler
    type_compiler_cls = Types
    preparer = Preparer
    supports_statement_cache = True
    supports_native_boolean = True
    supports_native_decimal = True
    div_is_floordiv = False
    supports_native_uuid = True
    _backslash_escapes = False
    colspecs = {  # noqa: RUF012
        sa.JSON.JSONPathType: JsonPath,
        sa.JSON.JSONStrIndexType: JsonKey,
        sa.Interval: Interval,
    }

    def __init__(
        self, json_serializer: Any = None, json_deserializer: Any = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self._json_serializer, self._json_deserializer = json_serializer, json_deserializer

    @classmethod
    def import_dbapi(cls) -> Any:
        return SimpleNamespace(
            connect=Connection, paramstyle="qmark", Error=QueryError, Binary=bytes
        )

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

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        if isinstance(parameters, tuple) and re.search("(?i)group|distinct", statement):
            statement, parameters = share_parameters(statement, parameters)
        cursor.execute(statement, parameters)

    def get_isolation_level_values(self, dbapi_connection: Any) -> list[Any]:
        """A transaction reads one commit and writes nothing, which satisfies every level."""
        return [
            "AUTOCOMMIT",
            "SERIALIZABLE",
            "REPEATABLE READ",
            "READ COMMITTED",
            "READ UNCOMMITTED",
        ]

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return dbapi_connection.isolation_level

    def set_isolation_level(self, dbapi_connection: Any, level: str) -> None:
        dbapi_connection.isolation_level = level

    def detect_autocommit_setting(self, dbapi_conn: Any) -> bool:
        return bool(dbapi_conn.isolation_level == "AUTOCOMMIT")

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
            {"name": name, "type": _type_of(kind), "nullable": True, "default": None}
            for name, kind, *_ in result
        ]

    def get_pk_constraint(self, *table: Any, **options: Any) -> Any:
        return {"name": None, "constrained_columns": []}

    def get_foreign_keys(self, *table: Any, **options: Any) -> list[Any]:
        return []

    get_indexes = get_unique_constraints = get_check_constraints = get_foreign_keys
