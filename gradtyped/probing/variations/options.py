"""The call on a model that is built again with one option changed."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Iterator
from itertools import islice
from typing import Any

from torch import nn

from ..findings import Unknown
from ..subjects import Outcome, Steps, Subject
from ..tensors import held_by
from .devices import on_a_gpu

MAX_OPTIONS = 16


def proposed(subject: Subject, asked: dict[str, dict[str, list[Any]]]) -> Iterator[tuple[str, Any]]:
    """`asked` has the values that the checker saw each class tell apart, by dotted names."""
    if subject.is_forward and subject.built.of(subject.model) is not None:
        pairs = asked.get(type(subject.model).__name__, {}).items()
        every = ((name, value) for name, values in pairs for value in values)
        yield from islice((pair for pair in every if _is_another(subject, *pair)), MAX_OPTIONS)


def changed(subject: Subject, name: str, value: Any, *, on_gpu: bool) -> Outcome:
    """With `on_gpu`, the lines that only this option reaches are tried there too."""

    def work() -> Outcome:
        first, *rest = name.split(".")
        model = subject.rebuilt(**{first: _with(_argument(subject, first), rest, value)})
        subject.call = subject.call._replace(owner=model)
        layers: list[str] = []

        def note(function: str, args: Any, kwargs: Any, result: Any) -> None:
            given = held_by(args)
            if len(given) > 1 and any(isinstance(tensor, nn.Parameter) for tensor in given):
                layers.append(function)

        with Steps(note):
            outcome = subject.run()
        if outcome.finding and not layers:
            raise Unknown(f"it may want another input: {outcome.finding.message}")
        return on_a_gpu(subject) if on_gpu and not outcome.finding else outcome

    return subject.trial(work)


def _is_another(subject: Subject, name: str, value: Any) -> bool:
    first, *rest = name.split(".")
    old = _argument(subject, first)
    for part in rest:
        old = getattr(old, part, ...)
    return (type(old) is type(value) or (old is None and type(value) is str)) and old != value


def _argument(subject: Subject, name: str) -> Any:
    made = subject.built.of(subject.model)
    assert made is not None
    parameter = inspect.signature(made.function.__init__).parameters.get(name)
    return made.kwargs.get(name, parameter.default if parameter else ...)


def _with(holder: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    part = _with(getattr(holder, path[0]), path[1:], value)
    if dataclasses.is_dataclass(holder) and not isinstance(holder, type):
        return dataclasses.replace(holder, **{path[0]: part})
    setattr(holder := copy.copy(holder), path[0], part)
    return holder
