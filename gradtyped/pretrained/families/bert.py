"""BERT, with its masked-LM head."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn
from gradtyped.pretrained.blocks.layers import (
    Activation,
    FeedForward,
    activation,
    embedding,
    out_first,
    post_norm,
)
from gradtyped.pretrained.blocks.positions import from_first_token, require_room
from gradtyped.pretrained.family import Config, Family, Names, under
from gradtyped.pretrained.options import (
    Depth,
    Index,
    Rate,
    Size,
    require_multiple,
    require_token,
)


@dataclass(frozen=True, kw_only=True)
class BertConfig(Config):
    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Depth
    num_attention_heads: Size
    max_position_embeddings: Size
    type_vocab_size: Size = 2
    hidden_act: Activation = "gelu"
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: Rate = 0.1
    attention_probs_dropout_prob: Rate = 0.1
    tie_word_embeddings: bool = True
    pad_token_id: Index = 0

    fixed: ClassVar[Mapping[str, object]] = {"position_embedding_type": "absolute"}
    inert: ClassVar[Collection[str]] = (
        *("directionality", "pooler_fc_size", "pooler_num_attention_heads"),
        *("pooler_num_fc_layers", "pooler_size_per_head", "pooler_type"),
    )

    def validate(self) -> None:
        require_token(self, "pad_token_id")
        require_multiple(self, "hidden_size", "num_attention_heads")


def block(config: BertConfig) -> gt.Stack[Tensor]:
    width, eps, dropout = config.hidden_size, config.layer_norm_eps, config.hidden_dropout_prob
    heads, weight_dropout = config.num_attention_heads, config.attention_probs_dropout_prob
    attention = out_first(nn.SelfAttention(width, heads, dropout=weight_dropout))
    mlp = FeedForward(width, config.intermediate_size, config.hidden_act)
    return gt.Stack(
        *post_norm("attention", nn.LayerNorm(width, eps), attention, dropout),
        *post_norm("mlp", nn.LayerNorm(width, eps), mlp, dropout),
    )


def first_names(names: Names) -> Names:
    """The first checkpoints call a norm's weight and bias gamma and beta."""
    return {
        f"{theirs}.{old}": f"{ours}.{new}"
        for theirs, ours in names.items()
        if theirs.endswith("LayerNorm")
        for old, new in (("gamma", "weight"), ("beta", "bias"))
    }


ENCODER_NAMES: Names = {
    "embeddings.word_embeddings": "embed",
    "embeddings.position_embeddings": "positions",
    "embeddings.token_type_embeddings": "segments",
    "embeddings.LayerNorm": "norm",
    "encoder.layer.*.attention.self": "blocks.*.attention.layer",
    "encoder.layer.*.attention.output.dense": "blocks.*.attention.layer.out",
    "encoder.layer.*.attention.output.LayerNorm": "blocks.*.attention_norm",
    "encoder.layer.*.intermediate.dense": "blocks.*.mlp.layer.up",
    "encoder.layer.*.output.dense": "blocks.*.mlp.layer.down",
    "encoder.layer.*.output.LayerNorm": "blocks.*.mlp_norm",
}


class Bert(Family):
    config: BertConfig
    config_class = BertConfig
    architecture = "BertForMaskedLM"
    prefix = "bert"
    their_head = "cls.predictions"
    names: ClassVar[Names] = {
        **under(prefix, ENCODER_NAMES),
        "cls.predictions.transform.dense": "head.dense",
        "cls.predictions.transform.LayerNorm": "head.norm",
        "cls.predictions.decoder": "head.logits",
        "cls.predictions.bias": "head.logits.bias",
    }
    other_names = first_names(names)
    tied_key = "head.logits.weight"
    unused = ("*pooler", "cls.seq_relationship", "*.position_ids", "*.token_type_ids")

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.config = config
        self.width = width
        self.max_length = config.max_position_embeddings - self.unused_positions()
        self.embed = embedding(config.vocab_size, width, config.pad_token_id)
        self.positions = embedding(config.max_position_embeddings, width)
        self.segments = embedding(config.type_vocab_size, width)
        self.norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.blocks = gt.Vector(config.num_hidden_layers, block(config))
        logits = nn.Linear(width, config.vocab_size)
        if config.tie_word_embeddings:
            logits.weight = self.embed.weight
        self.head = gt.Stack(
            gt.Named("dense", nn.Linear(width, width)),
            activation(self.head_activation()),
            gt.Named("norm", nn.LayerNorm(width, config.layer_norm_eps)),
            gt.Named("logits", logits),
        )
        self.follow_origin()

    def saved_copies(self) -> Mapping[str, str]:
        """Untied, transformers has two biases, and uses the decoder's."""
        head = self.their_head
        is_tied = self.head[-1].weight is self.embed.weight
        return {} if is_tied else {f"{head}.decoder.bias": f"{head}.bias"}

    def unused_positions(self) -> int:
        return 0

    def head_activation(self) -> Activation:
        return self.config.hidden_act

    def position_ids(
        self,
        tokens: Int[Tensor, "batch length"],
        padding_mask: Bool[Tensor, "batch length"] | None,
    ) -> Int[Tensor, "batch length"]:
        require_room(tokens.shape[1], self.max_length)
        return from_first_token(tokens, padding_mask)

    @gt.checked
    def features(
        self,
        tokens: Int[Tensor, "batch length"],
        padding_mask: Bool[Tensor, "batch length"] | None = None,
        segments: Int[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length {self.width}"]:
        if segments is None:
            segments = torch.zeros_like(tokens)
        positions = self.position_ids(tokens, padding_mask)
        x = self.embed(tokens) + self.segments(segments) + self.positions(positions)
        return self.blocks(self.dropout(self.norm(x)), padding_mask=padding_mask)

    def forward(
        self,
        tokens: Int[Tensor, "batch length"],
        *,
        padding_mask: Bool[Tensor, "batch length"] | None = None,
        segments: Int[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length {self.config.vocab_size}"]:
        return self.head(self.features(tokens, padding_mask, segments))
