"""The kernels that turn n-grams into the lines of an ARPA file."""

from typing import Any, NamedTuple

import numpy as np

from ngramdb.runtime.kernels import Address, inline, kernel, leading_zeros, pointer, prefetch

TAB, LF, SPACE, MINUS, POINT, ZERO = b"\t\n -.0"
LOG_ZERO = -99.0
"""How ARPA files write the logarithm of zero."""
COPY_BYTES = 16
"""Words are copied this much at a time, so their letters need as much padding."""
AHEAD = 8
"""A word's letters are asked for so many lines early, and their place before that."""
SPARE_BYTES = 128
"""For the numbers of a line, and for what is written past the end of a word."""
LEAST_EXPONENT, MOST_EXPONENT = -14, 6
SMALLEST, LARGEST = 10.0**LEAST_EXPONENT, 10.0**MOST_EXPONENT
POWERS = 10.0 ** np.arange(23)
"""Those that a float64 holds exactly."""
ZEROS = int.from_bytes(b"00000000", "little")


class Decimals(NamedTuple):
    """Numbers in the fewest digits that give each float32 back."""

    heads: np.ndarray
    """The digits before the point << 16 | whether it is negative << 8 | the first digit."""
    tails: np.ndarray
    """The other eight digits."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Decimals":
        decimals = cls(np.empty(len(values), np.int32), np.empty(len(values), np.int64))
        _find_digits(values, *decimals)
        return decimals


@inline
def _eight_digits(number: int) -> Any:
    """A digit in each byte, the first in the lowest. Each step halves all lanes at once."""
    high = number // 10_000
    fours = high | (number - high * 10_000) << 32
    high = fours * 10_486 >> 20 & 0x7F_0000_007F
    twos = high | (fours - high * 100) << 16
    high = twos * 103 >> 10 & 0x000F_000F_000F_000F
    return high | (twos - high * 10) << 8


@kernel
def _find_digits(values: Any, heads: Any, tails: Any) -> None:
    """It has no branch and no table, so that it works on several numbers at once."""
    for i in range(len(values)):
        given = abs(np.float64(values[i]))
        size = (given if given >= SMALLEST else 1.0) if given < LARGEST else -LOG_ZERO
        whole, scale = MOST_EXPONENT, 10.0 ** (7 - MOST_EXPONENT)
        for step, power in ((16, 1e16), (8, 1e8), (4, 1e4), (2, 1e2), (1, 1e1)):
            fits = size * (scale * power) < 1e7
            whole, scale = whole - step * fits, scale * power if fits else scale
        seven, eight = np.rint(size * scale), np.rint(size * (10 * scale))
        nine = np.rint(size * (100 * scale))
        nine = 10 * eight if np.float32(eight / (10 * scale)) == size else nine
        nine = 100 * seven if np.float32(seven / scale) == size else nine
        whole, nine = whole + (nine == 1e9), 1e8 if nine == 1e9 else nine
        first = np.floor(nine / 1e8)
        tails[i] = _eight_digits(np.int64(np.int32(nine - first * 1e8)))
        head = whole << 16 | (values[i] < 0) << 8 | np.int32(first)
        heads[i] = 1 << 16 if given < SMALLEST else head


@inline
def _put_number(at: Address, head: int, tail: int) -> Address:
    """Returns the next address."""
    pointer(at, np.uint8)[0] = MINUS
    at += head >> 8 & 1
    whole, first, count = head >> 16, head & 15, 9 - (leading_zeros(tail) >> 3)
    text, start = pointer(at, np.uint8), 2 - min(whole, 1)
    pointer(at, np.int64)[0] = pointer(at, np.int64)[1] = ZEROS
    text[start] = ZERO + first
    pointer(at + start + 1, np.int64)[0] = ZEROS + tail
    text[0] = ZERO + first * (whole > 0)
    for i in range(1, whole):
        text[i] = text[i + 1]
    text[max(whole, 1)] = POINT
    return at + (start + count if count > whole else whole)


@kernel
def format_lines(
    words: Any, log_probs: Decimals, log_backoffs: Decimals, ends: Any, letters: Any, text: Any
) -> tuple[int, int]:
    """Write as many n-grams as fit, and return their number and their bytes.

    `log_backoffs` is empty where lines have none.
    """
    rows, order = words.shape
    at = first = int(np.int64(text.ctypes.data))
    limit = first + len(text) - SPARE_BYTES
    source, bounds = np.int64(letters.ctypes.data), pointer(ends.ctypes.data, np.int64)
    for row in range(rows):
        line, soon, later = at, min(row + AHEAD, rows - 1), min(row + 2 * AHEAD, rows - 1)
        at = _put_number(at, log_probs.heads[row], log_probs.tails[row])
        for position in range(order):
            prefetch(np.int64(ends.ctypes.data) + 8 * np.int64(words[np.uint64(later), position]))
            prefetch(source + bounds[words[np.uint64(soon), position]])
            word = np.int64(words[row, position])
            start, length, done = source + bounds[word], bounds[word + 1] - bounds[word], 0
            if at + length >= limit:
                return row, line - first
            pointer(at, np.uint8)[0] = SPACE if position else TAB
            while True:
                piece, target = pointer(start + done, np.int64), pointer(at + 1 + done, np.int64)
                target[0], target[1] = piece[0], piece[1]
                done += COPY_BYTES
                if done >= length:
                    break
            at += 1 + length
        if len(log_backoffs.heads):
            pointer(at, np.uint8)[0] = TAB
            at = _put_number(at + 1, log_backoffs.heads[row], log_backoffs.tails[row])
        pointer(at, np.uint8)[0] = LF
        at += 1
    return rows, at - first
