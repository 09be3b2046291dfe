"""What the layers that move features between sites have in common."""

import operator
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from torch import Tensor

import gradtyped as gt
from gradtyped.sparse.grid import Grid, features_at
from gradtyped.sparse.sites import MAX_DIMS, Sites
from gradtyped.sparse.table import Table
from gradtyped.sparse.trail import Trail
from gradtyped.sparse.windows import Downsampling, Windows

PerAxis: TypeAlias = int | Sequence[int]


class Route(NamedTuple):
    """A layer's work but for the arithmetic: `table` takes `features` to `sites`."""

    features: Tensor
    table: Table
    sites: Sites
    trail: Trail

    def arrive(self, features: Tensor) -> Grid:
        return Grid(features, self.sites, self.trail)


def route_down(x: Grid, windows: Windows, random: bool = False) -> Route:
    step = Downsampling(x.sites, windows, windows.draw_starts(x.sites.size) if random else None)
    coarse, table = step.result()
    return Route(x.features, table, coarse, x.trail.descend(step))


def route_up(x: Grid, windows: Windows) -> Route:
    step, trail = x.trail.ascend(x.sites.size, windows)
    coarse, table = step.result()
    # Sites added since the way down cover no fine site, and those dropped count as zero.
    return Route(features_at(x, coarse), table.transposed(), step.fine, trail)


def check_dims(dims: int) -> int:
    if not 1 <= operator.index(dims) <= MAX_DIMS:
        raise ValueError(
            f"the first argument is the number of spatial dims, 1 to {MAX_DIMS}, got {dims}"
        )
    return dims


def per_axis(name: str, value: PerAxis, dims: int) -> tuple[int, ...]:
    """One positive integer for each axis."""
    values = tuple(map(operator.index, value if isinstance(value, Sequence) else [value] * dims))
    if len(values) != check_dims(dims) or min(values) < 1:
        raise ValueError(f"{name} must be a positive integer, or {dims} of them, got {value}")
    return values


def make_windows(dims: int, kernel_size: PerAxis, stride: PerAxis) -> Windows:
    return Windows(per_axis("kernel_size", kernel_size, dims), per_axis("stride", stride, dims))


def expect_dims(layer: gt.Model, dims: int, x: Grid) -> None:
    if len(x.sites.size) != dims:
        raise gt.TensorTypeError(
            f"{type(layer).__name__} was built for {dims} spatial dims, "
            f"but the grid has {len(x.sites.size)}: its shape is {list(x.shape)}"
        )
