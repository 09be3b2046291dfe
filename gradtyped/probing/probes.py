"""All the variations of one call."""

from __future__ import annotations

import copy
import importlib
import itertools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import torch

from .children import give_up, in_child, lift_time_limit
from .conditions import Conditions
from .findings import Finding, Unknown
from .subjects import Outcome, Steps, Subject
from .subjects import confine_torch as confine_torch
from .variations import devices, gradients, options, strides, widths
from .variations.batches import Batch
from .variations.broadcasts import Broadcasts
from .variations.options import Option

# The lines of the project that a function may run, unless it is a `forward`.
MAX_LINES = 20_000
# Of one call. Each takes another run, which goes on past the earlier ones.
MAX_DEVICE_ERRORS = 6
Result = dict[str, Any]


class _Seen(NamedTuple):
    lines: set[object]
    imported: list[str]
    broadcast: Finding | None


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
    if passing.finding:
        raise Unknown(passing.finding.message)
    lines = passing.seen.lines | {tuple((tensor.ndim, tensor.dtype) for tensor in subject.inputs)}
    if lines <= reached or not (subject.inputs or passing.shapes):
        return Probed([], set())
    for name in passing.seen.imported:  # Once, rather than in each variation.
        with suppress(Exception):
            importlib.import_module(name)
    results = [passing.reported() | {"change": "defaults", "finding": passing.seen.broadcast}]
    results += _on_a_gpu(subject, passing)
    results += _otherwise(subject, passing, results[1:])
    if not reached:
        for words, vary in widths.coincidences(subject):
            results += _tried("options", words, vary)
        for option in options.proposed(subject, _code_of(subject, passing)):
            results += _of_option(subject, option, passing.seen.lines, _spots_in(results))
    return Probed(results, lines)


def _of_option(
    subject: Subject, option: Option, lines: set[object], spots: set[object]
) -> list[Result]:
    """A mistake at one of `spots` is known, and is not this option's."""
    for value in option.values:
        shown = f"a value for {option.name}" if option.is_guess else f"{option.name}={value!r}"
        try:
            work = partial(_with_option, subject, option, value, lines)
            found = in_child(work, subject.settings["seconds"])
        except Unknown as reason:
            if option.is_guess:
                continue
            found = [{"unknown": str(reason)}]
        new = (result for result in found if spots.isdisjoint(_spots_in([result])))
        return [result | {"change": "options", "words": f"with {shown}"} for result in new]
    return []


def _spots_in(results: list[Result]) -> set[object]:
    return {result["finding"].spot for result in results if result.get("finding")}


def _code_of(subject: Subject, passing: Outcome) -> Conditions:
    kinds = {type(part) for model in subject.models for part in model.modules()}
    bases = {base for kind in (*kinds, type(subject.call.owner)) for base in kind.__mro__}
    homes = {getattr(sys.modules.get(base.__module__), "__file__", "") for base in bases}
    lines: dict[str, set[int]] = {home: set() for home in homes if subject.sources.has(home or "")}
    for path, line in passing.seen.lines:
        lines.setdefault(path, set()).add(line)
    return Conditions(lines, {base.__name__ for base in bases})


def _with_option(subject: Subject, option: Option, value: Any, known: set[object]) -> list[Result]:
    """In a child. A call that passes with it is varied in turn, in full if it runs new lines."""
    is_sound = partial(subject.trial, partial(_after_rebuilding, copy.copy(subject)))
    option.set(value)
    lift_time_limit()
    outcome = subject.trial(partial(_as_it_is, subject))
    if outcome.finding:
        if option.is_guess or not options.is_at_fault(subject) or is_sound().finding:
            raise Unknown(f"it may want another input: {outcome.finding.message}")
        return [outcome.reported()]
    is_own = option.name == "training" or not option.is_guess
    results = [outcome.reported() | {"finding": outcome.seen.broadcast if is_own else None}]
    varied = _on_a_gpu(subject, outcome)
    if is_own and not outcome.seen.lines <= known:
        varied += _otherwise(subject, outcome, varied)
    elif subject.is_forward:
        varied += _backward(subject, outcome)
    return results + [result for result in varied if result.get("finding")]


def _after_rebuilding(subject: Subject) -> Outcome:
    """A new model lacks what the program did to its own after building it."""
    if subject.built.of(subject.call.owner):
        subject.rebuild()
    return subject.run()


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
        return trace

    broadcasts = Broadcasts(subject.sources)
    sys.settrace(trace)
    try:
        with Steps(broadcasts.note):
            outcome = subject.run()
    finally:
        sys.settrace(None)
    imported = [name for name in sys.modules if name not in before]
    return outcome._replace(seen=_Seen(lines, imported, broadcasts.finding))


def _on_a_gpu(subject: Subject, passing: Outcome) -> list[Result]:
    results: list[Result] = []
    move = partial(devices.on_a_gpu, subject, is_loss=passing.shapes == ((),))
    for _ in range(MAX_DEVICE_ERRORS if "cuda" in subject.settings["devices"] else 0):
        results += _tried("gpu", "on a GPU", move)
        finding = results[-1].get("finding")
        if not finding or not finding.raises or finding.spot[:2] in subject.mended:
            break
        subject.mended.add(finding.spot[:2])
    return results


def _otherwise(subject: Subject, passing: Outcome, moved: list[Result]) -> list[Result]:
    """`moved` holds the runs on a GPU."""
    results: list[Result] = []
    on_gpu = any("use" in last and not last["finding"] for last in moved[-1:])
    by_file = subject.settings["precisions"]
    for precision in by_file.get(os.path.realpath(passing.use["file"]), by_file[""]):
        words = "under autocast" if precision == "autocast" else f"in {precision}"
        cast = partial(devices.in_precision, subject, precision, on_gpu=on_gpu)
        results += _tried(precision, words, cast)
    if Batch.applies(subject):
        batch = Batch(subject, passing)
        results += _tried("batch", f"with a batch of {batch.other}", batch.of_another_size)
        results += _tried("batch of one", "with a batch of 1", batch.of_one)
        results += _tried("samples", "", batch.independence)
    results += _tried("strides", "with strided input", partial(strides.strided, subject))
    return results + _backward(subject, passing)


def _backward(subject: Subject, passing: Outcome) -> list[Result]:
    go_back = partial(gradients.backward, subject, passing.shapes)
    return _tried("backward", "with a backward pass", go_back)


def _tried(change: str, words: str, vary: Callable[[], Outcome | None]) -> list[Result]:
    try:
        outcome = vary()
    except Unknown as reason:
        return [{"change": change, "words": words, "unknown": str(reason)}]
    if outcome is None:
        return []
    return [{"change": change, "words": words} | outcome.reported()]
