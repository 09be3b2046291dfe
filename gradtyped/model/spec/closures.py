"""`copy.deepcopy` shares functions. These versions of them work on the copy, not the original."""

import copy
import dis
import functools
import weakref
from collections import OrderedDict
from contextlib import suppress
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType
from typing import Any

from torch import Tensor
from torch.nn import Module

from gradtyped.model.errors import SpecError
from gradtyped.model.spec.tensor import SpecTensor
from gradtyped.model.spec.walk import ATOMS

_CACHED, _TABLES = functools._lru_cache_wrapper, {dict, OrderedDict, list}
_SHARED = {FunctionType, MethodType, BuiltinMethodType, functools.partial, _CACHED, weakref.ref}
_LEADING = _SHARED | {tuple}


class Rebinder:
    """`memo` is that of the copy."""

    def __init__(self, memo: dict[Any, Any]) -> None:
        self._memo, self._done = memo, dict[int, tuple[object, object]]()

    def mend_copies(self) -> None:
        originals = self._memo.get(id(self._memo))
        tables = [
            one if type(one) in _TABLES else getattr(one, "__dict__", None)
            for one in self._memo.values()
            if one is not originals
        ]
        for table in filter(None, tables):
            is_list = type(table) is list
            if not _LEADING.isdisjoint(map(type, table if is_list else table.values())):
                for key, value in list(enumerate(table) if is_list else table.items()):
                    table[key] = self.moved(value) if type(value) in _LEADING else value

    def moved(self, value: Any) -> Any:
        """The value itself, unless it leads to a module or a tensor that was copied."""
        if type(value) in ATOMS:
            return value
        if type(value) is SpecTensor and not any(value is one for one in self._memo.values()):
            return copy.deepcopy(value, self._memo)
        if issubclass(type(value), Module | Tensor):
            return self._memo.get(id(value), value)
        if id(value) not in self._done:
            self._done[id(value)] = value, value
            self._done[id(value)] = value, self._rebuilt(value)
        return self._done[id(value)][1]

    def _all(self, *parts: Any) -> list[Any] | None:
        """None if all stay."""
        moved = list(map(self.moved, parts))
        return moved if list(map(id, moved)) != list(map(id, parts)) else None

    def _rebuilt(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType:
            return self._function(value)
        if kind in (list, tuple) and (new := self._all(*value)):
            return kind(new)
        if kind in (dict, OrderedDict) and (new := self._all(*value.values())):
            return kind(zip(value, new, strict=True))
        if kind is MethodType and (new := self._all(value.__func__, value.__self__)):
            return MethodType(*new)
        if kind is BuiltinMethodType and (new := self._all(value.__self__)):
            return getattr(new[0], value.__name__)
        if kind is functools.partial and (new := self._all(value.func, value.args, value.keywords)):
            return functools.partial(new[0], *new[1], **new[2])
        if kind is _CACHED and (new := self._all(value.__wrapped__)):
            return functools.lru_cache(**value.cache_parameters())(*new)
        if kind is weakref.ref and (new := self._all(value())):
            return weakref.ref(*new)
        # Any other object may be the program's own, such as a log that a hook writes to.
        is_part = not isinstance(value, type) and (callable(value) or id(value) in self._memo)
        parts = getattr(value, "__dict__", {}).values() if is_part and kind not in _SHARED else ()
        return copy.deepcopy(value, self._memo) if any(map(self._was_copied, parts)) else value

    def _function(self, function: FunctionType) -> FunctionType:
        for name in _global_names(function.__code__):
            if self._was_copied(value := function.__globals__.get(name)) and _has_weights(value):
                raise SpecError(
                    f"{function.__qualname__} reads the global {name!r}, which is part of the spec "
                    "and not of the model: write a gt.Model that holds it as an attribute"
                )
        cells = list(function.__closure__ or ())
        held = {}
        for at, cell in enumerate(cells):
            with suppress(ValueError):  # The variable is not yet assigned.
                held[at] = cell.cell_contents
        new = self._all(held, function.__defaults__, function.__kwdefaults__)
        if new is None:
            return function
        changed = [at for at in held if new[0][at] is not held[at] or held[at] is function]
        closure = tuple(CellType() if at in changed else cell for at, cell in enumerate(cells))
        twin = FunctionType(function.__code__, function.__globals__, None, new[1], closure)
        for at in changed:
            closure[at].cell_contents = twin if held[at] is function else new[0][at]
        twin.__kwdefaults__ = new[2]
        vars(twin).update(self.moved(vars(function)))
        return twin

    def _was_copied(self, value: object) -> bool:
        return issubclass(type(value), Module | Tensor) and id(value) in self._memo


@functools.lru_cache(maxsize=256)
def _global_names(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    return names + [name for one in inner for name in _global_names(one)]


def _has_weights(value: object) -> bool:
    if isinstance(value, Module):
        return next(value.parameters(), None) is not None
    return isinstance(value, SpecTensor) or getattr(value, "requires_grad", False)
