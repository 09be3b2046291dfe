"""Llama, and the models that share its layout, such as SmolLM."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn
from gradtyped.nn.cache import Cache
from gradtyped.pretrained import rope
from gradtyped.pretrained.blocks.layers import (
    Activation,
    Head,
    activation,
    embedding,
    out_first,
    pre_norm,
)
from gradtyped.pretrained.blocks.positions import after_cache, filling
from gradtyped.pretrained.family import Config, Decoder, Names, under
from gradtyped.pretrained.options import (
    ConfigError,
    Depth,
    Index,
    Rate,
    Size,
    require_multiple,
    require_token,
    size_in,
)


@dataclass(frozen=True, kw_only=True)
class LlamaConfig(Config):
    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Depth
    num_attention_heads: Size
    num_key_value_heads: Size
    head_dim: Size
    hidden_act: Activation = "silu"
    rms_norm_eps: float = 1e-6
    attention_bias: bool = False
    attention_dropout: Rate = 0.0
    mlp_bias: bool = False
    tie_word_embeddings: bool = False
    pad_token_id: Index | None = None
    # The file has these under `rope_parameters` or `rope_scaling`.
    rope_theta: float = 10000.0
    rope_type: Literal["default", "linear", "llama3"] = "default"
    factor: float = 1.0
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    original_max_position_embeddings: Size = 8192

    fixed: ClassVar[Mapping[str, object]] = {"partial_rotary_factor": 1, "rope_interleaved": False}
    inert: ClassVar[Collection[str]] = (
        "is_llama_config",
        "max_position_embeddings",
        "pretraining_tp",
    )

    def validate(self) -> None:
        require_token(self, "pad_token_id")
        require_multiple(self, "num_attention_heads", "num_key_value_heads")
        if self.head_dim % 2:
            raise ConfigError(f"head_dim={self.head_dim} must be even, to be rotated in pairs")
        if min(self.rope_theta, self.factor, self.high_freq_factor - self.low_freq_factor) <= 0:
            raise ConfigError("rope_theta, factor and high_ less low_freq_factor must be above 0")

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = rope.flattened(given)
        # Converted checkpoints say -1 for none.
        if given.get("pad_token_id") == -1:
            given["pad_token_id"] = None
        heads = size_in(given, "num_attention_heads")
        if given.get("num_key_value_heads") is None:
            given["num_key_value_heads"] = heads
        if given.get("head_dim") is None:
            given["head_dim"] = max(size_in(given, "hidden_size") // heads, 1)
        return given

    def written(self) -> dict[str, Any]:
        return rope.nested(super().written())


class ScaledRotary(nn.Rotary):
    """Slower turns, for longer texts than those that the model first learnt from."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config.rope_theta)
        self.kind = config.rope_type
        self.factor = config.factor
        self.low = config.low_freq_factor
        self.high = config.high_freq_factor
        self.original_length = config.original_max_position_embeddings

    def rates(self, pairs: int, device: torch.device) -> Float[Tensor, "{pairs}"]:
        rates = super().rates(pairs, device)
        if self.kind == "linear":
            return rates / self.factor
        turns = rates * (self.original_length / (2 * math.pi))
        kept = ((turns - self.low) / (self.high - self.low)).clamp(0, 1)
        return torch.lerp(rates / self.factor, rates, kept)


def rotary(config: LlamaConfig) -> nn.Rotary:
    return nn.Rotary(config.rope_theta) if config.rope_type == "default" else ScaledRotary(config)


def block(config: LlamaConfig) -> gt.Stack[Tensor]:
    width, eps = config.hidden_size, config.rms_norm_eps
    attention = nn.SelfAttention(
        width,
        config.num_attention_heads,
        kv_heads=config.num_key_value_heads,
        head_dim=config.head_dim,
        bias=config.attention_bias,
        dropout=config.attention_dropout,
        causal=True,
        rotary=rotary(config),
    )
    act = activation(config.hidden_act)
    mlp = nn.GatedMLP(width, config.intermediate_size, activation=act, bias=config.mlp_bias)
    return gt.Stack(
        pre_norm("attention", nn.RMSNorm(width, eps), out_first(attention)),
        pre_norm("mlp", nn.RMSNorm(width, eps), mlp),
    )


BODY_NAMES: Names = {
    "embed_tokens": "embed",
    "layers.*.input_layernorm": "blocks.*.attention.norm",
    "layers.*.self_attn.q_proj": "blocks.*.attention.layer.query",
    "layers.*.self_attn.k_proj": "blocks.*.attention.layer.key",
    "layers.*.self_attn.v_proj": "blocks.*.attention.layer.value",
    "layers.*.self_attn.o_proj": "blocks.*.attention.layer.out",
    "layers.*.post_attention_layernorm": "blocks.*.mlp.norm",
    "layers.*.mlp.gate_proj": "blocks.*.mlp.layer.gate",
    "layers.*.mlp.up_proj": "blocks.*.mlp.layer.up",
    "layers.*.mlp.down_proj": "blocks.*.mlp.layer.down",
    "norm": "norm",
}


class Llama(Decoder):
    config: LlamaConfig
    config_class = LlamaConfig
    architecture = "LlamaForCausalLM"
    prefix = "model"
    names: ClassVar[Names] = {**under(prefix, BODY_NAMES), "lm_head": "head"}
    unused = ("*.rotary_emb.inv_freq",)

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.config = config
        self.width = config.hidden_size
        self.embed = embedding(config.vocab_size, config.hidden_size, config.pad_token_id)
        self.rotary = rotary(config)
        self.head_dim = config.head_dim
        self.blocks = gt.Vector(config.num_hidden_layers, block(config))
        self.norm = nn.RMSNorm(config.hidden_size, config.rms_norm_eps)
        self.head = Head(config.hidden_size, config.vocab_size, bias=False)
        if config.tie_word_embeddings:
            self.head.weight = self.embed.weight
        self.follow_origin()

    @gt.checked
    def features(
        self,
        tokens: Int[Tensor, "batch length"],
        padding_mask: Bool[Tensor, "batch length"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        x = self.embed(tokens)
        # Made once, which saves time in each layer.
        rotation = self.rotary(after_cache(tokens, padding_mask, cache, None), self.head_dim)
        with filling(cache, id(self)):
            x = self.blocks(x, padding_mask=padding_mask, cache=cache, rotation=rotation)
        return self.norm(x)
