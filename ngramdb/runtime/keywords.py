"""Keyword arguments that come in groups, each declared as a TypedDict."""

from collections.abc import Mapping
from typing import Any

from ngramdb.errors import ArgumentError


def by_group(given: Mapping[str, Any], *groups: type) -> list[Any]:
    """The arguments of each group in turn. One that belongs to none is an error."""
    known = [name for group in groups for name in group.__annotations__]
    if unknown := given.keys() - known:
        raise ArgumentError(
            f"There is no option {min(unknown)}= here. Besides those in the signature, "
            f"there are: {', '.join(known)}."
        )
    return [{name: given[name] for name in given if name in g.__annotations__} for g in groups]
