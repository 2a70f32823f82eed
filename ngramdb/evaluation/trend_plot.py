"""A trend as lines over numbers or dates, each named at its end, or as bars over other groups."""

from __future__ import annotations

import math
from datetime import date
from decimal import Decimal
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ngramdb.errors import OptionError
from ngramdb.evaluation.plots import plain_label, plotting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ngramdb.evaluation.figures import Plot

Series = dict[str, list[dict[str, Any]]]
RATE = "Per million words"
MANY_GROUPS, USUAL_SMOOTHING = 50, 3
MOST_NAMED_GROUPS = 60
LABEL_GAP = 0.04
"""As a share of the height."""


def plot_trend(table: pa.Table, by: str, smooth: int | None) -> Plot:
    rows = [row for row in table.to_pylist() if row["words"]]
    if not rows:
        raise OptionError("There is nothing to plot, as no document was chosen. Check `--where`.")
    placed = [row | {"x": x} for row in rows if (x := _on_a_scale(row["group"])) is not None]
    is_scale = bool(placed) and len(placed) == sum(row["group"] is not None for row in rows)
    named = groupby(placed if is_scale else rows, lambda row: row["ngram"])
    series = {ngram: list(own) for ngram, own in named}
    with plotting("", plain_label(by), RATE, legend=not is_scale) as (figure, axes):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(False, axis="x")
        axes.set_axisbelow(True)
        if is_scale:
            _lines(axes, series, smooth)
        else:
            _bars(axes, series)
    return figure


def _on_a_scale(group: Any) -> Any:
    if isinstance(group, int | float | Decimal) and not isinstance(group, bool):
        return float(group) if math.isfinite(group) else None
    if isinstance(group, str):  # JSON has no dates, and often writes a year as text
        if group.isascii() and group.isdigit() and len(group) == 4:
            return float(group)
        try:
            return date.fromisoformat(f"{group}-01"[:10]) if group[4:5] == "-" else None
        except ValueError:
            return None
    return group if isinstance(group, date) else None


def _lines(axes: Axes, series: Series, smooth: int | None) -> None:
    from matplotlib.ticker import MaxNLocator

    ends, top = [], 0.0
    for number, (ngram, rows) in enumerate(series.items()):
        x, counts, words = ([row[name] for row in rows] for name in ("x", "count", "words"))
        side = USUAL_SMOOTHING * (len(x) >= MANY_GROUPS) if smooth is None else min(smooth, len(x))
        rates, colour = 1e6 * _around(counts, side) / _around(words, side), f"C{number}"
        style = "-" if number < 10 else "--"  # there are ten colours
        marker = "o" if len(x) < MANY_GROUPS else ""
        axes.plot(x, rates, style, color=colour, linewidth=2, marker=marker, markersize=4)
        ends.append((rates[-1], ngram, colour))
        top = max(top, rates.max())
    axes.set_ylim(0, top := 1.05 * top or 1)
    axes.margins(x=0.01)
    if side:
        axes.set_ylabel(f"{RATE}, with {side} groups on either side")
    if all(isinstance(value, float) and value.is_integer() for value in x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.ticklabel_format(axis="x", useOffset=False, style="plain")
    height, gap = -math.inf, min(LABEL_GAP, 1 / len(ends))
    for below, (rate, ngram, colour) in enumerate(sorted(ends)):
        height = min(max(rate / top, height + gap, gap / 2), 1 - gap * (len(ends) - 1 - below))
        axes.text(
            1.01, height, plain_label(ngram), color=colour, va="center", transform=axes.transAxes
        )


def _around(values: list[int], side: int) -> np.ndarray:
    totals, at = np.cumsum([0, *values]), np.arange(len(values))
    return totals[(at + side + 1).clip(max=len(values))] - totals[(at - side).clip(0)]


def _bars(axes: Axes, series: Series) -> None:
    width = 0.8 / len(series)
    for number, (ngram, rows) in enumerate(series.items()):
        x = np.arange(len(rows)) - 0.4 + (number + 0.5) * width
        # Matplotlib leaves a label out of the legend if it begins with an underscore.
        axes.bar(x, [row["per_million"] for row in rows], width, label=f" {plain_label(ngram)}")
    step = -(-len(rows) // MOST_NAMED_GROUPS)
    names = ["(none)" if row["group"] is None else plain_label(str(row["group"])) for row in rows]
    is_crowded = len(names) * max(map(len, names)) > 80
    slant: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor", "size": 8}
    axes.set_xticks(range(0, len(rows), step), names[::step], **slant if is_crowded else {})
    axes.set_ylim(bottom=0)
