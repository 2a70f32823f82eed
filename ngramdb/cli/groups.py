"""Option groups, which Typer lacks: one parameter of a command that stands for several options."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature, signature
from types import SimpleNamespace
from typing import Any, get_type_hints


class Group(SimpleNamespace):
    """Each annotated attribute of a subclass is an option, with its default.

    `**group` gives the options that have a value, so the library's defaults hold for the others.
    """

    def keys(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@cache
def _options(group: type) -> list[Parameter]:
    return [
        Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(group, name), annotation=hint)
        for name, hint in get_type_hints(group, include_extras=True).items()
    ]


def with_groups(function: Callable[..., None]) -> Callable[..., None]:
    """The function as Typer must see it, with the options of each group in the group's place."""
    groups: dict[str, type] = {}
    parameters: list[Parameter] = []
    for name, parameter in signature(function).parameters.items():
        if isinstance(kind := parameter.annotation, type) and issubclass(kind, Group):
            groups[name] = kind
            parameters += _options(groups[name])
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    def command(**values: Any) -> None:
        gathered = {
            name: group(**{option.name: values.pop(option.name) for option in _options(group)})
            for name, group in groups.items()
        }
        function(**values, **gathered)

    command.__doc__ = function.__doc__
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return command
