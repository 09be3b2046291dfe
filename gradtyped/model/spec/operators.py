"""What torch's operators read and write."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gradtyped.model.spec.steps import ALLOCATORS
from gradtyped.model.spec.walk import ATOMS

aten = torch.ops.aten
_NOT_TENSORS = ATOMS | {torch.dtype, torch.device, torch.layout}
_OVERWRITERS = frozenset({aten.uniform_, aten.normal_, aten.fill_, aten.zero_, aten.copy_})
_TYPE_READERS = frozenset({aten.zeros_like, aten.ones_like, aten.full_like, aten.rand_like}) | {
    aten.randn_like,
    aten.new_zeros,
    aten.new_ones,
    aten.new_full,
}


class Traits(NamedTuple):
    # The positions and names of the arguments that the operator writes to.
    written: tuple[tuple[int, str], ...]
    random: bool
    takes_generator: bool
    reshapes_in_place: bool
    # Its result is a Python value that depends on the elements.
    returns_a_value: bool
    shape_needs_values: bool
    # It sends tensors between ranks.
    communicates: bool


@cache
def traits(operator: Any) -> Traits:
    arguments = operator._schema.arguments
    return Traits(
        tuple((at, argument.name) for at, argument in enumerate(arguments) if argument.is_write),
        torch.Tag.nondeterministic_seeded in operator.tags,
        any(argument.name == "generator" and argument.kwarg_only for argument in arguments),
        torch.Tag.inplace_view in operator.tags,
        torch.Tag.data_dependent_output in operator.tags,
        torch.Tag.dynamic_output_shape in operator.tags,
        "c10d" in operator.namespace,
    )


def tensors_in(*arguments: Any) -> list[Tensor]:
    found: list[Tensor] = []
    pending = list(arguments[::-1])
    while pending:
        if (kind := type(value := pending.pop())) in _NOT_TENSORS:
            continue
        if kind is tuple or kind is list or kind is dict:
            pending += reversed(value.values() if kind is dict else value)
        elif isinstance(value, Tensor):
            found.append(value)
    return found


def targets(operator: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> list[Tensor]:
    # It updates the running statistics, although its schema does not say so.
    if operator is aten.native_batch_norm.default and args[5]:
        return tensors_in(args[3:5])
    written = traits(operator).written
    return tensors_in(*[args[at] if at < len(args) else kwargs.get(name) for at, name in written])


def ignores_first(operator: Any, args: tuple[Any, ...], covers_memory: Callable[[], bool]) -> bool:
    """Whether the earlier values of the first argument do not matter to the result."""
    if operator in ALLOCATORS or operator.overloadpacket in _TYPE_READERS:
        return True
    overwrites = operator.overloadpacket in _OVERWRITERS and covers_memory()
    return overwrites and not any(other is args[0] for other in args[1:])


def shape_deciders(operator: Any, inputs: list[Tensor]) -> list[Tensor]:
    """The arguments on whose values the shape of the result depends."""
    if not traits(operator).shape_needs_values:
        return []
    if operator.overloadpacket in (aten.index, aten.masked_select):
        return [one for one in inputs[1:] if one.dtype in (torch.bool, torch.uint8)]
    return inputs
