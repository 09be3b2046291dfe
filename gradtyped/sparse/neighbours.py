"""Tables for submanifold convolution, whose output sites are its input sites."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

import torch
from torch import Tensor

from gradtyped.sparse.sites import Sites, decode, where
from gradtyped.sparse.table import Run, Table

Offset: TypeAlias = tuple[int, ...]

_SKIP = 16


@functools.cache
def box_offsets(kernel_size: tuple[int, ...]) -> tuple[Offset, ...]:
    """A box's offsets, last axis fastest. An even kernel reaches further back than forward."""
    return tuple(itertools.product(*(range(-(k // 2), k - k // 2) for k in kernel_size)))


@functools.cache
def permutohedral_offsets(dims: int) -> tuple[Offset, ...]:
    """Zero, then every ±eᵢ and eᵢ - eⱼ in ascending order, last axis most significant."""
    near = [
        offset
        for offset in itertools.product((-1, 0, 1), repeat=dims)
        if offset.count(1) <= 1 and offset.count(-1) <= 1
    ]
    return tuple(sorted(near, key=lambda offset: (any(offset), offset[::-1])))


def submanifold_table(sites: Sites, offsets: tuple[Offset, ...]) -> Table:
    """The table in which tap `t` of each site reads the site at `offsets[t]` from it."""
    return sites.cached(("submanifold", offsets), lambda: _build(sites, offsets))


def _build(sites: Sites, offsets: tuple[Offset, ...]) -> Table:
    # An offset has its mirror image's pairs, swapped, so only the forward one is searched.
    forward = [max(offset, tuple(-step for step in offset)) for offset in offsets]
    pairs = dict(_search(sites, set(forward)))
    runs = []
    for tap, (offset, searched) in enumerate(zip(offsets, forward, strict=True)):
        if searched in pairs:
            ahead, behind = pairs[searched]
            runs.append(Run(tap, ahead, behind) if offset == searched else Run(tap, behind, ahead))
    return Table.between(sites, sites, runs)


def _search(sites: Sites, offsets: set[Offset]) -> Iterator[tuple[Offset, tuple[Tensor, Tensor]]]:
    """For each offset, the ranks of the sites that lie at it from another, and of those others.

    Cells along the last axis have consecutive keys, so one binary search serves a whole line of
    offsets: the next cell is at the same rank, or one further if this cell was a site.
    """
    keys, size = sites.keys, sites.size
    every_rank = torch.arange(len(sites), device=keys.device)
    strides = [math.prod(size[axis + 1 :]) for axis in range(len(size))]
    padded_keys = torch.cat([keys, keys.new_full((2 * _SKIP,), torch.iinfo(torch.int64).max)])

    lines = defaultdict(list)
    for offset in offsets:
        if not any(offset):
            yield offset, (every_rank, every_rank)
        elif all(abs(step) < length for step, length in zip(offset, size, strict=True)):
            lines[offset[:-1]].append(offset[-1])

    # A step off one edge of the grid gives the key of a cell at the opposite edge.
    _, axes = decode(keys, size)
    moves = {move for offset in offsets for move in enumerate(offset) if move[1]}
    stays_inside = {
        (axis, step): axes[axis] >= -step if step < 0 else axes[axis] < size[axis] - step
        for axis, step in moves
    }

    for line, steps in lines.items():
        first = (*line, min(steps))
        wanted = keys + sum(step * stride for step, stride in zip(first, strides, strict=True))
        is_next_cell = not any(line) and min(steps) == 1
        ranks = every_rank + 1 if is_next_cell else _search_ascending(padded_keys, wanted)
        for step in range(min(steps), max(steps) + 1):
            offset = (*line, step)
            is_site = found = padded_keys.index_select(0, ranks) == wanted
            for move in moves.intersection(enumerate(offset)):
                found = found & stays_inside[move]
            behind = where(found)
            yield offset, (ranks.index_select(0, behind), behind)
            ranks += is_site
            wanted += 1


def _search_ascending(padded_keys: Tensor, wanted: Tensor) -> Tensor:
    """`searchsorted(padded_keys, wanted)` for ascending `wanted`, in about half the time.

    Most answers lie shortly after an earlier one, where bisecting needs no branches.
    """
    ranks = torch.searchsorted(padded_keys, wanted[::_SKIP].contiguous())
    ranks = ranks.repeat_interleave(_SKIP)[: len(wanted)]
    step = _SKIP
    while step:
        ranks.add_(padded_keys[step - 1 :].index_select(0, ranks) < wanted, alpha=step)
        step //= 2
    further = where(padded_keys.index_select(0, ranks) < wanted)
    return ranks.scatter_(0, further, torch.searchsorted(padded_keys, wanted[further]))
