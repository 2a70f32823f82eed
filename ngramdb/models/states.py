"""The state of a model that needs only the last few words.

It is uint32 cells: the words from the first, zeros, and in the last cell their number.
"""

from typing import Any

import numpy as np

from ngramdb.runtime.kernels import inline
from ngramdb.storage.records import MAX_ORDER

State = bytearray
"""What a model remembers of the words so far. Equal states score any ending alike."""
STATE_BYTES = 4 * MAX_ORDER
_LENGTH = MAX_ORDER - 1


@inline
def read_state(state: State, vocabulary_size: int, ids: Any) -> int:
    """Copy its words, and return their number."""
    cells = np.frombuffer(state, np.uint32)
    length = min(cells[_LENGTH], _LENGTH)
    for at in range(length):
        if cells[at] >= vocabulary_size:
            raise ValueError("The state belongs to another model.")
        ids[at] = cells[at]
    return length


@inline
def write_state(state: State, ids: Any, end: int, length: int) -> None:
    cells = np.frombuffer(state, np.uint32)
    for at in range(_LENGTH):
        cells[at] = ids[end - length + at] if at < length else 0
    cells[_LENGTH] = length
