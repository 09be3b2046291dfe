"""RoBERTa, with its masked-LM head: BERT with another way to number the positions."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from gradtyped import Bool, Int
from gradtyped.pretrained.blocks.layers import Activation
from gradtyped.pretrained.blocks.positions import require_room
from gradtyped.pretrained.families.bert import ENCODER_NAMES, Bert, BertConfig, first_names
from gradtyped.pretrained.family import Names, under
from gradtyped.pretrained.options import Index


@dataclass(frozen=True, kw_only=True)
class RobertaConfig(BertConfig):
    pad_token_id: Index = 1


class Roberta(Bert):
    config_class = RobertaConfig
    architecture = "RobertaForMaskedLM"
    prefix = "roberta"
    their_head = "lm_head"
    names: ClassVar[Names] = {
        **under(prefix, ENCODER_NAMES),
        "lm_head.dense": "head.dense",
        "lm_head.layer_norm": "head.norm",
        "lm_head.decoder": "head.logits",
        "lm_head.bias": "head.logits.bias",
    }
    other_names = first_names(names)

    def unused_positions(self) -> int:
        return self.config.pad_token_id + 1

    def head_activation(self) -> Activation:
        return "gelu"

    def position_ids(
        self, tokens: Int[Tensor, "batch length"], padding_mask: Bool[Tensor, "batch length"] | None
    ) -> Int[Tensor, "batch length"]:
        """Padding has the position `pad_token_id`, and the other tokens count on from there."""
        padding = self.config.pad_token_id
        require_room(tokens.shape[1], self.max_length)
        real = tokens != padding
        if padding_mask is not None:
            real = real & (padding_mask.cumsum(1) > 0)
        return real.cumsum(1) * real + padding
