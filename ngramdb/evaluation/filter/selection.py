"""Which records are kept, and in which bucket. A record's verdict is its bucket, or one of two."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from ngramdb.errors import OptionError

DROPPED, NO_BUCKET = -1, 0
MOST_BUCKETS = 10_000
ROWS_AT_ONCE = 2**20
MEASURES = np.dtype([("cost", float), ("perplexity", float)])
"""What a record is judged by. The lowest cost is the best, and NaN the worst."""


@dataclass(frozen=True)
class Selection:
    min_perplexity: float | None = None
    max_perplexity: float | None = None
    keep_best: float | None = None
    buckets: int | None = None

    def __post_init__(self) -> None:
        least, most, share = self.min_perplexity, self.max_perplexity, self.keep_best
        if share is not None and not 0 < share <= 1:
            raise OptionError(
                f"`--keep-best` is a share above 0 and at most 1, such as 0.25; not {share}."
            )
        if most is not None and not most >= 1:
            raise OptionError(f"`--max-perplexity` must be at least 1, not {most}.")
        if least is not None and not least >= 0:
            raise OptionError(f"`--min-perplexity` must be 0 or more, not {least}.")
        if least is not None and most is not None and least > most:
            raise OptionError(
                f"`--min-perplexity` is above `--max-perplexity`: {least} and {most}. Swap them."
            )
        if self.buckets is not None and self.buckets not in range(1, MOST_BUCKETS + 1):
            raise OptionError(
                f"`--buckets` is a whole number from 1 to {MOST_BUCKETS:,}, not {self.buckets}."
            )

    @property
    def has_bounds(self) -> bool:
        return self.min_perplexity is not None or self.max_perplexity is not None

    @property
    def needs_all(self) -> bool:
        """Whether a record's verdict depends on the other records."""
        return bool(self.keep_best or self.buckets)

    def by_bounds(self, perplexities: np.ndarray) -> np.ndarray:
        verdicts = np.full(len(perplexities), NO_BUCKET, np.int16)
        if self.has_bounds:
            least, most = self.min_perplexity or 0, self.max_perplexity or np.inf
            verdicts[~((least <= perplexities) & (perplexities <= most))] = DROPPED
        return verdicts

    def verdicts(self, parts: Iterable[np.ndarray], scratch: Path) -> np.ndarray:
        """For all records, given their `MEASURES`. The arrays are on disk, not in memory."""
        measures = _on_disk(parts, MEASURES, scratch / "measures")
        spans = [slice(at, at + ROWS_AT_ONCE) for at in range(0, len(measures), ROWS_AT_ONCE)]
        bounded = (self.by_bounds(measures["perplexity"][span]) for span in spans)
        verdicts = _on_disk(bounded, np.dtype(np.int16), scratch / "verdicts")

        def cost(span: slice) -> np.ndarray:
            return np.nan_to_num(measures["cost"][span], nan=np.inf, posinf=np.finfo(float).max)

        def kept_perplexity(span: slice) -> np.ndarray:
            return np.where(verdicts[span] == DROPPED, np.nan, measures["perplexity"][span])

        if self.keep_best:
            share = Fraction(str(self.keep_best))  # as written: 0.1 of 30 rows is 3
            for span, group in _groups(cost, spans, [share], scratch / "costs"):
                verdicts[span][group > 1] = DROPPED
        if self.buckets:
            shares = [Fraction(n, int(self.buckets)) for n in range(1, int(self.buckets) + 1)]
            for span, group in _groups(kept_perplexity, spans, shares, scratch / "kept"):
                verdicts[span] += group
        return verdicts


def _groups(
    values_of: Callable[[slice], np.ndarray], spans: list[slice], shares: list[Fraction], path: Path
) -> Iterator[tuple[slice, np.ndarray]]:
    """Each value's group, from 1, when the lowest shares are cut off in turn. NaN is in group 0.

    A share is rounded up, and earlier values win a tie.
    """
    ordered = _on_disk(map(values_of, spans), np.dtype(float), path)
    ordered.sort()
    if not (count := int(ordered.searchsorted(np.nan))):
        return
    sizes = np.array([math.ceil(share * count) for share in shares])
    cuts = ordered[sizes - 1]
    ties_left = sizes - ordered.searchsorted(cuts)
    for span in spans:
        values = values_of(span)
        groups = 1 + cuts.searchsorted(values)
        on_a_cut = np.flatnonzero(np.isin(values, cuts))
        for number, cut in enumerate(cuts):
            ties = on_a_cut[values[on_a_cut] == cut]
            groups[ties[ties_left[number] :]] += 1
            ties_left[number] = max(ties_left[number] - len(ties), 0)
        yield span, np.where(np.isnan(values), 0, groups)


def _on_disk(parts: Iterable[np.ndarray], kind: np.dtype, path: Path) -> np.ndarray:
    with path.open("wb") as file:
        size = sum(file.write(part.data) for part in parts)
    return np.memmap(path, kind, "r+") if size else np.empty(0, kind)
