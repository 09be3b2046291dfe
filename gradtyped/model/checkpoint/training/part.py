"""What every kind of thing in a training state can do."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor
from torch.types import Device

from gradtyped.model.checkpoint.training import tree
from gradtyped.model.checkpoint.training.tree import Stored
from gradtyped.model.spec.sharding import is_distributed


class Reader(Protocol):
    def outline(self, stored: Stored) -> Tensor: ...

    def read(self, stored: Stored, like: object = None, device: Device = None) -> Tensor:
        """Laid out as `like` is. It has its values once the reader has finished."""


class Part:
    """One named thing. By default, an object with `state_dict` and `load_state_dict`."""

    kind: ClassVar[str] = "an object with a state_dict"

    def __init__(self, name: str, live: Any) -> None:
        self.name, self.live = name, live

    def capture(self) -> Any:
        """Its state, which may share memory with it."""
        return self.live.state_dict()

    def check(self) -> None:
        """Refuse now what could not be saved or restored after hours of training."""
        tree.encode(self.capture(), self.name)

    def prepare(self, saved: Any, reader: Reader) -> Any:
        """Check a decoded state, and make it one that `apply` takes. This changes nothing."""
        return tree.fill(saved, self.capture(), partial(_read_in_place_of, reader))

    def apply(self, state: Any) -> None:
        self.live.load_state_dict(state)

    def undoer(self) -> Callable[[], None]:
        """A function that brings back the state that it has now."""
        return partial(self.apply, snapshot(self.capture()))


def snapshot(state: Any, clone: Callable[[Tensor], Tensor] = Tensor.clone) -> Any:
    """A copy of the containers and the tensors in a state."""
    if isinstance(state, Tensor):
        return clone(state.detach())
    if type(state) in (list, tuple) and not tree.is_flat(state):
        return type(state)(snapshot(one, clone) for one in state)
    if isinstance(state, dict):
        copied = copy.copy(state)
        for key, one in state.items():
            copied[key] = snapshot(one, clone)
        return copied
    return state if callable(state) else copy.copy(state)


def off_the_accelerator(tensor: Tensor) -> Tensor:
    """A copy that takes none of the accelerator's memory, unless it is a shard."""
    return tensor.clone() if is_distributed(tensor) else tensor.to("cpu", copy=True)


def _read_in_place_of(reader: Reader, stored: Stored, like: object) -> Tensor:
    """On the device of the tensor that it replaces, or else on the kind that it was saved from."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    is_there = accelerator is not None and accelerator.type == stored.device_type
    device = like.device if isinstance(like, Tensor) else accelerator if is_there else None
    return reader.read(stored, like, device)
