"""What the first lines of a CSV or TSV file show: its delimiter, its header and its text."""

import csv
import re
import statistics
from collections import Counter
from itertools import product
from typing import NamedTuple

from ngramdb.errors import InputError, log
from ngramdb.files import fields
from ngramdb.files.source import Source

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}
NO_DELIMITER = "\ud800"  # cannot occur in decoded text
_SENTENCE = re.compile(r"\S+\s+\S+\s+\S|\s.*[.!?]$|[。！？]")
_NUMBERED = re.compile(r"\d{3}|^\W*\d+\W*$")


class Layout(NamedTuple):
    first_row: int
    """How many lines stand above it."""
    delimiter: str
    names: list[str]
    column: int


def find(source: Source, head: list[str], format: str) -> Layout:
    layout = (_without_header if source.options.no_header else _with_header)(source, head, format)
    return layout._replace(delimiter=NO_DELIMITER) if len(layout.names) == 1 else layout


def _without_header(source: Source, head: list[str], format: str) -> Layout:
    delimiter, width, _ = _shape(source, head, format)
    names = [str(number) for number in range(1, width + 1)]
    chosen = fields.choose(source, [fields.Field((name,)) for name in names])
    return Layout(0, delimiter, names, names.index(chosen.name))


def _with_header(source: Source, head: list[str], format: str) -> Layout:
    wanted = source.options.field
    is_number = wanted is not None and str(wanted).isdecimal()
    start, delimiter = _find_header(source, head, _DELIMITERS[format], by_name=not is_number)
    header = head[start].encode(errors="surrogateescape")
    if source.decode(header, f"line {start + 1}") is None:
        head[start] = head[start].encode(errors="replace").decode()
    names = _cells(head[start], delimiter)
    is_named = bool(fields.like_wanted(source, names))
    longest = _shape(source, head, format)[2]
    advice = "If its first row is no header, give `--no-header` `--field N`.".replace(
        "N", str(longest)
    )
    # Numbers alone are the names that pandas gives, and a wanted name may be a whole question.
    is_sure = is_named and (not is_number or all(map(str.isdecimal, filter(None, names))))
    if not is_sure and any(_SENTENCE.search(n) or _NUMBERED.search(n) for n in names):
        shown = ", ".join(repr(name[:60]) for name in names[:10])
        raise InputError(
            f"{source.name}, line {start + 1}: this looks like a record, not a header: {shown}. "
            f"{advice} If it is one, give `--field` one of those names."
        )
    if is_number and not is_named and 1 <= int(str(wanted)) <= len(names):
        column = int(str(wanted)) - 1
    else:
        named = [fields.Field((name,)) for name in names if name.strip()]
        column = names.index(fields.choose(source, named, f" {advice}").name)
    if not is_sure:
        log.warning(f"%s: %r was taken as the header. {advice}", source.name, names[column])
    return Layout(start + 1, delimiter, names, column)


def _shape(source: Source, head: list[str], format: str) -> tuple[str, int, int]:
    """The delimiter that gives most rows one width, that width, and its first long column, from 1.

    A comma comes last, as the text has commas too.
    """
    best = ((0.0, 0), NO_DELIMITER, 1, 1)
    one_will_do = source.options.field in (None, 1, "1")
    for delimiter, quotes in product(
        "\t|;," if format == "csv" else _DELIMITERS[format], (True, False)
    ):
        if not quotes and delimiter in ",;":  # only between tabs or bars may a quote be text
            continue
        cells = (
            csv.reader(head, delimiter=delimiter) if quotes else (x.split(delimiter) for x in head)
        )
        rows = [row for row in cells if _filled(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, count = max(widths.items(), key=lambda item: item[::-1])
        # A mark that few rows have, or that has a space after it, is one column's punctuation.
        is_spaced = all(cell[:1] in " " for row in rows for cell in row[1:])
        is_prose = delimiter in ",;" and (is_spaced or 2 * count <= len(rows))
        share = count / len(rows) + (format == "tsv" and delimiter == "\t")
        if (share, count) > best[0] and not (is_prose and one_will_do):
            sizes = [sum(len("".join(row[at : at + 1])) for row in rows) for at in range(width)]
            column = next(at for at, size in enumerate(sizes, 1) if size >= 0.8 * max(sizes))
            best = ((share, count), delimiter, width, column)
    return best[1:]


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True), [])


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(
    source: Source, head: list[str], delimiters: str, by_name: bool
) -> tuple[int, str]:
    """The index of the header among the first lines, and its delimiter.

    The header names the wanted field. A title above it is narrower, or ends in an empty row.
    """
    tables = {d: [_cells(line, d) for line in head] for d in delimiters}
    for index in range(len(head) if by_name else 0):
        for delimiter, rows in tables.items():
            above = max(map(_filled, rows[:index]), default=0)
            set_off = above < max(2, _filled(rows[index])) or not _filled(rows[index - 1])
            if set_off and fields.like_wanted(source, rows[index]):
                return index, delimiter
    # Otherwise it is the first row of the usual width, whose names the message will list.
    widths = {d: statistics.median_low(len(r) for r in rows if r) for d, rows in tables.items()}
    delimiter = max(widths, key=widths.__getitem__)
    rows, least = tables[delimiter], min(2, widths[delimiter])
    return next((i for i, row in enumerate(rows) if _filled(row) >= least), 0), delimiter
