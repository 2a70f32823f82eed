"""A result beside its peer and its target, and the ways to print results."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from benchmarks.measuring import Cost

SAME_PERPLEXITY = 1e-4
WIDTHS = {
    "job": 58,
    "ngramdb": 10,
    "peak": 8,
    "anon": 8,
    "peer": 24,
    "its figure": 10,
    "its peak": 8,
    "ratio": 15,
    "target": 19,
    "result": 0,
}
_SCALES = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")],
    "B": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")],
}


@dataclass(frozen=True)
class Target:
    kind: Literal["faster", "within", "limit", "equal"]
    """`faster` is peer / ours at least; `within`, ours / peer at most; `limit`, ours at most;
    and `equal`, their relative difference at most."""
    value: float


def faster(times: float) -> Target:
    return Target("faster", times)


def within(times: float) -> Target:
    return Target("within", times)


def limit(most: float) -> Target:
    return Target("limit", most)


def equal(tolerance: float = SAME_PERPLEXITY) -> Target:
    return Target("equal", tolerance)


@dataclass(frozen=True)
class Row:
    job: str
    ours: Cost | float | None = None
    peer: str = ""
    theirs: Cost | float | None = None
    target: Target | None = None
    unit: str = "s"
    """`s`, `B`, or nothing."""
    problem: str = ""
    """Why there is no figure."""

    @property
    def ratio(self) -> float | None:
        """Ours / the peer's."""
        ours, theirs = _figure(self.ours), _figure(self.theirs)
        return ours / theirs if ours and theirs else None

    @property
    def result(self) -> str:
        if self.problem or not self.target:
            return self.problem
        ours, theirs = _figure(self.ours) or 0, _figure(self.theirs) or 0
        value = self.target.value
        if self.target.kind == "equal":
            return "agree" if abs(ours - theirs) <= value * theirs else "DISAGREE"
        most = {"faster": theirs / value, "within": theirs * value, "limit": value}
        return "met" if ours <= most[self.target.kind] else "MISSED"

    def facts(self) -> dict[str, Any]:
        """For JSON: in seconds and bytes."""
        return {
            "job": self.job,
            "unit": self.unit,
            "ngramdb": _figure(self.ours),
            "peak": getattr(self.ours, "peak", None),
            "anonymous": getattr(self.ours, "anonymous", None),
            "peer": self.peer,
            "peer_figure": _figure(self.theirs),
            "peer_peak": getattr(self.theirs, "peak", None),
            "ratio": self.ratio,
            "target": self.target and vars(self.target),
            "result": self.result,
        }

    def cells(self) -> list[str]:
        facts = self.facts()
        return [
            self.job,
            _show(facts["ngramdb"], self.unit),
            _show(facts["peak"], "B"),
            _show(facts["anonymous"], "B"),
            self.peer,
            _show(facts["peer_figure"], self.unit),
            _show(facts["peer_peak"], "B"),
            self._shown_ratio(),
            self._shown_target(),
            self.result,
        ]

    def _shown_ratio(self) -> str:
        kind = self.target.kind if self.target else "faster"
        if self.ratio is None or kind == "equal":
            return ""
        if kind == "faster" and self.unit == "s":
            return f"{_times(1 / self.ratio)} as fast"
        return _times(self.ratio)

    def _shown_target(self) -> str:
        if not self.target:
            return ""
        value = self.target.value
        return {
            "faster": f">= {value:,g}x as fast",
            "within": f"<= {value:g}x",
            "limit": f"<= {_show(value, self.unit)}",
            "equal": f"within {100 * value:g}%" if value else "equal",
        }[self.target.kind]


def text_line(cells: Iterable[str]) -> str:
    padded = (cell.ljust(width) for cell, width in zip(cells, WIDTHS.values(), strict=True))
    return "  ".join(padded).rstrip()


def markdown(heading: str, sections: dict[str, list[Row]]) -> str:
    def line(cells: Iterable[str]) -> str:
        escaped = (cell.replace("|", r"\|").replace("*", r"\*") for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    header = line(name.capitalize() for name in WIDTHS) + line("---" for _ in WIDTHS)
    return f"{heading}\n" + "".join(
        f"\n## {name}\n\n{header}{''.join(line(row.cells()) for row in rows)}"
        for name, rows in sections.items()
    )


def _figure(value: Cost | float | None) -> float | None:
    return value.seconds if isinstance(value, Cost) else value


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.2f}x"


def _show(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if not unit:
        return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
    scale, name = next((pair for pair in _SCALES[unit] if value >= pair[0]), _SCALES[unit][-1])
    return (
        f"{value / scale:.{0 if value >= 100 * scale else 1 if value >= 10 * scale else 2}f} {name}"
    )
