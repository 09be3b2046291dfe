"""A sparse U-Net learns which points of a scene lie on a sphere, a cube or a ring.

    python examples/sparse_unet.py --out shapes.png

The network sees only which cells are occupied. Drawing needs matplotlib.
"""

import argparse
import math
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional

import gradtyped as gt
from gradtyped import Float, Int, sparse
from gradtyped.sparse import Grid

SHAPES = ("sphere", "cube", "ring")
SIZE = 48
POINTS_PER_SHAPE = 1500


class Block(gt.Model):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = gt.Residual(
            sparse.BatchNorm(channels),
            sparse.ReLU(),
            sparse.SubmanifoldConv(3, channels, channels, 3),
        )

    def forward(self, x: Float[Grid, "b c x y z"]) -> Float[Grid, "b c x y z"]:
        return self.body(x)


class Level(gt.Model):
    """Runs `inner` at half the resolution, and joins its result to what came in."""

    def __init__(self, channels: int, inner_channels: int, inner: gt.Model) -> None:
        super().__init__()
        self.before = Block(channels)
        self.down = sparse.Conv(3, channels, inner_channels, 2, 2)
        self.inner = inner
        self.up = sparse.Deconv(3, inner_channels, channels, 2, 2)
        self.merge = sparse.Linear(2 * channels, channels)
        self.after = Block(channels)

    def forward(self, x: Float[Grid, "b c x y z"]) -> Float[Grid, "b c x y z"]:
        x = self.before(x)
        below = self.up(self.inner(self.down(x)))
        return self.after(self.merge(sparse.cat([x, below], dim=1)))


class UNet(gt.Model):
    def __init__(self) -> None:
        super().__init__()
        self.stem = sparse.SubmanifoldConv(3, 1, 8, 3)
        self.body = Level(8, 16, Level(16, 32, gt.Vector(2, Block(32))))
        self.head = gt.Stack(sparse.BatchNorm(8), sparse.ReLU(), sparse.Linear(8, len(SHAPES)))

    def forward(self, cells: Int[Tensor, "b points 3"]) -> Float[Tensor, "b points shapes"]:
        ones = torch.ones(cells.shape[0], cells.shape[1], 1, device=cells.device)
        grid = sparse.from_points(cells, ones, (SIZE, SIZE, SIZE), duplicates="mean")
        return self.head(self.body(self.stem(grid))).to_points()


def surface(shape: str, generator: torch.Generator) -> Float[Tensor, "points 3"]:
    """Random points on a shape that fits in the unit ball."""
    if shape == "ring":
        around, across = 2 * math.pi * torch.rand(2, POINTS_PER_SHAPE, generator=generator)
        reach = 0.75 + 0.25 * across.cos()
        return torch.stack([reach * around.cos(), reach * around.sin(), 0.25 * across.sin()], 1)
    rays = torch.randn(POINTS_PER_SHAPE, 3, generator=generator)
    if shape == "cube":
        return rays / rays.abs().amax(1, keepdim=True) / math.sqrt(3)
    return 0.75 * functional.normalize(rays, dim=1)


def scenes(
    count: int, generator: torch.Generator
) -> tuple[Int[Tensor, "count points 3"], Int[Tensor, "count points"]]:
    """Each shape once per scene, turned and scaled at random, in an octant drawn for it."""
    octants = torch.cartesian_prod(*[torch.tensor([0.25, 0.75])] * 3) * SIZE
    clouds = []
    for _ in range(count):
        centres = octants[torch.randperm(8, generator=generator)]
        for label, shape in enumerate(SHAPES):
            turn = torch.linalg.qr(torch.randn(3, 3, generator=generator)).Q
            radius = 7 + 4 * torch.rand(1, generator=generator)
            clouds.append(surface(shape, generator) @ turn * radius + centres[label])
    cells = torch.cat(clouds).floor().long().view(count, -1, 3)
    labels = torch.arange(len(SHAPES)).repeat_interleave(POINTS_PER_SHAPE)
    return cells, labels.expand(count, -1)


def train(steps: int, generator: torch.Generator) -> UNet:
    model = gt.initialize(UNet(), generator)
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=steps)
    for step in range(1, steps + 1):
        cells, labels = scenes(2, generator)
        loss = functional.cross_entropy(model(cells).flatten(0, 1), labels.flatten())
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step % 25 == 0:
            print(f"step {step:4}  loss {loss.item():.3f}")
    return model.eval()


def draw(
    cells: Int[Tensor, "points 3"],
    labels: Int[Tensor, "points"],
    predicted: Int[Tensor, "points"],
    path: Path,
) -> None:
    figure = Figure(figsize=(10, 5), layout="constrained")
    for place, (title, classes) in enumerate([("truth", labels), ("predicted", predicted)], 1):
        axes = figure.add_subplot(1, 2, place, projection="3d", title=title)
        for label, shape in enumerate(SHAPES):
            axes.scatter(*cells[classes == label].T.numpy(), s=8, label=shape)
        axes.set(xlim=(0, SIZE), ylim=(0, SIZE), zlim=(0, SIZE), box_aspect=(1, 1, 1))
        axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("sparse_unet.png"))
    arguments = parser.parse_args()

    generator = torch.Generator().manual_seed(0)
    model = train(arguments.steps, generator)
    cells, labels = scenes(16, generator)
    with torch.no_grad():
        predicted = model(cells).argmax(-1)
    print(f"accuracy on new scenes: {(predicted == labels).float().mean():.1%}")
    draw(cells[0], labels[0], predicted[0], arguments.out)
    print(f"wrote {arguments.out}")


if __name__ == "__main__":
    main()
