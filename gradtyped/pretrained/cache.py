"""The key-value cache: what a decoder keeps of the tokens that it has read."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import Module

import gradtyped as gt
from gradtyped import Bool, Float

Pair = tuple[Tensor, Tensor]


@gt.checked
@dataclass(frozen=True)
class KeyValues:
    keys: Float[Tensor, "batch heads source dim", gt.SameDevice]
    values: Float[Tensor, "batch heads source dim", gt.SameDevice]


class Cache:
    """Pass a new one to a decoder as `cache=`, and from then on pass only the new tokens.

    It serves one model and one batch. A call that fails leaves its `length` as it was.
    """

    def __init__(self) -> None:
        self.length = 0
        self._batch = 0
        self._padding_mask: Tensor | None = None
        self._layers: dict[Module, Pair] = {}
        self._contexts: dict[Module, tuple[Tensor, Pair]] = {}

    def __getitem__(self, layer: Module) -> KeyValues:
        """What a self-attention layer has stored."""
        return KeyValues(*(room.narrow(2, 0, self.length) for room in self._layers[layer]))

    def real_tokens(
        self, batch: int, length: int, padding_mask: Bool[Tensor, "{batch} {length}"] | None
    ) -> Bool[Tensor, "{batch} source"] | None:
        """The padding mask of the earlier tokens and the new ones together."""
        if self.length == 0:
            return padding_mask
        if batch != self._batch:
            raise gt.TensorTypeError(f"the cache holds a batch of {self._batch}, not of {batch}")
        earlier = self._padding_mask
        if padding_mask is None:
            if earlier is None:
                return None
            padding_mask = earlier.new_ones(batch, length)
        elif earlier is None:
            earlier = padding_mask.new_ones(batch, self.length)
        return torch.cat([earlier, padding_mask], dim=1)

    def advance(self, batch: int, length: int, real: Bool[Tensor, "{batch} source"] | None) -> None:
        """Count the new tokens as read, once every layer has stored them."""
        self.length += length
        self._batch = batch
        self._padding_mask = None if real is None else real.clone()

    def extend(
        self,
        layer: Module,
        start: int,
        keys: Float[Tensor, "batch heads length dim"],
        values: Float[Tensor, "batch heads length dim"],
    ) -> tuple[
        Float[Tensor, "batch heads {start}+length dim"],
        Float[Tensor, "batch heads {start}+length dim"],
    ]:
        """Store a layer's new keys and values, and return them after the `start` earlier ones."""
        if start == 0:
            self._layers[layer] = keys, values
            return keys, values
        if layer not in self._layers:
            raise ValueError("this cache was filled by another model: start a new Cache()")
        stored, end = self._layers[layer], start + keys.shape[2]
        all_keys, all_values = _written(stored[0], start, keys), _written(stored[1], start, values)
        self._layers[layer] = all_keys, all_values
        return all_keys.narrow(2, 0, end), all_values.narrow(2, 0, end)

    def once(self, layer: Module, context: Tensor, project: Callable[[Tensor], Pair]) -> Pair:
        """A cross-attention layer's keys and values, made again only for another context."""
        if layer not in self._contexts or self._contexts[layer][0] is not context:
            self._contexts[layer] = context, project(context)
        return self._contexts[layer][1]


def _written(
    stored: Float[Tensor, "batch heads room dim"],
    start: int,
    new: Float[Tensor, "batch heads length dim"],
) -> Float[Tensor, "batch heads _ dim"]:
    """Spare room saves a copy at each step, but autograd needs the earlier tensors left alone."""
    batch, heads, length, dim = new.shape
    if torch.is_grad_enabled():
        return torch.cat([stored.narrow(2, 0, start), new], dim=2)
    if start + length > stored.shape[2]:
        spare = new.new_empty(batch, heads, start // 2, dim)
        return torch.cat([stored.narrow(2, 0, start), new, spare], dim=2)
    stored.narrow(2, start, length).copy_(new)
    return stored
