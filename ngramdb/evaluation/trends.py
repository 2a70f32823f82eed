"""How often phrases occur in each group of documents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngramdb.documents.collection import Documents
from ngramdb.documents.patterns import Pattern
from ngramdb.errors import OptionError
from ngramdb.evaluation import plots
from ngramdb.evaluation.trend_plot import plot_trend
from ngramdb.runtime.arrays import table_of, to_arrow, with_nulls
from ngramdb.runtime.paths import AnyPath
from ngramdb.text import buffers


def trend(
    documents: Documents,
    ngrams: Sequence[str | Sequence[str]],
    by: str,
    where: str | None,
    plot: AnyPath | bool | None,
    smooth: int | None,
) -> Any:
    documents.state.require_text("A trend")
    if not ngrams:
        raise OptionError("A trend needs a phrase. Give at least one.")
    if smooth is not None and smooth < 0:
        raise OptionError(f"`--smooth` must be 0 or more, not {smooth}.")
    destination = plots.destination(plot)
    text, (chosen, groups, values) = documents.text, documents.groups(by, where)
    edges, patterns = text.rows.edges(chosen), {}
    for ngram in ngrams:
        parts = documents.functions.parts(ngram)
        patterns[ngram if isinstance(ngram, str) else " ".join(ngram)] = parts

    def by_group(numbers: np.ndarray) -> np.ndarray:
        return np.bincount(groups, numbers[chosen], len(values)).astype(np.int64)

    def measured(parts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        counts = np.zeros(len(text.rows.ids), np.int64)
        for places in Pattern(text, parts).places(edges):
            np.add.at(counts, text.rows.holding(places), 1)
        return by_group(counts), by_group(counts > 0)

    counts, having = map(np.concatenate, zip(*map(measured, patterns.values()), strict=True))
    phrase, group = np.divmod(np.arange(len(counts)), max(len(values), 1))
    words = by_group(np.diff(text.rows.words_before))[group]
    table = table_of(
        ngram=buffers.from_words(list(patterns)).take(to_arrow(phrase)),
        group=values.take(to_arrow(group)),
        count=counts,
        words=words,
        per_million=with_nulls(1e6 * counts / words.clip(1), words > 0),
        documents=having,
    )
    return plots.delivered(table, destination, lambda: plot_trend(table, by, smooth))
