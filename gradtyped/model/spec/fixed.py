"""Tensors whose values are settled already, and may have been drawn at random."""

from collections.abc import Collection, Iterator

import torch
from torch import Tensor
from torch.nn import Module

from gradtyped.model.spec import draws
from gradtyped.model.spec.recording import tensors_in
from gradtyped.model.spec.tensor import SpecTensor
from gradtyped.model.spec.walk import join, own_tensors

# The attribute in which a model keeps the keys of the tensors that its constructor computed.
_COMPUTED = "_computed_keys"


def note_computed(model: Module, arguments: Collection[object]) -> None:
    """Vouch for the buffers of a constructor that drew nothing, except in parts handed to it."""
    items = (one if isinstance(one, tuple | list) else (one,) for one in arguments)
    handed = {part for parts in items for part in parts if isinstance(part, Module)}
    keys = frozenset(
        join(path, name)
        for path, module in model.named_modules(memo=handed)
        for name, tensor in _tensors(module)
        if not isinstance(tensor, SpecTensor) and name not in module._parameters
    )
    if keys:
        vars(model)[_COMPUTED] = keys


def maybe_drawn(
    module: Module, path: str = "", computed: Collection[str] = (), owners: tuple[type, ...] = ()
) -> Iterator[str]:
    """The keys of the tensors that would be equal in every copy, and are not known to be meant so.

    `computed` holds the keys that the modules above vouch for, and `owners` their classes.
    """
    owners = (*owners, type(module))
    if own := vars(module).get(_COMPUTED):
        computed = {*computed, *(join(path, key) for key in own)}
    for name, tensor in _tensors(module):
        key = join(path, name)
        if isinstance(tensor, SpecTensor):
            vouched = list(_vouched_inputs(tensor))
        else:
            vouched = [] if _is_uniform(tensor) else [key in computed]
        if vouched and (not all(vouched) or any(map(draws.names_a_generator, owners))):
            yield key
    for name, child in module.named_children():
        yield from maybe_drawn(child, join(path, name), computed, owners)


def _tensors(module: Module) -> Iterator[tuple[str, Tensor]]:
    yield from own_tensors(module)
    yield from ((name, value) for name, value in vars(module).items() if isinstance(value, Tensor))


def _vouched_inputs(tensor: SpecTensor) -> Iterator[bool]:
    """For each real tensor that was written into a spec's, whether it is known to be computed."""
    for step in tensor.history():
        # `weight[0] = 0.1` arrives as a tensor without dims.
        if any(one.ndim and not _is_uniform(one) for one in tensors_in(step.args, step.kwargs)):
            yield step.watch is not None and not step.watch.drew()


def _is_uniform(tensor: Tensor) -> bool:
    """Whether it is all ones, say, as in a fresh norm layer."""
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta or tensor.numel() == 0:
        return True
    if tensor.layout != torch.strided:
        return False
    with torch._C._DisableTorchDispatch():
        first = tensor.detach().flatten()[0].item()
        # One element alone is taken for a constant only if it is a round number.
        return bool((tensor == first).all()) and (tensor.numel() > 1 or abs(first) * 256 % 1 == 0)
