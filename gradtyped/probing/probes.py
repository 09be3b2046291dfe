"""All the variations of one call."""

from __future__ import annotations

import importlib
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import torch

from .children import give_up
from .findings import Unknown
from .subjects import Outcome, Subject
from .subjects import confine_torch as confine_torch
from .variations import devices, gradients, options, strides
from .variations.batches import Batch

# The lines of the project that a function may run, unless it is a `forward`.
MAX_LINES = 20_000
_READS_THE_MODE = "training"
Result = dict[str, Any]
Variation = tuple[str, str, Callable[[], "Outcome | None"]]


class Probed(NamedTuple):
    """`reached` holds the lines that the call ran, and the ranks and dtypes of its inputs."""

    results: list[Result]
    reached: set[object]


def can_be_copied(subject: Subject) -> bool:
    """Under a tracer or a transform, the tensors are stand-ins."""
    kinds = torch.Tensor, torch.nn.Parameter
    are_plain = all(
        type(tensor) in kinds
        and not (tensor.is_meta or tensor.is_nested or tensor.layout is not torch.strided)
        and torch.func.debug_unwrap(tensor) is tensor
        for tensor in subject.inputs
    )
    is_for_autograd = isinstance(subject.call.args[:1] and subject.call.args[0], _CONTEXT)
    return (
        bool(subject.inputs or subject.weights())
        and are_plain
        and not (is_for_autograd or torch._C._is_tracing())
    )


_CONTEXT = torch.autograd.function.FunctionCtx


def probe(subject: Subject, reached: set[object]) -> Probed:
    """In a confined child. A call that reaches nothing new is not varied."""
    tensors = [*subject.inputs, *subject.weights()]
    if any(not tensor.is_cpu for tensor in tensors):
        raise Unknown("a process cannot be copied with tensors that are not on the CPU")
    if 2 * sum(tensor.numel() * tensor.itemsize for tensor in tensors) > subject.settings["memory"]:
        raise Unknown("it is too large to be copied within the memory limit")
    passing = subject.trial(partial(_as_it_is, subject))
    lines, imported = passing.seen
    lines.add(tuple((tensor.ndim, tensor.dtype) for tensor in subject.inputs))
    if lines <= reached or not (subject.inputs or passing.shapes):
        return Probed([], set())
    for name in imported:  # Once, rather than in each variation.
        with suppress(Exception):
            importlib.import_module(name)
    results: list[Result] = [{"change": "defaults", "use": passing.use}]
    for change, words, vary in _variations(subject, passing, results, is_first=not reached):
        try:
            outcome = vary()
        except Unknown as reason:
            results.append({"change": change, "words": words, "unknown": str(reason)})
            continue
        if outcome is not None:
            found = {"words": words, "use": outcome.use, "finding": outcome.finding}
            results.append({"change": change, **found})
    return Probed(results, lines)


def _as_it_is(subject: Subject) -> Outcome:
    lines: set[object] = set()
    steps = itertools.count()
    before = set(sys.modules)

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if event == "call" and not subject.sources.holds(frame):
            return None
        if next(steps) > MAX_LINES and not subject.is_forward:
            give_up("it is a whole loop, past the limit for one call: `probe --gpu` runs those")
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        if event == "call" and "training" in frame.f_code.co_names:
            lines.add(_READS_THE_MODE)
        return trace

    sys.settrace(trace)
    try:
        outcome = subject.run()
    finally:
        sys.settrace(None)
    if outcome.finding:
        raise Unknown(outcome.finding.message)
    imported = [name for name in sys.modules if name not in before]
    return outcome._replace(seen=(lines, imported))


def _variations(
    subject: Subject, passing: Outcome, so_far: list[Result], *, is_first: bool
) -> Iterator[Variation]:
    precisions, asked = subject.settings["choices"].get(passing.use["file"], ((), {}))
    if "cuda" in subject.settings["devices"]:
        yield "gpu", "on a GPU", partial(devices.on_a_gpu, subject)
    on_gpu = so_far[-1]["change"] == "gpu" and "use" in so_far[-1] and not so_far[-1]["finding"]
    if on_gpu and subject.model is not None and _READS_THE_MODE in passing.seen[0]:
        yield "gpu", "on a GPU, in its other mode", partial(devices.in_the_other_mode, subject)
    for precision in precisions:
        words = "under autocast" if precision == "autocast" else f"in {precision}"
        yield precision, words, partial(devices.in_precision, subject, precision, on_gpu=on_gpu)
    if Batch.applies(subject):
        batch = Batch(subject, passing)
        yield "batch", f"with a batch of {batch.other}", batch.of_another_size
        yield "batch of one", "with a batch of 1", batch.of_one
        yield "samples", "", batch.independence
    yield "strides", "with strided input", partial(strides.strided, subject)
    yield "backward", "with a backward pass", partial(gradients.backward, subject, passing.shapes)
    for name, value in options.proposed(subject, asked) if is_first else ():
        changed = partial(options.changed, subject, name, value, on_gpu=on_gpu)
        yield "options", f"with {name}={value!r}", changed
