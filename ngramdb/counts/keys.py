"""Packs word ids into 64-bit lanes that sort as the words do.

DuckDB groups and sorts two lanes twice as fast as five columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngramdb.runtime.kernels import kernel

LANE_BITS = 64


@dataclass(frozen=True)
class KeyLayout:
    fields: tuple[tuple[int, int, int, int], ...]
    """For each column: its lane, its shift, its bits, and the least id, which is subtracted."""

    @classmethod
    def for_ranges(cls, lows: Sequence[int], highs: Sequence[int]) -> "KeyLayout":
        """Fit columns whose ids lie between these bounds, both included."""
        fields = []
        lane, used = 0, 0
        for low, high in zip(lows[::-1], highs[::-1], strict=True):
            bits = max(high - low, 1).bit_length()
            if used + bits > LANE_BITS:
                lane, used = lane + 1, 0
            fields.append((lane, used, bits, low))
            used += bits
        return cls(tuple((lane - field[0], *field[1:]) for field in reversed(fields)))

    @classmethod
    def for_vocabulary(cls, order: int, vocabulary_size: int) -> "KeyLayout":
        return cls.for_ranges([0] * order, [vocabulary_size - 1] * order)

    @classmethod
    def for_columns(cls, columns: Sequence[np.ndarray]) -> "KeyLayout":
        if len(columns[0]) == 0:
            return cls.for_vocabulary(len(columns), 1)
        return cls.for_ranges([int(c.min()) for c in columns], [int(c.max()) for c in columns])

    @property
    def names(self) -> list[str]:
        """The lanes as SQL columns, most significant first."""
        return [f"key{lane}" for lane in range(self.fields[-1][0] + 1)]

    def pack(self, columns: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        lanes = np.zeros((len(self.names), len(columns[0])), np.uint64)
        for column, (lane, shift, _, low) in zip(columns, self.fields, strict=True):
            _put(lanes[lane], column, shift, low)
        return lanes

    def unpack(self, lanes: Sequence[np.ndarray] | np.ndarray, columns: np.ndarray) -> None:
        for column, (lane, shift, bits, low) in zip(columns, self.fields, strict=True):
            _take(lanes[lane], column, shift, 2**bits - 1, low)


@kernel
def _put(lane: Any, column: Any, shift: int, low: int) -> None:
    for i in range(len(lane)):
        lane[i] |= np.uint64(column[i] - low) << np.uint64(shift)


@kernel
def _take(lane: Any, column: Any, shift: int, mask: int, low: int) -> None:
    for i in range(len(lane)):
        column[i] = (np.int64(lane[i] >> np.uint64(shift)) & mask) + low
