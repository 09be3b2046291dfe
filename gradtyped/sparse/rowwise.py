"""Layers that act on the active rows and leave the sites alone."""

import torch
from torch import Tensor
from torch.nn import Module, functional

import gradtyped as gt
from gradtyped import Float
from gradtyped.sparse.grid import Grid


class Rowwise(gt.Model):
    """Any module from `[sites, channels]` to `[sites, new channels]`, applied to the features."""

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Float[Grid, "batch _ *spatial"]) -> Float[Grid, "batch _ *spatial"]:
        return x.with_features(self.module(x.features))


class Linear(gt.Model):
    """A linear map of each site's channels, with the weights of `torch.nn.Linear`."""

    def __init__(self, in_channels: int, out_channels: int, *, bias: bool = True) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        bound = max(in_channels, 1) ** -0.5
        init = gt.init.uniform(-bound, bound)
        self.weight = gt.parameter((out_channels, in_channels), init=init)
        self.bias = gt.parameter((out_channels,), init=init) if bias else None

    def forward(
        self, x: Float[Grid, "batch {self.in_channels} *spatial"]
    ) -> Float[Grid, "batch {self.out_channels} *spatial"]:
        return x.with_features(functional.linear(x.features, self.weight, self.bias))

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, bias={self.bias is not None}"


class _Norm(gt.Model):
    def __init__(self, channels: int, *, eps: float = 1e-5) -> None:
        super().__init__()
        self.channels, self.eps = channels, eps
        self.weight = gt.parameter((channels,), init=gt.init.ones)
        self.bias = gt.parameter((channels,), init=gt.init.zeros)

    def normalize(self, rows: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self, x: Float[Grid, "batch {self.channels} *spatial"]
    ) -> Float[Grid, "batch {self.channels} *spatial"]:
        return x.with_features(self.normalize(x.features))

    def extra_repr(self) -> str:
        return f"{self.channels}, eps={self.eps}"


class LayerNorm(_Norm):
    """Normalises each site over its channels."""

    def normalize(self, rows: Tensor) -> Tensor:
        return functional.layer_norm(rows, (self.channels,), self.weight, self.bias, self.eps)


class BatchNorm(_Norm):
    """Normalises each channel over the active sites of the whole batch."""

    def __init__(self, channels: int, *, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__(channels, eps=eps)
        self.momentum = momentum
        self.running_mean = gt.buffer((channels,), init=gt.init.zeros)
        self.running_var = gt.buffer((channels,), init=gt.init.ones)

    def normalize(self, rows: Tensor) -> Tensor:
        if self.training and len(rows) < 2:
            # The coarsest grid can be down to one site. It is its own mean, and has no variance
            # to learn from; torch would raise.
            return torch.addcmul(self.bias, rows - rows, self.weight).to(rows.dtype)
        running = self.running_mean, self.running_var
        return functional.batch_norm(
            rows, *running, self.weight, self.bias, self.training, self.momentum, self.eps
        )


class _Elementwise(gt.Model):
    def transform(self, rows: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self, x: Float[Grid, "batch channels *spatial"]
    ) -> Float[Grid, "batch channels *spatial"]:
        return x.with_features(self.transform(x.features))


class Dropout(_Elementwise):
    """In training, zeroes each feature with probability `p`. Every site stays active."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"p must be from 0 to 1, got {p}")
        self.p = p

    def transform(self, rows: Tensor) -> Tensor:
        return functional.dropout(rows, self.p, self.training)


class LeakyReLU(_Elementwise):
    def __init__(self, negative_slope: float = 0.01) -> None:
        super().__init__()
        self.negative_slope = negative_slope

    def transform(self, rows: Tensor) -> Tensor:
        return functional.leaky_relu(rows, self.negative_slope)


class ReLU(_Elementwise):
    def transform(self, rows: Tensor) -> Tensor:
        return rows.relu()


class ELU(_Elementwise):
    def transform(self, rows: Tensor) -> Tensor:
        return functional.elu(rows)


class GELU(_Elementwise):
    def transform(self, rows: Tensor) -> Tensor:
        return functional.gelu(rows)


class SiLU(_Elementwise):
    def transform(self, rows: Tensor) -> Tensor:
        return functional.silu(rows)


class Sigmoid(_Elementwise):
    def transform(self, rows: Tensor) -> Tensor:
        return rows.sigmoid()


class Tanh(_Elementwise):
    def transform(self, rows: Tensor) -> Tensor:
        return rows.tanh()
