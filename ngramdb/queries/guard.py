"""Refuses SQL that would write, and reports DuckDB's errors as ngramdb's."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING

import duckdb

from ngramdb.errors import QueryError
from ngramdb.storage import duck

if TYPE_CHECKING:
    import pyarrow as pa

_COMMENTS = r"(?:\s|--[^\n]*\n|/\*(?:(?!/\*|\*/).)*\*/)*+"
_EXPLAIN = re.compile(
    rf"(?is){_COMMENTS}explain\b\s*(?:analy[sz]e\b|\(\s*(?:analy|format)[\w\s,]*\))?"
)
_QUERY_START = re.compile(rf"(?is){_COMMENTS}(?:pivot|select|from|with|\()")
_WRITING_WORD = re.compile(
    rb'(?i)copy|insert|update|delete|truncate|merge|"?enable_|"?json_execute'
)
_WRITING_NODE = re.compile(
    r'(?i)"type":"(?:COPY|INSERT|UPDATE|DELETE|MERGE)\w*_NODE"|^\{"error":true'
    r'|"function_name":"(?:enable_logging|enable_profiling|json_execute_serialized_sql)"'
)
_OUR_ERROR = re.compile(r"^.*Python exception occurred while executing the UDF: \w+: ")


def split_script(script: str) -> list[str]:
    with query_errors(), duckdb.connect() as connection:
        return [statement.query for statement in _statements(connection, script)]


def _statements(connection: duck.Connection, script: str) -> list[duckdb.Statement]:
    if statements := connection.extract_statements(script):
        return statements
    raise QueryError("The query is empty. Try: FROM ngrams_1 LIMIT 10")


def require_reading(connection: duck.Connection, script: str) -> None:
    for statement in _statements(connection, script):
        kind, text = statement.type.name, statement.query
        if kind == "EXPLAIN" and (prefix := _EXPLAIN.match(text)):
            require_reading(connection, text[prefix.end() :])
        elif not _only_reads(connection, kind, text):
            raise QueryError(
                "A store is read-only in SQL: only queries such as SELECT, DESCRIBE and EXPLAIN "
                "run. Name steps with WITH, and save a result with --output, or in Python with "
                "the relation's to_parquet."
            )


def _only_reads(connection: duck.Connection, kind: str, text: str) -> bool:
    # A PIVOT that finds its own columns is several statements.
    if kind != "SELECT" and not (kind == "MULTI" and _QUERY_START.match(text)):
        return False
    content = text.encode()
    if not any(_WRITING_WORD.match(content, start) for start, _ in duckdb.tokenize(text)):
        return True
    # A SELECT may hold a write in its WITH clause.
    ((tree,),) = connection.sql(f"SELECT json_serialize_sql({duck.literal(text)})").fetchall()
    return not _WRITING_NODE.search(tree)


@contextmanager
def query_errors(*others: type[Exception]) -> Iterator[None]:
    caught: tuple[type[Exception], ...] = (duckdb.Error, *others)
    try:
        with duck.interruptible():
            yield
    except caught as error:
        message = _OUR_ERROR.sub("", str(error))
        if message.startswith("Out of Memory Error"):  # DuckDB would advise SET, which is refused
            message = duck.OUT_OF_MEMORY
        raise QueryError(message) from error


def read_batches(
    relation: duckdb.DuckDBPyRelation, rows: int
) -> tuple["pa.Schema", Iterator["pa.RecordBatch"]]:
    """Stream a result. A query that fails at once does so before anything is written."""
    import pyarrow as pa

    def batches() -> Iterator[pa.RecordBatch]:
        # Arrow's wait for a batch is deaf to Ctrl-C, so another thread does the waiting.
        with query_errors(OSError, pa.ArrowException), reader, ThreadPoolExecutor(1) as pool:
            try:
                while (batch := pool.submit(next, reader, None).result()) is not None:
                    yield batch
            except KeyboardInterrupt:
                relation._con.interrupt()
                raise

    with query_errors():
        reader = relation.to_arrow_reader(rows)
    rest = batches()
    return reader.schema, chain(list(islice(rest, 1)), rest)
