"""GPT-2."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn
from gradtyped.nn.cache import Cache
from gradtyped.pretrained.blocks.layers import (
    Activation,
    Head,
    activation,
    embedding,
    pre_norm,
)
from gradtyped.pretrained.blocks.positions import after_cache, filling
from gradtyped.pretrained.family import Config, Decoder, Names, TwoWay, under
from gradtyped.pretrained.options import (
    Depth,
    Rate,
    Size,
    require_multiple,
    size_in,
)


@dataclass(frozen=True, kw_only=True)
class GPT2Config(Config):
    vocab_size: Size
    n_positions: Size
    n_embd: Size
    n_inner: Size
    n_layer: Depth
    n_head: Size
    activation_function: Activation = "gelu_new"
    layer_norm_epsilon: float = 1e-5
    embd_pdrop: Rate = 0.1
    attn_pdrop: Rate = 0.1
    resid_pdrop: Rate = 0.1
    tie_word_embeddings: bool = True

    fixed: ClassVar[Mapping[str, object]] = {
        "reorder_and_upcast_attn": False,
        "scale_attn_by_inverse_layer_idx": False,
        "scale_attn_weights": True,
    }
    inert: ClassVar[Collection[str]] = (
        *("n_ctx", "summary_activation", "summary_first_dropout", "summary_proj_to_labels"),
        *("summary_type", "summary_use_proj"),
    )

    def validate(self) -> None:
        require_multiple(self, "n_embd", "n_head")

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("n_inner") is None:
            given["n_inner"] = 4 * size_in(given, "n_embd")
        return given


Heads = Float[Tensor, "*batch {self.heads} length {self.head_dim}"]


class FusedAttention(nn.SelfAttention):
    """One matrix makes the queries, keys and values."""

    def _add_projections(self, bias: bool) -> None:
        self.out = nn.Linear(self.d_model, self.d_model)
        self.qkv = nn.Linear(self.d_model, 3 * self.d_model)

    def _project(
        self, x: Float[Tensor, "*batch length {self.d_model}"]
    ) -> tuple[Heads, Heads, Heads]:
        qkv = torch.unflatten(self.qkv(x), -1, (3, self.heads, self.d_model // self.heads))
        query, key, value = qkv.transpose(-4, -2).unbind(-3)
        return query, key, value


def block(config: GPT2Config) -> gt.Stack[Tensor]:
    width, eps, dropout = config.n_embd, config.layer_norm_epsilon, config.resid_pdrop
    attention = FusedAttention(width, config.n_head, dropout=config.attn_pdrop, causal=True)
    mlp = gt.Stack(
        gt.Named("up", nn.Linear(width, config.n_inner)),
        activation(config.activation_function),
        gt.Named("down", nn.Linear(config.n_inner, width)),
    )
    return gt.Stack(
        pre_norm("attention", nn.LayerNorm(width, eps), attention, nn.Dropout(dropout)),
        pre_norm("mlp", nn.LayerNorm(width, eps), mlp, nn.Dropout(dropout)),
    )


# The checkpoint stores each matrix transposed.
BODY_NAMES: Names = {
    "wte": "embed",
    "wpe": "positions",
    "h.*.ln_1": "blocks.*.attention.norm",
    "h.*.attn.c_attn": TwoWay("blocks.*.attention.layer.qkv", torch.t, torch.t),
    "h.*.attn.c_proj": TwoWay("blocks.*.attention.layer.out", torch.t, torch.t),
    "h.*.ln_2": "blocks.*.mlp.norm",
    "h.*.mlp.c_fc": TwoWay("blocks.*.mlp.layer.up", torch.t, torch.t),
    "h.*.mlp.c_proj": TwoWay("blocks.*.mlp.layer.down", torch.t, torch.t),
    "ln_f": "norm",
}


class GPT2(Decoder):
    config: GPT2Config
    config_class = GPT2Config
    architecture = "GPT2LMHeadModel"
    prefix = "transformer"
    names: ClassVar[Names] = {**under(prefix, BODY_NAMES), "lm_head": "head"}
    unused = ("*.attn.bias", "*.attn.masked_bias")

    def __init__(self, config: GPT2Config) -> None:
        super().__init__()
        self.config = config
        self.width = config.n_embd
        self.max_length = config.n_positions
        self.embed = embedding(config.vocab_size, config.n_embd)
        self.positions = embedding(config.n_positions, config.n_embd)
        self.dropout = nn.Dropout(config.embd_pdrop)
        self.blocks = gt.Vector(config.n_layer, block(config))
        self.norm = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.head = Head(config.n_embd, config.vocab_size, bias=False)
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
        positions = after_cache(tokens, padding_mask, cache, self.max_length)
        x = self.dropout(self.embed(tokens) + self.positions(positions))
        with filling(cache, id(self)):
            return self.norm(self.blocks(x, padding_mask=padding_mask, cache=cache))
