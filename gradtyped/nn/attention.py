"""Multi-head attention on `scaled_dot_product_attention`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gradtyped.model.base import Model
from gradtyped.nn.cache import Cache
from gradtyped.nn.linear import Linear
from gradtyped.nn.positions import Rotary, positions_after, require_pairs
from gradtyped.runtime.annotations import Bool, Float, Shaped
from gradtyped.runtime.decorator import checked


class _Attention(Model):
    def __init__(
        self,
        d_model: int,
        d_context: int,
        heads: int,
        kv_heads: int | None,
        head_dim: int | None,
        bias: bool,
        dropout: float,
        scale: float | None,
    ) -> None:
        super().__init__()
        if head_dim is None and d_model % heads != 0:
            raise ValueError(f"{heads} heads do not divide d_model={d_model}: state head_dim")
        if kv_heads is not None and heads % kv_heads != 0:
            raise ValueError(f"kv_heads={kv_heads} does not divide heads={heads}")
        self.d_model = d_model
        self.d_context = d_context
        self.heads = heads
        self.kv_heads = heads if kv_heads is None else kv_heads
        self.head_dim = d_model // heads if head_dim is None else head_dim
        self.dropout = dropout
        self.scale = scale
        self._add_projections(bias)

    def _add_projections(self, bias: bool) -> None:
        self.query = Linear(self.d_model, self.heads * self.head_dim, bias=bias)
        self.key = Linear(self.d_context, self.kv_heads * self.head_dim, bias=bias)
        self.value = Linear(self.d_context, self.kv_heads * self.head_dim, bias=bias)
        self.out = Linear(self.heads * self.head_dim, self.d_model, bias=bias)

    def _split(
        self, projected: Float[Tensor, "*batch length {heads}*{self.head_dim}"], heads: int
    ) -> Float[Tensor, "*batch {heads} length {self.head_dim}"]:
        return torch.unflatten(projected, -1, (heads, self.head_dim)).transpose(-3, -2)

    def _keys_and_values(
        self, context: Float[Tensor, "*batch length {self.d_context}"]
    ) -> tuple[
        Float[Tensor, "*batch {self.kv_heads} length {self.head_dim}"],
        Float[Tensor, "*batch {self.kv_heads} length {self.head_dim}"],
    ]:
        key = self._split(self.key(context), self.kv_heads)
        return key, self._split(self.value(context), self.kv_heads)

    def _attend(
        self,
        query: Float[Tensor, "*batch {self.heads} length {self.head_dim}"],
        key: Float[Tensor, "*batch {self.kv_heads} source {self.head_dim}"],
        value: Float[Tensor, "*batch {self.kv_heads} source {self.head_dim}"],
        mask: Tensor | None,
        padding: Tensor | None,
        causal: bool,
    ) -> Float[Tensor, "*batch length {self.d_model}"]:
        """The queries belong to the last of the keys' positions."""
        length, source = query.shape[-2], key.shape[-2]
        if mask is not None and mask.ndim < query.ndim:
            mask = mask.unsqueeze(-3)
        if padding is not None:
            mask = _restricted(mask, padding[..., None, None, :])
        # torch's own causal rule has the quickest kernels, but knows no mask and no earlier keys.
        if causal and length == 1:
            causal = False
        elif causal and (mask is not None or length != source):
            everything = torch.ones(length, source, dtype=torch.bool, device=query.device)
            mask, causal = _restricted(mask, everything.tril(source - length)), False
        if mask is not None and mask.is_floating_point():
            mask = mask.to(query.dtype)
        mixed = functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=mask,
            dropout_p=self.dropout if self.training else 0.0,
            is_causal=causal,
            scale=self.scale,
            enable_gqa=self.kv_heads != self.heads,
        )
        return self.out(mixed.transpose(-3, -2).flatten(-2))


