"""The ways to make a record that pass no checked constructor."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, no_type_check

from gradtyped.runtime import hints, own_dims, reader, switch
from gradtyped.runtime.bindings import Bindings, Subject
from gradtyped.runtime.matching import enforce
from gradtyped.runtime.tracing import never_compiled_alone, runs_while_tracing
from gradtyped.runtime.wrappers import MARK

_shelf = SimpleNamespace()


def check_replace(cls: Any) -> None:
    """A NamedTuple's `_replace` and `_make` build it with `tuple.__new__`."""
    make, construct = cls._make.__func__, cls.__new__

    @no_type_check
    def _make(kind: type, iterable: Iterable[object]) -> Any:
        made = make(kind, iterable)
        construct(kind, *made)
        return made

    cls._make = classmethod(_make)


def check_subclasses(cls: Any) -> None:
    """A dataclass's subclass gets a constructor of its own, which does not call the checked one."""
    own = vars(cls).get("__init_subclass__")

    @no_type_check
    def __init_subclass__(subclass: Any, /, **options: Any) -> None:
        holder = subclass.__mro__[_position(subclass, "__init_subclass__", __init_subclass__)]
        run = own.__get__(None, subclass) if own else super(holder, subclass).__init_subclass__
        run(**options)
        check_after_init(subclass)

    cls.__init_subclass__ = classmethod(__init_subclass__)


def check_after_init(cls: Any) -> None:
    """`@dataclass` has yet to write the constructor, and will make it call `__post_init__`."""
    own = vars(cls).get("__post_init__")
    if hasattr(own, "checks_fields"):
        return

    @runs_while_tracing
    def place_in(kind: type) -> tuple[int, bool, bool]:
        """Where this is in the MRO, and whether a `__post_init__` comes before it and after it."""
        at = _position(kind, "__post_init__", __post_init__)
        defined = ["__post_init__" in vars(base) for base in kind.__mro__]
        return at, any(defined[:at]), any(defined[at + 1 :])

    @no_type_check
    def __post_init__(self: Any, /, *arguments: Any, **options: Any) -> None:
        at, is_overridden, is_inherited = place_in(type(self))

        def finish() -> None:
            if own is not None:
                own(self, *arguments, **options)
            elif is_inherited:
                super(type(self).__mro__[at], self).__post_init__(*arguments, **options)

        return finish() if is_overridden else _check_around(finish, self)

    __post_init__.__dict__["checks_fields"] = True
    cls.__post_init__ = __post_init__


def _position(kind: type, name: str, member: Callable[..., None]) -> int:
    """Of the class that holds the member, which `slots=True` replaces with a copy."""
    held: list[Any] = [vars(base).get(name) for base in kind.__mro__]
    return [inspect.unwrap(each) for each in held].index(member)


@never_compiled_alone
def _check_around(finish: Callable[[], None], record: Any) -> None:
    """Fields are checked as they were passed, unless a dim reads what `__post_init__` sets."""
    __tracebackhide__ = True
    hint = getattr(_shelf, _shelve(type(record)))
    if hint is None or switch.switched_off():
        return finish()
    if hint.braced:
        finish()
    enforce(f"{hint.text}.__init__", [Subject("self", hint, record)], {}, [Bindings()])
    if not hint.braced:
        finish()


@runs_while_tracing
def _shelve(cls: type) -> str:
    """Put the hint where a trace can look inside it. The class is kept, so its id stays taken."""
    key = f"hint{id(cls)}"
    if not hasattr(_shelf, key):
        setattr(_shelf, key, _unchecked_fields(cls))
        setattr(_shelf, f"class{id(cls)}", cls)
    return key


def _unchecked_fields(cls: type) -> hints.Record | None:
    if not dataclasses.is_dataclass(cls):
        return None
    newest = next(base for base in cls.__mro__ if "__dataclass_fields__" in vars(base))
    if hasattr(vars(newest).get("__init__"), MARK):
        return None
    hint = reader.read(cls, f"{cls.__name__}.__init__", tensors_only=True)
    hint = own_dims.marked(hint, set())
    return hint if isinstance(hint, hints.Record) else None
