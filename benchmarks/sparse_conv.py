"""Sparse convolution beside spconv, and its cost in a grid far too large to hold densely.

    pip install spconv==2.3.8
    python benchmarks/sparse_conv.py

Each figure is the least CPU time of several interleaved rounds, on one thread.
"""

import argparse
import math
import multiprocessing
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import sparse
from gradtyped.sparse.neighbours import box_offsets, submanifold_table

CHANNELS = 32


def sphere(sites: int, centre: int) -> Tensor:
    """The `sites` cells nearest to the surface of a sphere, in row-major order.

    The shell is 1.5 cells thick, like a finely voxelised scan: 14 of a site's 27 taps are active.
    """
    radius = math.sqrt(sites / (6 * math.pi))
    span = torch.arange(-int(radius) - 2, int(radius) + 3)
    plane = torch.cartesian_prod(span, span)
    slices = []
    for x in span:
        cells = torch.cat([x.expand(len(plane), 1), plane], dim=1)
        slices.append(cells[(cells.float().norm(dim=1) - radius).abs() < 1])
    cells = torch.cat(slices)
    nearest = (cells.float().norm(dim=1) - radius).abs().argsort(stable=True)[:sites]
    return cells[nearest.sort().values] + centre


def shuffled(cells: Tensor) -> Tensor:
    return cells[torch.randperm(len(cells), generator=torch.Generator().manual_seed(0))]


def race(runs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The least milliseconds that each of `runs` took."""
    best = dict.fromkeys(runs, math.inf)
    for _ in range(rounds):
        for name, run in runs.items():
            start = time.process_time()
            run()
            best[name] = min(best[name], 1000 * (time.process_time() - start))
    return best


@torch.enable_grad()
def forward_and_backward(layer: torch.nn.Module, grid: sparse.Grid) -> None:
    features = grid.features.detach().requires_grad_()
    out = layer(grid.with_features(features)).features
    torch.autograd.grad(out, [features, *layer.parameters()], grid.features)


@torch.no_grad()
def beside_spconv(cells: Tensor, rounds: int) -> None:
    import spconv.pytorch as spconv
    from spconv.core import ConvAlgo

    features = torch.randn(len(cells), CHANNELS)
    indices = torch.nn.functional.pad(cells, (1, 0)).int()

    # Neither side has any table yet.
    def our_grid(size: int = 256) -> sparse.Grid:
        return sparse.from_points(cells, features, [size] * 3)

    def their_grid(size: int = 256) -> spconv.SparseConvTensor:
        return spconv.SparseConvTensor(features, indices, [size] * 3, 1)

    def twins(spec: gt.Model, theirs: torch.nn.Module, size: int) -> tuple[Callable, Callable]:
        """Both layers with one weight, after checking that they compute the same thing."""
        ours = gt.initialize(spec, 0)
        theirs.weight.copy_(ours.weight.squeeze(1).permute(2, 0, 1).view_as(theirs.weight))
        out, expected = ours(our_grid(size)), theirs(their_grid(size))
        same = sparse.from_points(expected.indices[:, 1:], expected.features, out.spatial_size)
        assert len(same.features) == len(out.features)
        assert (out - same).features.abs().max() < 1e-4
        return ours, theirs

    widths = CHANNELS, CHANNELS
    ours, theirs = twins(
        sparse.SubmanifoldConv(3, *widths, 3, bias=False),
        spconv.SubMConv3d(*widths, 3, bias=False, indice_key="cached"),
        256,
    )
    our_cached, their_cached = ours(our_grid()), theirs(their_grid())
    geometry = [3] * 3, [1] * 3, [1] * 3, [1] * 3, [0] * 3
    pairs = {
        "submanifold forward, cached table": (
            lambda: ours(our_cached),
            lambda: theirs(their_cached),
        ),
        "forward and backward (spconv: forward)": (
            lambda: forward_and_backward(ours, our_cached),
            lambda: theirs(their_cached),
        ),
        "table, from coordinates": (
            lambda: submanifold_table(our_grid().sites, box_offsets((3, 3, 3))).blocks(),
            lambda: spconv.ops.get_indice_pairs(
                indices, 1, [256] * 3, ConvAlgo.Native, *geometry, subm=True
            ),
        ),
    }
    for kernel in (2, 3):
        size = 254 + kernel
        our_down, their_down = twins(
            sparse.Conv(3, *widths, kernel, 2, bias=False),
            spconv.SparseConv3d(*widths, kernel, 2, bias=False),
            size,
        )
        pairs[f"stride 2, kernel {kernel}, from coordinates"] = (
            lambda layer=our_down, size=size: layer(our_grid(size)),
            lambda layer=their_down, size=size: layer(their_grid(size)),
        )
    for name, (our_run, their_run) in pairs.items():
        us, them = race({"ours": our_run, "theirs": their_run}, rounds).values()
        print(f"  {name:40} {us:7.1f} {them:7.1f} {us / them:12.2f}")


def megabytes(field: str) -> float:
    """Linux only. `getrusage` will not do: a child inherits its parent's peak."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def scale(cells: np.ndarray, size: int) -> None:
    """Run in a fresh process, so that the peak of memory is this grid's."""
    torch.set_num_threads(1)
    points = torch.as_tensor(cells)
    features = torch.randn(len(points), CHANNELS)
    layer = gt.initialize(sparse.SubmanifoldConv(3, CHANNELS, CHANNELS, 3), 0)
    forward_and_backward(layer, sparse.from_points(points[:9], features[:9], [size] * 3))
    before = megabytes("VmRSS")

    def from_scratch() -> None:
        forward_and_backward(layer, sparse.from_points(points, features, [size] * 3))

    took = race({"step": from_scratch}, 3)["step"]
    peak = megabytes("VmHWM") - before
    print(f"  {len(points):>9,} sites in {size:>4}³ {took:9.0f} ms {peak:7.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)

    print("Tables, forward and backward of one submanifold layer, and the memory they add:")
    for sites, size in [(100_000, 256), (100_000, 4096), (1_000_000, 512), (1_000_000, 4096)]:
        cells = shuffled(sphere(sites, size // 2)).numpy()
        process = multiprocessing.get_context("spawn").Process(target=scale, args=(cells, size))
        process.start()
        process.join()

    cells = sphere(100_000, 128)
    for order, rows in [("shuffled", shuffled(cells)), ("sorted", cells)]:
        title = f"100,000 sites, rows {order} (ms)"
        print(f"{title:42} {'ours':>7} {'spconv':>7} {'ours/spconv':>12}")
        beside_spconv(rows, rounds)


if __name__ == "__main__":
    main()
