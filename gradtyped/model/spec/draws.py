"""Whether a constructor may have drawn random values that a spec cannot draw again."""

import inspect
import pickle
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType, FunctionType

import numpy as np
import torch

_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_GENERATOR_MAKERS = {"Generator", "default_rng", "RandomState", "Random", "SystemRandom"}


class Watch:
    """One run of a constructor, or one `gt.deferred()` block."""

    def __init__(self, has_generator: bool) -> None:
        self._drew = has_generator
        self._start: object = _global_states()

    def drew(self) -> bool:
        """So far, if it is still running."""
        return self._drew or (self._start is not None and self._start != _global_states())

    def stop(self) -> None:
        self._drew, self._start = self.drew(), None


current: ContextVar[Watch | None] = ContextVar("gradtyped: watch for draws", default=None)


@contextmanager
def watching(arguments: Iterable[object] = ()) -> Iterator[Watch]:
    watch = Watch(any(isinstance(argument, _GENERATORS) for argument in arguments))
    token = current.set(watch)
    try:
        yield watch
    finally:
        current.reset(token)
        watch.stop()


def _global_states() -> object:
    with torch._C._DisableTorchDispatch():
        torch_state = torch.get_rng_state().numpy().tobytes()
    return torch_state, pickle.dumps(np.random.get_state(legacy=False)), random.getstate()


def names_a_generator(cls: type) -> bool:
    """Whether the constructor, or a function that it names, makes or reads a private generator.

    Such a generator leaves no trace in the global ones.
    """
    pending = [vars(base).get("__init__") for base in cls.__mro__]
    seen = set()
    while pending:
        value = pending.pop()
        if isinstance(value, _GENERATORS):
            return True
        if not isinstance(value, FunctionType | staticmethod | classmethod):
            continue
        function = inspect.unwrap(value)  # type: ignore[arg-type]
        if not isinstance(function, FunctionType) or function in seen or _is_library(function):
            continue
        seen.add(function)
        names = _names(function.__code__)
        if names & _GENERATOR_MAKERS:
            return True
        scopes = (function.__globals__, *map(vars, cls.__mro__))
        pending += [scope[name] for scope in scopes for name in names if name in scope]
    return False


def _is_library(function: FunctionType) -> bool:
    return str(function.__module__).partition(".")[0] in ("torch", "gradtyped")


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
