"""The errors that a user can put right. Each message gives the cause and the remedy."""


class NgramdbError(Exception):
    """Base of every error that ngramdb raises on purpose."""


class InputError(NgramdbError):
    """A file or text cannot be read as asked."""


class OptionError(NgramdbError, ValueError):
    """An argument is out of range, or contradicts another or the store."""


class StoreError(NgramdbError):
    """A store is missing, unwritable, of a newer format, or lacks what was asked for."""


class DamagedStoreError(StoreError):
    """A file of the store is not as it was written."""


class QueryError(NgramdbError):
    """A SQL query or a pattern is not valid."""


class MissingExtraError(NgramdbError, ImportError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the optional extra '{extra}'. "
            f'Install it from the ngramdb folder with: pip install ".[{extra}]"'
        )
        self._parts = (feature, extra)

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), self._parts
