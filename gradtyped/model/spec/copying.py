"""Copies of a module tree in which nothing points back at the original."""

import copy
import gc
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import FunctionType
from typing import Any, TypeVar

from torch import Tensor
from torch.nn import Module

from gradtyped.model.spec.closures import Rebinder
from gradtyped.model.spec.walk import ATOMS, TABLES, own_tensors

M = TypeVar("M", bound=Module)

_IMMUTABLE, _TABLE_KINDS = ATOMS | {FunctionType}, frozenset({OrderedDict, dict, set})
_TENSOR_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large model is many new objects and no garbage, which Python would scan over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def copy_tree(root: M, memo: dict[Any, Any]) -> M:
    """`copy.deepcopy`, mended where it would fail or keep something of the original."""
    modules = list(root.modules())
    # Leaves first, so that a deep nesting does not exhaust the stack.
    for module in reversed(modules):
        _copy_module(module, memo)
    result = copy.deepcopy(root, memo)
    for module, twin in zip(modules, result.modules(), strict=True):
        # A module that copies itself, as a scripted one does, may ignore the memo.
        for name, tensor in own_tensors(module):
            own = twin._parameters if name in twin._parameters else twin._buffers
            if own[name] is not (made := memo.get(id(tensor), own[name])):
                setattr(twin, name, made)
            for kind, hooks in gradient_hooks(tensor).items():
                setattr(own[name], kind, copy.deepcopy(hooks, memo))
        # What `.compile()` made, torch leaves out of a copy.
        if (compiled := vars(module).get("_compiled_call_impl")) is not None:
            twin._compiled_call_impl = compiled
    Rebinder(memo).mend_copies()
    return result


def _copy_module(module: Any, memo: dict[Any, Any]) -> None:
    if id(module) in memo:
        return
    cls: Any = type(module)
    if _is_copied_by_attribute(cls):
        twin = memo[id(module)] = object.__new__(cls)
        twin.__setstate__(_copy_values(module.__getstate__(), memo))
        return
    _copy_values({name: value for name, value in vars(module).items() if _is_awkward(value)}, memo)
    # A wrapper forwards a parametrized layer's `__deepcopy__`, which copies only that layer.
    if getattr(getattr(module, "__deepcopy__", None), "__self__", module) is module:
        copy.deepcopy(module, memo)
    else:
        recipe: Any = module.__reduce_ex__(4)
        memo[id(module)] = recipe[0](*copy.deepcopy(recipe[1], memo))
        for state in recipe[2:3]:  # torch.compile's wrapper is made from its arguments alone.
            memo[id(module)].__setstate__(copy.deepcopy(state, memo))


@lru_cache(maxsize=1024)
def _is_copied_by_attribute(cls: type) -> bool:
    customs = ("__new__", "__reduce__", "__reduce_ex__", "__getstate__", "__getattr__")
    is_custom = any(getattr(cls, name) is not getattr(Module, name) for name in customs)
    has_more = (
        hasattr(cls, "__deepcopy__") or hasattr(cls, "__slots__") or issubclass(cls, dict | list)
    )
    return not (is_custom or has_more)


def _copy_values(table: dict[Any, Any], memo: dict[Any, Any]) -> dict[Any, Any]:
    """In place. As `copy.deepcopy`, which is slow for a module's dozen empty tables."""
    for name, value in table.items():
        if (kind := type(value)) in _IMMUTABLE:
            continue
        if (place := id(value)) in memo:
            table[name] = memo[place]
        elif kind in _TABLE_KINDS and not value:
            table[name] = memo[place] = kind()
        elif kind in _TABLE_KINDS and kind is not set and name in TABLES:
            table[name] = memo[place] = value.copy()
            _copy_values(memo[place], memo)
        elif _is_awkward(value):
            table[name] = memo[place] = value.detach().clone()
        else:
            table[name] = copy.deepcopy(value, memo)
    return table


def _is_awkward(value: object) -> bool:
    """torch refuses to copy a result that is kept as an attribute, as weight_norm's is."""
    return type(value) is Tensor and not value.is_leaf


def gradient_hooks(tensor: Tensor) -> dict[str, dict[int, Any]]:
    """Its tables of hooks by attribute, which torch leaves out of a copy."""
    if not (tensor._backward_hooks or tensor._post_accumulate_grad_hooks):
        return {}
    return {kind: hooks for kind in _TENSOR_HOOKS if (hooks := getattr(tensor, kind))}