class SelfAttention(_Attention):
    """Each position attends to the others. Fewer `kv_heads` give grouped-query attention.

    >>> import gradtyped as gt
    >>> layer = gt.initialize(SelfAttention(16, heads=4, kv_heads=2, causal=True, rotary=True), 0)
    >>> layer(torch.ones(2, 5, 16)).shape
    torch.Size([2, 5, 16])

    In a boolean `mask`, True means "may attend"; a float one is added to the scores. With one
    more dim than `x`, it is per head. In `padding_mask`, True marks a real position.
    With a `cache`, `x` and `padding_mask` hold only the new positions, and `mask` has a column for
    the earlier ones too. A `rotation`, which a `Rotary` makes of any positions, replaces the one
    that a layer with `rotary` makes for itself.
    """

    # So that a combinator never gives its `mask` to torch's `TransformerEncoder` too.
    _attends_where_true = True

    def __init__(
        self,
        d_model: int,
        heads: int,
        *,
        kv_heads: int | None = None,
        head_dim: int | None = None,
        bias: bool = True,
        dropout: float = 0.0,
        scale: float | None = None,
        causal: bool = False,
        rotary: Rotary | bool = False,
    ) -> None:
        super().__init__(d_model, d_model, heads, kv_heads, head_dim, bias, dropout, scale)
        self.causal = causal
        self.rotary = rotary if isinstance(rotary, Rotary) else _plain_rotary(rotary)
        if self.rotary is not None:
            require_pairs(self.head_dim)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A layer that was pickled before there were rotary positions has none.
        has_none = {} if "rotary" in state["_modules"] else {"rotary": None}
        super().__setstate__(has_none | state)  # type: ignore[no-untyped-call]

    def _project(
        self, x: Float[Tensor, "*batch length {self.d_model}"]
    ) -> tuple[
        Float[Tensor, "*batch {self.heads} length {self.head_dim}"],
        Float[Tensor, "*batch {self.kv_heads} length {self.head_dim}"],
        Float[Tensor, "*batch {self.kv_heads} length {self.head_dim}"],
    ]:
        query = self._split(self.query(x), self.heads)
        key, value = self._keys_and_values(x)
        return query, key, value

    def forward(
        self,
        x: Float[Tensor, "*batch length {self.d_model}"],
        *,
        mask: Bool[Tensor, "... #length _"] | Float[Tensor, "... #length _"] | None = None,
        padding_mask: Bool[Tensor, "*batch length"] | None = None,
        cache: Cache | None = None,
        rotation: Float[Tensor, "2 *batch 1 length {self.head_dim}"] | None = None,
    ) -> Float[Tensor, "*batch length {self.d_model}"]:
        start, real = 0, padding_mask
        if cache is not None:
            if not self.causal and mask is None:
                raise ValueError(
                    "a cache needs causal=True or a mask: its positions cannot see the later ones"
                )
            start, real = cache.before(x.shape[:-1], padding_mask, self)
        if mask is not None:
            _require_columns(mask, start, x.shape[-2])
        query, key, value = self._project(x)
        if self.rotary is not None:
            if rotation is None:
                rotation = self.rotary(positions_after(start, x[..., 0], real), self.head_dim)
            query, key = self.rotary.turn(query, key, rotation)
        if cache is not None:
            key, value = cache.extend(self, key, value, real)
        return self._attend(query, key, value, mask, real, self.causal)


class CrossAttention(_Attention):
    """Each position of `x` attends to those of `context`, with masks as in `SelfAttention`.

    Its masks have names of their own, so that one `Stack` can hold both kinds of layer. A `cache`
    keeps the keys and values of `context`, for as long as that is the same tensor.
    """

    def __init__(
        self,
        d_model: int,
        heads: int,
        *,
        d_context: int | None = None,
        kv_heads: int | None = None,
        head_dim: int | None = None,
        bias: bool = True,
        dropout: float = 0.0,
        scale: float | None = None,
    ) -> None:
        width = d_model if d_context is None else d_context
        super().__init__(d_model, width, heads, kv_heads, head_dim, bias, dropout, scale)

    def forward(
        self,
        x: Float[Tensor, "*batch length {self.d_model}"],
        context: Float[Tensor, "*batch source {self.d_context}"],
        *,
        context_mask: Bool[Tensor, "... #length source"]
        | Float[Tensor, "... #length source"]
        | None = None,
        context_padding_mask: Bool[Tensor, "*batch source"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "*batch length {self.d_model}"]:
        query = self._split(self.query(x), self.heads)
        if cache is None:
            key, value = self._keys_and_values(context)
        else:
            key, value = cache.once(self, context, self._keys_and_values)
        return self._attend(query, key, value, context_mask, context_padding_mask, False)


def _plain_rotary(wanted: bool) -> Rotary | None:
    if not isinstance(wanted, bool):
        raise TypeError(f"rotary={wanted!r} must be True, False or an nn.Rotary(base)")
    return Rotary() if wanted else None


@checked
def _require_columns(
    mask: Shaped[Tensor, "... {cached}+{length}"], cached: int, length: int
) -> None:
    """torch would broadcast a mask of one column."""


def _restricted(mask: Tensor | None, allowed: Tensor) -> Tensor:
    if mask is None:
        return allowed
    if mask.dtype == torch.bool:
        return mask & allowed
    return torch.where(allowed, mask, -torch.inf)
