"""Choosing the calls that stand for a use: the outermost ones that work on tensors."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections import defaultdict
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from .calls import Constructions
from .values import is_a

# For each function and class, the different calls that are chosen.
MAX_CALLS = 16
MAX_DEPTH, MAX_ITEMS = 4, 32
# Calls from in here get their tensors from torch, so nothing about them is a free choice.
_NOT_FREE = ("torch.autograd", "torch.utils.data", "torch._functorch", "torch.fx", "torch.export")
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Outermost:
    """The inner calls are varied with the outer one, and in ways that fit each other."""

    def __init__(self) -> None:
        self.built = Constructions()
        self._outlines: dict[object, set[object]] = defaultdict(set)
        # For the code of each function that was given tensors, whether it is a module's method.
        self._callers: dict[CodeType, bool] = {}

    def new_subject(self, frame: FrameType, key: str, arguments: tuple[Any, ...]) -> object:
        """Told of a call as it begins. Gives the function and the class if the call is chosen."""
        code, kind = frame.f_code, type(arguments[0] if arguments else None)
        is_method = is_a(kind, "torch.nn", "Module")
        if code.co_name == "__init__":
            self.built.note(frame, key, arguments)
            self._callers.update({code: True} if is_method else {})  # It is yet to be moved.
            return None
        tensors: list[object] = []
        outline = _outline(arguments, tensors)
        if tensors:
            self._callers[code] = is_method
        elif not (is_method and code.co_name[0] != "_" and hasattr(kind, code.co_name)):
            return None  # A model's `sample(n)` needs no tensor to be a use.
        subject = key, kind if is_method else None
        seen = self._outlines[subject]
        if made := self.built.of(arguments[0]):
            outline = outline, _outline((made.args, *made.kwargs.items()), [])
        if outline in seen or len(seen) >= MAX_CALLS or not self._is_outermost(frame, is_method):
            return None
        seen.add(outline)
        return subject

    def pass_over(self, code: CodeType) -> None:
        """What this function calls counts as outermost."""
        self._callers.pop(code, None)

    def _is_outermost(self, frame: FrameType, is_method: bool) -> bool:
        """A model counts even under a plain function that takes tensors."""
        if frame.f_code.co_flags & _SUSPENDS:
            return False
        for caller, _ in traceback.walk_stack(frame.f_back) if frame.f_back else ():
            is_in_method = self._callers.get(caller.f_code)
            if is_in_method or (is_in_method is not None and not is_method):
                return False
            if str(caller.f_globals.get("__name__")).startswith(_NOT_FREE):
                return False
        return True


def _outline(value: Any, tensors: list[object], depth: int = 0) -> object:
    """What may send a call down another path. It runs none of the program's code."""
    kind = type(value)
    if is_a(kind, "torch", "Tensor"):
        tensors.append(value)
        with sys.modules["torch"]._C.DisableTorchFunction():
            return value.ndim, value.dtype
    if is_a(kind, "torch.nn", "Module"):
        return kind, vars(value).get("training")
    # An int that is passed on its own is more often a step's number than an option.
    if kind in (bool, str) or (kind is int and depth > 1):
        return value
    if depth < MAX_DEPTH and issubclass(kind, (tuple, list, dict)):
        parts = islice(dict.values(value) if issubclass(kind, dict) else value, MAX_ITEMS)
        return tuple(_outline(part, tensors, depth + 1) for part in parts)
    return kind
