"""The set of active sites of a grid, held as sorted integer keys."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

MAX_DIMS = 6
# Half of int64's range, so that a key plus a kernel offset cannot overflow either.
MAX_CELLS = 2**62
MAX_SITES = 2**31 - 1

T = TypeVar("T")


def check_extent(size: Sequence[int], batch_size: int) -> tuple[int, ...]:
    """Return `size` as a tuple, or refuse a grid that keys cannot number."""
    try:
        size = tuple(operator.index(length) for length in size)
    except TypeError:
        raise TypeError(
            f"size must hold one integer per spatial dim, such as (64, 64, 64), got {size!r}"
        ) from None
    if not 1 <= len(size) <= MAX_DIMS:
        raise ValueError(f"a grid has 1 to {MAX_DIMS} spatial dims, got size {size}")
    if min(size) < 1:
        raise ValueError(f"every spatial dim must be at least 1, got size {size}")
    if batch_size < 0:
        raise ValueError(f"batch_size must not be negative, got {batch_size}")
    cells = max(batch_size, 1) * math.prod(size)
    if cells > MAX_CELLS:
        raise ValueError(
            f"a batch of {batch_size} grids of size {size} has {cells:.3g} cells, and 64-bit keys "
            f"number at most 2**62 ({MAX_CELLS:.3g}): use a smaller size or batch"
        )
    return size


def encode(samples: Tensor, axes: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """Number the cells in row-major order, the sample most significant."""
    keys = samples
    for axis, length in zip(axes, size, strict=True):
        keys = torch.add(axis, keys, alpha=length)
    return keys


def decode(keys: Tensor, size: Sequence[int]) -> tuple[Tensor, list[Tensor]]:
    """The inverse of `encode`: each key's sample, and its position along each axis."""
    axes = []
    for length in reversed(size):
        rest = keys.div(length, rounding_mode="trunc")
        axes.append(torch.sub(keys, rest, alpha=length))
        keys = rest
    return keys, axes[::-1]


def where(flags: Tensor) -> Tensor:
    return flags.nonzero().squeeze(1)


def ascends(values: Tensor) -> bool:
    return bool((values[1:] > values[:-1]).all())


def narrowed(values: Tensor) -> Tensor:
    """Non-negative `values` in the narrowest dtype that holds them: a sort takes a pass a byte."""
    largest = int(values.max()) if values.numel() else 0
    dtypes = torch.int8, torch.int16, torch.int32, torch.int64
    return values.to(next(dtype for dtype in dtypes if largest <= torch.iinfo(dtype).max))


def rank_keys(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in order, and the rank of each key among them."""
    distinct, ranks = torch.unique(narrowed(keys), return_inverse=True)
    return distinct.long(), ranks


class Sites:
    """An immutable set of sites, and everything worked out from it so far.

    A site's *rank* is its place among the sorted keys, and its *row* is its place among the
    features. Searches work on ranks. `order` maps ranks to rows, and is None when they agree.
    """

    def __init__(
        self, keys: Tensor, order: Tensor | None, size: Sequence[int], batch_size: int
    ) -> None:
        if len(keys) > MAX_SITES:
            raise ValueError(f"a grid holds at most {MAX_SITES} sites, got {len(keys)}")
        self.keys = keys
        self.order = order
        self.size = check_extent(size, batch_size)
        self.batch_size = batch_size
        self._cache: dict[Hashable, object] = {}

    @classmethod
    def from_row_keys(cls, keys: Tensor, size: Sequence[int], batch_size: int) -> Sites:
        """The sites whose rows have these keys. Equal keys stay in row order."""
        if ascends(keys):
            return cls(keys, None, size, batch_size)
        ranked, order = narrowed(keys).sort(stable=True)
        return cls(ranked.long(), order, size, batch_size)

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        # Tables are many times the size of the keys, and quicker to rebuild than to send.
        return Sites, (self.keys, self.order, self.size, self.batch_size)

    @property
    def volume(self) -> int:
        return math.prod(self.size)

    @cached_property
    def row_keys(self) -> Tensor:
        if self.order is None:
            return self.keys
        return self.keys.scatter(0, self.order, self.keys)

    def samples(self) -> Tensor:
        """The sample that each row belongs to."""
        return self.row_keys.div(self.volume, rounding_mode="trunc")

    def find(self, keys: Tensor) -> Tensor:
        """The row of each key, or -1 where it is not a site."""
        if len(self) == 0:
            return torch.full_like(keys, -1)
        ranks = torch.searchsorted(self.keys, keys).clamp_(max=len(self) - 1)
        rows = ranks if self.order is None else self.order[ranks]
        return rows.masked_fill(self.keys[ranks] != keys, -1)

    def cached(self, name: Hashable, build: Callable[[], T]) -> T:
        """Build something once for these sites. It must not refer back to them.

        A cycle would keep every batch's tables alive until the next garbage collection.
        """
        if name not in self._cache:
            # Autograd refuses inference tensors, and the next use may well be in training.
            with torch.inference_mode(False):
                self._cache[name] = build()
        return cast(T, self._cache[name])

    def to(self, device: torch.device) -> Sites:
        if device == self.keys.device:
            return self
        order = None if self.order is None else self.order.to(device)
        return Sites(self.keys.to(device), order, self.size, self.batch_size)
