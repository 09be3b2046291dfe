"""The call with a backward pass after it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.loss import _Loss
from torch.utils._pytree import tree_map_only

from ..findings import Finding, Spot, Unknown
from ..subjects import Outcome, Shape, Steps, Subject, only
from ..tensors import held_by

# They carry a tensor's values over, and leave its gradient behind without saying so.
_REWRAPPING = ("__float__", "data", "item", "tensor", "tolist")
_DETACHING = ("detach", "_set_grad_enabled")


def backward(subject: Subject, shapes: tuple[Shape, ...]) -> Outcome | None:
    """For a `forward`, and for other code that gives a loss or is given a gradient."""
    is_loss = shapes == ((),)
    is_given_one = any(tensor.requires_grad for tensor in subject.inputs)
    is_meant = subject.is_forward or (torch.is_grad_enabled() and (is_loss or is_given_one))
    if not is_meant or torch.is_inference_mode_enabled():
        return None
    return only(subject.trial(_Pass(subject, is_loss).run), "tensor-grad")


class _Pass:
    def __init__(self, subject: Subject, is_loss: bool) -> None:
        self._subject, self._is_loss = subject, is_loss
        # Where a tensor was changed in place, by its memory and the version that it had.
        self._writes: dict[tuple[int, int], Spot | None] = {}
        self._rewrapped: Spot | None = None
        self._is_detached = self._has_returned = self._gives_a_tensor = False
        self._overwritten: Finding | None = None

    def run(self) -> Outcome:
        subject = self._subject
        if not torch.is_grad_enabled():
            subject.call.owner.train()
        first = next((tensor for tensor in subject.inputs if tensor.is_floating_point()), None)

        def attached(tensor: Tensor) -> Tensor:
            """As a layer's output is: no leaf, so that it may be changed in place."""
            wanted = tensor.requires_grad or tensor is first
            return tensor.detach().requires_grad_(wanted).clone()

        hooks = torch.autograd.graph.saved_tensors_hooks(self._save, self._restore)
        with torch.enable_grad():
            args, kwargs = tree_map_only(Tensor, attached, (subject.call.args, subject.call.kwargs))
            subject.call = subject.call._replace(args=args, kwargs=kwargs)
            with hooks, Steps(self._note):
                outcome = subject.run(self._go_back)
        if outcome.finding and not self._has_returned:
            raise Unknown(f"it takes no input with a gradient: {outcome.finding.message}")
        return outcome._replace(use=outcome.use | {"goes_back": self._gives_a_tensor})

    def _go_back(self, result: Any) -> Finding | None:
        self._has_returned, self._gives_a_tensor = True, isinstance(result, Tensor)
        floats = [tensor for tensor in held_by(result) if tensor.is_floating_point()]
        if roots := [tensor.sum() for tensor in floats if tensor.requires_grad]:
            torch.autograd.backward(roots)
            return self._overwritten
        subject = self._subject
        is_trained = any(tensor.requires_grad for tensor in subject.weights())
        is_criterion = isinstance(subject.model, _Loss) and any(
            t.is_floating_point() for t in subject.inputs[:1]
        )
        is_lost = self._rewrapped and not self._is_detached and (is_trained or self._is_loss)
        if (
            floats
            and subject.is_forward
            and subject.call.owner.training
            and (is_criterion or is_lost)
        ):
            spot = self._rewrapped or subject.start
            return Finding(spot, "tensor-grad", "the gradient is lost: the result has none")
        return None

    def _note(self, name: str, args: Any, kwargs: Any, result: Any) -> None:
        if name in _REWRAPPING and any(tensor.requires_grad for tensor in held_by(args)):
            self._rewrapped = self._subject.sources.here()
        self._is_detached |= name in _DETACHING
        target = args[0] if args else None
        if isinstance(target, Tensor) and (result is target or name == "__setitem__"):
            key = target.untyped_storage().data_ptr(), target._version - 1
            if target._version and key not in self._writes:
                self._writes[key] = self._subject.sources.here()

    def _save(self, tensor: Tensor) -> Any:
        with torch._C.DisableTorchFunction():
            return tensor.detach(), tensor._version

    def _restore(self, saved: Any) -> Tensor:
        """torch makes this check too, but cannot name the line of the change."""
        tensor: Tensor = saved[0]
        if tensor._version != saved[1] and self._overwritten is None:
            spot = self._writes.get((tensor.untyped_storage().data_ptr(), saved[1]))
            message = "this changes a tensor in place that the backward pass needs"
            self._overwritten = Finding(spot or self._subject.start, "tensor-grad", message)
        return tensor
