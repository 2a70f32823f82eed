"""The kernel that turns n-grams into the lines of an ARPA file."""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import Address, inline, kernel, leading_zeros, pointer

TAB, LF, SPACE, MINUS, POINT, ZERO = b"\t\n -.0"
LOG_ZERO = -99.0
"""How ARPA files write the logarithm of zero."""
COPY_BYTES = 16
"""Words are copied this much at a time, so their letters need as much padding."""
NUMBER_BYTES = 32
SMALLEST, LARGEST = 1e-14, 1e6
POWERS = 10.0 ** np.arange(23)
"""Those that a float64 holds exactly."""
ZEROS = int.from_bytes(b"00000000", "little")


@inline
def _eight_digits(number: int) -> Any:
    """A digit in each byte, the first in the lowest. Each step halves all lanes at once."""
    high = number // 10_000
    fours = high | (number - high * 10_000) << 32
    high = fours * 10_486 >> 20 & 0x7F_0000_007F
    twos = high | (fours - high * 100) << 16
    high = twos * 103 >> 10 & 0x000F_000F_000F_000F
    return high | (twos - high * 10) << 8


@inline
def _put_number(at: Address, value: float) -> Address:
    """Write the fewest digits that give the float32 back, and return the next address."""
    size = float(abs(np.float64(value)))
    if size < SMALLEST:
        pointer(at, np.uint8)[0] = ZERO
        return at + 1
    size = size if size < LARGEST else -LOG_ZERO
    pointer(at, np.uint8)[0] = MINUS
    at += value < 0
    whole = (size >= 1) + (size >= 0.1) + (size >= 0.01) - 2  # digits before the point
    while size >= 10 and size >= POWERS[whole]:
        whole += 1
    while size < 0.001 and size * POWERS[1 - whole] < 1:
        whole -= 1
    seven, eight = np.rint(size * POWERS[7 - whole]), np.rint(size * POWERS[8 - whole])
    nine = np.rint(size * POWERS[9 - whole])
    nine = 10 * eight if np.float32(eight / POWERS[8 - whole]) == size else nine
    nine = 100 * seven if np.float32(seven / POWERS[7 - whole]) == size else nine
    digits = int(nine)
    if digits == 10**9:
        digits, whole = 10**8, whole + 1
    first = digits // 10**8
    rest = _eight_digits(digits - first * 10**8)
    count = 9 - (leading_zeros(rest) >> 3)
    text, start = pointer(at, np.uint8), 2 - min(whole, 1)
    pointer(at, np.int64)[0] = pointer(at, np.int64)[1] = ZEROS
    text[start] = ZERO + first
    pointer(at + start + 1, np.int64)[0] = ZEROS + rest
    text[0] = ZERO + first * (whole > 0)
    for i in range(1, whole):
        text[i] = text[i + 1]
    text[max(whole, 1)] = POINT
    return at + (start + count if count > whole else whole)


@kernel
def format_lines(words: Any, log_probs: Any, log_backoffs: Any, ends: Any, letters: Any) -> Any:
    """The text of some n-grams. `log_backoffs` is empty where lines have none."""
    rows, order = words.shape
    size = rows * (2 * NUMBER_BYTES + order) + COPY_BYTES
    for word in words.ravel():
        size += ends[word + np.uint32(1)] - ends[word]
    text = np.empty(size, np.uint8)
    at = first = np.int64(text.ctypes.data)
    source, bounds = np.int64(letters.ctypes.data), pointer(ends.ctypes.data, np.int64)
    for row in range(rows):
        at = _put_number(at, min(log_probs[row], np.float32(0)))
        for position in range(order):
            pointer(at, np.uint8)[0] = SPACE if position else TAB
            word = np.int64(words[row, position])
            start, length, done = source + bounds[word], bounds[word + 1] - bounds[word], 0
            while True:
                piece, target = pointer(start + done, np.int64), pointer(at + 1 + done, np.int64)
                target[0], target[1] = piece[0], piece[1]
                done += COPY_BYTES
                if done >= length:
                    break
            at += 1 + length
        if len(log_backoffs):
            pointer(at, np.uint8)[0] = TAB
            at = _put_number(at + 1, log_backoffs[row])
        pointer(at, np.uint8)[0] = LF
        at += 1
    return text[: at - first]
