"""The feed-forward layers of a modern transformer."""

import torch
from torch import Tensor
from torch.nn import Module, functional

from gradtyped.model.base import Model
from gradtyped.model.combinators.vector import Vector
from gradtyped.nn.activations import SiLU
from gradtyped.nn.dropout import Dropout
from gradtyped.nn.linear import Linear
from gradtyped.runtime.annotations import Bool, Float, Int
from gradtyped.runtime.casts import check


class GatedMLP(Model):
    """`down(activation(gate(x)) * up(x))`. With the default activation, SiLU, that is SwiGLU."""

    def __init__(
        self,
        d_model: int,
        hidden: int,
        *,
        activation: Module | None = None,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.d_model = d_model
        self.up = Linear(d_model, hidden, bias=bias)
        self.act = SiLU() if activation is None else activation
        self.dropout = Dropout(dropout)
        self.down = Linear(hidden, d_model, bias=bias)
        self.gate = Linear(d_model, hidden, bias=bias)

    def forward(
        self, x: Float[Tensor, "*batch {self.d_model}"]
    ) -> Float[Tensor, "*batch {self.d_model}"]:
        return self.down(self.dropout(self.act(self.gate(x)) * self.up(x)))


class MixtureOfExperts(Model):
    """Each token goes through the `top_k` copies of `expert` that a router scores highest.

    >>> import gradtyped as gt
    >>> layer = gt.initialize(MixtureOfExperts(8, GatedMLP(8, 16), experts=4, top_k=2), 0)
    >>> layer(torch.ones(2, 5, 8), balance_losses=(losses := [])).shape, len(losses)
    (torch.Size([2, 5, 8]), 1)

    Their results are weighted by their probabilities, which for `top_k > 1` are scaled to add up
    to 1. The balance loss is 1 when the real tokens are spread evenly, and grows as they crowd.
    """

    def __init__(self, d_model: int, expert: Module, *, experts: int, top_k: int = 2) -> None:
        super().__init__()
        if not 1 <= top_k <= experts:
            raise ValueError(f"top_k={top_k} must be from 1 to experts={experts}")
        self.d_model = d_model
        self.top_k = top_k
        self.router = Linear(d_model, experts, bias=False)
        self.experts = Vector(experts, expert)

    def forward(
        self,
        x: Float[Tensor, "*batch {self.d_model}"],
        *,
        padding_mask: Bool[Tensor, "*batch"] | None = None,
        balance_losses: list[Tensor] | None = None,
    ) -> Float[Tensor, "*batch {self.d_model}"]:
        tokens = x.reshape(-1, self.d_model)
        chances = self.router(tokens).softmax(-1, dtype=torch.promote_types(x.dtype, torch.float32))
        weights, chosen = chances.topk(self.top_k)
        # A lone weight would always be 1, and the router would learn nothing.
        if self.top_k > 1:
            weights = weights / weights.sum(-1, keepdim=True)
        mixed = torch.zeros_like(tokens, dtype=chances.dtype)
        # An expert without tokens runs too, since DDP and FSDP wait for every gradient.
        for number, expert in enumerate(self.experts):
            rows, ranks = torch.nonzero(chosen == number).unbind(1)
            result = check(expert(tokens[rows]), Float[Tensor, "_ d_model"], d_model=self.d_model)
            mixed.index_add_(0, rows, result * weights[rows, ranks][:, None])
        if balance_losses is not None:
            real = None if padding_mask is None else padding_mask.reshape(-1)
            balance_losses.append(_balance_loss(chances, chosen, real))
        return mixed.to(x.dtype).reshape(x.shape)


def _balance_loss(
    chances: Float[Tensor, "tokens experts"],
    chosen: Int[Tensor, "tokens top_k"],
    real: Bool[Tensor, "tokens"] | None,
) -> Float[Tensor, ""]:
    """Each expert's share of the choices, times its mean probability, as in Switch Transformers."""
    counted = torch.ones_like(chances[:, :1]) if real is None else real[:, None].to(chances.dtype)
    counted = counted / counted.sum().clamp(min=1)
    shares = (functional.one_hot(chosen, chances.shape[1]).sum(1) * counted).sum(0) / chosen.shape[
        1
    ]
    return chances.shape[1] * (shares * (chances * counted).sum(0)).sum()
