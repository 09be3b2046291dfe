"""Layers that only rearrange their input."""

import torch
from torch import Tensor

from gradtyped.nn.layer import Layer
from gradtyped.runtime.annotations import Shaped


class Identity(Layer, torch.nn.Identity):
    """Takes anything, so it can be the skip branch of a `gt.Parallel`."""


class Flatten(Layer, torch.nn.Flatten):
    def forward(self, input: Shaped[Tensor, "..."]) -> Shaped[Tensor, "..."]:
        return super().forward(input)


class Unflatten(Layer, torch.nn.Unflatten):
    def forward(self, input: Shaped[Tensor, "..."]) -> Shaped[Tensor, "..."]:
        return super().forward(input)
