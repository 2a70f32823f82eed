"""Prints results as a table for people, JSON Lines for programs, or CSV for spreadsheets."""

import json
import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from numbers import Number
from typing import Any

from ngramdb.errors import NgramdbError, for_shell

Row = Mapping[str, Any]
MEASURED_ROWS = 1000
"""A table streams: its columns are as wide as its first rows need."""
WIDEST_PADDING = 60

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


def print_rows(
    rows: Iterable[Row], as_json: bool, as_csv: bool, columns: Sequence[str] | None = None
) -> None:
    """`columns` gives a result without rows its header."""
    if as_json:
        sys.stdout.writelines(f"{to_json(row)}\n" for row in rows)
        return
    rest = iter(rows)
    head = list(islice(rest, MEASURED_ROWS))
    names = list(columns or (head[0] if head else ()))
    if names:
        (_print_csv if as_csv else _print_table)(names, head, rest)


def print_record(record: Row, as_json: bool, as_csv: bool) -> None:
    """One result, which people read best as a list of names and values."""
    if as_json or as_csv:
        print_rows([record], as_json, as_csv)
        return
    width = max(map(len, record))
    for name, value in record.items():
        print(f"{name:{width}}  {show(value)}")


def notify(message: str) -> None:
    print("\n".join(map(visible, message.split("\n"))), file=sys.stderr)


def report(error: Exception) -> None:
    notify(f"Error: {for_shell(error.args[0]) if isinstance(error, NgramdbError) else error}")


def visible(text: str) -> str:
    """Text with the characters that would steer a terminal written as escapes."""
    return _CONTROL.sub(_escape, text)


def show(value: Any) -> str:
    """A value for people."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}" if 1 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, dict):
        return ", ".join(f"{show(key)}: {show(item)}" for key, item in value.items())
    return visible(str(value))


def to_json(value: Any) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_jsonable)
    except ValueError:
        text = json.dumps(_finite(value), ensure_ascii=False, default=_jsonable)
    return text if text.isprintable() else _CONTROL.sub(lambda m: f"\\u{ord(m[0]):04x}", text)


def _jsonable(value: Any) -> Any:
    """SQL gives sums and literals such as 0.5 as decimals."""
    from decimal import Decimal

    if isinstance(value, Decimal):
        return float(value) if value.as_tuple().exponent else int(value)
    return str(value)


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    letters = [letter for letter in text if not unicodedata.combining(letter)]
    return len(letters) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)


def _print_table(names: list[str], head: list[Row], rest: Iterable[Row]) -> None:
    header = dict(zip(names, names, strict=True))
    widths = {
        name: min(max(_width(show(row.get(name))) for row in [header, *head]), WIDEST_PADDING)
        for name in names
    }
    numeric = {n for n in names if any(isinstance(row.get(n), Number) for row in head)}
    for row in chain([header], head, rest):
        cells = []
        for name in names:
            text = show(row.get(name))
            padding = " " * (widths[name] - _width(text))
            cells.append(padding + text if name in numeric else text + padding)
        print("  ".join(cells).rstrip(" "))


def csv_value(value: Any, on_terminal: bool) -> Any:
    """A value for a CSV writer, with text guarded so that no spreadsheet runs it."""
    if isinstance(value, list | tuple | dict):
        return to_json(value)
    if not isinstance(value, str):
        return _finite(value)
    text = visible(value) if on_terminal else value
    return f"'{text}" if _FORMULA.match(text) else text


def _print_csv(names: list[str], head: list[Row], rest: Iterable[Row]) -> None:
    import csv

    on_terminal = sys.stdout.isatty()
    writer = csv.writer(sys.stdout)
    writer.writerow(csv_value(name, on_terminal) for name in names)
    writer.writerows(
        [csv_value(row.get(name), on_terminal) for name in names] for row in chain(head, rest)
    )
