"""What `load` and `generate` need from a family."""

from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn
from gradtyped.pretrained.cache import Cache
from gradtyped.pretrained.decoding import Decoding
from gradtyped.pretrained.options import Options

Names = Mapping[str, str | gt.Convert]


class Family(gt.Model):
    """A model that is built from one config."""

    config_class: ClassVar[type[Options]]
    # From a checkpoint's keys to the model's.
    names: ClassVar[Names]
    # Patterns for the checkpoint's keys that the model has no use for.
    unused: ClassVar[tuple[str, ...]] = ()
    # Options that `config.json` does not tell: each is true if the checkpoint has this key.
    told_by_keys: ClassVar[Mapping[str, str]] = {}


class Generative(Family):
    """A model whose `head` turns features into the logits of the next token."""

    head: nn.Linear
    decoding = Decoding()
    # The longest text that it has positions for, if it has a limit.
    max_length: int | None = None


class Decoder(Generative):
    """It continues a text."""

    def features(
        self,
        tokens: Int[Tensor, "batch length"],
        padding_mask: Bool[Tensor, "batch length"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length width"]:
        raise NotImplementedError

    def forward(
        self,
        tokens: Int[Tensor, "batch length"],
        *,
        padding_mask: Bool[Tensor, "batch length"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length {self.head.out_features}"]:
        return self.head(self.features(tokens, padding_mask, cache))


class EncoderDecoder(Generative):
    """It writes a target text for a source text."""

    def encode(
        self,
        source: Int[Tensor, "batch source"],
        source_mask: Bool[Tensor, "batch source"] | None = None,
    ) -> Float[Tensor, "batch source width"]:
        raise NotImplementedError

    def decode(
        self,
        target: Int[Tensor, "batch length"],
        context: Float[Tensor, "batch source width"],
        source_mask: Bool[Tensor, "batch source"] | None = None,
        target_mask: Bool[Tensor, "batch length"] | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "batch length width"]:
        raise NotImplementedError

    def forward(
        self,
        source: Int[Tensor, "batch source"],
        target: Int[Tensor, "batch length"],
        *,
        source_mask: Bool[Tensor, "batch source"] | None = None,
        target_mask: Bool[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length {self.head.out_features}"]:
        context = self.encode(source, source_mask)
        return self.head(self.decode(target, context, source_mask, target_mask))


def under(prefix: str, names: Names) -> Names:
    """A model saved with its head has a prefix on the other keys, and one saved without has not."""
    return {**names, **{f"{prefix}.{key}": target for key, target in names.items()}}
