"""The spaces of gymnasium and of the old gym, and those of their well-known environments."""

import numpy as np
from gradtyped_stubs import part_of
from gradtyped_stubs.arrays import dtypes
from gradtyped_stubs.nn import some_size

class Space:
    def __init__(self, shape=None, dtype=None, seed=None):
        self.shape, self.dtype = shape, dtype

    def seed(self, seed=None):
        return part_of(None)

    def contains(self, x):
        return part_of(None)

    def _batched(self, count):
        return part_of(None)

class Box(Space):
    def __init__(self, low, high, shape=None, dtype=np.float32, seed=None):
        if shape is None:
            shape = (np.zeros(1) + np.asarray(low) + np.asarray(high)).shape
        self.shape, self.dtype = tuple(shape), dtype
        self.low, self.high = self.sample(), self.sample()

    def sample(self, *args, **options):
        return np.empty(self.shape, self.dtype)

    def _batched(self, count):
        return Box(0, 0, (count, *self.shape), self.dtype)

class Discrete(Space):
    def __init__(self, n, seed=None, start=0, dtype=np.int64):
        self.n, self.shape, self.dtype = n, (), dtype

    def sample(self, *args, **options):
        return some_size()

    def _batched(self, count):
        return MultiDiscrete(np.empty((count,), np.int64), self.dtype)

class MultiDiscrete(Space):
    def __init__(self, nvec, dtype=np.int64, seed=None, start=None):
        self.nvec = np.array(nvec, dtype)
        self.shape, self.dtype = self.nvec.shape, dtype

    sample = Box.sample
    _batched = Box._batched

class MultiBinary(Space):
    def __init__(self, n, seed=None):
        self.n, self.shape, self.dtype = n, np.empty(n).shape, np.int8

    sample = Box.sample
    _batched = Box._batched

class _AnySpace(Space, part_of(None)):
    """Of an unknown kind, which its unknown base leaves `isinstance` unable to tell."""

    def __init__(self, shape):
        self.shape = shape

    def sample(self, *args, **options):
        return np.empty(self.shape, dtypes(part_of(None)))

    def _batched(self, count):
        return _AnySpace((count, *self.shape))

# The observations and the actions. An int counts a discrete space, and a tuple shapes a box.
_SPACES = {
    "Acrobot-v1": ((6,), 3),
    "BipedalWalker-v3": ((24,), (4,)),
    "CartPole-v0": ((4,), 2),
    "CartPole-v1": ((4,), 2),
    "CliffWalking-v1": (48, 4),
    "FrozenLake-v1": (16, 4),
    "LunarLander-v2": ((8,), 4),
    "LunarLander-v3": ((8,), 4),
    "MountainCar-v0": ((2,), 3),
    "MountainCarContinuous-v0": ((2,), (1,)),
    "Pendulum-v0": ((3,), (1,)),
    "Pendulum-v1": ((3,), (1,)),
}

def spaces_of(name, dtype=np.float32):
    if name not in _SPACES:
        return [_AnySpace(np.asarray(part_of(None)).shape) for _ in range(2)]
    return [Discrete(n) if isinstance(n, int) else Box(0, 0, n, dtype) for n in _SPACES[name]]

def reward_of(name):
    if name in ("CartPole-v0", "CartPole-v1", "MountainCar-v0", "Acrobot-v1"):
        return float(part_of(None))
    return np.empty((), dtypes(np.float32(0), np.float64(0), 0))
