"""The sites that two grids share."""

from typing import NamedTuple

from torch import Tensor

from gradtyped.sparse.grid import Grid, check_alike
from gradtyped.sparse.sites import where


class Comparison(NamedTuple):
    """Row numbers. `shared_left[i]` and `shared_right[i]` are the same site."""

    shared_left: Tensor
    shared_right: Tensor
    left_only: Tensor
    right_only: Tensor


def find_rows(grid: Grid, reference: Grid) -> Tensor:
    """For each row of `reference`, the row of `grid` at the same site, or -1 if there is none."""
    check_alike("compare", [grid, reference], free_dims=[0, 1])
    return grid.sites.find(reference.sites.row_keys)


def isin(grid: Grid, reference: Grid) -> Tensor:
    """For each row of `grid`, whether `reference` has that site. It suits `grid.keep`."""
    return find_rows(reference, grid) >= 0


def compare(left: Grid, right: Grid) -> Comparison:
    """The rows that two grids of one spatial size share, and those that each has alone."""
    in_right = find_rows(right, left)
    shared = where(in_right >= 0)
    return Comparison(shared, in_right[shared], where(in_right < 0), where(~isin(right, left)))


def copy_features(target: Grid, source: Grid) -> Grid:
    """A copy of `target` that holds the features of `source` at the sites they share."""
    check_alike("copy features between", [target, source], free_dims=[0])
    in_source = find_rows(source, target)
    shared = where(in_source >= 0)
    copied = source.features[in_source[shared]].to(target.dtype)
    return target.with_features(target.features.index_copy(0, shared, copied))
