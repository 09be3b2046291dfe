"""Where a tensor is taken to be. Its storage carries the mark, so that all its views agree."""

from __future__ import annotations

import gc
from collections.abc import Iterable
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

# A GPU's index, or one of the names below.
Place: TypeAlias = int | str
CPU = "cpu"
# On the CPU because the program moved it there, or made it from a tensor that it moved.
FETCHED = "fetched"
# Out of the simulation's sight. It goes with any other place, and is never refused.
ANYWHERE = "anywhere"

_MARK = "_gradtyped_place"
_PLAIN = (Tensor, torch.nn.Parameter)
_doubts_the_earlier = False
_without_storage: Any = WeakIdKeyDictionary()


def is_gpu(place: Place) -> bool:
    return type(place) is int


def is_cpu(place: Place) -> bool:
    return place in (CPU, FETCHED)


def name_of(place: Place) -> str:
    return f"cuda:{place}" if is_gpu(place) else "cpu"


def storage_of(tensor: Tensor) -> object | None:
    try:
        if type(tensor) in _PLAIN:
            return tensor.untyped_storage()
        with torch._C.DisableTorchFunction():
            return tensor.untyped_storage()
    except RuntimeError:  # It is sparse, or inside a transform such as `vmap`.
        inner = torch.func.debug_unwrap(tensor)
        return None if inner is tensor else storage_of(inner)


def place_of(target: Tensor | torch.UntypedStorage) -> Place:
    storage = storage_of(target) if isinstance(target, Tensor) else target
    place: Place | None = (
        _without_storage.get(target, ANYWHERE) if storage is None else getattr(storage, _MARK, None)
    )
    if place is None and _doubts_the_earlier:
        is_new = any(each is target for each in gc.get_objects())
        mark(target, place := CPU if is_new else ANYWHERE)
    return CPU if place is None else place


def doubt_the_earlier() -> None:
    """From now on, the tensors that exist already are anywhere, unless they get a mark.

    A mode does not see `torch.Tensor(...)` or `from_numpy`, so the lack of a mark cannot tell old
    from new. The collector can, and without a walk over the heap: it lists no frozen object.
    """
    global _doubts_the_earlier
    gc.freeze()
    _doubts_the_earlier = True


def mark(target: Tensor | torch.UntypedStorage, place: Place) -> None:
    storage = storage_of(target) if isinstance(target, Tensor) else target
    if storage is None:
        _without_storage[target] = place
    else:
        setattr(storage, _MARK, place)


def mark_new(result: object, given: Iterable[Tensor], place: Place) -> None:
    """A view of a given tensor stays where that is."""
    if made := tensors_in(result):
        old = {id(_holder(tensor)) for tensor in given}
        for tensor in made:
            if id(_holder(tensor)) not in old:
                mark(tensor, place)


def _holder(tensor: Tensor) -> object:
    storage = storage_of(tensor)
    return tensor if storage is None else storage


def tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    found: list[Tensor] = []
    if isinstance(value, (tuple, list, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            if isinstance(part, Tensor):
                found.append(part)
            elif isinstance(part, (tuple, list, dict)):
                found += tensors_in(part)
    return found
