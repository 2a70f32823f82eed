"""The parts of a search pattern."""

import re
from collections.abc import Sequence

from ngramdb.text.tokenizers import Tokenizer

STAR = re.compile(r"(\\?\*)")
_WORD_WITH_STAR = re.compile(r"(?:^|[ \t]+)([^ \t*]*\*[^ \t]*)")


def pattern_tokens(tokenizer: Tokenizer, pattern: str | Sequence[str]) -> list[str]:
    """Like `Tokenizer.query_tokens`, but what holds an asterisk is neither cut up nor stemmed."""
    is_plain = tokenizer.name in ("spaces", "verbatim") and not tokenizer.stem
    if is_plain or not isinstance(pattern, str):
        return tokenizer.query_tokens(pattern, "The pattern")
    pieces = (STAR if tokenizer.name == "chars" else _WORD_WITH_STAR).split(pattern)
    return [
        token
        for at, piece in enumerate(pieces)
        for token in ([tokenizer.fold(piece)] if at % 2 else tokenizer.split(piece))
    ]


def escaped(token: str) -> str:
    """The part that only this token fits."""
    return token.replace("*", "\\*")
