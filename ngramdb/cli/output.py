"""Prints results as a table for people, JSON Lines for programs, or CSV for spreadsheets."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from ngramdb.cli.groups import Group
from ngramdb.errors import NgramdbError, OptionError, QueryError, for_shell
from ngramdb.files.text_tables import Row, column_widths, fitting_start, show, table_lines
from ngramdb.files.values import csv_cell, csv_line, to_json, visible

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.files.writers import Batch
    from ngramdb.text.tokenizers import Tokenizer

MEASURED_ROWS = 1000
"""A table streams: its columns are as wide as its first rows need."""
LEAST_CONTEXT = 15
_TOKENS = re.compile(r"ngram|word|token|w\d+")


def _one_format(context: Context, asked: bool) -> bool:
    """Checked while parsing, so that no write is done whose summary is then refused."""
    if asked and (context.params.get("json") or context.params.get("csv")):
        raise OptionError("Give --json or --csv, not both.")
    return asked


class Printer(Group):
    json: Annotated[
        bool, Option("--json", callback=_one_format, help="Print one JSON object a line.")
    ] = False
    csv: Annotated[
        bool, Option("--csv", callback=_one_format, help="Print CSV for a spreadsheet.")
    ] = False

    _shown = None

    def spelling(self, tokenizer: "Tokenizer") -> "Printer":
        """For people, the same with the pieces in columns of tokens shown as text."""
        printer = copy(self)
        if tokenizer.definition and not self.format:
            vars(printer)["_shown"] = tokenizer.shown
        return printer

    @property
    def format(self) -> str | None:
        """None for people."""
        return "jsonl" if self.json else "csv" if self.csv else None

    def record(self, record: Row) -> None:
        """One result, which people read best as a list of names and values."""
        if self.format:
            self.rows([record])
            return
        width = max(map(len, record))
        for name, value in record.items():
            print(f"{name:{width}}  {show(value)}")

    def rows(self, rows: Iterable[Row], columns: Sequence[str] | None = None) -> None:
        """`columns` gives a result without rows its header."""
        if self.json:
            sys.stdout.writelines(f"{to_json(row)}\n" for row in rows)
            return
        rest = iter(rows) if self._shown is None else map(partial(_spelled, self._shown), rows)
        head = list(islice(rest, MEASURED_ROWS))
        if names := list(columns or (head[0] if head else ())):
            if self.csv:
                _print_csv(names, head, rest)
            else:
                _print_lines(table_lines(names, head, rest))

    def table(self, table: "pa.Table") -> None:
        self.batches(table.schema, [table])

    def tables(self, tables: Iterator["pa.Table"]) -> None:
        """One or more parts of a result. Unless it is JSON, they have the same columns."""
        first = next(tables)
        self.batches(first.schema, chain([first], tables))

    def batches(self, schema: "pa.Schema", batches: Iterable["Batch"]) -> None:
        if self.format:
            save(Path("-"), self.format, schema, batches)
        else:
            with _conversion_errors():
                names = _distinct(schema.names)
                self.rows(_python_rows(names, batches), names)


def save(path: Path, format: str, schema: "pa.Schema", batches: Iterable["Batch"]) -> None:
    import pyarrow as pa

    from ngramdb.files.outputs import open_output
    from ngramdb.files.writers import write_batches

    schema = pa.schema(map(pa.Field.with_name, schema, _distinct(schema.names)))
    renamed = (batch.rename_columns(_distinct(batch.schema.names)) for batch in batches)
    with _conversion_errors(), open_output(path) as file:
        write_batches(file, format, schema, renamed)


def print_concordance(batches: Iterator["pa.Table"]) -> None:
    """Aligned on the match. In a terminal the contexts are cut, so that no line wraps."""
    lines = next(batches)
    first, *contexts = lines.column_names[:4]
    names = [first, *lines.column_names[4:], *contexts]
    rest = _python_rows(names, (batch.select(names) for batch in chain([lines], batches)))
    head = list(islice(rest, MEASURED_ROWS))
    widths = column_widths(names, head, widest=sys.maxsize)
    room = sys.maxsize
    if sys.stdout.isatty():
        others = sum(width + 2 for name, width in widths.items() if name not in ("left", "right"))
        room = max((shutil.get_terminal_size().columns - others - 2) // 2, LEAST_CONTEXT)

    def cut(row: Row) -> Row:
        left, right = visible(row["left"]), visible(row["right"])
        return {
            **row,
            "left": fitting_start(left[::-1], room)[::-1],
            "right": fitting_start(right, room),
        }

    widths["left"] = min(widths["left"], room)
    _print_lines(table_lines(names, list(map(cut, head)), map(cut, rest), widths, {"left"}))


def notify(message: str) -> None:
    print("\n".join(map(visible, message.split("\n"))), file=sys.stderr)


def report(error: Exception) -> None:
    notify(f"Error: {for_shell(error.args[0]) if isinstance(error, NgramdbError) else error}")


@contextmanager
def _conversion_errors() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowNotImplementedError, OverflowError) as error:
        raise QueryError(
            f"A column cannot be written ({error}). Cast it to text, as in x::VARCHAR."
        ) from error


def _spelled(shown: Callable[[str], str], row: Row) -> Row:
    return {
        name: shown(value) if isinstance(value, str) and _TOKENS.fullmatch(name) else value
        for name, value in row.items()
    }


def _distinct(names: list[str]) -> list[str]:
    """A join can give two columns one name."""
    taken: list[str] = []
    for name in names:
        options = chain([name], (f"{name}_{number}" for number in count(1)))
        taken.append(next(option for option in options if option not in taken))
    return taken


def _python_rows(names: list[str], batches: Iterable["Batch"]) -> Iterator[Row]:
    from ngramdb.files.writers import python_values

    for batch in batches:
        for start in range(0, len(batch), MEASURED_ROWS):
            columns = map(python_values, batch.slice(start, MEASURED_ROWS).columns)
            yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(line)


def _print_csv(names: list[str], head: list[Row], rest: Iterable[Row]) -> None:
    on_terminal = sys.stdout.isatty()
    for values in chain([names], (map(row.get, names) for row in chain(head, rest))):
        sys.stdout.write(csv_line(csv_cell(value, on_terminal) for value in values))
