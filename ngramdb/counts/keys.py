"""Packs word ids into 64-bit lanes that sort as the words do, to keep scratch files small."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ngramdb.runtime.kernels import kernel

LANE_BITS = 64


@dataclass(frozen=True)
class KeyLayout:
    order: int
    vocabulary_size: int

    @property
    def lanes(self) -> int:
        return -(-self.order // (LANE_BITS // self._bits))

    @property
    def _bits(self) -> int:
        return max(self.vocabulary_size - 1, 1).bit_length()

    def _place(self, position: int) -> tuple[int, int]:
        """A column's lane and shift."""
        lane, place = divmod(position, each := LANE_BITS // self._bits)
        return lane, (each - 1 - place) * self._bits

    def pack(self, columns: np.ndarray) -> np.ndarray:
        lanes = np.zeros((self.lanes, columns.shape[1]), np.uint64)
        for position, column in enumerate(columns):
            lane, shift = self._place(position)
            _put(lanes[lane], column, shift)
        return lanes

    def unpack(self, lanes: np.ndarray, columns: np.ndarray) -> None:
        for position, column in enumerate(columns):
            lane, shift = self._place(position)
            _take(lanes[lane], column, shift, 2**self._bits - 1)


@kernel
def _put(lane: Any, column: Any, shift: int) -> None:
    for i in range(len(lane)):
        lane[i] |= np.uint64(column[i]) << np.uint64(shift)


@kernel
def _take(lane: Any, column: Any, shift: int, mask: int) -> None:
    for i in range(len(lane)):
        column[i] = np.int64(lane[i] >> np.uint64(shift)) & mask
