"""The kernel that turns the lines of an ARPA file into n-grams."""

from typing import Any

import numpy as np

from ngramdb.building.assembly import LINE, LOG_BACKOFF, LOG_PROB
from ngramdb.formats.arpa.lines import LF, MINUS, POINT, POWERS, ZERO
from ngramdb.runtime.kernels import inline, kernel, pointer
from ngramdb.text import words

PLUS, EXPONENT, LOWER_CASE = b"+e "
INF = int.from_bytes(b"inf")
INFINITY = int.from_bytes(b"infinity")
LOWER_CASES = int.from_bytes(b" " * 8)
ROUNDING = 1e-3
"""IRSTLM writes some probabilities of 1 with a logarithm just above 0."""
SOUND, BAD_PROB, POSITIVE_PROB, TOO_FEW_WORDS, UNKNOWN_WORD, BAD_BACKOFF = range(6)


@inline
def _skip_blanks(text: Any, at: int) -> int:
    while words.is_separator(text[at]) and text[at] != LF:
        at += 1
    return at


@inline
def _read_digits(text: Any, at: int, number: float) -> tuple[int, float]:
    while np.uint8(text[at] - ZERO) < 10:
        number = 10 * number + (text[at] - ZERO)
        at += 1
    return at, number


@inline
def _read_number(text: Any, at: int, limit: int) -> tuple[int, float]:
    """Where a number ends, and its value; NaN if it is neither a decimal nor minus infinity."""
    negative = text[at] == MINUS
    first = at + (negative or text[at] == PLUS)
    point, number = _read_digits(text, first, 0.0)
    fraction = point + (text[point] == POINT)
    at, number = _read_digits(text, fraction, number)
    places = at - fraction
    if point - first + places == 0:
        at, key = words.scan_word(text, first, limit)
        key = np.int64(key) | LOWER_CASES >> 8 * max(8 - (at - first), 0)
        return at, -np.inf if negative and key in (INF, INFINITY) else np.nan
    if text[at] | LOWER_CASE == EXPONENT:
        shrinks = text[at + 1] == MINUS
        first = at + 1 + (shrinks or text[at + 1] == PLUS)
        at, exponent = _read_digits(text, first, 0.0)
        places += int(min(exponent, 999)) * (1 if shrinks else -1)
        number = number if at > first else np.nan
    number = number / POWERS[places] if 0 <= places < len(POWERS) else number * 10.0**-places
    number = -number if negative else number
    return at, number if words.is_separator(text[at]) else np.nan


@kernel
def parse_lines(
    content: Any, line: int, table: words.Table, ids: Any, cells: Any
) -> tuple[int, int, int, int]:
    """Read lines that end in LF into `cells`, and look up words in a vocabulary's table.

    `cells` has a row for the `ids` of each word in turn, then LOG_PROB, LOG_BACKOFF and LINE.
    Returns the n-grams read, what is wrong if not SOUND, and the line and byte where it is.
    """
    text, limit = pointer(content.ctypes.data, np.uint8), len(content)
    log10s = cells.view(np.float32)
    at = count = 0
    while at < limit:
        at = _skip_blanks(text, at)
        if text[at] != LF:
            end, log_prob = _read_number(text, at, limit)
            if not log_prob <= ROUNDING:
                return count, POSITIVE_PROB if log_prob > 0 else BAD_PROB, line, at
            for position in range(len(cells) + LOG_PROB):
                at = _skip_blanks(text, end + (text[end] != LF))
                end, key = words.scan_word(text, at, limit)
                word = words.find_word(table, text, at, end, key)[0]
                if word == words.ABSENT:
                    return count, UNKNOWN_WORD if end > at else TOO_FEW_WORDS, line, at
                cells[position, count] = ids[word]
            at, log_backoff = _skip_blanks(text, end), 0.0
            if text[at] != LF:
                end, log_backoff = _read_number(text, at, limit)
                end = _skip_blanks(text, end)
                if not np.float32(log_backoff) < np.inf or text[end] != LF:
                    return count, BAD_BACKOFF, line, at
                at = end
            log10s[LOG_PROB, count], log10s[LOG_BACKOFF, count] = min(log_prob, 0), log_backoff
            cells[LINE, count] = line
            count += 1
        at, line = at + 1, line + 1
    return count, SOUND, line, at
