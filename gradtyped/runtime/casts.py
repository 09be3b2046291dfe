"""Crossing between known and unknown tensor types."""

import sys
from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, TypeVar

import torch
from torch.compiler import is_dynamo_compiling

from gradtyped.runtime import braces, hints, own_dims, reader, switch
from gradtyped.runtime.bindings import Bindings, Subject
from gradtyped.runtime.fast_helpers import GLOBALS
from gradtyped.runtime.fast_lines import TooGeneralError
from gradtyped.runtime.fast_path import Writer
from gradtyped.runtime.matching import enforce
from gradtyped.runtime.scope import is_postponed
from gradtyped.runtime.tracing import never_compiled_alone, runs_while_tracing
from gradtyped.types.errors import AnnotationError

T = TypeVar("T")

_shelf = SimpleNamespace()


@never_compiled_alone
def check(value: T, annotation: object, /, **dims: object) -> T:
    """Verify that the value fits the annotation, and return it.

    >>> import torch, gradtyped as gt
    >>> gt.check(torch.zeros(1, 3), gt.Float[torch.Tensor, "b 3"], b=1)
    tensor([[0., 0., 0.]])

    Names bind within this call only. A keyword ties a name to a size, or `*name` to a tuple.
    Braces read a keyword, or else a local variable of the caller.
    """
    __tracebackhide__ = True
    if not switch.ENABLED or switch.switched_off():
        return value
    traced = is_dynamo_compiling()
    if not traced and (torch._C._is_tracing() or _recognizer(annotation, *dims)(value, dims)):
        return value
    hint, names, braced = (
        getattr(_shelf, _shelve(annotation, *dims)) if traced else _read(annotation, *dims)
    )
    bindings = Bindings()
    for name, size in dims.items():
        if name not in names and name not in braced:
            raise AnnotationError(f"check: {hint.text} has no dim named {name}")
        if name in names and isinstance(size, (tuple, list)):
            bindings.bind(f"*{name}", tuple(size), "the keyword")
        elif name in names and size is not None:
            bindings.bind(name, braces.as_size(size, name), "the keyword")
    arguments = dims
    if any(name not in dims for name in braced):
        # A trace has no frames to read, and None fits any size.
        caller = dict.fromkeys(braced) if traced else sys._getframe(1).f_locals
        arguments = {**caller, **dims}
    enforce("check", [Subject("the value", hint, value)], arguments, [bindings])
    return value


def unchecked(value: T) -> T:
    """Return the value, and make the static checker forget its tensor type."""
    return value


@lru_cache(maxsize=1024)
def _recognizer(annotation: Any, *keywords: str) -> Callable[[object, dict[str, object]], bool]:
    """A quick test, for which False means that the full check must decide."""
    hint, names, braced = _read(annotation, *keywords)
    if not set(keywords) <= {*names, *braced}:
        return _undecided
    namespace = dict(GLOBALS)
    writer = Writer(namespace, traced=False)
    # Two frames up is the caller of `check`.
    scopes = {name: "_gt_dims" if name in keywords else "_gt_frame(2).f_locals" for name in braced}
    lines = [f"{name} = {scope}[{name!r}]" for name, scope in scopes.items()]
    runs = hints.runs_read(hint)
    try:
        for name in (name for name in keywords if name in names):
            lines += writer.keyword(name, f"_gt_dims[{name!r}]", is_run=name in runs)
        lines += writer.block([(hint, "_gt_value", "the value")])
    except TooGeneralError:
        return _undecided
    body = "".join(f"        {line}\n" for line in lines)
    source = f"def _gt_fits(_gt_value, _gt_dims):\n    try:\n{body}"
    exec(f"{source}    except _gt_Exception: return False\n    return True", namespace)
    return namespace["_gt_fits"]  # type: ignore[return-value]


def _undecided(value: object, dims: dict[str, object]) -> bool:
    return False


@runs_while_tracing
def _shelve(annotation: object, *keywords: str) -> str:
    """Put the hint where a trace can look inside it, as it cannot with a returned constant."""
    entry = _read(annotation, *keywords)
    key = f"hint{id(entry)}"
    setattr(_shelf, key, entry)
    return key


@lru_cache(maxsize=1024)
def _read(annotation: Any, *keywords: str) -> tuple[hints.Hint, tuple[str, ...], tuple[str, ...]]:
    if is_postponed(annotation):
        raise AnnotationError(
            f'check takes a type such as Float[Tensor, "b 3"], with no quotes round it: '
            f"got {annotation!r}"
        )
    hint = reader.read(annotation, "check")
    tied = own_dims.written_in([hint]) | {star + name for name in keywords for star in ("", "*")}
    hint = own_dims.marked(hint, tied)
    return hint, tuple(hints.dims_read(hint)), tuple(hints.arguments_read(hint))
