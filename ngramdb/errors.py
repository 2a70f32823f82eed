"""The errors that a user can put right. Each message gives the cause and the remedy.

A message puts an option in backticks, as in `--min-count` or `--tokenizer chars`. It is then shown
as its caller writes it: --min-count in the shell, and min_count= in Python.
"""

import logging
import re
import sys

_OPTION = re.compile(r"`--([a-z-]+)(?: ([\w-]+))?`")
_FLAGS = (
    "allow-duplicates",
    "allow-unk",
    "cache",
    "keep-text",
    "loose",
    "lowercase",
    "no-punctuation",
    "no-header",
    "per-token",
    "skip-bad-records",
    "sorted",
    "compact",
    "shared-vocab",
    "split-sentences",
    "train-perplexity",
)


def for_shell(message: str) -> str:
    return _OPTION.sub(lambda option: option[0].strip("`"), message)


def for_python(message: str) -> str:
    def keyword(option: re.Match[str]) -> str:
        name, value = option.groups("True" if option[1] in _FLAGS else "")
        is_text = option[2] and not value.isdigit()
        return f"{name.replace('-', '_')}={repr(value) if is_text else value}"

    message = message.replace(
        "make a store with `ngramdb ingest`", "make a store with `ngramdb.create`"
    )
    message = message.replace("`ngramdb split`", "`ngramdb.split`")
    return _OPTION.sub(keyword, message).replace("`ngramdb ", "`store.")


def _word_notice(notice: logging.LogRecord) -> bool:
    """Only the template is reworded, so the text in its arguments stays as it is."""
    template = notice.msg
    notice.msg = for_shell(template)
    notice.for_shell = notice.getMessage()
    notice.msg = for_python(template)
    return True


log = logging.getLogger("ngramdb")
log.addFilter(_word_notice)


class NgramdbError(Exception):
    """Base of every error that ngramdb raises on purpose."""

    def __str__(self) -> str:
        return for_python(super().__str__())


class InputError(NgramdbError):
    """A file or text cannot be read as asked."""


class OptionError(NgramdbError, ValueError):
    """An argument is out of range, or contradicts another or the store."""


class ArgumentError(OptionError, TypeError):
    """A keyword is unknown, or an argument has the wrong type."""


class StoreError(NgramdbError):
    """A store is missing, unwritable, of a newer format, or lacks what was asked for."""


class DamagedStoreError(StoreError):
    """A file of the store is not as it was written."""


class DamagedModelError(InputError):
    """A model file was cut short, changed or badly copied."""


class QueryError(NgramdbError):
    """A SQL query or a pattern is not valid."""


class MissingExtraError(NgramdbError, ImportError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the optional extra '{extra}'. "
            # Another Python's pip would miss this install, and look for the name elsewhere.
            f'Add it with: {sys.executable} -m pip install "ngramdb[{extra}]"'
        )
        self._parts = (feature, extra)

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), self._parts
