"""Attention with a cache. Its masks are made once for all layers, in `positions`."""

import torch
from torch import Tensor
from torch.nn import functional

import gradtyped as gt
from gradtyped import Bool, Float, Shaped, nn
from gradtyped.pretrained.blocks.positions import Window
from gradtyped.pretrained.cache import Cache


class Attention(gt.Model):
    """What every kind does once it has its queries, keys and values."""

    def __init__(
        self, width: int, heads: int, dim: int, bias: bool, dropout: float, scale: float | None
    ) -> None:
        super().__init__()
        self.width = width
        self.heads = heads
        self.dim = dim
        self.dropout = dropout
        self.scale = scale
        self.out = nn.Linear(heads * dim, width, bias=bias)

    def attend(
        self,
        query: Float[Tensor, "batch {self.heads} length {self.dim}"],
        key: Float[Tensor, "batch groups source {self.dim}"],
        value: Float[Tensor, "batch groups source {self.dim}"],
        mask: Shaped[Tensor, "#batch #heads #length source"] | None,
        causal: bool,
    ) -> Float[Tensor, "batch length {self.width}"]:
        """A `mask` holds every restriction, so `causal` applies only where there is none."""
        mixed = functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=mask,
            dropout_p=self.dropout if self.training else 0.0,
            is_causal=causal and mask is None and query.shape[2] > 1,
            scale=self.scale,
            enable_gqa=key.shape[1] != self.heads,
        )
        return self.out(mixed.transpose(1, 2).flatten(2))


class Projections(Attention):
    """Each of the `groups` of query heads shares one head of keys and values."""

    def __init__(
        self,
        width: int,
        heads: int,
        groups: int,
        dim: int,
        *,
        dropout: float,
        bias: bool = True,
        scale: float | None = None,
    ) -> None:
        super().__init__(width, heads, dim, bias, dropout, scale)
        self.groups = groups
        self.query = nn.Linear(width, heads * dim, bias=bias)
        self.key = nn.Linear(width, groups * dim, bias=bias)
        self.value = nn.Linear(width, groups * dim, bias=bias)

    def queries(
        self, x: Float[Tensor, "batch length {self.width}"]
    ) -> Float[Tensor, "batch {self.heads} length {self.dim}"]:
        return split_heads(self.query(x), self.heads, self.dim)

    def keys_and_values(
        self, x: Float[Tensor, "batch length {self.width}"]
    ) -> tuple[
        Float[Tensor, "batch {self.groups} length {self.dim}"],
        Float[Tensor, "batch {self.groups} length {self.dim}"],
    ]:
        key = split_heads(self.key(x), self.groups, self.dim)
        return key, split_heads(self.value(x), self.groups, self.dim)


class SelfAttention(Projections):
    """Each position attends to all."""

    def forward(
        self,
        x: Float[Tensor, "batch length {self.width}"],
        *,
        mask: Shaped[Tensor, "#batch #heads #length length"] | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        key, value = self.keys_and_values(x)
        return self.attend(self.queries(x), key, value, mask, causal=False)


class CausalAttention(Projections):
    """Each position attends to itself and to earlier ones, those in the cache included."""

    def forward(
        self,
        x: Float[Tensor, "batch length {self.width}"],
        *,
        window: Window,
        mask: Shaped[Tensor, "batch #heads length {window.start}+length"] | None,
        rotation: Float[Tensor, "2 batch 1 length {self.dim}"] | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        query = self.queries(x)
        key, value = self.keys_and_values(x)
        if rotation is not None:
            cos, sin = rotation.unbind(0)
            query = query * cos + torch.roll(query, self.dim // 2, -1) * sin
            key = key * cos + torch.roll(key, self.dim // 2, -1) * sin
        keys, values = window.with_past(self, key, value)
        return self.attend(query, keys, values, mask, causal=True)


class CrossAttention(Projections):
    """Each position attends to a context, whose keys and values a cache keeps."""

    def forward(
        self,
        x: Float[Tensor, "batch length {self.width}"],
        *,
        window: Window,
        context: Float[Tensor, "batch source {self.width}"],
        context_mask: Bool[Tensor, "batch 1 1 source"] | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        key, value = self._once(context, window.cache)
        return self.attend(self.queries(x), key, value, context_mask, causal=False)

    def _once(
        self, context: Float[Tensor, "batch source {self.width}"], cache: Cache | None
    ) -> tuple[
        Float[Tensor, "batch {self.groups} source {self.dim}"],
        Float[Tensor, "batch {self.groups} source {self.dim}"],
    ]:
        if cache is None:
            return self.keys_and_values(context)
        return cache.once(self, context, self.keys_and_values)


def split_heads(
    x: Float[Tensor, "batch length {heads}*{dim}"], heads: int, dim: int
) -> Float[Tensor, "batch {heads} length {dim}"]:
    batch, length, _ = x.shape
    return x.view(batch, length, heads, dim).transpose(1, 2)
