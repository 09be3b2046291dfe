"""Attention with a cache. Its masks are made once for all layers, in `positions`."""

import torch
from torch import Tensor
from torch.nn import functional

import gradtyped as gt
from gradtyped import Float, Shaped, nn
from gradtyped.pretrained.cache import Cache, KeyValues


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


class SelfAttention(Attention):
    """Each of the `groups` of query heads shares one head of keys and values."""

    def __init__(
        self,
        width: int,
        heads: int,
        groups: int,
        dim: int,
        *,
        causal: bool,
        dropout: float,
        bias: bool = True,
        scale: float | None = None,
    ) -> None:
        super().__init__(width, heads, dim, bias, dropout, scale)
        self.groups = groups
        self.causal = causal
        self.query = nn.Linear(width, heads * dim, bias=bias)
        self.key = nn.Linear(width, groups * dim, bias=bias)
        self.value = nn.Linear(width, groups * dim, bias=bias)

    def forward(
        self,
        x: Float[Tensor, "batch length {self.width}"],
        *,
        mask: Shaped[Tensor, "#batch #heads #length source"] | None = None,
        rotation: Float[Tensor, "2 batch 1 length {self.dim}"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        query = split_heads(self.query(x), self.heads, self.dim)
        key = split_heads(self.key(x), self.groups, self.dim)
        value = split_heads(self.value(x), self.groups, self.dim)
        if rotation is not None:
            cos, sin = rotation.unbind(0)
            query = query * cos + torch.roll(query, self.dim // 2, -1) * sin
            key = key * cos + torch.roll(key, self.dim // 2, -1) * sin
        if cache is None:
            return self.attend(query, key, value, mask, self.causal)
        keys, values = cache.extend(self, key, value)
        return self.attend(query, keys, values, mask, self.causal)


class CrossAttention(Attention):
    def __init__(
        self,
        width: int,
        heads: int,
        dim: int,
        *,
        dropout: float,
        bias: bool = True,
        scale: float | None = None,
    ) -> None:
        super().__init__(width, heads, dim, bias, dropout, scale)
        self.query = nn.Linear(width, heads * dim, bias=bias)
        self.key = nn.Linear(width, heads * dim, bias=bias)
        self.value = nn.Linear(width, heads * dim, bias=bias)

    def forward(
        self,
        x: Float[Tensor, "batch length {self.width}"],
        *,
        context: Float[Tensor, "batch source {self.width}"],
        context_mask: Shaped[Tensor, "batch 1 1 source"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        query = split_heads(self.query(x), self.heads, self.dim)
        projected = None if cache is None else cache.recall(self, context)
        if projected is None:
            projected = KeyValues(
                split_heads(self.key(context), self.heads, self.dim),
                split_heads(self.value(context), self.heads, self.dim),
            )
            if cache is not None:
                cache.remember(self, context, projected)
        return self.attend(query, projected.keys, projected.values, context_mask, False)


def split_heads(
    x: Float[Tensor, "batch length {heads}*{dim}"], heads: int, dim: int
) -> Float[Tensor, "batch {heads} length {dim}"]:
    batch, length, _ = x.shape
    return x.view(batch, length, heads, dim).transpose(1, 2)
