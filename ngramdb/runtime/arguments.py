"""Checks the arguments of public functions against their annotations.

Unlike typeguard or beartype, it takes NumPy's numbers and arrays for plain ones, imports nothing,
and words its errors for users. Annotations that only a type checker can resolve are not checked.
"""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache, wraps
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, Union, Unpack, get_args, get_origin, get_type_hints

from ngramdb.errors import ArgumentError

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)
_CHECKED_ITEMS = 100


class _Kind(NamedTuple):
    name: str
    fits: Callable[[Any], bool]


def described(value: Any) -> str:
    """A value and its type, short enough for a message."""
    return "None" if value is None else f"{type(value).__name__} {reprlib.repr(value)}"


def is_sequence(value: Any) -> bool:
    """Whether iterating over it gives its items. A mapping or a table would give its names."""
    if isinstance(value, list | tuple):
        return True
    is_other = isinstance(value, str | bytes | Mapping) or hasattr(value, "columns")
    return not is_other and (isinstance(value, Iterable) or hasattr(value, "__len__"))


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_flag(value: Any) -> bool:
    return (isinstance(value, Integral) or type(value).__name__ == "bool") and value in (0, 1)


_ANYTHING = _Kind("anything", lambda value: True)
_SIMPLE = {
    NoneType: _Kind("None", lambda value: value is None),
    str: _Kind("a str", lambda value: isinstance(value, str)),
    int: _Kind("an int", lambda value: type(value) is int or _is_number(value, Integral)),
    float: _Kind("a number", lambda value: _is_number(value, Real)),
    bool: _Kind("True or False", lambda value: type(value) is bool or _is_flag(value)),
    PathLike: _Kind("a path", lambda value: isinstance(value, PathLike)),
    Mapping: _Kind("a dict", lambda value: isinstance(value, Mapping)),
    Any: _ANYTHING,
}


def _kind(hint: Any) -> _Kind:
    origin = get_origin(hint) or hint
    if origin in _SIMPLE:
        return _SIMPLE[origin]
    if origin in (Union, UnionType):
        kinds = list(map(_kind, get_args(hint)))

        def fits_one(value: Any) -> bool:
            for kind in kinds:  # noqa: SIM110 (twice as fast)
                if kind.fits(value):
                    return True
            return False

        return _Kind(" or ".join(dict.fromkeys(kind.name for kind in kinds)), fits_one)
    if hint == Iterable[Any]:
        return _Kind("rows", lambda value: isinstance(value, Iterable) or hasattr(value, "columns"))
    if origin in (Iterable, Sequence):
        item = _kind(get_args(hint)[0])

        def fits_all(value: Any) -> bool:
            first = value[:_CHECKED_ITEMS] if isinstance(value, list | tuple) else ()
            return is_sequence(value) and all(map(item.fits, first))

        return _Kind(f"a list (each item {item.name})", fits_all)
    if isinstance(origin, type):
        return _Kind(f"of type {origin.__name__}", lambda value: isinstance(value, origin))
    return _ANYTHING


@cache
def _parameters(function: Callable[..., Any]) -> tuple[list[str], dict[str, _Kind], bool]:
    """The names by position, the kind of each name, and whether other keywords are passed on."""
    positional, kinds, is_open = [], {}, False
    for name, parameter in inspect.signature(function).parameters.items():
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        try:
            hint = eval(hint, function.__globals__) if isinstance(hint, str) else hint
        except NameError:
            hint = Any
        if parameter.kind is not parameter.VAR_KEYWORD:
            kinds[name] = _kind(hint)
            positional += [name] if parameter.kind is not parameter.KEYWORD_ONLY else []
        elif get_origin(hint) is Unpack:
            group = get_type_hints(get_args(hint)[0])
            kinds = {key: _kind(value) for key, value in group.items()} | kinds
        else:
            is_open = True
    return positional, kinds, is_open


def check(
    function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, int]:
    """Returns, as ints, the arguments that should have been and were written like 1e6."""
    (positional, kinds, is_open), whole = _parameters(function), {}
    for name, value in (*zip(positional, args, strict=False), *keywords.items()):
        if (kind := kinds.get(name)) and not kind.fits(value):
            if not (isinstance(value, float) and value.is_integer() and kind.fits(2)):
                raise ArgumentError(
                    f"In {function.__name__}(), {name}= must be {kind.name}, "
                    f"not {described(value)}."
                )
            whole[name] = int(value)
        if not kind and not is_open:
            known = [name for name in kinds if name != "self"]
            nearest = "".join(f" Did you mean {n}=?" for n in get_close_matches(name, known, 1))
            raise ArgumentError(
                f"There is no option {name}= in {function.__name__}().{nearest} "
                f"It takes: {', '.join(known) or 'no arguments'}."
            )
    return whole


def checked(function: Function) -> Function:
    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if whole := check(function, args, keywords):
            args = tuple(map(whole.get, _parameters(function)[0], args))
            keywords = {name: whole.get(name, value) for name, value in keywords.items()}
        return function(*args, **keywords)

    return call  # type: ignore[return-value]


def checked_methods(unless: Iterable[str] = ()) -> Callable[[Class], Class]:
    """Checks a class's public methods. `unless` names those too quick to afford a microsecond."""

    def decorate(cls: Class) -> Class:
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_") and name not in unless:
                setattr(cls, name, checked(method))
        return cls

    return decorate
