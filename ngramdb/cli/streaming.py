"""Writes Arrow batches as `output` prints rows, fast enough for a whole count table.

Arrow formats numbers and plain text. Only the other values go through the rules of `output`.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.cli import output
from ngramdb.errors import OptionError, QueryError
from ngramdb.files.inputs import format_of
from ngramdb.files.outputs import open_output
from ngramdb.runtime.paths import STANDARD_STREAM
from ngramdb.text import buffers

Batch: TypeAlias = pa.RecordBatch | pa.Table
TEXT = pa.large_string()
_UNUSUAL_IN_JSON = r'["\\\p{Cc}\p{Cf}\p{Zl}\p{Zp}]'
_UNUSUAL_IN_CSV = r'^[^\pL\pN<]|[",\p{Cc}\p{Cf}\p{Zl}\p{Zp}]'


def print_table(table: pa.Table, as_json: bool, as_csv: bool) -> None:
    print_batches(table.schema, table.to_batches(2**16), as_json, as_csv)


@contextmanager
def _conversion_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowNotImplementedError, OverflowError) as error:
        raise QueryError(
            f"A column cannot be written ({error}). Cast it to text, as in x::VARCHAR."
        ) from error


@_conversion_errors()
def print_batches(schema: pa.Schema, batches: Iterable[Batch], as_json: bool, as_csv: bool) -> None:
    if as_json or as_csv:
        with open_output(STANDARD_STREAM) as file:
            (_write_json if as_json else _write_csv)(file, schema, batches)
    else:
        names = _distinct(schema.names)
        output.print_rows(_rows(names, batches), as_json, as_csv, names)


def file_format(path: Path, as_json: bool, as_csv: bool) -> str:
    format = "jsonl" if as_json else "csv" if as_csv else format_of(path)
    if format not in _WRITERS or format_of(path) not in (format, "text"):
        raise OptionError(
            f"The format of {path} is not clear. Give --output a .parquet, .jsonl or .csv file, "
            "or another name with --json or --csv."
        )
    return format


@_conversion_errors()
def save_batches(path: Path, format: str, schema: pa.Schema, batches: Iterable[Batch]) -> None:
    with open_output(path) as file:
        _WRITERS[format](file, schema, batches)


def _distinct(names: list[str]) -> list[str]:
    """A join can give two columns one name."""
    taken: list[str] = []
    for name in names:
        options = (name, *(f"{name}_{number}" for number in range(1, len(names) + 1)))
        taken.append(next(option for option in options if option not in taken))
    return taken


def _rows(names: list[str], batches: Iterable[Batch]) -> Iterator[output.Row]:
    for batch in batches:
        for start in range(0, len(batch), output.MEASURED_ROWS):
            yield from batch.slice(start, output.MEASURED_ROWS).rename_columns(names).to_pylist()


def _write_parquet(file: BinaryIO, schema: pa.Schema, batches: Iterable[Batch]) -> None:
    import pyarrow.parquet as pq

    names = _distinct(schema.names)
    renamed = schema.empty_table().rename_columns(names).schema
    with pq.ParquetWriter(file, renamed, compression="zstd") as writer:
        for batch in batches:
            writer.write(batch.rename_columns(names))


def _write_json(file: BinaryIO, schema: pa.Schema, batches: Iterable[Batch]) -> None:
    keys = [f"{output.to_json(name)}: " for name in _distinct(schema.names)]
    openings = ["{" + keys[0], *(f", {key}" for key in keys[1:])]
    for batch in batches:
        cells = [_cells(c, output.to_json, _UNUSUAL_IN_JSON, '"', "null") for c in batch.columns]
        file.write(_lines(openings, cells, "}\n"))


def _write_csv(file: BinaryIO, schema: pa.Schema, batches: Iterable[Batch]) -> None:
    on_terminal = file.isatty()

    def field(value: Any) -> str:
        line = io.StringIO()
        csv.writer(line).writerow([output.csv_value(value, on_terminal)])
        return line.getvalue().removesuffix("\r\n")

    file.write(",".join(map(field, _distinct(schema.names))).encode() + b"\r\n")
    openings = ["", *[","] * (len(schema) - 1)]
    for batch in batches:
        cells = [_cells(c, field, _UNUSUAL_IN_CSV, "", "") for c in batch.columns]
        if len(cells) == 1:  # a blank line would be no row
            cells = [pc.replace_substring_regex(cells[0], "^$", '""')]
        file.write(_lines(openings, cells, "\r\n"))


_WRITERS = {"parquet": _write_parquet, "jsonl": _write_json, "csv": _write_csv}


def _cells(column: Any, rule: Callable[[Any], str], unusual: str, quote: str, null: str) -> Any:
    """Each value as text. `rule` would only put quotes around a string that is not `unusual`."""
    kind = column.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        encoded = buffers.as_texts(column).dictionary_encode()
        texts = encoded.dictionary
        chosen = pc.match_substring_regex(texts, unusual)
        ruled = buffers.from_words([rule(text) for text in texts.filter(chosen).to_pylist()])
        quoted = _join(quote, texts, quote) if quote else texts
        cells = pc.replace_with_mask(quoted, chosen, ruled).take(encoded.indices)
    elif pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        cells = column.cast(TEXT)
    elif pa.types.is_floating(kind):
        digits = pc.replace_substring_regex(column.cast(TEXT), r"^-?\d+$", r"\0.0")
        cells = pc.if_else(pc.is_finite(column), digits, _scalar(null))
    else:
        cells = buffers.from_words([rule(value) for value in column.to_pylist()])
    return pc.if_else(column.is_valid(), cells, _scalar(null)) if column.null_count else cells


def _lines(openings: list[str], cells: list[Any], end: str) -> memoryview:
    parts = [part for pair in zip(openings, cells, strict=True) for part in pair]
    return buffers.content(buffers.as_texts(_join(*parts, end)))


def _join(*parts: Any) -> Any:
    return pc.binary_join_element_wise(
        *(_scalar(part) if isinstance(part, str) else part for part in (*parts, ""))
    )


def _scalar(text: str) -> pa.Scalar:
    return buffers.from_words([text])[0]
