"""What `load` and `generate` need from a family."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import InitVar, dataclass, field, replace
from typing import Any, ClassVar

from torch import Tensor

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn
from gradtyped.nn.cache import Cache
from gradtyped.pretrained.decoding import Decoding
from gradtyped.pretrained.options import Options


@dataclass(frozen=True)
class TwoWay(gt.Convert):
    """A conversion on loading, with the one that undoes it on saving."""

    back: Callable[[Tensor], Tensor]


Names = Mapping[str, str | TwoWay]


@dataclass(frozen=True)
class Origin:
    """What a checkpoint says beside its config's fields."""

    decoding: Decoding = field(default_factory=Decoding)
    # The keys of its two files that change nothing here, such as the labels. `save` keeps them.
    notes: Mapping[str, Any] = field(default_factory=dict)
    generation_notes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    # It is no field, so a config that is written out leaves it behind, but `replace` keeps it.
    origin: InitVar[Origin] = Origin()
    # Set by `load`, on the checkpoint's own config alone.
    is_loaded = False

    def __post_init__(self, origin: Origin) -> None:
        object.__setattr__(self, "origin", origin)
        self.validate()

    def validate(self) -> None:
        """Refuse options that do not go together."""


def origin_of(config: Config) -> Origin:
    """To a type checker, an `InitVar` is no attribute."""
    origin: Origin = vars(config).get("origin") or Origin()
    return origin


class Family(gt.Model):
    """A model that is built from one config."""

    config_class: ClassVar[type[Config]]
    # The name of transformers' class for it.
    architecture: ClassVar[str]
    # From a checkpoint's keys to the model's, and back.
    names: ClassVar[Names]
    # More keys that a checkpoint may have, instead of those or as copies of them.
    other_names: ClassVar[Names] = {}
    # The first part of the keys, which a model saved without its head has not.
    prefix: ClassVar[str] = ""
    # Patterns for the checkpoint's keys that the model has no use for.
    unused: ClassVar[tuple[str, ...]] = ()
    # Options that `config.json` does not tell: each is true if the checkpoint has this key.
    told_by_keys: ClassVar[Mapping[str, str]] = {}
    # The model's key that `tie_word_embeddings` ties to `embed.weight`.
    tied_key: ClassVar[str] = "head.weight"

    config: Config
    # The longest text that it has positions for, if it has a limit.
    max_length: int | None = None

    def follow_origin(self) -> None:
        """Make the spec of a loaded config as `load` leaves a model. Each constructor ends so."""
        if self.config.is_loaded:
            self.eval()

    def saved_names(self) -> Names:
        return self.names

    def saved_copies(self) -> Mapping[str, str]:
        """The keys that transformers wants as well, each with the key that it repeats."""
        return {}


class Generative(Family):
    """A model whose `head` turns features into the logits of the next token."""

    head: nn.Linear

    def follow_origin(self) -> None:
        super().follow_origin()
        self._decoding: Decoding = origin_of(self.config).decoding

    @property
    def decoding(self) -> Decoding:
        """The rules for its text. Its config has them too, for a model that is built from that."""
        return self._decoding

    @decoding.setter
    def decoding(self, rules: Decoding) -> None:
        self._decoding, self.config = rules, copy.copy(self.config)
        object.__setattr__(self.config, "origin", replace(origin_of(self.config), decoding=rules))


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


@contextmanager
def evaluating(model: Family) -> Iterator[None]:
    """Turn dropout off, and then give each module back its own mode."""
    training = [module for module in model.modules() if module.training]
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True


def under(prefix: str, names: Names) -> Names:
    return {f"{prefix}.{key}": target for key, target in names.items()}
