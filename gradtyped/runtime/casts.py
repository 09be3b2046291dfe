"""Crossing between known and unknown tensor types."""

import inspect
from functools import lru_cache
from typing import Any, TypeVar

import torch
from torch.compiler import is_dynamo_compiling

from gradtyped.runtime import hints, reader, sizes, switch
from gradtyped.runtime.bindings import Bindings, Subject
from gradtyped.runtime.matching import enforce
from gradtyped.runtime.scope import Scope, is_postponed
from gradtyped.types.errors import AnnotationError

T = TypeVar("T")


def check(value: T, annotation: object, /, **dims: object) -> T:
    """Verify that the value fits the annotation, and return it.

    >>> import torch, gradtyped as gt
    >>> gt.check(torch.zeros(1, 3), gt.Float[torch.Tensor, "b 3"], b=1)
    tensor([[0., 0., 0.]])

    Names bind within this call only. A keyword ties a name to a size, or `*name` to a tuple.
    """
    __tracebackhide__ = True
    if not switch.ENABLED or switch.switched_off() or torch.jit.is_tracing():
        return value
    hint, names, braced = _read(annotation)
    bindings = Bindings()
    for name, size in dims.items():
        if name not in names and name not in braced:
            raise AnnotationError(f"check: {hint.text} has no dim named {name}")
        if name in names and isinstance(size, (tuple, list)):
            bindings.bind(f"*{name}", tuple(size), "the keyword")
        elif name in names and size is not None:
            bindings.bind(name, sizes.as_size(size, name), "the keyword")
    enforce("check", [Subject("the value", hint, value)], dims, [bindings])
    return value


def unchecked(value: T) -> T:
    """Return the value, and make the static checker forget its tensor type."""
    return value


@lru_cache(maxsize=1024)
def _read(annotation: Any) -> tuple[hints.Hint, set[str], set[str]]:
    hint = reader.read(annotation, "check")
    return hint, hints.dims_read(hint), hints.arguments_read(hint)
