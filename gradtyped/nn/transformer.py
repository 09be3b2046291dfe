"""torch's attention and transformer layers. In their masks, True means "may not attend"."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from gradtyped.model.combinators.vector import Vector
from gradtyped.model.spec.tensor import SpecTensor
from gradtyped.nn.layer import Layer
from gradtyped.runtime.annotations import Bool, Float

Mask = Bool[Tensor, "... _ _"] | Float[Tensor, "... _ _"] | None
PaddingMask = Bool[Tensor, "... _"] | Float[Tensor, "... _"] | None


def _drawing_each_layer(construct: Callable[..., None]) -> Callable[..., None]:
    """torch clones its layer, so all would start with the same weights."""

    @functools.wraps(construct)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        construct(self, *args, **kwargs)
        layer: Any = args[0] if args else kwargs.get("encoder_layer", kwargs.get("decoder_layer"))
        # A layer whose values no seed governs, such as a trained one, is meant for every copy.
        if any(isinstance(one, SpecTensor) and one.draws() for one in layer.parameters()):
            self.layers = torch.nn.ModuleList(Vector(len(self.layers), layer))

    return __init__


class MultiheadAttention(Layer, torch.nn.MultiheadAttention):
    def forward(
        self,
        query: Float[Tensor, "*queries {self.embed_dim}"],
        key: Float[Tensor, "*keys {self.kdim}"],
        value: Float[Tensor, "*keys {self.vdim}"],
        key_padding_mask: PaddingMask = None,
        need_weights: bool = True,
        attn_mask: Mask = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Float[Tensor, "*queries {self.embed_dim}"], Float[Tensor, "..."] | None]:
        return super().forward(
            query,
            key,
            value,
            key_padding_mask,
            need_weights,
            attn_mask,
            average_attn_weights,
            is_causal,
        )


class TransformerEncoderLayer(Layer, torch.nn.TransformerEncoderLayer):
    def forward(
        self,
        src: Float[Tensor, "*source {self.self_attn.embed_dim}"],
        src_mask: Mask = None,
        src_key_padding_mask: PaddingMask = None,
        is_causal: bool = False,
    ) -> Float[Tensor, "*source {self.self_attn.embed_dim}"]:
        return super().forward(src, src_mask, src_key_padding_mask, is_causal)


class TransformerDecoderLayer(Layer, torch.nn.TransformerDecoderLayer):
    def forward(
        self,
        tgt: Float[Tensor, "*target {self.self_attn.embed_dim}"],
        memory: Float[Tensor, "*source {self.multihead_attn.kdim}"],
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: PaddingMask = None,
        memory_key_padding_mask: PaddingMask = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Float[Tensor, "*target {self.self_attn.embed_dim}"]:
        return super().forward(
            tgt,
            memory,
            tgt_mask,
            memory_mask,
            tgt_key_padding_mask,
            memory_key_padding_mask,
            tgt_is_causal,
            memory_is_causal,
        )


class TransformerEncoder(Layer, torch.nn.TransformerEncoder):
    if not TYPE_CHECKING:
        __init__ = _drawing_each_layer(torch.nn.TransformerEncoder.__init__)

    def forward(
        self,
        src: Float[Tensor, "*source _"],
        mask: Mask = None,
        src_key_padding_mask: PaddingMask = None,
        is_causal: bool | None = None,
    ) -> Float[Tensor, "*source _"]:
        return super().forward(src, mask, src_key_padding_mask, is_causal)


class TransformerDecoder(Layer, torch.nn.TransformerDecoder):
    if not TYPE_CHECKING:
        __init__ = _drawing_each_layer(torch.nn.TransformerDecoder.__init__)

    def forward(
        self,
        tgt: Float[Tensor, "*target _"],
        memory: Float[Tensor, "*source _"],
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: PaddingMask = None,
        memory_key_padding_mask: PaddingMask = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Float[Tensor, "*target _"]:
        return super().forward(
            tgt,
            memory,
            tgt_mask,
            memory_mask,
            tgt_key_padding_mask,
            memory_key_padding_mask,
            tgt_is_causal,
            memory_is_causal,
        )


class Transformer(Layer, torch.nn.Transformer):
    def forward(
        self,
        src: Float[Tensor, "*source {self.d_model}"],
        tgt: Float[Tensor, "*target {self.d_model}"],
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: PaddingMask = None,
        tgt_key_padding_mask: PaddingMask = None,
        memory_key_padding_mask: PaddingMask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Float[Tensor, "*target _"]:
        return super().forward(
            src,
            tgt,
            src_mask,
            tgt_mask,
            memory_mask,
            src_key_padding_mask,
            tgt_key_padding_mask,
            memory_key_padding_mask,
            src_is_causal,
            tgt_is_causal,
            memory_is_causal,
        )
