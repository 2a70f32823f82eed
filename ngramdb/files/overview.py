"""What `info` knows of a store or a model, laid out for a terminal or for a notebook."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Self

from ngramdb.files import text_tables
from ngramdb.files.text_tables import GAP, Row, fitting_start, show, text_width

COLUMNS = 100
NOTEBOOK_ROWS = 20
_BREAKS = re.compile(r"(?<=\], )"), re.compile(r"(?<=, )"), re.compile(r"(?<=[ /\\_-])")
"""Where a line may end, from the best kind of place to the worst."""


@dataclass(frozen=True)
class Overview:
    facts: Row
    tables: Mapping[str, list[Row]] = field(default_factory=dict)
    """Each row has a `name`, and may have `parameters`."""

    @classmethod
    def of_store(cls, info: Row, tokenizer: str) -> Self:
        totals = {name: info[name] for name in ("order", "keep_text", "sentences", "words")}
        models = [{**model, "ngrams": sum(model["ngrams"])} for model in info["models"]]
        tables = {"sources": info["sources"], "models": models}
        return cls({"tokenizer": tokenizer, **totals}, {k: v for k, v in tables.items() if v})

    @classmethod
    def of_model(cls, info: Row) -> Self:
        return cls({**_without_parameters(info), **_parameters(info)})

    def lines(self) -> Iterator[str]:
        """What is too long for `COLUMNS` goes on in the next line. Nothing is cut off."""
        yield from _fact_lines(self.facts)
        for title, rows in self.tables.items():
            yield from ("", title, *_table_lines(list(map(_without_parameters, rows))))
            for row in filter(_parameters, rows):
                yield from ("", *_wrapped(f"parameters of {show(row['name'])}", COLUMNS))
                yield from _fact_lines(_parameters(row), GAP)

    def html(self, title: str) -> str:
        facts = (_cell(name, "th") + _cell(value) for name, value in self.facts.items())
        parts = [f"<p><b>{escape(show(title))}</b></p>", _html_table(list(facts))]
        for kind, rows in self.tables.items():
            shown = list(map(_without_parameters, rows[:NOTEBOOK_ROWS]))
            numeric = text_tables.numeric_columns(list(shown[0]), shown)
            header = "".join(_cell(name, "th", name in numeric) for name in shown[0])
            body = ["".join(_cell(v, "td", n in numeric) for n, v in row.items()) for row in shown]
            parts += [f"<p><b>{kind.capitalize()}</b></p>", _html_table([header, *body])]
            if len(rows) > len(shown):
                parts.append(f"<p>And {len(rows) - len(shown):,} more, which info() lists.</p>")
        # Without these classes, a notebook would typeset what stands between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _parameters(row: Row) -> Row:
    return {name: value for name, value in row.get("parameters", {}).items() if value != []}


def _without_parameters(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "parameters"}


def _fact_lines(facts: Row, indent: str = "") -> Iterator[str]:
    width = max(map(len, facts))
    for name, value in facts.items():
        label = f"{indent}{name:{width}}{GAP}"
        for line in _wrapped(show(value), COLUMNS - len(label)):
            yield (label + line).rstrip()
            label = " " * len(label)


def _table_lines(rows: list[Row]) -> Iterator[str]:
    names = list(rows[0])
    widths = text_tables.column_widths(names, rows)
    room = COLUMNS - sum(widths[name] + len(GAP) for name in names if name != "name")
    folded: list[Row] = []
    for row in rows:
        first, *rest = _wrapped(show(row["name"]), room)
        folded += [{**row, "name": first}, *({"name": part} for part in rest)]
    widths = text_tables.column_widths(names, folded, room)
    return text_tables.table_lines(names, folded, widths=widths)


def _wrapped(text: str, width: int) -> list[str]:
    """Unlike `textwrap`, it knows that some letters take two columns."""
    lines = []
    while (line := fitting_start(text, width)) != text:
        ends = (found.end() for kind in _BREAKS for found in reversed(list(kind.finditer(line))))
        end = next((end for end in ends if text_width(line[:end]) > width // 2), len(line))
        lines.append(text[:end].rstrip(" "))
        text = text[end:]
    return [*lines, text]


def _cell(value: object, tag: str = "td", is_numeric: bool = False) -> str:
    text = f"{value:,}" if type(value) is int else show(value)
    return f'<{tag} style="text-align: {"right" if is_numeric else "left"}">{escape(text)}</{tag}>'


def _html_table(rows: list[str]) -> str:
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
