"""How one Python value is written in JSON, in CSV and on a terminal.

These are the rules. `writers` applies them to whole Arrow columns, but a command that prints a few
rows uses them directly, since importing Arrow takes longer than such a command does.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

CONTROLS = "\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
"""The characters that steer a terminal, or at which some programs end a line."""
_CONTROL = re.compile(f"[{CONTROLS}\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


def as_text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def visible(text: str) -> str:
    """Text with the characters that would steer a terminal written as escapes."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def to_json(value: Any) -> str:
    return escape_controls(json.dumps(_finite(value), ensure_ascii=False, default=as_text))


def escape_controls(text: str) -> str:
    return text if text.isprintable() else _CONTROL.sub(lambda m: f"\\u{ord(m[0]):04x}", text)


def csv_cell(value: Any, on_terminal: bool) -> str:
    """For a spreadsheet, with text guarded so that it is not run as a formula."""
    if isinstance(value, str | bytes):
        text = visible(as_text(value)) if on_terminal else _encodable(as_text(value))
        return quoted(f"'{text}" if _FORMULA.match(text) else text, ",")
    if isinstance(value, list | tuple | dict):
        return quoted(to_json(value), ",")
    return "" if _finite(value) is None else quoted(str(value), ",")


def quoted(text: str, delimiter: str) -> str:
    """A cell that a CSV reader gives back as exactly this text."""
    if delimiter in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def csv_line(cells: Iterable[str], delimiter: str = ",") -> str:
    return (delimiter.join(cells) or '""') + "\r\n"  # a blank line would be no row


def _encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot. It keeps its escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value
