"""What a grid remembers of where it came from, so that later layers can find the way back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gradtyped.sparse.windows import Downsampling, Windows


@dataclass(frozen=True, eq=False)
class Points:
    """The key of the site that each input point reads its output from, or -1 for none."""

    keys: Tensor
    size: tuple[int, ...]


@dataclass(frozen=True)
class Trail:
    """It travels with a grid and not with its sites, so two routes to one size never collide."""

    points: Points | None = None
    steps: tuple[Downsampling, ...] = ()

    def descend(self, step: Downsampling) -> Trail:
        return replace(self, steps=(*self.steps, step))

    def ascend(self, size: tuple[int, ...], windows: Windows) -> tuple[Downsampling, Trail]:
        """The step that `windows` undo from a grid of `size`, and the trail before that step."""
        fine_size = windows.fine_size(size)
        for depth, step in reversed(list(enumerate(self.steps))):
            if step.fine.size == fine_size:
                retraced = step if step.windows == windows else Downsampling(step.fine, windows)
                return retraced, replace(self, steps=self.steps[:depth])
        earlier = ", ".join(str(step.fine.size) for step in self.steps)
        found = f"it came down from {earlier}" if earlier else "it was never downsampled"
        raise ValueError(
            f"kernel {windows.kernel_size} with stride {windows.stride} takes this grid from "
            f"{size} back to the sites it had at {fine_size}, but {found}: mirror the kernel "
            "and stride of the downsampling, or make new sites with FullConv"
        )

    def merge(self, other: Trail) -> Trail:
        """Both trails. Where they disagree, this one is followed."""
        extra = tuple(step for step in other.steps if step not in self.steps)
        return Trail(self.points or other.points, extra + self.steps)

    def to(self, device: torch.device) -> Trail:
        points = self.points and replace(self.points, keys=self.points.keys.to(device))
        return Trail(points, tuple(step.to(device) for step in self.steps))
