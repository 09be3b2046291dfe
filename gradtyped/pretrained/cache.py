"""The key-value cache: what a decoder keeps of the tokens that it has read."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import Module

import gradtyped as gt
from gradtyped import Bool, Float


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
        self._layers: dict[Module, KeyValues] = {}
        self._contexts: dict[Module, tuple[Tensor, KeyValues]] = {}

    def __getitem__(self, layer: Module) -> KeyValues:
        """What a self-attention layer has stored."""
        room = self._layers[layer]
        return KeyValues(room.keys[:, :, : self.length], room.values[:, :, : self.length])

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
        keys: Float[Tensor, "batch heads length dim"],
        values: Float[Tensor, "batch heads length dim"],
    ) -> tuple[Float[Tensor, "batch heads source dim"], Float[Tensor, "batch heads source dim"]]:
        """Store a layer's new keys and values, and return them after the earlier ones."""
        start, end = self.length, self.length + keys.shape[2]
        if start == 0:
            self._layers[layer] = KeyValues(keys, values)
            return keys, values
        if layer not in self._layers:
            raise ValueError("this cache was filled by another model: start a new Cache()")
        room = self._layers[layer]
        # Spare room saves a copy at each step, but autograd needs earlier tensors left alone.
        recording = torch.is_grad_enabled()
        if end > room.keys.shape[2] or recording:
            size = end if recording else end + end // 2
            room = KeyValues(_grown(room.keys, start, size), _grown(room.values, start, size))
            self._layers[layer] = room
        room.keys[:, :, start:end] = keys
        room.values[:, :, start:end] = values
        return room.keys[:, :, :end], room.values[:, :, :end]

    def recall(self, layer: Module, context: Tensor) -> KeyValues | None:
        """What a cross-attention layer made of this very tensor, if it has seen it."""
        seen, projected = self._contexts.get(layer, (None, None))
        return projected if seen is context else None

    def remember(self, layer: Module, context: Tensor, projected: KeyValues) -> None:
        self._contexts[layer] = context, projected


def _grown(
    stored: Float[Tensor, "batch heads room dim"], used: int, size: int
) -> Float[Tensor, "batch heads {size} dim"]:
    batch, heads, _, dim = stored.shape
    grown = stored.new_empty(batch, heads, size, dim)
    grown[:, :, :used] = stored[:, :, :used]
    return grown
