"""Feed-forward layers, and the two ways to put a norm around a skip connection."""

from typing import Literal, TypeVar

from torch import Tensor
from torch.nn import Module, Parameter, functional

import gradtyped as gt
from gradtyped import Float, nn

A = TypeVar("A", nn.SelfAttention, nn.CrossAttention)
Activation = Literal["gelu", "gelu_new", "gelu_pytorch_tanh", "relu", "silu", "swish", "tanh"]


def activation(name: Activation) -> nn.GELU | nn.ReLU | nn.SiLU | nn.Tanh:
    if name == "relu":
        return nn.ReLU()
    if name == "tanh":
        return nn.Tanh()
    if name in ("silu", "swish"):
        return nn.SiLU()
    return nn.GELU("none" if name == "gelu" else "tanh")


class FeedForward(gt.Model):
    def __init__(
        self, width: int, inner: int, act: Activation, *, bias: bool = True, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.width = width
        self.up = nn.Linear(width, inner, bias=bias)
        self.act = activation(act)
        self.dropout = nn.Dropout(dropout)
        self.down = nn.Linear(inner, width, bias=bias)

    def forward(
        self, x: Float[Tensor, "*batch {self.width}"]
    ) -> Float[Tensor, "*batch {self.width}"]:
        return self.down(self.dropout(self.act(self.up(x))))


def out_first(attention: A) -> A:
    """The families have `out` before the other projections, and a saved optimiser goes by order."""
    query, key, value = attention.query, attention.key, attention.value
    del attention.query, attention.key, attention.value
    attention.query, attention.key, attention.value = query, key, value
    return attention


def pre_norm(name: str, norm: Module, layer: Module, *after: Module) -> Module:
    """`x + after(layer(norm(x)))`, with the keys `name.norm` and `name.layer`."""
    return gt.Named(name, gt.Residual(gt.Named("norm", norm), gt.Named("layer", layer), *after))


def post_norm(name: str, norm: Module, layer: Module, dropout: float) -> tuple[Module, Module]:
    """`norm(x + layer(x))`, with the keys `name.layer` and `name_norm`."""
    skip = gt.Residual(gt.Named("layer", layer), nn.Dropout(dropout))
    return gt.Named(name, skip), gt.Named(f"{name}_norm", norm)


def embedding(count: int, width: int, padding: int | None = None) -> nn.Embedding:
    """A table whose initial values are small enough to serve as a tied head too."""
    table = nn.Embedding(count, width, padding_idx=padding)
    gt.init.normal(std=0.02)(table.weight)
    if padding is not None:
        gt.init.zeros(table.weight.data[padding])  # It gets no gradient, so it would stay random.
    return table


class Head(nn.Linear):
    """On a CPU, a few rows go through a tall matrix up to twice as fast with the two swapped."""

    def forward(
        self, input: Float[Tensor, "*batch {self.in_features}"]
    ) -> Float[Tensor, "*batch {self.out_features}"]:
        is_few_rows = input.ndim == 2 and 2 <= input.shape[0] <= 8
        if is_few_rows and input.is_cpu and type(self.weight) is Parameter:
            return self._swapped(input)
        return functional.linear(input, self.weight, self.bias)

    def _swapped(
        self, rows: Float[Tensor, "rows {self.in_features}"]
    ) -> Float[Tensor, "rows {self.out_features}"]:
        logits = functional.linear(self.weight, rows).t().contiguous()
        return logits if self.bias is None else logits + self.bias
