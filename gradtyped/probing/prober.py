"""`probe`: choosing the calls to vary, as the program makes them."""

from __future__ import annotations

import importlib
import inspect
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from itertools import repeat
from types import FrameType
from typing import Any

from ..recording.inside.calls import Constructions, call_in
from ..recording.inside.job import Job
from ..recording.inside.values import is_a
from .findings import Sources, Unknown

# For each function and class, the different calls that are looked at.
MAX_CALLS = 16
# A function that is called so often without anything new is no longer watched.
MAX_REPEATS = 2_000
# Calls from in here get their tensors from torch, so nothing about them is a free choice.
_NOT_FREE = ("torch.autograd", "torch.utils.data", "torch._functorch", "torch.fx", "torch.export")
Results = list[dict[str, Any]]
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Prober:
    """It varies the outermost calls. The inner ones are varied with them, and in ways that fit."""

    def __init__(self, job: Job) -> None:
        self._settings, self._sources, self._built = job.settings, Sources(job), Constructions()
        self.gates: dict[str, Callable[[], bool]] = defaultdict(lambda: repeat(True).__next__)
        self._outlines: dict[object, set[object]] = defaultdict(set)
        self._reached: dict[object, set[object]] = defaultdict(set)
        self._repeats: dict[str, int] = defaultdict(int)
        # For the code of each function that was given tensors, whether it is a module's method.
        self._callers: dict[object, bool] = {}
        self._is_copy = False

    def enter(self, key: str, *arguments: Any) -> Results:
        frame = sys._getframe(1)
        if frame.f_code.co_name == "__init__":
            self._built.note(frame, key, arguments)
        elif not self._is_copy and "torch.nn" in sys.modules:
            if subject := self._new_subject(frame, key, arguments):
                self._repeats[key] = 0
                return self._probe(frame, key, arguments, self._reached[subject])
            self._repeats[key] += 1
            if self._repeats[key] > MAX_REPEATS:
                self.gates[key] = repeat(False).__next__
        return []

    def leave(self, results: Results, returned: object) -> None:
        """Only now is it sure that the program's own call passes."""
        for result in results:
            self._sources.save(result)

    def _new_subject(self, frame: FrameType, key: str, arguments: tuple[Any, ...]) -> object:
        """The function and the class, if the call is to be varied."""
        tensors: list[object] = []
        outline = _outline(arguments, tensors)
        if not tensors:
            return None
        kind = type(arguments[0])
        is_method = self._callers[frame.f_code] = is_a(kind, "torch.nn", "Module")
        subject = key, kind if is_method else None
        seen = self._outlines[subject]
        if len(seen) >= MAX_CALLS or not self._is_outermost(frame, is_method):
            return None
        if made := self._built.of(arguments[0]):
            outline = outline, _outline((*made.args, *made.kwargs.items()), [])
        if outline in seen:
            return None
        seen.add(outline)
        return subject

    def _is_outermost(self, frame: FrameType, is_method: bool) -> bool:
        """A model is varied on its own, even under a function that takes tensors."""
        if frame.f_code.co_flags & _SUSPENDS:
            return False
        for caller, _ in traceback.walk_stack(frame.f_back):
            is_in_method = self._callers.get(caller.f_code)
            if is_in_method or (is_in_method is not None and not is_method):
                return False
            if str(caller.f_globals.get("__name__")).startswith(_NOT_FREE):
                return False
        return True

    def _probe(self, frame: FrameType, key: str, arguments: Any, reached: set[object]) -> Results:
        probes = importlib.import_module(".probes", __package__)
        children = importlib.import_module(".children", __package__)

        def in_copy() -> Any:
            self._is_copy = True
            call = call_in(frame, key, arguments)
            subject = call and probes.Subject(call, self._built, self._sources, self._settings)
            if not (subject and probes.can_be_copied(subject)):
                return probes.Probed([], set())
            return probes.probe(subject, reached)

        code, kind = frame.f_code, type(arguments[0])
        is_method = any(code.co_name in vars(base) for base in kind.__mro__[:-1]) and (
            not is_a(kind, "torch", "Tensor") and kind.__module__ != "builtins"
        )
        name = f"{kind.__name__}.{code.co_name}" if is_method else code.co_name
        subject = {"subject": [code.co_filename, code.co_firstlineno, name]}
        try:
            results, lines = children.in_child(in_copy)
        except (Unknown, OSError) as reason:
            results, lines = [{"change": "defaults", "unknown": str(reason)}], set()
            if "limit" in str(reason):  # Its other calls would take as much.
                self.gates[key] = repeat(False).__next__
                self._callers.pop(code, None)
        reached |= lines
        return [subject | result for result in results]


def _outline(value: Any, tensors: list[object], depth: int = 0) -> object:
    """What may send a call down another path. It runs none of the program's code."""
    kind = type(value)
    if is_a(kind, "torch", "Tensor"):
        tensors.append(value)
        with sys.modules["torch"]._C.DisableTorchFunction():
            return value.ndim, value.dtype
    if is_a(kind, "torch.nn", "Module"):
        return kind, vars(value).get("training")
    if kind in (bool, str) or (kind is int and depth > 1):
        return value
    if depth < 4 and issubclass(kind, (tuple, list, dict)):
        parts = dict.values(value) if issubclass(kind, dict) else value
        return tuple(
            _outline(p, tensors, depth + 1) for p, _ in zip(parts, range(32), strict=False)
        )
    return kind
