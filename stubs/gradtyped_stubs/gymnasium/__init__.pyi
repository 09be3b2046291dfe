import numpy as np
from _libraries.spaces import Space, reward_of, spaces_of
from gradtyped_stubs import part_of
from gradtyped_stubs.arrays import dtypes
from gradtyped_stubs.images import known
from gymnasium.core import ActionWrapper, Env, ObservationWrapper, RewardWrapper, Wrapper
from gymnasium.vector import VectorEnv

class _Made(Env):
    def __init__(self, name):
        self._name = name
        self.observation_space, self.action_space = spaces_of(name)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), part_of(None)

    def step(self, action):
        ended = bool(part_of(None)), bool(part_of(None))
        return self.observation_space.sample(), reward_of(self._name), *ended, part_of(None)

def make(id, max_episode_steps=None, disable_env_checker=None, *, render_mode=None, **options):
    # Other options can change the spaces.
    return Wrapper(_Made(None if options else known(id)))

def make_vec(id, num_envs=1, vectorization_mode=None, vector_kwargs=None, wrappers=None, **options):
    if wrappers is not None or vector_kwargs is not None:
        return part_of(None)
    # An environment's own vector form may give its rewards in single precision.
    return VectorEnv()._of(make(id, **options), num_envs, dtypes(np.float32(0), np.float64(0)))
