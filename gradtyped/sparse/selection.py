"""Layers that choose which sites are active, or leave the sparse form."""

from torch import Tensor
from torch.nn import Module

import gradtyped as gt
from gradtyped import Float, Shaped
from gradtyped.sparse.conversions import from_dense
from gradtyped.sparse.grid import Grid, check_alike, features_at


class Sparsify(gt.Model):
    """Keeps the sites where channel 0 of `score(x)`, or else of `x`, is positive.

    The choice has no gradient, so train a `score` such as `sparse.Linear(channels, 1)` with a
    loss of its own.
    """

    def __init__(self, score: Module | None = None) -> None:
        super().__init__()
        self.score = score

    def forward(
        self, x: Float[Grid, "batch channels *spatial"]
    ) -> Float[Grid, "batch channels *spatial"]:
        scores = x if self.score is None else self.score(x)
        check_alike("score", [x, scores], free_dims=[1])
        return x.keep(features_at(scores, x.sites)[:, 0] > 0)


class FromDense(gt.Model):
    """`sparse.from_dense` as a layer."""

    def forward(
        self, x: Shaped[Tensor, "batch channels *spatial"]
    ) -> Shaped[Grid, "batch channels *spatial"]:
        return from_dense(x)


class ToDense(gt.Model):
    """`grid.to_dense()` as a layer."""

    def forward(
        self, x: Shaped[Grid, "batch channels *spatial"]
    ) -> Shaped[Tensor, "batch channels *spatial"]:
        return x.to_dense()


class ToPoints(gt.Model):
    """`grid.to_points()` as a layer."""

    def forward(self, x: Shaped[Grid, "batch channels ..."]) -> Shaped[Tensor, "*points channels"]:
        return x.to_points()
