"""Scanned lines of count files, kept as scratch files of word numbers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ngramdb.counts.partitions import key_order
from ngramdb.counts.tables import Ngrams
from ngramdb.formats.count_files import lines as kernels
from ngramdb.storage.records import MAX_ORDER
from ngramdb.text.special import BOS, EOS


@dataclass(frozen=True)
class Block:
    """Some lines as a scratch file: for each order, its columns and then its counts."""

    path: Path
    sizes: np.ndarray
    """The n-grams of each order from 0. The last stands for all that are too long for a store."""
    least: np.ndarray
    most: np.ndarray
    """The least and the greatest count of each order."""
    total: float
    balance: np.ndarray
    """See `scan_lines`."""
    markers: list[int]
    """The counts of the unigrams `<s>` and `</s>`."""

    @property
    def numbers_path(self) -> Path:
        """The provisional number of each of its words."""
        return self.path.with_suffix(".numbers")

    def read(self, order: int, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start = int(self.sizes[:order] @ (np.arange(order) + 2))
        size = int(self.sizes[order])
        cells = np.fromfile(self.path, np.uint32, size * (order + 2), offset=4 * start)
        columns = ids.take(np.fromfile(self.numbers_path, np.int32)).take(cells[: size * order])
        return columns.reshape(order, size), cells[size * order :].view(np.int64)


@dataclass(frozen=True)
class ParsedPart:
    blocks: list[Block]
    ids_path: Path
    """The store id of each provisional number."""

    def rows(self, order: int) -> int:
        return sum(int(block.sizes[order]) for block in self.blocks)

    def read(self, order: int) -> Ngrams:
        ids = np.asarray(np.memmap(self.ids_path, np.uint32, "r"))
        holding = [block for block in self.blocks if block.sizes[order]] or self.blocks[:1]
        columns, counts = zip(*(block.read(order, ids) for block in holding), strict=True)
        return Ngrams(np.hstack(columns), np.concatenate(counts), None)


def write_block(path: Path, lines: np.ndarray, tokens: np.ndarray, balance: np.ndarray) -> Block:
    """`tokens` has the words between each line's markers, and EOS after them if there are any."""
    inner = lines[kernels.WORDS] - lines[kernels.BEGINS] - lines[kernels.ENDS]
    taken = inner + (inner > 0)
    starts = np.cumsum(taken) - taken - lines[kernels.BEGINS]
    sizes = np.bincount(lines[kernels.WORDS].clip(max=MAX_ORDER + 1), minlength=MAX_ORDER + 2)
    sizes[0] = 0
    least, most = np.full_like(sizes, np.iinfo(np.int64).max), np.zeros_like(sizes)
    with path.open("wb") as file:
        for order in np.flatnonzero(sizes[:-1]).tolist():
            rows = np.flatnonzero(lines[kernels.WORDS] == order)
            positions = key_order(order)
            columns = tokens.take(starts.take(rows) + np.array(positions)[:, None], mode="clip")
            columns[positions[0], lines[kernels.BEGINS].take(rows) > 0] = BOS
            columns[-1, lines[kernels.ENDS].take(rows) > 0] = EOS
            counts = lines[kernels.COUNT].take(rows)
            least[order], most[order] = counts.min(), counts.max()
            file.writelines([columns.data, counts.data])
    alone = lines[:, (lines[kernels.WORDS] == 1) & (inner == 0)]
    markers = (alone[[kernels.BEGINS, kernels.ENDS]] @ alone[kernels.COUNT]).tolist()
    return Block(path, sizes, least, most, lines[kernels.COUNT].sum(dtype=float), balance, markers)
