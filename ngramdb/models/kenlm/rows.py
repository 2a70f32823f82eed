"""Lists the n-grams of a KenLM trie."""

from typing import Any

import numpy as np

from ngramdb.errors import DamagedModelError
from ngramdb.models.kenlm import search
from ngramdb.runtime.kernels import Address, inline, kernel


@inline
def _extensions(file: Address, order: int, row: int) -> tuple[int, int]:
    return search.unigram(file, row)[3:] if order == 1 else search.row_node(file, order, row)


@kernel
def read_rows(file: Address, order: int, first: int, end: int) -> tuple[Any, Any, Any]:
    """Some rows of an order: KenLM's ids of w1, w2 and so on; the probabilities; the backoffs."""
    words, rows = np.empty((order, end - first), np.uint32), np.arange(first, end)
    log_probs, log_backoffs = np.empty((2, end - first), np.float32)
    for i, row in enumerate(rows):
        values = (
            search.unigram(file, row)[1:3] if order == 1 else search.row_values(file, order, row)
        )
        if not (values[0] < np.inf and values[1] < np.inf):
            raise DamagedModelError(search.DAMAGE)
        log_probs[i], log_backoffs[i] = values
    for n in range(order, 1, -1):
        for i, row in enumerate(rows):
            words[order - n, i] = search.row_word(file, search.table_of(file, n), row)
        _to_suffixes(file, n - 1, rows)
    words[-1] = rows
    if words.max() >= search.field(file, search.WORD_COUNT):
        raise DamagedModelError(search.DAMAGE)
    return words, log_probs, log_backoffs


@inline
def _to_suffixes(file: Address, order: int, rows: Any) -> None:
    """Replace rising rows by those of their suffixes, which have this order."""
    count = (
        search.field(file, search.WORD_COUNT)
        if order == 1
        else search.table_of(file, order)[search.ROWS]
    )
    if count == 0:
        raise DamagedModelError(search.DAMAGE)
    suffix, span = 0, count
    while span > 1:
        half = span >> 1
        suffix += half * (_extensions(file, order, suffix + half)[0] <= rows[0])
        span -= half
    end = _extensions(file, order, suffix)[1]
    for i in range(len(rows)):
        while end <= rows[i]:
            suffix += 1
            if suffix == count:
                raise DamagedModelError(search.DAMAGE)
            end = _extensions(file, order, suffix)[1]
        rows[i] = suffix
