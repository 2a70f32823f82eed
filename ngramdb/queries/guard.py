"""Refuses SQL that would write, and reports DuckDB's errors as ngramdb's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from ngramdb.errors import QueryError
from ngramdb.storage import duck

_COMMENTS = r"(?:\s|--[^\n]*\n|/\*(?:(?!/\*|\*/).)*\*/)*+"
_EXPLAIN = re.compile(
    rf"(?is){_COMMENTS}explain\b\s*(?:analy[sz]e\b|\(\s*(?:analy|format)[\w\s,]*\))?"
)
_QUERY_START = re.compile(rf"(?is){_COMMENTS}(?:pivot|select|from|with|\()")
_WRITING_WORD = re.compile(r"(?i)copy|insert|update|delete|truncate|merge|enable_|json_execute")
_WRITING_NODE = re.compile(
    r'(?i)"type":"(?:COPY|INSERT|UPDATE|DELETE|MERGE)\w*_NODE"|^\{"error":true'
    r'|"function_name":"(?:enable_logging|enable_profiling|json_execute_serialized_sql)"'
)


def require_reading(connection: duck.Connection, script: str) -> None:
    statements = connection.extract_statements(script)
    if not statements:
        raise QueryError("The query is empty. Try: FROM ngrams_1 LIMIT 10")
    for statement in statements:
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
    if not _WRITING_WORD.search(text):
        return True
    # A SELECT may hold a write in its WITH clause.
    ((tree,),) = connection.sql(f"SELECT json_serialize_sql({duck.literal(text)})").fetchall()
    return not _WRITING_NODE.search(tree)


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        # An error from one of our functions comes with the Python stack after it.
        raise QueryError(str(error).partition("\n\nAt:\n")[0]) from error
