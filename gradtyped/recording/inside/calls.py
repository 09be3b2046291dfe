"""A call as it can be made again: the function and its arguments, and how its model was built."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, NamedTuple

# Objects whose construction is remembered at one time.
MAX_BUILT = 20_000


class Call(NamedTuple):
    """`owner` is the object whose method it is. Arguments at their defaults are left out."""

    function: Callable[..., Any]
    owner: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        return str(inspect.unwrap(self.function).__name__)

    @property
    def subject(self) -> tuple[str, int, str]:
        """Its file, its line and its name, as a report gives them."""
        code = inspect.unwrap(self.function).__code__
        owner = "" if self.owner is None else f"{type(self.owner).__name__}."
        return code.co_filename, code.co_firstlineno, owner + self.name

    def run(self) -> Any:
        own = () if self.owner is None else (self.owner,)
        return self.function(*own, *self.args, **self.kwargs)


def call_in(frame: FrameType, key: str, arguments: Sequence[Any]) -> Call | None:
    """The call that has just begun, with its decorators. None if no name leads to its function."""
    code = frame.f_code
    given = dict(zip((name.lstrip("*") for name in key.split()[3:]), arguments, strict=True))
    holders = [vars(kind) for kind in type(arguments[0]).__mro__] if code.co_argcount else []
    function = _function_in(holders, code)
    owner = arguments[0] if function else None
    if function is None:
        holder: Any = frame.f_globals
        for name in getattr(code, "co_qualname", "").split(".")[:-1]:
            holder = getattr(holder.get(name), "__dict__", {})
        if (function := _function_in([holder], code)) is None:
            return None
    parameters = [*inspect.signature(inspect.unwrap(function)).parameters.values()]
    args, kwargs = [], {}
    has_rest = any(p.kind is p.VAR_POSITIONAL and given[p.name] for p in parameters)
    for parameter in parameters[owner is not None :]:
        value, kind = given[parameter.name], parameter.kind
        is_plain = kind is parameter.POSITIONAL_OR_KEYWORD
        is_required = parameter.default is parameter.empty and code.co_name != "__init__"
        if kind is parameter.VAR_POSITIONAL:
            args += value
        elif kind is parameter.VAR_KEYWORD:
            kwargs.update(value)
        elif kind is parameter.POSITIONAL_ONLY or (is_plain and (has_rest or is_required)):
            args.append(value)
        elif not _is_same(value, parameter.default):
            kwargs[parameter.name] = value
    return Call(function, owner, tuple(args), kwargs)


def _function_in(holders: Sequence[Any], code: CodeType) -> Callable[..., Any] | None:
    for holder in holders:
        found = holder.get(code.co_name)
        function = found.__func__ if isinstance(found, (staticmethod, classmethod)) else found
        if callable(function) and getattr(inspect.unwrap(function), "__code__", None) is code:
            return function
    return None


def _is_same(value: object, default: object) -> bool:
    is_plain = type(value) is type(default) and type(value) in (int, float, str)
    return value is default or (is_plain and value == default)


class Constructions:
    """The arguments that each living object of the project was built with."""

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[object, Call | None]] = {}

    def note(self, frame: FrameType, key: str, arguments: Sequence[Any]) -> None:
        """At the start of an `__init__`. The first for an object is the one that was called."""
        if not arguments or id(built := arguments[0]) in self._by_id:
            return
        if len(self._by_id) < MAX_BUILT:
            call = call_in(frame, key, arguments)
            is_own = call is not None and call.function is type(built).__init__
            made = Call(type(built), None, call.args, call.kwargs) if call and is_own else None
            table, number = self._by_id, id(built)
            with suppress(TypeError):  # It takes no weak reference.
                table[number] = weakref.ref(built, lambda _: table.pop(number, None)), made

    def of(self, built: object) -> Call | None:
        return self._by_id.get(id(built), (None, None))[1]
