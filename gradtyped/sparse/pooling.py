"""Pooling layers."""

import math
from typing import Literal

from torch import Tensor

import gradtyped as gt
from gradtyped import Float
from gradtyped.sparse import spatial
from gradtyped.sparse.eager import eager
from gradtyped.sparse.grid import Grid
from gradtyped.sparse.kernels import max_rows, mean_rows, sum_rows
from gradtyped.sparse.spatial import PerAxis, Route


class _WindowPool(gt.Model):
    """`stride` defaults to `kernel_size`. The first `drop_channels` channels are left out."""

    def __init__(
        self,
        dims: int,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        *,
        drop_channels: int = 0,
    ) -> None:
        super().__init__()
        if drop_channels < 0:
            raise ValueError(f"drop_channels must not be negative, got {drop_channels}")
        self.dims, self.drop_channels = dims, drop_channels
        stride = kernel_size if stride is None else stride
        self.windows = spatial.make_windows(dims, kernel_size, stride)

    def route(self, x: Grid) -> Route:
        return spatial.route_down(x, self.windows)

    def reduce(self, rows: Tensor, targets: Tensor, count: int) -> Tensor:
        raise NotImplementedError

    @eager
    def forward(self, x: Float[Grid, "batch channels *spatial"]) -> Float[Grid, "batch _ ..."]:
        spatial.expect_dims(self, self.dims, x)
        if self.drop_channels and self.drop_channels >= x.channels:
            raise gt.TensorTypeError(
                f"{type(self).__name__} drops {self.drop_channels} channels, "
                f"but the grid has only {x.channels}"
            )
        route = self.route(x)
        sources, targets = route.table.row_pairs()
        rows = route.features[:, self.drop_channels :].index_select(0, sources)
        return route.arrive(self.reduce(rows, targets, len(route.sites)))

    def extra_repr(self) -> str:
        return (
            f"{self.dims}, kernel_size={self.windows.kernel_size}, stride={self.windows.stride}, "
            f"drop_channels={self.drop_channels}"
        )


class MaxPool(_WindowPool):
    """The largest active value in each window, which may be negative. Sites are as for `Conv`."""

    def reduce(self, rows: Tensor, targets: Tensor, count: int) -> Tensor:
        return max_rows(rows, targets, count)


class RandomStrideMaxPool(MaxPool):
    """`MaxPool`, but in training the gaps between windows vary at random by one cell."""

    def route(self, x: Grid) -> Route:
        return spatial.route_down(x, self.windows, random=self.training)


class AvgPool(_WindowPool):
    """The mean of each window, with its inactive sites counted as zeros."""

    def reduce(self, rows: Tensor, targets: Tensor, count: int) -> Tensor:
        return sum_rows(rows, targets, count, math.prod(self.windows.kernel_size))


class Unpool(_WindowPool):
    """Back to the sites from before a downsampling. Each is the sum of the windows over it."""

    def route(self, x: Grid) -> Route:
        return spatial.route_up(x, self.windows)

    def reduce(self, rows: Tensor, targets: Tensor, count: int) -> Tensor:
        return sum_rows(rows, targets, count)


class ActivePool(gt.Model):
    """The sum or the mean of each sample's active sites. An empty sample gives zeros."""

    def __init__(self, reduction: Literal["sum", "mean"] = "mean") -> None:
        super().__init__()
        if reduction not in ("sum", "mean"):
            raise ValueError(f"reduction must be 'sum' or 'mean', got {reduction!r}")
        self.reduction = reduction

    def forward(self, x: Float[Grid, "batch channels ..."]) -> Float[Tensor, "batch channels"]:
        reduce = sum_rows if self.reduction == "sum" else mean_rows
        return reduce(x.features, x.sites.samples(), x.batch_size)

    def extra_repr(self) -> str:
        return repr(self.reduction)
