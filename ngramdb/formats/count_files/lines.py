"""Kernels that read and write the lines of count files: `w1 … wn TAB count`."""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import inline, kernel, pointer
from ngramdb.storage.records import MAX_ORDER
from ngramdb.text.special import SPECIAL_WORDS
from ngramdb.text.words import MULTIPLIER, scan_word

CAPITAL_WORDS = tuple(word.upper() for word in SPECIAL_WORDS)
"""How Web 1T spells them."""
MOST_DIGITS = 18
LARGEST_COUNT = 10**MOST_DIGITS - 1
TAB, LF, SPACE, ZERO, POINT, EXPONENT, PLUS = b"\t\n 0.e+"
WORDS, BEGINS, ENDS, COUNT, PROBLEM, LINE_FIELDS = range(6)
SOUND, NO_COUNT, BAD_COUNT, MISPLACED_MARKER, TOTAL = range(5)

_UNK, _BOS, _EOS, _CAPITAL_UNK, _CAPITAL_BOS, _CAPITAL_EOS = (
    np.uint64(int.from_bytes(word.encode())) for word in (*SPECIAL_WORDS, *CAPITAL_WORDS)
)
"""Their keys, as `scan_word` gives them."""


@inline
def _extended(digest: Any, key: Any) -> Any:
    mixed = (digest ^ key) * MULTIPLIER
    return (mixed ^ mixed >> np.uint64(32)) * MULTIPLIER + np.uint64(1)


@inline
def _blank(text: Any, start: int, end: int) -> None:
    for at in range(start, end):
        text[at] = SPACE


@inline
def read_digits(text: Any, first: int) -> tuple[int, int]:
    """The number or -1, and its end."""
    number, at = 0, first
    while ZERO <= text[at] <= ZERO + 9 and at < first + MOST_DIGITS:
        number, at = 10 * number + text[at] - ZERO, at + 1
    return number if at > first else -1, at


@inline
def write_digits(text: Any, at: int, number: int) -> int:
    """Returns their end."""
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for digit in range(end - 1, at - 1, -1):
        text[digit] = ZERO + number % 10
        number //= 10
    return end


@kernel
def _whole_value(text: Any, at: int, number: int) -> tuple[int, int]:
    """Go on reading `30.0` or `1.5e+06`. `9.000` gives -1, as the point may mark thousands."""
    places = 0
    if text[at] == POINT:
        at += 1
        while ZERO <= text[at] <= ZERO + 9 and number <= LARGEST_COUNT // 10:
            number, at, places = 10 * number + text[at] - ZERO, at + 1, places + 1
    power = -1 if places == 3 else 0
    if text[at] | SPACE == EXPONENT:
        power, at = read_digits(text, at + 1 + (text[at + 1] == PLUS))
    while places > power >= 0 and number % 10 == 0:
        number, places = number // 10, places - 1
    while places < power and 0 < number <= LARGEST_COUNT // 10:
        number, places = number * 10, places + 1
    return number if places == power else -1, at


@inline
def _read_count(text: Any, at: int) -> tuple[int, int]:
    """The number that fills the rest of the line or -1, and the line's end."""
    while text[at] == SPACE:
        at += 1
    count, at = read_digits(text, at)
    if text[at] > SPACE and count >= 0:
        count, at = _whole_value(text, at, count)
    is_number = True
    while text[at] != LF:
        is_number &= text[at] == SPACE or text[at] == TAB
        at += 1
    return count if is_number else -1, at


@kernel
def scan_lines(block: Any, line_count: int, capitals: bool) -> tuple[Any, Any]:
    """Returns the fields of each line, and the block's balance for each order.

    It blanks all but the words between the markers. An empty or bad line has count 0.

    In complete counts, an n-gram occurs as often as the longer ones that end in it, unless it
    begins a sentence, and as often as those that begin with it, unless it ends one. The balance
    weighs a hash of each n-gram by those differences, so over all blocks it comes to 0.
    """
    text = pointer(block.ctypes.data, np.uint8)
    lines = np.zeros((LINE_FIELDS, line_count), np.int64)
    balance = np.zeros((2, MAX_ORDER + 1), np.uint64)
    at = 0
    for line in range(line_count):
        start, words, begins, ends, problem = at, 0, False, False, SOUND
        whole = prefix = suffix = np.uint64(0)
        while text[at] != TAB and text[at] != LF:
            end, key = scan_word(text, at, len(block))
            if end == at:
                at += 1
                continue
            if capitals and key == _CAPITAL_UNK:
                for letter in range(at + 1, end - 1):
                    text[letter] |= SPACE  # to lower case
                key = _UNK
            elif capitals and (key == _CAPITAL_BOS or key == _CAPITAL_EOS):  # noqa: SIM109
                key = _BOS if key == _CAPITAL_BOS else _EOS
            if ends or (key == _BOS and words):
                problem = MISPLACED_MARKER
            begins, ends = begins or key == _BOS, key == _EOS
            if key == _BOS or ends:
                _blank(text, at, end)
            prefix, whole = whole, _extended(whole, key)
            suffix = _extended(suffix, key) if words else suffix
            words, at = words + 1, end
        tab = at
        count, at = _read_count(text, at + (text[at] == TAB))
        if words and count < 0:
            problem = BAD_COUNT if text[tab] == TAB else NO_COUNT
        elif not words:
            for rest in range(tab, at):
                problem = problem if text[rest] <= SPACE else NO_COUNT
        count = count if words and problem == SOUND else 0
        _blank(text, tab if count else start, at)
        at += 1
        lines[COUNT, line], lines[PROBLEM, line] = count, problem
        if count:
            lines[WORDS, line], lines[BEGINS, line], lines[ENDS, line] = words, begins, ends
        if count and words <= MAX_ORDER:
            weight = np.uint64(count)
            balance[0, words] += weight * whole * np.uint64(not begins)
            balance[1, words] += weight * whole * np.uint64(not ends)
            balance[0, words - 1] -= weight * suffix
            balance[1, words - 1] -= weight * prefix
    return lines, balance


@kernel
def format_lines(columns: Any, counts: Any, letters: Any, ends: Any) -> Any:
    """`columns` numbers the words of `letters` in reading order. Word 0 is empty, and pads."""
    size = 0
    for column in columns:
        for word in column:
            size += ends[word + 1] - ends[word] + 1
    lines = np.empty(size + (MOST_DIGITS + 2) * len(counts), np.uint8)
    text, source = pointer(lines.ctypes.data, np.uint8), pointer(letters.ctypes.data, np.uint8)
    at = 0
    for row in range(len(counts)):
        for position in range(len(columns)):
            word = columns[position, row]
            for letter in range(ends[word], ends[word + 1]):
                text[at] = source[letter]
                at += 1
            text[at] = SPACE
            at += word != 0
        text[at - 1] = TAB
        at = write_digits(text, at, counts[row])
        text[at] = LF
        at += 1
    return lines[:at]
