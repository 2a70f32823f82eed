"""Batches set aside on disk, for work that must see them all before it can give the first."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngramdb.runtime.arrays import to_arrow

_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_COSTS_AT_ONCE = 2**20


def spooled(batches: Iterable[pa.Table], path: Path) -> Iterator[pa.Table]:
    """Write all the batches now, and return a reader of them. Their columns may differ."""
    count = 0
    with pa.OSFile(str(path), "wb") as file:
        for batch in batches:
            with pa.ipc.new_stream(file, batch.schema, options=_OPTIONS) as stream:
                stream.write(batch)
            count += 1

    def read() -> Iterator[pa.Table]:
        with pa.OSFile(str(path)) as file:
            yield from (pa.ipc.open_stream(file).read_all() for _ in range(count))
        path.unlink()

    return read()


def best_fraction(
    batches: Iterable[pa.Table],
    costs_of: Callable[[pa.Table], np.ndarray],
    fraction: float,
    scratch: Path,
) -> Iterator[pa.Table]:
    """Exactly that share of the rows, rounded up, in their order. Earlier rows win a tie."""

    def ranks(batch: pa.Table) -> np.ndarray:
        return np.nan_to_num(costs_of(batch), nan=np.inf, posinf=np.finfo(np.float64).max)

    with (scratch / "costs").open("wb") as file:

        def noted(batch: pa.Table) -> pa.Table:
            file.write(ranks(batch).data)
            return batch

        again = spooled(map(noted, batches), scratch / "unranked")
    costs = np.memmap(scratch / "costs", np.float64, "r+")
    # As written, not as a binary fraction: 0.1 of 30 rows is 3.
    wanted = math.ceil(Fraction(str(fraction)) * len(costs))
    costs.partition(wanted - 1)
    worst = costs[wanted - 1]
    parts = np.array_split(costs[:wanted], wanted // _COSTS_AT_ONCE + 1)
    ties_left = sum(int(np.count_nonzero(part == worst)) for part in parts)
    for batch in again:
        cost = ranks(batch)
        keep, ties = cost < worst, np.flatnonzero(cost == worst)[:ties_left]
        keep[ties] = True
        ties_left -= len(ties)
        yield batch.filter(to_arrow(keep))
