"""ResNet, with its classifier."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from torch import Tensor
from torch.nn import Module

import gradtyped as gt
from gradtyped import Float, nn
from gradtyped.pretrained.blocks.layers import Activation, activation
from gradtyped.pretrained.family import Config, Family, Names
from gradtyped.pretrained.options import ConfigError, Depth, Size


@dataclass(frozen=True, kw_only=True)
class ResNetConfig(Config):
    embedding_size: Size
    hidden_sizes: tuple[Size, ...]
    depths: tuple[Depth, ...]
    num_labels: Size
    num_channels: Size = 3
    layer_type: Literal["basic", "bottleneck"] = "bottleneck"
    hidden_act: Activation = "relu"
    downsample_in_first_stage: bool = False
    downsample_in_bottleneck: bool = False
    id2label: dict[str, str] | None = None

    inert: ClassVar[Collection[str]] = ("out_features", "out_indices", "stage_names")

    def validate(self) -> None:
        if not 1 <= len(self.depths) == len(self.hidden_sizes) <= 16:
            raise ConfigError("depths and hidden_sizes need one item for each of 1 to 16 stages")

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        labels = given.get("id2label")
        given.setdefault("num_labels", len(labels) if isinstance(labels, dict) else 2)
        return given

    def written(self) -> dict[str, Any]:
        return {name: value for name, value in super().written().items() if value is not None}


def convolution(
    inputs: int, outputs: int, size: int, stride: int, *act: Module
) -> gt.Stack[Tensor]:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    norm = nn.BatchNorm2d(outputs)
    return gt.Stack(gt.Named("convolution", layer), gt.Named("normalization", norm), *act)


def block(config: ResNetConfig, inputs: int, outputs: int, stride: int) -> gt.Stack[Tensor]:
    if config.layer_type == "basic":
        layer = gt.Stack(
            convolution(inputs, outputs, 3, stride, nn.ReLU()),
            convolution(outputs, outputs, 3, 1),
        )
    else:
        first, second = (stride, 1) if config.downsample_in_bottleneck else (1, stride)
        layer = gt.Stack(
            convolution(inputs, outputs // 4, 1, first, nn.ReLU()),
            convolution(outputs // 4, outputs // 4, 3, second, nn.ReLU()),
            convolution(outputs // 4, outputs, 1, 1),
        )
    fits = inputs == outputs and stride == 1
    shortcut = nn.Identity() if fits else convolution(inputs, outputs, 1, stride)
    both = gt.Parallel(gt.Named("layer", layer), gt.Named("shortcut", shortcut), join="sum")
    # As in transformers, `hidden_act` applies to a block's result and not inside it.
    return gt.Stack(gt.Named("sum", both), activation(config.hidden_act))


def stage(config: ResNetConfig, position: int) -> gt.Vector[gt.Stack[Tensor]]:
    inputs = config.hidden_sizes[position - 1] if position else config.embedding_size
    outputs = config.hidden_sizes[position]
    first = block(config, inputs, outputs, 2 if position or config.downsample_in_first_stage else 1)
    rest = gt.Vector(config.depths[position] - 1, block(config, outputs, outputs, 1))
    return gt.Vector([first, *rest])


class MeanPool(gt.Model):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(
        self, x: Float[Tensor, "batch {self.channels} height width"]
    ) -> Float[Tensor, "batch {self.channels}"]:
        return x.mean((2, 3))


class ResNet(Family):
    config: ResNetConfig
    config_class = ResNetConfig
    architecture = "ResNetForImageClassification"
    prefix = "resnet"
    names: ClassVar[Names] = {
        "resnet.embedder.embedder": "body.stem",
        "resnet.encoder.stages.*.layers.*": "body.stages.*.*.sum",
        "classifier.1": "head",
    }

    def __init__(self, config: ResNetConfig) -> None:
        super().__init__()
        self.config = config
        self.width = config.hidden_sizes[-1]
        act = activation(config.hidden_act)
        self.body = gt.Stack(
            gt.Named("stem", convolution(config.num_channels, config.embedding_size, 7, 2, act)),
            nn.MaxPool2d(3, stride=2, padding=1),
            gt.Named("stages", gt.Vector(len(config.depths), lambda at: stage(config, at))),
            MeanPool(self.width),
        )
        self.head = nn.Linear(self.width, config.num_labels)
        self.follow_origin()

    @gt.checked
    def features(
        self, images: Float[Tensor, "batch {self.config.num_channels} height width"]
    ) -> Float[Tensor, "batch {self.width}"]:
        return self.body(images)

    def forward(
        self, images: Float[Tensor, "batch {self.config.num_channels} height width"]
    ) -> Float[Tensor, "batch {self.config.num_labels}"]:
        return self.head(self.features(images))
