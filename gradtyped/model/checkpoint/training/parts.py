"""Sort the dictionary that a user calls a training state into parts."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from torch import Tensor
from torch.nn import Module, Parameter
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from gradtyped.model.checkpoint.training import records, tree
from gradtyped.model.checkpoint.training.generators import GeneratorPart, access_to
from gradtyped.model.checkpoint.training.ignoring import Ignored
from gradtyped.model.checkpoint.training.in_place import Writes
from gradtyped.model.checkpoint.training.loaders import LoaderPart, is_stateful
from gradtyped.model.checkpoint.training.modules import ModulePart, ParameterPart
from gradtyped.model.checkpoint.training.optimizers import OptimizerPart
from gradtyped.model.checkpoint.training.part import Part
from gradtyped.model.checkpoint.training.values import ValuePart
from gradtyped.model.errors import CheckpointError
from gradtyped.model.spec.walk import join


def parts_of(state: Mapping[str, Any], ignored: Ignored) -> dict[str, Part]:
    """By name, with the models first: the tensors of the other parts may be theirs."""
    if not isinstance(state, Mapping):
        raise TypeError(
            'a training state is a dict, such as {"model": model, "optimizer": optimizer, '
            f'"step": 0}}, not {type(state).__name__}'
        )
    parts: dict[str, Part] = {}
    # The functions below refer to these alone: a cycle would keep a loader's workers alive.
    holders: list[ModulePart | ParameterPart] = []

    @cache
    def parameter_names() -> dict[int, str]:
        named = {join(one.name, key): p for one in holders for key, p in one.parameters().items()}
        # A shared parameter gets one name, whatever the order of the dictionary.
        return {id(named[name]): name for name in sorted(named, reverse=True)}

    def weights() -> Iterator[Tensor]:
        for part in holders:
            if isinstance(part, ModulePart):
                yield from (*part.live.parameters(), *part.live.buffers())
            else:
                yield part.live

    writes = Writes(weights)
    for name, holder, key in _leaves(state, ""):
        value = tree.member(holder, key)
        if name in parts:
            raise CheckpointError(f"two parts of the training state are named {name!r}")
        if isinstance(value, Module):
            parts[name] = ModulePart(name, value, ignored)
        elif isinstance(value, Optimizer):
            parts[name] = OptimizerPart(name, value, parameter_names)
        elif _is_trained(value):
            parts[name] = ParameterPart(name, value)
        elif access := access_to(value):
            parts[name] = GeneratorPart(name, access)
        elif is_stateful(value):
            parts[name] = LoaderPart(name, value)
        elif _has_state_dict(value):
            parts[name] = Part(name, value)
        elif isinstance(value, DataLoader):
            raise CheckpointError(
                f"{name} is a DataLoader, which cannot tell its place in the data: use torchdata's "
                "StatefulDataLoader, or save between epochs with its generator"
            )
        else:
            parts[name] = ValuePart(name, holder, key, ignored, writes)
    holders += (one for one in parts.values() if isinstance(one, ModulePart | ParameterPart))
    order = sorted(parts, key=lambda name: (parts[name] not in holders, name))
    return {name: parts[name] for name in order}


def _leaves(holder: Any, path: str) -> Iterator[tuple[str, Any, object]]:
    """A container is taken apart if it holds something that is restored in place."""
    by_name = holder if isinstance(holder, Mapping) else tree.members(holder)
    for key, value in enumerate(holder) if isinstance(holder, tuple) else by_name.items():
        name = join(path, str(key))
        if _is_container(value) and _holds_live(value):
            yield from _leaves(value, name)
        else:
            yield name, holder, key


def _holds_live(value: Any) -> bool:
    if _is_container(value):
        return any(map(_holds_live, tree.nested(value).values()))
    return _has_state_dict(value) or _is_trained(value) or access_to(value) is not None


def _is_container(value: object) -> bool:
    holds_others = isinstance(value, dict | list | tuple) or records.is_record(value)
    return holds_others and not _has_state_dict(value)


def _has_state_dict(value: object) -> bool:
    return hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict")


def _is_trained(value: object) -> bool:
    return isinstance(value, Parameter) or (
        isinstance(value, Tensor) and value.is_leaf and value.requires_grad
    )
