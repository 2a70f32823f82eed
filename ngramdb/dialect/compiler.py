"""SQLAlchemy's expressions as DuckDB's SQL, which is PostgreSQL's but for what is here."""

import json
from datetime import timedelta
from typing import Any

import duckdb
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import INTERVAL
from sqlalchemy.dialects.postgresql.base import PGCompiler
from sqlalchemy.sql import compiler

from ngramdb.runtime.duck import literal


class Compiler(PGCompiler):
    def visit_bitwise_xor_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self.process(sa.func.xor(binary.left, binary.right), **options)

    def visit_floordiv_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        left, right = binary.left, binary.right
        if not all(isinstance(side.type, sa.Integer | sa.types.NullType) for side in (left, right)):
            return self.process(sa.func.floor(left / right), **options)
        # DuckDB's // rounds towards zero. `round` serves an untyped side that is a float.
        multiple = left - (left % right + right) % right
        return self.process(sa.func.round(sa.func.divide(multiple, right)), **options)

    def visit_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        """DuckDB's ~ must match the whole text."""
        flags = binary.modifiers["flags"]
        constants: list[Any] = [sa.literal_column(literal(flags))] if flags else []
        return self.process(
            sa.func.regexp_matches(binary.left, binary.right, *constants), **options
        )

    def visit_not_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"NOT {self.visit_regexp_match_op_binary(binary, operator, **options)}"

    def visit_json_getitem_op_binary(
        self, binary: Any, operator: Any, _cast_applied: bool = False, **options: Any
    ) -> str:
        if isinstance(binary.type, sa.JSON):
            return self.process(sa.func.json_extract(binary.left, binary.right), **options)
        text = sa.func.json_extract_string(binary.left, binary.right)
        return self.process(sa.cast(text, binary.type), **options)

    visit_json_path_getitem_op_binary = visit_json_getitem_op_binary


class Types(compiler.GenericTypeCompiler):
    def visit_float(self, type_: Any, **options: Any) -> str:
        return "DOUBLE"  # DuckDB's FLOAT has single precision

    def visit_NUMERIC(self, type_: Any, **options: Any) -> str:
        """DuckDB's default would keep only three decimals."""
        return super().visit_NUMERIC(type_ if type_.precision else sa.NUMERIC(38, 15), **options)

    def visit_datetime(self, type_: Any, **options: Any) -> str:
        return "TIMESTAMPTZ" if type_.timezone else "TIMESTAMP"

    def visit_ARRAY(self, type_: Any, **options: Any) -> str:
        return self.process(type_.item_type, **options) + "[]" * (type_.dimensions or 1)

    def visit_INTERVAL(self, type_: Any, **options: Any) -> str:
        return "INTERVAL"

    def visit_JSON(self, type_: Any, **options: Any) -> str:
        return "JSON"


class Preparer(compiler.IdentifierPreparer):
    def _requires_quotes(self, value: str) -> bool:
        tokens = duckdb.tokenize(value)
        is_keyword = bool(tokens) and tokens[0][1] == duckdb.token_type.keyword
        return is_keyword or super()._requires_quotes(value)


class JsonPath(sa.JSON.JSONPathType):
    """Keys and positions as a JSONPath."""

    def bind_processor(self, dialect: sa.Dialect) -> Any:
        def step(key: int | str) -> str:
            return f"[{key}]" if isinstance(key, int) else f".{json.dumps(key, ensure_ascii=False)}"

        return lambda keys: (
            "$" + "".join(map(step, keys if isinstance(keys, list | tuple) else [keys]))
        )

    def literal_processor(self, dialect: sa.Dialect) -> Any:
        return lambda keys: literal(self.bind_processor(dialect)(keys))


class JsonKey(JsonPath, sa.JSON.JSONStrIndexType):
    """Alone, a key that begins with $ or / would be taken for a path."""


class Interval(INTERVAL):
    def literal_processor(self, dialect: sa.Dialect) -> Any:
        return lambda span: f"to_microseconds({span // timedelta(microseconds=1)})"

    @classmethod
    def adapt_emulated_to_native(cls, *emulated: Any, **options: Any) -> Any:
        return cls()
