"""The words of an n-gram or a search pattern."""

import re
from collections.abc import Sequence

from ngramdb.errors import OptionError
from ngramdb.storage.records import State
from ngramdb.text.tokenizers import Tokenizer

_STAR = re.compile(r"(\\?\*)")
_WORD_WITH_STAR = re.compile(r"(?:^|[ \t]+)([^ \t*]*\*[^ \t]*)")


def check_length(state: State, tokens: Sequence[str]) -> None:
    if not tokens:
        raise OptionError("The n-gram is empty. Give at least one word.")
    state.check_order(len(tokens))


def pattern_tokens(tokenizer: Tokenizer, pattern: str) -> list[str]:
    """Like `Tokenizer.split`, but what holds an asterisk is neither cut up nor stemmed."""
    if tokenizer.name in ("spaces", "verbatim") and not tokenizer.stem:
        return tokenizer.split(pattern)
    pieces = (_STAR if tokenizer.name == "chars" else _WORD_WITH_STAR).split(pattern)
    return [
        token
        for at, piece in enumerate(pieces)
        for token in ([tokenizer.fold(piece)] if at % 2 else tokenizer.split(piece))
    ]
