"""Make a model from a spec and a source of values."""

import itertools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.types import Device
from torch.utils._python_dispatch import _disable_current_modes

from gradtyped.model.errors import SpecError
from gradtyped.model.spec import constructors, guards, optimizers, sharding, walk
from gradtyped.model.spec.copying import collector_paused, copy_tree, gradient_hooks
from gradtyped.model.spec.steps import CPU
from gradtyped.model.spec.tensor import BUILD, SpecTensor, attributes, local_part
from gradtyped.model.spec.walk import CONDITIONS, loose_tensors, named_tensors, own_tensors

M = TypeVar("M", bound=Module)

built_models: "weakref.WeakSet[Module]" = weakref.WeakSet()


@dataclass(frozen=True)
class Placement:
    """The `device=` and `dtype=` that override a spec's own."""

    device: Device = None
    dtype: torch.dtype | None = None

    def __post_init__(self) -> None:
        if self.dtype is not None and not getattr(self.dtype, "is_floating_point", False):
            raise TypeError(f"dtype must be a floating-point torch.dtype, not {self.dtype!r}")

    def dtype_of(self, tensor: Tensor) -> torch.dtype:
        if self.dtype is None:
            return tensor.dtype
        local = local_part(tensor)
        pinned = isinstance(local, SpecTensor) and local.memory.pinned_dtype
        if pinned or not tensor.is_floating_point():
            return tensor.dtype
        return self.dtype

    def device_of(self, tensor: Tensor) -> torch.device:
        if self.device is not None:
            return torch.device(self.device)
        return CPU if tensor.is_cpu or tensor.is_meta else tensor.device


@contextmanager
def for_real() -> Iterator[None]:
    """Make ordinary CPU tensors, whatever block the caller is in."""
    # Leaving inference mode turns gradients on, so no_grad comes after it.
    with constructors.running(None), _disable_current_modes(), torch.inference_mode(False):
        is_cpu = torch.get_default_device().type == "cpu"
        with torch.no_grad(), nullcontext() if is_cpu else torch.device("cpu"):
            yield


@collector_paused()
def build(spec: M, values: Callable[[str, Tensor], Tensor], placement: Placement) -> M:
    """Give each tensor its `values`, one at a time, in a copy of the spec.

    A sharded spec cannot be copied, so it becomes the model itself.
    """
    optimizers.watch_steps()
    named = list(named_tensors(spec))
    sharded = any(sharding.is_distributed(tensor) for _, tensor in named)
    modules = list(spec.modules())
    parameters = {id(one) for module in modules for one in module._parameters.values()}
    starts = {id(tensor): _start(tensor) for _, tensor in named}
    owners = {starts[id(one)]: (key, one) for key, one in named if id(one) in parameters}

    loose = [one for one in loose_tensors(spec) if isinstance(one[2], SpecTensor)]
    recomputed = {id(tensor) for *_, tensor, is_recomputed in loose if is_recomputed}

    def make(key: str, tensor: Tensor) -> Tensor:
        if type(tensor) is not SpecTensor:
            walk.refuse_lazy(key, tensor)
        other_key, other = owners.get(starts.get(id(tensor)) or _start(tensor), (key, tensor))
        if other is not tensor and id(tensor) not in recomputed:
            raise SpecError(
                f"{key} shares memory with {other_key}, and the model's tensors would not: tie "
                "them by assigning the parameter itself, and take views of it in forward"
            )
        # As `.to(...)` does, leave a constant in a plain attribute where and as it is.
        stays = id(tensor) not in starts and _is_plain(tensor) and not cast(Any, tensor).draws()
        place = Placement() if stays else placement
        device, dtype = place.device_of(tensor), place.dtype_of(tensor)
        if device is not CPU and device.type == "meta":
            return _dressed(torch.empty(tensor.shape, dtype=dtype, device=device), tensor)
        value = values(key, tensor)
        is_placed = value.dtype is dtype and device is CPU and value.is_cpu
        return _dressed(value if is_placed else value.to(device, dtype), tensor)

    memo: dict[Any, Any] = {
        id(vars(one)[CONDITIONS]): () for one in modules if CONDITIONS in vars(one)
    }
    for key, tensor in named:
        if id(tensor) not in memo:
            memo[id(tensor)] = make(key, tensor)
    # The seeds that users hold fix how a loose tensor is named: if plain by its key, else by count.
    for path, name, tensor, _ in loose:
        if id(tensor) not in memo and (sharded or _is_plain(tensor)):
            memo[id(tensor)] = make(walk.join(path, name), tensor)

    if sharded:
        sharding.refuse_disagreement(named, memo)
        model, twins = spec, modules
        for module in modules:
            for name, tensor in list(own_tensors(module)):
                setattr(module, name, memo[id(tensor)])
                for kind, hooks in gradient_hooks(tensor).items():
                    setattr(memo[id(tensor)], kind, hooks)
            vars(module).update({k: memo[id(v)] for k, v in vars(module).items() if id(v) in memo})
        sharding.refresh(spec)
    else:
        names = {
            plain: map(f"{kind} tensor {{}}".format, itertools.count())
            for plain, kind in ((False, "unregistered"), (True, "nested"))
        }
        memo[BUILD] = lambda tensor: make(next(names[_is_plain(tensor)]), tensor)
        model = copy_tree(spec, memo)
        twins = list(model.modules())
        optimizers.note_copies(zip(modules, twins, strict=True))
    for module in twins:
        guards.release_forward(module)
        vars(module).pop(CONDITIONS, None)
    built_models.add(model)
    return model


def _is_plain(tensor: Tensor) -> bool:
    return isinstance(tensor, SpecTensor) and tensor.memory.plain


def _dressed(value: Tensor, like: Tensor) -> Tensor:
    """The value as the kind of tensor that the spec has: sharded or not, parameter or not."""
    notes = attributes(like)
    value = sharding.distribute_like(value, like)
    # The note is what `isinstance` would look at, slowly.
    is_parameter = notes.pop("_is_param", False) or isinstance(like, Parameter)
    if is_parameter and (type(value) is Tensor or not isinstance(value, Parameter)):
        value = Parameter(value, like.requires_grad)
    elif like.requires_grad and like.is_leaf and not value.requires_grad:
        value = value.detach().requires_grad_()  # A scripted module's weights are plain tensors.
    if notes:
        vars(value).update(notes)
    return value


def _start(tensor: Tensor) -> object:
    """Where a tensor's first element lies, if it has one of its own."""
    if isinstance(tensor, SpecTensor):
        return (tensor.memory, tensor.storage_offset()) if tensor.numel() else id(tensor)
    is_dense = type(tensor) in (Tensor, Parameter) and tensor.layout == torch.strided
    has_memory = is_dense and tensor.numel() > 0 and not tensor.is_meta
    return (tensor.device, tensor.data_ptr()) if has_memory else id(tensor)
