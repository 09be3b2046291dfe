"""BART."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn
from gradtyped.nn.cache import Cache
from gradtyped.pretrained.blocks.layers import (
    Activation,
    FeedForward,
    Head,
    embedding,
    out_first,
    post_norm,
)
from gradtyped.pretrained.blocks.positions import (
    after_cache,
    filling,
    from_first_token,
    require_room,
)
from gradtyped.pretrained.family import Config, EncoderDecoder, Names, TwoWay, under
from gradtyped.pretrained.options import (
    Depth,
    Index,
    Rate,
    Size,
    require_multiple,
    require_token,
)

# The position tables start with two rows that are never used.
OFFSET = 2


@dataclass(frozen=True, kw_only=True)
class BartConfig(Config):
    vocab_size: Size
    max_position_embeddings: Size
    d_model: Size
    encoder_layers: Depth
    encoder_attention_heads: Size
    encoder_ffn_dim: Size
    decoder_layers: Depth
    decoder_attention_heads: Size
    decoder_ffn_dim: Size
    activation_function: Activation = "gelu"
    scale_embedding: bool = False
    dropout: Rate = 0.1
    attention_dropout: Rate = 0.0
    activation_dropout: Rate = 0.0
    pad_token_id: Index = 1
    has_logits_bias: bool = False

    fixed: ClassVar[Mapping[str, object]] = {
        "add_bias_logits": False,
        "add_final_layer_norm": False,
        "decoder_layerdrop": 0.0,
        "encoder_layerdrop": 0.0,
        "extra_pos_embeddings": OFFSET,
        "normalize_before": False,
        "normalize_embedding": True,
        "static_position_embeddings": False,
        "tie_word_embeddings": True,
    }
    inert: ClassVar[Collection[str]] = ("classif_dropout", "init_std", "num_hidden_layers")

    def validate(self) -> None:
        require_token(self, "pad_token_id")
        require_multiple(self, "d_model", "encoder_attention_heads")
        require_multiple(self, "d_model", "decoder_attention_heads")


def half(config: BartConfig, depth: int, heads: int, inner: int, decodes: bool) -> gt.Stack[Tensor]:
    """The encoder or the decoder."""
    width, dropout, weight_dropout = config.d_model, config.dropout, config.attention_dropout
    attention = out_first(nn.SelfAttention(width, heads, dropout=weight_dropout, causal=decodes))
    layers = [*post_norm("attention", nn.LayerNorm(width), attention, dropout)]
    if decodes:
        cross = out_first(nn.CrossAttention(width, heads, dropout=weight_dropout))
        layers += post_norm("cross", nn.LayerNorm(width), cross, dropout)
    mlp = FeedForward(width, inner, config.activation_function, dropout=config.activation_dropout)
    block = gt.Stack(*layers, *post_norm("mlp", nn.LayerNorm(width), mlp, dropout))
    return gt.Stack(
        gt.Named("norm", nn.LayerNorm(width)),
        nn.Dropout(dropout),
        gt.Named("blocks", gt.Vector(depth, block)),
    )


def half_names(side: str) -> Names:
    block = {"fc1": "mlp.layer.up", "fc2": "mlp.layer.down", "final_layer_norm": "mlp_norm"}
    for theirs, ours in (("self_attn", "attention"), ("encoder_attn", "cross")):
        block |= {
            f"{theirs}.q_proj": f"{ours}.layer.query",
            f"{theirs}.k_proj": f"{ours}.layer.key",
            f"{theirs}.v_proj": f"{ours}.layer.value",
            f"{theirs}.out_proj": f"{ours}.layer.out",
            f"{theirs}_layer_norm": f"{ours}_norm",
        }
    return {
        f"{side}.embed_positions": f"{side}_positions",
        f"{side}.layernorm_embedding": f"{side}.norm",
        **{f"{side}.layers.*.{key}": f"{side}.blocks.*.{block[key]}" for key in block},
    }


class Bart(EncoderDecoder):
    config: BartConfig
    config_class = BartConfig
    architecture = "BartForConditionalGeneration"
    prefix = "model"
    names: ClassVar[Names] = {
        **under(prefix, {"shared": "embed", **half_names("encoder"), **half_names("decoder")}),
        "lm_head": "head",
        "final_logits_bias": TwoWay("head.bias", torch.flatten, torch.atleast_2d),
    }
    other_names = under(prefix, {"encoder.embed_tokens": "embed", "decoder.embed_tokens": "embed"})
    unused = ("*coder.version",)
    told_by_keys: ClassVar[Mapping[str, str]] = {"has_logits_bias": "final_logits_bias"}

    def __init__(self, config: BartConfig) -> None:
        super().__init__()
        width = config.d_model
        self.config = config
        self.width = width
        self.max_length = config.max_position_embeddings
        self.scale = math.sqrt(width) if config.scale_embedding else 1.0
        self.embed = embedding(config.vocab_size, width, config.pad_token_id)
        self.encoder_positions = embedding(config.max_position_embeddings + OFFSET, width)
        heads, inner = config.encoder_attention_heads, config.encoder_ffn_dim
        self.encoder = half(config, config.encoder_layers, heads, inner, decodes=False)
        self.decoder_positions = embedding(config.max_position_embeddings + OFFSET, width)
        heads, inner = config.decoder_attention_heads, config.decoder_ffn_dim
        self.decoder = half(config, config.decoder_layers, heads, inner, decodes=True)
        self.head = Head(width, config.vocab_size, bias=config.has_logits_bias)
        self.head.weight = self.embed.weight
        self.follow_origin()

    @gt.checked
    def encode(
        self,
        source: Int[Tensor, "batch source"],
        source_mask: Bool[Tensor, "batch source"] | None = None,
    ) -> Float[Tensor, "batch source {self.width}"]:
        require_room(source.shape[1], self.max_length)
        positions = from_first_token(source, source_mask) + OFFSET
        x = self.embed(source) * self.scale + self.encoder_positions(positions)
        return self.encoder(x, padding_mask=source_mask)

    @gt.checked
    def decode(
        self,
        target: Int[Tensor, "batch length"],
        context: Float[Tensor, "batch source {self.width}"],
        source_mask: Bool[Tensor, "batch source"] | None = None,
        target_mask: Bool[Tensor, "batch length"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        positions = after_cache(target, target_mask, cache, self.max_length) + OFFSET
        x = self.embed(target) * self.scale + self.decoder_positions(positions)
        with filling(cache, id(self)):
            return self.decoder(
                x,
                padding_mask=target_mask,
                context=context,
                context_padding_mask=source_mask,
                cache=cache,
            )
