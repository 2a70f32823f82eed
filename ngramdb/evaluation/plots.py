"""Figures, drawn without a display."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ngramdb.errors import MissingExtraError, OptionError
from ngramdb.files.outputs import check_output
from ngramdb.runtime.paths import AnyPath, user_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ngramdb.evaluation.figures import Plot
    from ngramdb.evaluation.frequencies import Spectrum

FORMATS = (".png", ".svg", ".pdf")
MARKERS = "osD^v<>Ph"
LONGEST_LABEL = 40


def destination(plot: AnyPath | bool | None, inputs: Iterable[AnyPath] = ()) -> Path | bool:
    """A file, or whether the figure itself is wanted. It is checked before the work is done."""
    if plot is None or plot == 0:
        return False
    if not find_spec("matplotlib"):
        raise MissingExtraError("A plot", "plot")
    if not isinstance(plot, str | PathLike):
        return True
    file = user_path(plot)
    if file.suffix.lower() not in FORMATS:
        raise OptionError(f"Cannot plot to {file}. End its name in {', '.join(FORMATS)}.")
    if not file.parent.is_dir():
        raise OptionError(f"Cannot plot to {file}: there is no such folder. Make it first.")
    check_output(file, inputs)
    return file


def delivered(table: pa.Table, plot: Path | bool, draw: Callable[[], Plot]) -> pa.Table | Plot:
    """The figure if it is wanted. Otherwise the table, after any file of the figure is written."""
    if isinstance(plot, Path):
        draw().write(plot)
    return draw() if plot is True else table


def plot_comparison(table: pa.Table, text_name: str) -> Plot:
    rows = table.to_pylist()
    title = f"Perplexity of {plain_label(text_name)} ({rows[0]['oov_rate']:.2%} unknown words)"
    with plotting(title, "Order", "Perplexity (lower is better)") as (figure, axes):
        from matplotlib.ticker import LogFormatter

        for i, (method, group) in enumerate(groupby(rows, lambda row: row["smoothing"])):
            own = list(group)
            orders, values = [row["order"] for row in own], [row["perplexity"] for row in own]
            label = method if all(map(math.isfinite, values)) else f"{method} (infinite)"
            style = {"color": f"C{i}", "marker": MARKERS[i], "markersize": 5}
            axes.plot(orders, values, label=label, **style)  # type: ignore[arg-type]
            if "train_perplexity" in own[0]:
                training = [row["train_perplexity"] for row in own]
                axes.plot(orders, training, ":", fillstyle="none", **style)  # type: ignore[arg-type]
        if "train_perplexity" in rows[0]:
            axes.plot([], [], ":", color="gray", label="on the training text")
        axes.set_xticks(sorted({row["order"] for row in rows}))
        if not any(np.isfinite(line.get_ydata()).any() for line in axes.lines):
            axes.set_ylim(1, 10)
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 1)))
    return figure


def plot_ranks(
    spectra: list[Spectrum], landmarks: list[tuple[int, int, str]], store_name: str
) -> Plot:
    with plotting(f"Rank and frequency in {plain_label(store_name)}", "Rank", "Count") as (
        figure,
        axes,
    ):
        from matplotlib.ticker import EngFormatter

        for order, (counts, types) in enumerate(spectra, start=1):
            last = np.cumsum(types)
            ranks = np.stack([last - types + 1, last], axis=1).ravel()
            style = "-" if order <= 10 else "--"  # there are ten colours
            axes.loglog(ranks, counts.repeat(2), style, label=f"{order}-grams")
        for rank, count, word in landmarks:
            axes.plot(rank, count, "o", color="C0", markersize=4)
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            label = f"“{plain_label(word)}”"
            axes.annotate(label, (rank, count), (5, 5), textcoords="offset points", bbox=box)
        axes.margins(0.08)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(EngFormatter(sep=""))
            axis.set_minor_formatter("")
    return figure


@contextmanager
def plotting(
    title: str, x_label: str, y_label: str, legend: bool = True
) -> Iterator[tuple[Plot, Axes]]:
    from matplotlib import rc_context

    from ngramdb.evaluation.figures import PLAIN_TEXT, Plot

    with rc_context(PLAIN_TEXT):
        figure = Plot(figsize=(9, 5.5), dpi=150, layout="constrained")
        axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
        axes.grid(alpha=0.3)
        yield figure, axes
        if legend:
            figure.legend(loc="outside right center", frameon=False)
        figure.choose_fonts()


def plain_label(text: str) -> str:
    short = text if len(text) <= LONGEST_LABEL else f"{text[:LONGEST_LABEL]}…"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in short)
