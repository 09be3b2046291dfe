"""A simulated GPU: real tensors on the CPU, which report `cuda` and refuse what it refuses."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import torch

from .cuda import simulation
from .mode import SimulatedGpu


def available() -> AbstractContextManager[None]:
    """In its block there is a GPU: the machine's own, or else a simulated one."""
    return nullcontext() if torch.cuda.is_available() else simulation(SimulatedGpu(), count=1)
