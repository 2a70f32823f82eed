"""Kernels that rewrite other forms of count lines as `w1 … wn TAB count`.

Each gives a line for each line, so that errors keep their numbers. One that it cannot read becomes
a line without a count.
"""

from typing import Any

import numpy as np

from ngramdb.formats.count_files.lines import (
    LARGEST_COUNT,
    LF,
    SPACE,
    TAB,
    read_digits,
    write_digits,
)
from ngramdb.runtime.kernels import inline, kernel, pointer

QUOTE, COMMA, UNREADABLE = b'",?'
IGNORED, WORDS, COUNT = range(3)
"""What a column holds."""


@inline
def _copy(text: Any, start: int, end: int, out: Any, to: int) -> int:
    for at in range(start, end):
        out[to + at - start] = text[at]
    return to + end - start


@inline
def _skip(text: Any, at: int, byte: int) -> int:
    while text[at] == byte:
        at += 1
    return at


@inline
def _find(text: Any, at: int, byte: int) -> int:
    """Or the line's end."""
    while text[at] != byte and text[at] != LF:
        at += 1
    return at


@kernel
def from_spaces(block: Any) -> Any:
    """The count is what follows the last space."""
    lines = block.copy()
    gap = -1
    for at in range(1, len(block)):
        if block[at] == LF:
            if gap >= 0:
                lines[gap] = TAB
            gap = -1
        elif block[at] > SPACE and (block[at - 1] == SPACE or block[at - 1] == TAB):
            gap = at - 1
    return lines


@kernel
def from_table(block: Any, line_count: int, delimiter: int, quoted: bool, roles: Any) -> Any:
    """`roles` has one for each column. Any further columns must be empty."""
    lines = np.empty(len(block) + 3 * line_count, np.uint8)
    text, out = pointer(block.ctypes.data, np.uint8), pointer(lines.ctypes.data, np.uint8)
    at = to = 0
    for _ in range(line_count):
        line, column, count_start, count_end, is_sound = to, 0, 0, 0, True
        while True:
            role = roles[column] if column < len(roles) else IGNORED
            start = at = _skip(text, at, SPACE)
            is_quoted = quoted and text[at] == QUOTE
            if is_quoted:
                start, end = at + 1, _find(text, at + 1, QUOTE)
                while text[end] == QUOTE and text[end + 1] == QUOTE:
                    end = _find(text, end + 2, QUOTE)
                after = _skip(text, end + (text[end] == QUOTE), SPACE)
                at = _find(text, after, delimiter)
                is_sound &= text[end] == QUOTE and at == after
            else:
                at = end = _find(text, at, delimiter)
            is_sound &= column < len(roles) or start == end
            if role == COUNT:
                count_start, count_end = start, end
            elif role == WORDS:
                while start < end:
                    out[to] = SPACE if text[start] == TAB else text[start]
                    start, to = start + 1 + (is_quoted and text[start] == QUOTE), to + 1
                out[to], to = SPACE, to + 1
            column, at = column + 1, at + 1
            if text[at - 1] == LF:
                break
        out[to] = TAB
        to = _copy(text, count_start, count_end, out, to + 1)
        if not is_sound:
            out[line], to = UNREADABLE, line + 1
        out[to], to = LF, to + 1
    return lines[:to]


@inline
def _sum_years(text: Any, at: int, first: int, last: int) -> tuple[int, int]:
    """The matches in those years or -1, and the line's end. `at` is the tab after the n-gram.

    Version 2 has `TAB year TAB matches TAB volumes`; version 3 repeats that with commas inside.
    """
    total, is_sound = 0, text[at] == TAB
    while is_sound and text[at] == TAB and text[at + 1] != LF:
        year, at = read_digits(text, at + 1)
        inner = text[at]
        is_sound = year >= 0 and (inner == TAB or inner == COMMA)  # noqa: SIM109
        if is_sound:
            matches, at = read_digits(text, at + 1)
            total += matches * (first <= year <= last)
            is_sound = matches >= 0 and text[at] == inner and total <= LARGEST_COUNT
        if is_sound:
            volumes, at = read_digits(text, at + 1)
            at, is_sound = _skip(text, at, SPACE), volumes >= 0
    end = _find(text, at, LF)
    return total if is_sound and end == at + (text[at] == TAB) else -1, end


@inline
def _begins_with(text: Any, at: int, start: int, end: int) -> bool:
    while start < end and text[at] == text[start]:
        at, start = at + 1, start + 1
    return start == end


@kernel
def from_books(block: Any, first_year: int, last_year: int) -> Any:
    """Of several lines for one n-gram, the first gets the sum, and the others are left empty."""
    lines = np.empty(2 * len(block), np.uint8)
    text, out = pointer(block.ctypes.data, np.uint8), pointer(lines.ctypes.data, np.uint8)
    at = to = 0
    while at < len(block):
        start, tab = at, _find(text, at, TAB)
        matches, end = _sum_years(text, tab, first_year, last_year)
        total, at = matches, end + 1
        blanks = 0
        while matches >= 0 and at < len(block) and _begins_with(text, at, start, tab + 1):
            more, end = _sum_years(text, at + tab - start, first_year, last_year)
            if more < 0 or total + more > LARGEST_COUNT:
                break
            total, at, blanks = total + more, end + 1, blanks + 1
        if matches < 0:
            if end > start and block[start:end].max() > SPACE:
                out[to], to = UNREADABLE, to + 1
        else:
            to = write_digits(out, _copy(text, start, tab + 1, out, to), total)
        lines[to : to + blanks + 1] = LF
        to += blanks + 1
    return lines[:to]
