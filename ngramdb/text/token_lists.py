"""What Python callers give as a text: a string, or the tokens of one sentence."""

import re
import reprlib
from collections.abc import Set
from typing import Any

from ngramdb.errors import ArgumentError, InputError
from ngramdb.runtime.arguments import described, is_sequence

_SEVERAL_WORDS = re.compile("[^ \t\r\n][ \t\r\n]+[^ \t\r\n]")


def encodable(text: str, name: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise half_pair(name) from None
    return text


def half_pair(name: str) -> InputError:
    return InputError(
        f"{name} has half of a surrogate pair. Decode it with its own encoding, "
        "or for a command's argument use a UTF-8 terminal."
    )


def several(texts: Any) -> Any:
    """The argument, if it can be several texts."""
    if isinstance(texts, str | bytes):
        raise ArgumentError("Expected several texts, but got one. Put it in a list.")
    if not is_sequence(texts):
        raise ArgumentError(
            f"Expected a list or a column of texts, but got {type(texts).__name__}."
        )
    return texts


def checked(tokens: Any, name: str) -> list[str]:
    """The tokens as a list of strings."""
    if not is_sequence(tokens) or isinstance(tokens, Set):
        raise ArgumentError(f"{name} must be a str or a list of tokens, not {described(tokens)}.")
    tokens = list(tokens)
    for token in tokens:
        if not isinstance(token, str):
            raise ArgumentError(f"{name} has the token {described(token)}. Each must be a str.")
        encodable(token, name)
    return tokens


def as_line(tokens: Any, name: str, space: str = " ") -> str:
    """The tokens with spaces between. A token that is a space becomes `space`."""
    if isinstance(tokens, list):
        try:
            line = " ".join(tokens)
            if line.count(" ") < len(tokens) and line.isprintable():
                return line
        except TypeError:
            pass
    tokens = checked(tokens, name)
    for token in filter(_SEVERAL_WORDS.search, tokens):
        raise ArgumentError(
            f"{name} is a list, so each item must be one token, but {reprlib.repr(token)} has "
            "several words. Give a text as a str, and several texts to a method that takes many."
        )
    return " ".join(space if token == " " else token.strip("\r\n") for token in tokens)
