"""Normalisation."""

import torch
from torch import Tensor

from gradtyped.nn.layer import Layer
from gradtyped.runtime.annotations import Float


class LayerNorm(Layer, torch.nn.LayerNorm):
    def forward(
        self, input: Float[Tensor, "*batch {self.normalized_shape}"]
    ) -> Float[Tensor, "*batch {self.normalized_shape}"]:
        return super().forward(input)


class RMSNorm(Layer, torch.nn.RMSNorm):
    def forward(
        self, input: Float[Tensor, "*batch {self.normalized_shape}"]
    ) -> Float[Tensor, "*batch {self.normalized_shape}"]:
        return super().forward(input)


class GroupNorm(Layer, torch.nn.GroupNorm):
    def forward(
        self, input: Float[Tensor, "batch {self.num_channels} *spatial"]
    ) -> Float[Tensor, "batch {self.num_channels} *spatial"]:
        return super().forward(input)


class BatchNorm1d(Layer, torch.nn.BatchNorm1d):
    def forward(
        self, input: Float[Tensor, "batch {self.num_features} *length"]
    ) -> Float[Tensor, "batch {self.num_features} *length"]:
        return super().forward(input)


class BatchNorm2d(Layer, torch.nn.BatchNorm2d):
    def forward(
        self, input: Float[Tensor, "batch {self.num_features} height width"]
    ) -> Float[Tensor, "batch {self.num_features} height width"]:
        return super().forward(input)


class BatchNorm3d(Layer, torch.nn.BatchNorm3d):
    def forward(
        self, input: Float[Tensor, "batch {self.num_features} depth height width"]
    ) -> Float[Tensor, "batch {self.num_features} depth height width"]:
        return super().forward(input)
