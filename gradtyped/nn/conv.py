"""Convolutions and transposed convolutions, channels first."""

from typing import Any

import torch
from torch import Tensor

from gradtyped.nn.layer import Layer
from gradtyped.runtime.annotations import Inexact


class Conv1d(Layer, torch.nn.Conv1d):
    def forward(
        self, input: Inexact[Tensor, "*batch {self.in_channels} _"]
    ) -> Inexact[Tensor, "*batch {self.out_channels} _"]:
        return super().forward(input)


class Conv2d(Layer, torch.nn.Conv2d):
    def forward(
        self, input: Inexact[Tensor, "*batch {self.in_channels} _ _"]
    ) -> Inexact[Tensor, "*batch {self.out_channels} _ _"]:
        return super().forward(input)


class Conv3d(Layer, torch.nn.Conv3d):
    def forward(
        self, input: Inexact[Tensor, "*batch {self.in_channels} _ _ _"]
    ) -> Inexact[Tensor, "*batch {self.out_channels} _ _ _"]:
        return super().forward(input)


class ConvTranspose1d(Layer, torch.nn.ConvTranspose1d):
    def forward(
        self,
        input: Inexact[Tensor, "*batch {self.in_channels} _"],
        output_size: Any = None,
    ) -> Inexact[Tensor, "*batch {self.out_channels} _"]:
        return super().forward(input, output_size)


class ConvTranspose2d(Layer, torch.nn.ConvTranspose2d):
    def forward(
        self,
        input: Inexact[Tensor, "*batch {self.in_channels} _ _"],
        output_size: Any = None,
    ) -> Inexact[Tensor, "*batch {self.out_channels} _ _"]:
        return super().forward(input, output_size)


class ConvTranspose3d(Layer, torch.nn.ConvTranspose3d):
    def forward(
        self,
        input: Inexact[Tensor, "*batch {self.in_channels} _ _ _"],
        output_size: Any = None,
    ) -> Inexact[Tensor, "*batch {self.out_channels} _ _ _"]:
        return super().forward(input, output_size)
