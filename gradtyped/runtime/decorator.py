"""`checked`."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from gradtyped.runtime import switch
from gradtyped.runtime.contract import Contract
from gradtyped.runtime.wrappers import wrap

T = TypeVar("T")

# `functools.wraps` copies this to any decorator further out.
_MARK = "__gradtyped_checked__"


def checked(target: T) -> T:
    """Check the arguments and the result of every call against their annotations.

    >>> import torch, gradtyped as gt
    >>> @gt.checked
    ... def total(x: gt.Float[torch.Tensor, "b 3"]) -> gt.Float[torch.Tensor, "b"]:
    ...     return x.sum(-1)
    >>> total(torch.ones(2, 3))
    tensor([3., 3.])

    It takes a function, a class or static method, a property, or a class. For a class it checks
    each method that the class defines, and so the fields of a dataclass.
    """
    if not switch.ENABLED:
        return target
    if isinstance(target, type):
        return cast(T, _check_class(target))
    if not (_is_member(target) or callable(target)) or hasattr(target, "forward"):
        raise TypeError(
            f"checked takes a function, a property or a class, not a {type(target).__name__}: "
            "for a model, decorate its class or its forward"
        )
    return cast(T, _check_member(target))


def _is_member(member: object) -> bool:
    kinds = classmethod | staticmethod | property | functools.cached_property
    return inspect.isfunction(member) or isinstance(member, kinds)


def _check_member(member: Any) -> Any:
    if isinstance(member, classmethod | staticmethod):
        return type(member)(_check_function(member.__func__))
    if isinstance(member, functools.cached_property):
        member.func = _check_function(member.func)
        return member
    if isinstance(member, property):
        if member.fget is not None:
            member = member.getter(_check_function(member.fget))
        if member.fset is not None:
            member = member.setter(_check_function(member.fset))
        return member
    return _check_function(member)


def _check_function(function: Callable[..., Any], record: type | None = None) -> Any:
    if getattr(function, _MARK, False) or getattr(function, "__no_type_check__", False):
        return function
    if inspect.isfunction(function) and not function.__annotations__:
        return function
    contract = Contract(function, record)
    if not contract.annotations:
        return function
    wrapper = wrap(function, contract)
    setattr(wrapper, _MARK, True)
    return wrapper


def _check_class(cls: type) -> type:
    if issubclass(cls, tuple) and "_fields" in vars(cls):
        cls.__new__ = staticmethod(_check_function(cls.__new__, cls))  # type: ignore[method-assign]
    for name, member in list(vars(cls).items()):
        if name == "__init__" and dataclasses.is_dataclass(cls) and _is_generated(member):
            setattr(cls, name, _check_function(member, cls))
        elif _is_member(member) and not name.startswith("__annotate"):
            setattr(cls, name, _check_member(member))
    return cls


def _is_generated(function: object) -> bool:
    return inspect.isfunction(function) and function.__code__.co_filename == "<string>"
