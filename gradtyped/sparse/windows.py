"""Tables between a fine grid and a coarse one, whose cells stand for windows of the fine."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gradtyped.sparse.sites import Sites, check_extent, decode, encode, narrowed, rank_keys
from gradtyped.sparse.table import Run, Table


@dataclass(frozen=True)
class Windows:
    """Windows of `kernel_size`, every `stride` cells, without padding."""

    kernel_size: tuple[int, ...]
    stride: tuple[int, ...]

    def coarse_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        coarse = []
        axes = zip(size, self.kernel_size, self.stride, strict=True)
        for axis, (length, kernel, stride) in enumerate(axes):
            count, spare = divmod(length - kernel, stride)
            if count < 0 or spare:
                fits = kernel if count < 0 else f"{length - spare} or {length - spare + stride}"
                raise ValueError(
                    f"kernel {kernel} with stride {stride} does not tile spatial axis {axis} of "
                    f"size {length}: (size - kernel) / stride must be a whole number, so give "
                    f"the axis size {fits}"
                )
            coarse.append(count + 1)
        return tuple(coarse)

    def fine_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        axes = zip(size, self.kernel_size, self.stride, strict=True)
        return tuple((length - 1) * stride + kernel for length, kernel, stride in axes)

    def draw_starts(self, size: tuple[int, ...]) -> list[Tensor]:
        """Random window starts for each axis: a third of the gaps shrink, and a third grow."""
        starts = []
        for count, stride in zip(self.coarse_size(size), self.stride, strict=True):
            third = count // 3
            gaps = torch.full((count - 1,), stride, device="cpu")
            gaps[:third] -= 1
            gaps[third : 2 * third] += 1
            gaps = gaps[torch.randperm(count - 1, device="cpu")]
            starts.append(torch.cat([gaps.new_zeros(1), gaps.cumsum(0)]))
        return starts


class Downsampling:
    """One step from `fine` sites to coarser ones, which a later layer may retrace."""

    def __init__(self, fine: Sites, windows: Windows, starts: list[Tensor] | None = None) -> None:
        self.fine = fine
        self.windows = windows
        self.starts = starts
        self._drawn: tuple[Sites, Table] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Downsampling, (self.fine, self.windows, self.starts)

    def result(self) -> tuple[Sites, Table]:
        """The windows that hold a site, and the table from the fine sites to them."""
        if self.starts is None:
            return self.fine.cached(("down", self.windows), self._build)
        # A draw never comes again, so it lives as long as this step and not as the fine sites.
        if self._drawn is None:
            self._drawn = self._build()
        return self._drawn

    def to(self, device: torch.device) -> Downsampling:
        return Downsampling(self.fine.to(device), self.windows, self.starts)

    def _build(self) -> tuple[Sites, Table]:
        fine, windows = self.fine, self.windows
        size = windows.coarse_size(fine.size)
        taps = math.prod(windows.kernel_size)

        # One entry per pair. Each axis multiplies the entries by the windows that cover them.
        keys, axes = decode(fine.keys, fine.size)
        sources = torch.arange(len(fine), device=keys.device)
        run_ids = torch.zeros_like(sources)
        tap_weight, repeat_weight = taps, taps
        for axis, count in enumerate(size):
            kernel, stride = windows.kernel_size[axis], windows.stride[axis]
            starts = None if self.starts is None else self.starts[axis].to(keys.device)
            cells = axes[axis].index_select(0, sources)
            if starts is None and kernel == stride:
                window = cells.div(stride, rounding_mode="trunc")
            else:
                entries, window = _covering_windows(cells, kernel, stride, count, starts)
                keys, sources, run_ids, cells = (
                    column.index_select(0, entries) for column in (keys, sources, run_ids, cells)
                )
            keys = torch.add(window, keys, alpha=count)
            start = window * stride if starts is None else starts[window]
            tap_weight //= kernel
            run_ids.add_(cells - start, alpha=tap_weight)
            if starts is not None and stride == 1:
                # Gaps of zero repeat a window, and a run must not name a source twice.
                repeats = torch.arange(count, device=keys.device)
                repeats -= torch.searchsorted(starts, starts)
                run_ids.add_(repeats[window], alpha=repeat_weight)
                repeat_weight *= int(repeats.max()) + 1

        coarse_keys, targets = rank_keys(keys)
        coarse = Sites(coarse_keys, None, size, fine.batch_size)
        run_ids, by_run = narrowed(run_ids).sort(stable=True)
        ids, counts = map(Tensor.tolist, torch.unique_consecutive(run_ids, return_counts=True))
        parts = (torch.split(side.index_select(0, by_run), counts) for side in (sources, targets))
        runs = [Run(run_id % taps, *sides) for run_id, *sides in zip(ids, *parts, strict=True)]
        return coarse, Table.between(fine, coarse, runs)


def _covering_windows(
    cells: Tensor, kernel: int, stride: int, count: int, starts: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Every pair of an index into `cells` and a window along one axis that covers that cell."""
    if starts is None:
        first = (cells + (stride - kernel)).clamp_(min=0).div(stride, rounding_mode="trunc")
        stop = cells.div(stride, rounding_mode="trunc").add_(1).clamp_(max=count)
    else:
        first = torch.searchsorted(starts, cells - kernel, right=True)
        stop = torch.searchsorted(starts, cells, right=True)
    covers = stop - first
    entries = torch.repeat_interleave(covers)
    shifts = (stop - covers.cumsum(0)).index_select(0, entries)
    return entries, shifts.add_(torch.arange(len(entries), device=cells.device))


def dilate(coarse: Sites, windows: Windows) -> tuple[Sites, Table]:
    """Every cell of the windows that `coarse` stands for, and the table that reaches them."""

    def build() -> tuple[Sites, Table]:
        size = check_extent(windows.fine_size(coarse.size), coarse.batch_size)
        samples, axes = decode(coarse.keys, coarse.size)
        starts = [axis * stride for axis, stride in zip(axes, windows.stride, strict=True)]
        corners = encode(samples, starts, size)
        taps = corners.new_tensor(list(itertools.product(*map(range, windows.kernel_size))))
        steps = encode(corners.new_zeros(len(taps)), taps.unbind(1), size)
        keys, targets = rank_keys(steps[:, None] + corners)
        fine = Sites(keys, None, size, coarse.batch_size)
        sources = torch.arange(len(coarse), device=keys.device)
        runs = [Run(tap, sources, reached) for tap, reached in enumerate(targets)]
        return fine, Table.between(coarse, fine, runs)

    return coarse.cached(("dilate", windows), build)
