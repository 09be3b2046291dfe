"""Whether one sample's result depends on the others of its batch, in eval mode."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from ..findings import Finding, Spot, Unknown
from ..subjects import Outcome, Steps, Subject
from ..tensors import held_by

Rows = list[tuple["Spot | None", Tensor]]


def compare_samples(subject: Subject, positions: list[int]) -> Outcome:
    """`positions` are those of the results that have one row for each sample."""
    subject.call.owner.eval()
    if any(layer.running_mean is None for layer in subject.batch_norms()):
        raise Unknown("it is meant to use the batch's statistics")
    use, first = subject.use(), subject.inputs[0]
    start = [tensor.detach().clone() for tensor in subject.inputs]

    def results(changed_axis: int | None, rows: Rows | None = None) -> list[Tensor]:
        """With all but the first slice changed along an axis. `rows` gets that of each step."""
        for tensor, values in zip(subject.inputs, start, strict=True):
            tensor.data = values.clone()
        if changed_axis is not None:
            rest = first.data.narrow(changed_axis, 1, first.shape[changed_axis] - 1)
            moved = rest.flatten().roll(1).view_as(rest)
            rest.copy_(moved / 2 if first.is_floating_point() else moved)
        torch.manual_seed(0)
        with torch.no_grad(), nullcontext() if rows is None else _first_rows(subject, rows):
            found = held_by(subject.call.run())
        return [found[i].clone() for i in positions if found[i].is_floating_point()]

    def changes(axis: int, after: list[Tensor]) -> bool:
        pairs = zip(before, after, strict=True)
        return any(
            a.ndim <= axis or _differs(a.select(axis, 0), b.select(axis, 0)) for a, b in pairs
        )

    before = results(None)
    if not changes(0, results(0)):
        return Outcome(use)
    one: Rows = []
    if changes(0, results(None, one)):
        raise Unknown("its result changes from call to call")
    if first.ndim > 1 + first.is_floating_point() and not changes(1, results(1)):
        raise Unknown("its batch may be the second axis")
    other: Rows = []
    results(0, other)
    steps = zip(one, other, strict=False)
    spot = next((a[0] for a, b in steps if a[0] == b[0] and _differs(a[1], b[1])), None)
    message = "in eval mode, the result for one sample depends on the other samples"
    return Outcome(use, Finding(spot or subject.start, "tensor-axis", message, raises=False))


def _first_rows(subject: Subject, rows: Rows) -> Steps:
    batch = subject.inputs[0].shape[:1]

    def note(name: str, args: Any, kwargs: Any, result: Any) -> None:
        for tensor in held_by(result)[:1] if not name.startswith(("empty", "new")) else ():
            if tensor.is_floating_point() and tensor.shape[:1] == batch:
                rows.append((subject.sources.here(), tensor[0].clone()))

    return Steps(note)


def _differs(one: Tensor, other: Tensor) -> bool:
    """By more than rounding does."""
    if one.shape != other.shape or not one.numel():
        return False
    tolerance = 1e-3 if one.dtype.itemsize > 2 else 0.1
    return bool((one - other).abs().max() > tolerance * one.abs().max() + 1e-5)
