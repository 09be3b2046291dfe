"""Activations."""

import torch
from torch import Tensor

from gradtyped.nn.layer import Layer
from gradtyped.runtime.annotations import Float, Inexact, Real


class ReLU(Layer, torch.nn.ReLU):
    def forward(self, input: Real[Tensor, "*shape"]) -> Real[Tensor, "*shape"]:
        return super().forward(input)


class ReLU6(Layer, torch.nn.ReLU6):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class LeakyReLU(Layer, torch.nn.LeakyReLU):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class PReLU(Layer, torch.nn.PReLU):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class ELU(Layer, torch.nn.ELU):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class SELU(Layer, torch.nn.SELU):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class GELU(Layer, torch.nn.GELU):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class SiLU(Layer, torch.nn.SiLU):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class Mish(Layer, torch.nn.Mish):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class Softplus(Layer, torch.nn.Softplus):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class Hardswish(Layer, torch.nn.Hardswish):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class Hardsigmoid(Layer, torch.nn.Hardsigmoid):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class Softmax(Layer, torch.nn.Softmax):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class LogSoftmax(Layer, torch.nn.LogSoftmax):
    def forward(self, input: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        return super().forward(input)


class Sigmoid(Layer, torch.nn.Sigmoid):
    def forward(self, input: Inexact[Tensor, "*shape"]) -> Inexact[Tensor, "*shape"]:
        return super().forward(input)


class Tanh(Layer, torch.nn.Tanh):
    def forward(self, input: Inexact[Tensor, "*shape"]) -> Inexact[Tensor, "*shape"]:
        return super().forward(input)
