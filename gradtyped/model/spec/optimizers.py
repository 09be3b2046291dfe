"""Refuse an optimiser that holds a spec's parameters, and so would train nothing."""

import weakref
from collections.abc import Iterable, Iterator
from functools import cache

import torch
from torch import Tensor
from torch.nn import Module
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from gradtyped.model.errors import UninitializedError
from gradtyped.model.spec.tensor import is_spec

# For each layer that had values in a spec, its copies in models.
_copies: "weakref.WeakKeyDictionary[Module, weakref.WeakSet[Module]]" = weakref.WeakKeyDictionary()
# Those that have stepped with a gradient for every parameter.
_sound: "weakref.WeakSet[Optimizer]" = weakref.WeakSet()


def note_copies(layers_and_copies: Iterable[tuple[Module, Module]]) -> None:
    for layer, twin in layers_and_copies:
        for one in layer._parameters.values():
            if one is not None and not is_spec(one):
                _copies.setdefault(layer, weakref.WeakSet()).add(twin)
                _sound.clear()


def _after_step(optimizer: Optimizer, *_: object) -> None:
    """Afterwards, because a step may be given a closure that computes the gradients."""
    if torch.compiler.is_compiling() or optimizer in _sound:
        return
    held = [one for group in optimizer.param_groups for one in group["params"]]
    idle = [one for one in held if one.requires_grad and one.grad is None]
    if not idle:
        _sound.add(optimizer)
    elif any(map(is_spec, idle)):
        raise UninitializedError(
            f"this {type(optimizer).__name__} holds a spec's parameters, not model.parameters(), "
            "so it trains nothing"
        )
    else:
        _refuse_originals(optimizer, held)


def _refuse_originals(optimizer: Optimizer, held: list[Tensor]) -> None:
    ids = set(map(id, held))
    pairs = [pair for pair in _originals_and_copies() if id(pair[1]) in ids]
    # An original with a gradient is a model in its own right, as a teacher beside its student is.
    if all(original.grad is None for _, original, _ in pairs):
        for name, _, copy in pairs:
            if copy.grad is not None and id(copy) not in ids:
                raise RuntimeError(
                    f"this {type(optimizer).__name__} holds the {name} in a spec, but the gradient "
                    "goes to the model's copy of it: take the parameters from the model that "
                    "gt.initialize or gt.load returned"
                )


def _originals_and_copies() -> Iterator[tuple[str, Tensor, Tensor]]:
    for layer, twins in list(_copies.items()):
        for twin in twins:
            for name, original in layer._parameters.items():
                if original is not None and (copy := twin._parameters.get(name)) is not None:
                    yield f"{name} of a {type(layer).__name__}", original, copy


@cache
def watch_steps() -> None:
    register_optimizer_step_post_hook(_after_step)
