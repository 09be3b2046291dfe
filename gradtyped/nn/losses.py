"""Losses. A target must have its input's shape, where torch would broadcast it."""

import torch
from torch import Tensor

from gradtyped.nn.layer import Layer
from gradtyped.runtime.annotations import Float, Integer, Real


class MSELoss(Layer, torch.nn.MSELoss):
    def forward(
        self, input: Float[Tensor, "*shape"], target: Real[Tensor, "*shape"]
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)


class L1Loss(Layer, torch.nn.L1Loss):
    def forward(
        self, input: Float[Tensor, "*shape"], target: Real[Tensor, "*shape"]
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)


class SmoothL1Loss(Layer, torch.nn.SmoothL1Loss):
    def forward(
        self, input: Float[Tensor, "*shape"], target: Float[Tensor, "*shape"]
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)


class HuberLoss(Layer, torch.nn.HuberLoss):
    def forward(
        self, input: Float[Tensor, "*shape"], target: Float[Tensor, "*shape"]
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)


class BCELoss(Layer, torch.nn.BCELoss):
    def forward(
        self, input: Float[Tensor, "*shape"], target: Float[Tensor, "*shape"]
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)


class BCEWithLogitsLoss(Layer, torch.nn.BCEWithLogitsLoss):
    def forward(
        self, input: Float[Tensor, "*shape"], target: Float[Tensor, "*shape"]
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)


class CrossEntropyLoss(Layer, torch.nn.CrossEntropyLoss):
    def forward(
        self,
        input: Float[Tensor, "batch classes *rest"] | Float[Tensor, "classes"],
        target: Integer[Tensor, "batch *rest"]
        | Float[Tensor, "batch classes *rest"]
        | Integer[Tensor, ""]
        | Float[Tensor, "classes"],
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)


class NLLLoss(Layer, torch.nn.NLLLoss):
    def forward(
        self,
        input: Float[Tensor, "batch classes *rest"] | Float[Tensor, "classes"],
        target: Integer[Tensor, "batch *rest"] | Integer[Tensor, ""],
    ) -> Float[Tensor, "..."]:
        return super().forward(input, target)
