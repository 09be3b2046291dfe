"""T5, and its gated variant FLAN-T5."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn
from gradtyped.nn.cache import Cache
from gradtyped.nn.positions import positions_after
from gradtyped.pretrained.blocks.float16 import NarrowingNorm, WideningLinear, widened
from gradtyped.pretrained.blocks.layers import (
    Activation,
    FeedForward,
    Head,
    activation,
    embedding,
    out_first,
    pre_norm,
)
from gradtyped.pretrained.blocks.positions import earlier, filling
from gradtyped.pretrained.blocks.relative import RelativeBias
from gradtyped.pretrained.family import Config, EncoderDecoder, Names
from gradtyped.pretrained.options import ConfigError, Depth, Rate, Size


@dataclass(frozen=True, kw_only=True)
class T5Config(Config):
    vocab_size: Size
    d_model: Size
    d_kv: Size
    d_ff: Size
    num_layers: Depth
    num_decoder_layers: Depth
    num_heads: Size
    relative_attention_num_buckets: Size = 32
    relative_attention_max_distance: Size = 128
    dense_act_fn: Activation = "relu"
    is_gated_act: bool = False
    layer_norm_epsilon: float = 1e-6
    dropout_rate: Rate = 0.1
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool = True
    stores_head: bool = False

    inert: ClassVar[Collection[str]] = ("initializer_factor", "n_positions")

    def validate(self) -> None:
        if not 2 <= self.relative_attention_num_buckets // 2 < self.relative_attention_max_distance:
            raise ConfigError(
                "half of relative_attention_num_buckets must be at least 2, and less than "
                "relative_attention_max_distance"
            )

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        kind = str(given.pop("feed_forward_proj", "relu"))
        given.setdefault("is_gated_act", kind.startswith("gated-"))
        act = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
        given.setdefault("dense_act_fn", act)
        given.setdefault("scale_decoder_outputs", given.get("tie_word_embeddings", True))
        if given.get("num_decoder_layers") is None:
            given["num_decoder_layers"] = given.get("num_layers")
        return given

    def written(self) -> dict[str, Any]:
        act = "gelu" if self.is_gated_act and self.dense_act_fn == "gelu_new" else self.dense_act_fn
        kind = f"gated-{act}" if self.is_gated_act else act
        return super().written() | {"feed_forward_proj": kind}


def half(config: T5Config, depth: int, decodes: bool) -> gt.Stack[Tensor]:
    """The encoder or the decoder."""
    width, heads, dim, dropout = config.d_model, config.num_heads, config.d_kv, config.dropout_rate
    eps = config.layer_norm_epsilon
    attention = out_first(
        nn.SelfAttention(
            width, heads, head_dim=dim, dropout=dropout, bias=False, scale=1.0, causal=decodes
        )
    )
    layers = [pre_norm("attention", NarrowingNorm(width, eps), attention, nn.Dropout(dropout))]
    if decodes:
        cross = out_first(
            nn.CrossAttention(width, heads, head_dim=dim, dropout=dropout, bias=False, scale=1.0)
        )
        layers.append(pre_norm("cross", NarrowingNorm(width, eps), cross, nn.Dropout(dropout)))
    act = config.dense_act_fn
    mlp = (
        nn.GatedMLP(width, config.d_ff, activation=activation(act), bias=False, dropout=dropout)
        if config.is_gated_act
        else FeedForward(width, config.d_ff, act, bias=False, dropout=dropout)
    )
    mlp.down = WideningLinear(config.d_ff, width, bias=False)
    block = gt.Stack(*layers, pre_norm("mlp", NarrowingNorm(width, eps), mlp, nn.Dropout(dropout)))
    return gt.Stack(
        nn.Dropout(dropout),
        gt.Named("blocks", gt.Vector(depth, block)),
        gt.Named("norm", NarrowingNorm(width, eps)),
        nn.Dropout(dropout),
    )


def half_names(side: str, parts: tuple[str, ...]) -> Names:
    layers = {"q": "query", "k": "key", "v": "value", "o": "out"}
    mlp = {"wi": "up", "wi_0": "gate", "wi_1": "up", "wo": "down"}
    kinds = {"attention": "SelfAttention", "cross": "EncDecAttention", "mlp": "DenseReluDense"}
    names = {
        f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias": f"{side}_bias.table",
        f"{side}.final_layer_norm": f"{side}.norm",
    }
    for position, part in enumerate(parts):
        theirs, ours = f"{side}.block.*.layer.{position}", f"{side}.blocks.*.{part}"
        names[f"{theirs}.layer_norm"] = f"{ours}.norm"
        for their_leaf, our_leaf in (mlp if part == "mlp" else layers).items():
            names[f"{theirs}.{kinds[part]}.{their_leaf}"] = f"{ours}.layer.{our_leaf}"
    return names


class T5(EncoderDecoder):
    config: T5Config
    config_class = T5Config
    architecture = "T5ForConditionalGeneration"
    names: ClassVar[Names] = {
        "shared": "embed",
        **half_names("encoder", ("attention", "mlp")),
        **half_names("decoder", ("attention", "cross", "mlp")),
        "lm_head": "head",
    }
    other_names: ClassVar[Names] = {
        "encoder.embed_tokens": "embed",
        "decoder.embed_tokens": "embed",
    }
    unused = ("*.EncDecAttention.relative_attention_bias",)
    told_by_keys: ClassVar[Mapping[str, str]] = {"stores_head": "lm_head.weight"}

    def __init__(self, config: T5Config) -> None:
        super().__init__()
        self.config = config
        self.width = config.d_model
        self.embed = embedding(config.vocab_size, config.d_model)
        buckets = config.relative_attention_num_buckets
        reach = config.relative_attention_max_distance
        self.encoder_bias = RelativeBias(config.num_heads, buckets, reach, causal=False)
        self.encoder = half(config, config.num_layers, decodes=False)
        self.decoder_bias = RelativeBias(config.num_heads, buckets, reach, causal=True)
        self.decoder = half(config, config.num_decoder_layers, decodes=True)
        # transformers 5 writes "tied" for every T5, also where the variant has its own head.
        own_head = config.stores_head and not config.scale_decoder_outputs
        self.head = Head(config.d_model, config.vocab_size, bias=False)
        if config.tie_word_embeddings and not own_head:
            self.head.weight = self.embed.weight
        self.follow_origin()

    def saved_names(self) -> Names:
        absent = ".wi" if self.config.is_gated_act else ".wi_1"
        return {theirs: ours for theirs, ours in self.names.items() if not theirs.endswith(absent)}

    @gt.checked
    def encode(
        self,
        source: Int[Tensor, "batch source"],
        source_mask: Bool[Tensor, "batch source"] | None = None,
    ) -> Float[Tensor, "batch source {self.width}"]:
        columns = torch.arange(source.shape[1], device=source.device)[None]
        bias = self.encoder_bias(columns, columns)
        return self.encoder(widened(self.embed(source)), mask=bias, padding_mask=source_mask)

    @gt.checked
    def decode(
        self,
        target: Int[Tensor, "batch length"],
        context: Float[Tensor, "batch source {self.width}"],
        source_mask: Bool[Tensor, "batch source"] | None = None,
        target_mask: Bool[Tensor, "batch length"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        bias = self._decoder_bias(target, *earlier(target, target_mask, cache))
        with filling(cache, id(self)):
            x = self.decoder(
                widened(self.embed(target)),
                mask=bias,
                padding_mask=target_mask,
                context=context,
                context_padding_mask=source_mask,
                cache=cache,
            )
        return x / math.sqrt(self.width) if self.config.scale_decoder_outputs else x

    def _decoder_bias(
        self,
        target: Int[Tensor, "batch length"],
        start: int,
        real: Bool[Tensor, "batch {start}+length"] | None,
    ) -> Float[Tensor, "batch heads length {start}+length"]:
        if real is not None:
            return self.decoder_bias(positions_after(start, target, real), real.cumsum(1) - 1)
        batch, length = target.shape
        keys = torch.arange(start + length, device=target.device)[None]
        return self.decoder_bias(keys.narrow(1, start, length), keys).expand(batch, -1, -1, -1)
