"""Grids from torch's dense and COO tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gradtyped.sparse.eager import eager
from gradtyped.sparse.grid import Grid
from gradtyped.sparse.points import from_points
from gradtyped.sparse.sites import Sites, check_extent, encode, rank_keys
from gradtyped.sparse.trail import Trail


@eager
def from_dense(x: Tensor) -> Grid:
    """The sites of `x`, `[batch, channels, *spatial]`, where any channel is not zero.

    >>> from_dense(torch.tensor([[[0.0, 7.0, 0.0]]])).coordinates
    tensor([[1, 0]])
    """
    if x.layout != torch.strided:
        raise TypeError(f"from_dense takes a dense tensor, got {x.layout}: use from_coo")
    if x.ndim < 3:
        raise ValueError(f"x must be [batch, channels, *spatial], got {list(x.shape)}")
    size = check_extent(x.shape[2:], len(x))
    samples, *axes = (x != 0).any(1).nonzero().unbind(1)
    sites = Sites(encode(samples, axes, size), None, size, len(x))
    return Grid(x.movedim(1, -1)[(samples, *axes)], sites, Trail())


def from_block(
    block: Tensor,
    size: Sequence[int],
    *,
    offset: Sequence[int] | None = None,
    threshold: float = 0.0,
) -> Grid:
    """One sample of spatial `size`, from a `[*spatial, channels]` block placed at `offset`.

    A cell becomes a site if it lands inside the grid and some `abs(value) > threshold`.
    """
    size = check_extent(size, 1)
    corner = torch.as_tensor([0] * len(size) if offset is None else offset, device=block.device)
    if block.ndim != len(size) + 1:
        raise ValueError(
            f"a block for a {len(size)}-D grid has {len(size)} spatial dims and then its "
            f"channels, got shape {list(block.shape)}"
        )
    if corner.shape != (len(size),) or corner.is_floating_point():
        raise ValueError(f"offset must be {len(size)} integers, got {offset}")
    cells = (block.abs() > threshold).any(-1).nonzero()
    placed = cells + corner
    inside = ((placed >= 0) & (placed < placed.new_tensor(size))).all(1)
    grid = from_points(placed[inside], block[cells[inside].unbind(1)], size)
    return Grid(grid.features, grid.sites, Trail())


def from_coo(x: Tensor) -> Grid:
    """A grid with a site at each entry of a COO tensor. Repeated entries add up.

    `x` is `[batch, *spatial, channels]` with dense channels, as `grid.to_coo()` makes it, or
    `[batch, channels, *spatial]` with every dim sparse, as `dense.to_sparse()` does.
    """
    if x.layout != torch.sparse_coo:
        raise TypeError(f"from_coo takes a tensor of layout torch.sparse_coo, got {x.layout}")
    if x.ndim < 3 or x.dense_dim() > 1:
        raise ValueError(
            "x must be [batch, *spatial, channels] with only its channels dense, or [batch, "
            f"channels, *spatial] with no dense dim, got {list(x.shape)} with {x.dense_dim()}"
        )
    channels_last = x.dense_dim() == 1
    size = check_extent(x.shape[1:-1] if channels_last else x.shape[2:], len(x))
    # torch does not check a COO tensor's indices, and coalescing merges those that wrap around.
    indices = x._indices()
    outside = (
        (indices < 0) | (indices >= indices.new_tensor(x.shape[: len(indices)])[:, None])
    ).any(0)
    if outside.any():
        entry = int(outside.nonzero()[0])
        raise ValueError(
            f"entry {entry} of x, at {indices[:, entry].tolist()}, is outside {list(x.shape)}"
        )
    x = x.coalesce()
    if channels_last:
        samples, *axes = x.indices()
        return Grid(x.values(), Sites(encode(samples, axes, size), None, size, len(x)), Trail())
    samples, channels, *axes = x.indices()
    keys, rows = rank_keys(encode(samples, axes, size))
    features = x.values().new_zeros(len(keys), x.shape[1]).index_put((rows, channels), x.values())
    return Grid(features, Sites(keys, None, size, len(x)), Trail())
