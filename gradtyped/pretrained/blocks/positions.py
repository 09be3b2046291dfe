"""Where each token stands, for the families that learn their positions."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from gradtyped import Bool, Int
from gradtyped.nn.cache import Cache
from gradtyped.nn.positions import positions_after


def earlier(
    tokens: Int[Tensor, "batch length"],
    padding_mask: Bool[Tensor, "batch length"] | None,
    cache: Cache | None,
) -> tuple[int, Bool[Tensor, "batch source"] | None]:
    """How many tokens came before these, and the padding mask of them all."""
    return (0, padding_mask) if cache is None else cache.before(tokens.shape, padding_mask, None)


def after_cache(
    tokens: Int[Tensor, "batch length"],
    padding_mask: Bool[Tensor, "batch length"] | None,
    cache: Cache | None,
    limit: int | None,
) -> Int[Tensor, "batch length"]:
    """A decoder's positions."""
    start, real = earlier(tokens, padding_mask, cache)
    require_room(start + tokens.shape[1], limit)
    return positions_after(start, tokens, real)


def filling(cache: Cache | None, model: int) -> AbstractContextManager[None]:
    """Around a decoder's layers, so that a call that fails leaves the cache as it was."""
    return nullcontext() if cache is None else cache.serving(model)


def from_first_token(
    tokens: Int[Tensor, "batch length"], padding_mask: Bool[Tensor, "batch length"] | None
) -> Int[Tensor, "batch length"]:
    """An encoder's positions, which padding on the left does not move."""
    batch, length = tokens.shape
    if padding_mask is None:
        return torch.arange(length, device=tokens.device).expand(batch, length)
    has_begun = padding_mask.cumsum(1) > 0
    return (has_begun.cumsum(1) - 1).clamp(min=0)


def require_room(length: int, limit: int | None) -> None:
    if limit is not None and length > limit:
        raise ValueError(f"the model has positions for {limit} tokens, and this takes {length}")
