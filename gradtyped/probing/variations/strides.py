"""The call with inputs that have the same values in another order in memory."""

from __future__ import annotations

from ..subjects import Outcome, Subject, only


def strided(subject: Subject) -> Outcome | None:
    """As a channels-last image is, or a sequence after `transpose(1, 2)`."""
    inputs = [
        t for t in subject.inputs if t.ndim > 2 and t.is_floating_point() and t.is_contiguous()
    ]
    if not inputs:
        return None

    def work() -> Outcome:
        for tensor in inputs:
            tensor.data = tensor.data.movedim(1, -1).contiguous().movedim(-1, 1)
        return subject.run()

    return only(subject.trial(work), "tensor-layout")
