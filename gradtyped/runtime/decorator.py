"""`checked`."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from torch.compiler import is_dynamo_compiling

from gradtyped.runtime import switch
from gradtyped.runtime.contract import Contract
from gradtyped.runtime.errors import UncheckedAnnotationWarning
from gradtyped.runtime.reader import is_record
from gradtyped.runtime.tracing import never_compiled_alone
from gradtyped.runtime.wrappers import wrap

T = TypeVar("T")

# `functools.wraps` copies this to any decorator further out.
_MARK = "__gradtyped_checked__"


@never_compiled_alone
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
    # A function defined inside compiled code is traced as it is.
    if not switch.ENABLED or is_dynamo_compiling():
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
    kinds = (classmethod, staticmethod, property, functools.cached_property)
    return inspect.isfunction(member) or isinstance(member, kinds)


def _check_member(member: Any, record: type | None = None) -> Any:
    if isinstance(member, classmethod | staticmethod):
        return type(member)(_check_function(member.__func__, record))
    if isinstance(member, functools.cached_property):
        member.func = _check_function(member.func)
        return member
    if isinstance(member, property):
        if member.fget is not None:
            member = member.getter(_check_function(member.fget))
        if member.fset is not None:
            member = member.setter(_check_function(member.fset))
        return member
    return _check_function(member, record)


def _check_function(function: Callable[..., Any], record: type | None = None) -> Any:
    if getattr(function, _MARK, False) or getattr(function, "__no_type_check__", False):
        return function
    if inspect.isfunction(function) and not _is_annotated(function):
        return function
    contract = Contract(function, record)
    if not contract.annotations:
        return function
    wrapper = wrap(function, contract)
    setattr(wrapper, _MARK, True)
    return wrapper


def _is_annotated(function: Callable[..., Any]) -> bool:
    # From Python 3.14, to read `__annotations__` is to evaluate them, perhaps too early.
    return bool(getattr(function, "__annotate__", None) or function.__annotations__)


def _check_class(cls: type) -> type:
    constructor = "__new__" if issubclass(cls, tuple) else "__init__"
    record = cls if is_record(cls) else None
    members = {name: member for name, member in vars(cls).items() if _is_member(member)}
    if not record and constructor not in members and _has_tensor_fields(cls):
        message = f"the fields of {cls.__name__} are not checked: put @checked above @dataclass"
        warnings.warn(message, UncheckedAnnotationWarning, stacklevel=3)
    for name, member in members.items():
        if not name.startswith("__annotate"):
            setattr(cls, name, _check_member(member, record if name == constructor else None))
    return cls


def _has_tensor_fields(cls: type) -> bool:
    # A module declares its buffers this way, and is no dataclass.
    return not hasattr(cls, "forward") and "[Tensor" in str(vars(cls).get("__annotations__"))
