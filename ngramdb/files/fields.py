"""Which field of a file's records holds the text, at any depth."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ngramdb.errors import InputError
from ngramdb.files.source import DEFAULT_FIELD, Source
from ngramdb.text import buffers

Steps = tuple[str | None, ...]
"""The way to a value: a key for each object, and None for each list."""

_IDENTIFIER = re.compile(
    r"(?i:(.*[_ .-])?(id|uuid|guid|docno|key|hash|url|uri|path|filename|date|label|language))"
    r"|.*[a-z]Id"
)
_MOST_SHOWN = 40
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


@dataclass(frozen=True)
class Field:
    steps: Steps
    is_text: bool | None = True
    """None if it could be, as when only nulls were seen."""

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(step for step in self.steps if step is not None)

    @property
    def name(self) -> str:
        return ".".join(self.keys)


def of_rows(rows: Iterable[Mapping[str, Any]]) -> list[Field]:
    """The innermost fields of some objects. Of a field's several forms, the first text counts."""
    found: dict[tuple[str, ...], Field] = {}
    for field in dict.fromkeys(field for row in rows for field in _of_value(row, ())):
        seen = found.get(field.keys)
        if not seen or seen.is_text is None or (field.is_text and not seen.is_text):
            found[field.keys] = field
    parents = {keys[:length] for keys in found for length in range(len(keys))}
    return [field for keys, field in found.items() if field.is_text or keys not in parents]


def _of_value(value: Any, steps: Steps) -> Iterator[Field]:
    waiting = [(value, steps)]
    while waiting:  # not by recursion, as JSON may nest deeper than Python allows
        value, steps = waiting.pop()
        if isinstance(value, dict):
            waiting += [(item, (*steps, str(key))) for key, item in reversed(value.items())]
        elif isinstance(value, list):
            waiting += [(item, (*steps, None)) for item in reversed(value or [None])]
        else:
            yield Field(steps, None if value is None else isinstance(value, str))


def of_type(kind: pa.DataType, steps: Steps) -> Iterator[Field]:
    if pa.types.is_struct(kind):
        for child in kind:
            yield from of_type(child.type, (*steps, child.name))
    elif is_list(kind):
        yield from of_type(kind.value_type, (*steps, None))
    elif pa.types.is_dictionary(kind):
        yield from of_type(kind.value_type, steps)
    elif kind in (*buffers.BINARIES, pa.null()):
        yield Field(steps, None)
    else:
        yield Field(steps, kind in buffers.STRINGS)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS) and not pa.types.is_map(kind)


def like_wanted(source: Source, names: Iterable[str]) -> list[str]:
    """The names that equal the wanted field or, failing that, do so in another letter case."""
    wanted = DEFAULT_FIELD if source.options.field is None else str(source.options.field)
    names = list(names)
    return [name for name in names if name == wanted] or [
        name for name in names if name.strip().casefold() == wanted.strip().casefold()
    ]


def choose(source: Source, fields: list[Field], advice: str = "") -> Field:
    """The field that `--field` names; by default `text`, or the only one that could hold text."""
    wanted, names = source.options.field, like_wanted(source, (field.name for field in fields))
    matches = [field for field in fields if field.name in names]
    matches = [field for field in matches if len(field.keys) == 1] or matches
    if wanted is None and not matches:
        matches = [field for field in fields if field.is_text is not False]
        if len(matches) == 1 and (not matches[0].is_text or _IDENTIFIER.fullmatch(matches[0].name)):
            matches = []
    if len(matches) == 1:
        return matches[0]
    if wanted is None:
        cause = "It is not clear which field of {} holds the text"
    else:
        cause = "{} has more than one field '{}'" if matches else "{} has no field '{}'"
    raise InputError(f"{cause.format(source.name, wanted)}. {choices(fields)}{advice}")


def choices(fields: list[Field]) -> str:
    names = [repr(field.name) for field in fields if field.is_text is not False]
    shown = ", ".join(names[:_MOST_SHOWN] + ["…"] * (len(names) > _MOST_SHOWN))
    return f"Choose one with `--field`: {shown or 'none holds text'}."
