"""CSV and TSV files with a header. Every cell stays text."""

import csv
import statistics
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa

from ngramdb.errors import log
from ngramdb.files.options import MAX_RECORD_BYTES
from ngramdb.files.source import BLOCK_BYTES, Records, Source

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}
_NO_DELIMITER = "\ud800"  # cannot occur in decoded text
_HEAD_LINES = 30
_QUOTING = 'Put a cell in quotes if it has a delimiter or a quote, and write that quote as ""'


def records(source: Source, format: str, keep_fields: bool) -> Iterator[Records]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    # Bad bytes are kept for now: the record to reject may span several lines.
    lines: Iterator[str] = (
        line.decode(errors="surrogateescape")
        for _, block in source.line_blocks()
        for line in block.splitlines(keepends=True)
    )
    head = list(islice(lines, _HEAD_LINES))
    while head and not any(line.strip() for line in head) and (line := next(lines, None)):
        head.append(line)
    if not any(line.strip() for line in head):
        return
    start, delimiter = _find_header(source, head, _DELIMITERS[format])
    if source.decode(head[start].encode(errors="surrogateescape"), f"line {start + 1}") is None:
        head[start] = head[start].encode(errors="replace").decode()
    names = _cells(head[start], delimiter)
    column = names.index(source.choose_field(names, [name for name in names if name.strip()]))
    if len(names) == 1:
        delimiter = _NO_DELIMITER
        if source.options.field is None and len(names[0].split()) > 1:
            log.warning(
                "%s: %r was taken as the header, not as text. Without one, give `--format text`.",
                source.name,
                names[0][:60],
            )
    rows = _rows(chain(head[start + 1 :], lines), start + 2, delimiter, len(names), format == "tsv")

    batch: list[list[str]] = []
    size = 0
    for number, raw, cells in rows:
        if _is_record(source, f"line {number}", raw, cells, len(names), column):
            batch.append(cells)
            size += len(raw) + 50 * len(cells)
        if size >= BLOCK_BYTES:
            yield _as_records(batch, names, column, keep_fields)
            batch, size = [], 0
    if batch:
        yield _as_records(batch, names, column, keep_fields)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True), [])


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(source: Source, head: list[str], delimiters: str) -> tuple[int, str]:
    """The index of the header among the first lines, and its delimiter.

    The header names the wanted field. A title above it is narrower, or ends in an empty row.
    """
    tables = {d: [_cells(line, d) for line in head] for d in delimiters}
    for index in range(len(head)):
        for delimiter, rows in tables.items():
            above = max(map(_filled, rows[:index]), default=0)
            set_off = above < max(2, _filled(rows[index])) or not _filled(rows[index - 1])
            if set_off and source.fields_like_wanted(rows[index]):
                return index, delimiter
    # Otherwise it is the first row of the usual width, whose names the message will list.
    widths = {d: statistics.median_low(len(r) for r in rows if r) for d, rows in tables.items()}
    delimiter = max(widths, key=widths.__getitem__)
    rows, least = tables[delimiter], min(2, widths[delimiter])
    return next((i for i, row in enumerate(rows) if _filled(row) >= least), 0), delimiter


def _rows(
    lines: Iterator[str], number: int, delimiter: str, width: int, quotes_optional: bool
) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's line number, its text as written, and its cells: none if its quotes are wrong.

    Many TSV files quote nothing, so there a quote is plain text unless it encloses a cell.
    """
    taken: list[str] = []
    returned: deque[str] = deque()

    def take() -> str | None:
        if line := returned.popleft() if returned else next(lines, None):
            taken.append(line)
        return line

    while line := take():
        cells = line[:-1].split(delimiter)
        if '"' in line:
            try:
                more = chain([line], iter(take, None))
                quoted = next(csv.reader(more, delimiter=delimiter, strict=True))
            except csv.Error:
                quoted = []
            # Speech that opens in one complete row and closes in a later one is not a cell.
            speech = min(len(taken), width) > 1 and all(
                part.count(delimiter) == width - 1 for part in taken
            )
            if not quoted or (quotes_optional and speech):
                returned.extendleft(reversed(taken[1:]))
                del taken[1:]
                cells = cells if quotes_optional else []
            else:
                cells = quoted
        yield number, "".join(taken), cells
        number += len(taken)
        taken.clear()


def _is_record(
    source: Source, place: str, raw: str, cells: list[str], width: int, column: int
) -> bool:
    """Whether a row is a good record. Rows of empty cells are passed over; bad ones, rejected."""
    if not raw.isascii() and source.decode(raw.encode(errors="surrogateescape"), place) is None:
        return False
    if not cells:
        source.reject(place, "a quoted cell is not closed, or has text after its quote", _QUOTING)
        return False
    if not any(map(str.strip, cells)) and (width > 1 or '"' not in raw):
        return False
    if len(cells) <= column or any(map(str.strip, cells[width:])):
        source.reject(place, f"the header has {width} cells and this row {len(cells)}", _QUOTING)
        return False
    cells[width:] = []
    cells += [""] * (width - len(cells))  # some programs leave out empty cells at the end
    return source.accepts(cells[column], place)


def _as_records(rows: list[list[str]], names: list[str], column: int, keep_fields: bool) -> Records:
    texts = pa.array([row[column] for row in rows], pa.large_string())
    if not keep_fields:
        return Records(texts, pa.table({}))
    columns = [pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True)]
    return Records(texts, pa.table(columns, names=names))
