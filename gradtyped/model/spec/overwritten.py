"""Tensors that had values, until a constructor wrote a draw into them.

A pretrained model's new head is one. Such a tensor cannot become a spec tensor on the spot, since
torch is using it. So one stands in for it, and takes its place when the constructor ends.
"""

import gc
import weakref
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch.nn import Module, Parameter

from gradtyped.model.errors import SpecError
from gradtyped.model.spec import operators
from gradtyped.model.spec.recording import constant, is_dense
from gradtyped.model.spec.tensor import SpecTensor
from gradtyped.model.spec.walk import held_values, join, own_tensors


class Overwritten:
    def __init__(self) -> None:
        # For each storage, the spec tensor that stands for all of it.
        self.bases = weakref.WeakKeyDictionary[UntypedStorage, SpecTensor]()
        self._taken_over = weakref.WeakSet[UntypedStorage]()
        # By id: each tensor that was replaced, and its replacement. This keeps ties.
        self._replaced: dict[int, tuple[Tensor, Tensor]] = {}

    def add(self, tensor: Tensor, plain: bool) -> None:
        if can_be_overwritten(tensor) and tensor not in self:
            storage = tensor.untyped_storage()
            self.bases[storage] = constant(_whole(storage, tensor.dtype), plain)

    def takes_part(self, operator: Any, args: Any, kwargs: Any, plain: bool) -> bool:
        """Whether a call works on such a tensor, which it may make of its target."""
        inputs = operators.tensors_in(args, kwargs)
        for target in filter(can_be_overwritten, operators.targets(operator, args, kwargs)):
            drawn = (one.draws() if type(one) is SpecTensor else one in self for one in inputs)
            if operators.traits(operator).random or any(drawn):
                self.add(target, plain)
        # A view shares the storage, except that in inference mode it may be a copy.
        is_view = operator.is_view and not torch.is_inference_mode_enabled()
        return bool(self.bases) and not is_view and any(one in self for one in inputs)

    def __contains__(self, leaf: Any) -> bool:
        return can_be_overwritten(leaf) and leaf.untyped_storage() in self.bases

    def stand_in(self, leaf: Any) -> Any:
        if leaf not in self:
            return leaf
        base = self.bases[leaf.untyped_storage()].view(leaf.dtype)
        return base.as_strided(leaf.shape, leaf.stride(), leaf.storage_offset())

    def replace_in(self, model: Module) -> None:
        for path, module in model.named_modules():
            for name, value in [*own_tensors(module), *held_values(module)]:
                if value not in self:
                    continue
                if "." in name or not self._is_unchanged(value):
                    raise SpecError(_LOST.format(join(path, name)))
                setattr(module, name, self._replacement(value))

    def refuse_left_over(self) -> None:
        gc.collect()
        if set(self.bases) - set(self._taken_over):
            raise SpecError(_LOST.format("a tensor that no gt.Model holds"))

    def _is_unchanged(self, tensor: Tensor) -> bool:
        """Another thread, or NumPy, writes to the storage and not to its stand-in."""
        before = self.bases[tensor.untyped_storage()].source.step.args[0].view(torch.uint8)
        with torch._C._DisableTorchDispatch():
            return torch.equal(before, _whole(tensor.untyped_storage(), torch.uint8).cpu())

    def _replacement(self, tensor: Tensor) -> Tensor:
        if id(tensor) not in self._replaced:
            new = self.stand_in(tensor)
            new = Parameter(new, tensor.requires_grad) if isinstance(tensor, Parameter) else new
            vars(new).update(vars(tensor))
            self._replaced[id(tensor)] = tensor, new
            self._taken_over.add(tensor.untyped_storage())
        return self._replaced[id(tensor)][1]


_LOST = (
    "{} had values and then got a draw, and a spec cannot record all that was done to it: "
    "assign a new layer or tensor in its place"
)


def can_be_overwritten(leaf: Any) -> bool:
    return type(leaf) in (Tensor, Parameter) and is_dense(leaf) and not leaf.is_meta


def _whole(storage: UntypedStorage, dtype: torch.dtype) -> Tensor:
    with torch._C._DisableTorchDispatch():
        return torch.empty(0, dtype=dtype, device=storage.device).set_(storage)
