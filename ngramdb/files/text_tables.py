"""Values and rows as aligned text, for people."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import accumulate, chain
from numbers import Number
from typing import Any

from ngramdb.files.values import as_text, visible

Row = Mapping[str, Any]
WIDEST_PADDING = 60
GAP = "  "


def show(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}" if 1 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, dict):
        return ", ".join(f"{show(key)}: {show(item)}" for key, item in value.items())
    return visible(as_text(value))


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    letters = [letter for letter in text if not unicodedata.combining(letter)]
    return len(letters) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)


def fitting_start(text: str, width: int) -> str:
    if text_width(text) <= width:
        return text
    return text[: bisect_right(list(accumulate(map(text_width, text))), width)]


def column_widths(
    names: list[str], rows: list[Row], widest: int = WIDEST_PADDING
) -> dict[str, int]:
    return {
        name: min(max(text_width(show(c)) for c in [name, *(r.get(name) for r in rows)]), widest)
        for name in names
    }


def numeric_columns(names: list[str], rows: list[Row]) -> set[str]:
    return {name for name in names if any(isinstance(row.get(name), Number) for row in rows)}


def table_lines(
    names: list[str],
    head: list[Row],
    rest: Iterable[Row] = (),
    widths: Mapping[str, int] | None = None,
    flush_right: Set[str] = frozenset(),
) -> Iterator[str]:
    """The rows of `head` decide how the columns are laid out."""
    header, widths = dict(zip(names, names, strict=True)), widths or column_widths(names, head)
    numeric = numeric_columns(names, head) | flush_right
    for row in chain([header], head, rest):
        cells = []
        for name in names:
            text = show(row.get(name))
            padding = " " * (widths[name] - text_width(text))
            cells.append(padding + text if name in numeric else text + padding)
        yield GAP.join(cells).rstrip(" ")
