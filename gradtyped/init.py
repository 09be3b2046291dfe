"""Initialisers, for `gt.parameter` and `gt.buffer`.

An initialiser takes a tensor, and fills it in place or returns its values. It may draw from
torch's global generator, which `gt.initialize` seeds for it, so `torch.nn.init.orthogonal_` is one.
Those here also work on a layer's tensor: `gt.init.normal(std=0.02)(layer.weight)`.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

from torch import Tensor
from torch.nn import init

Initializer: TypeAlias = Callable[[Tensor], object]
FanMode: TypeAlias = Literal["fan_in", "fan_out"]
Nonlinearity: TypeAlias = Literal["linear", "sigmoid", "tanh", "relu", "leaky_relu", "selu"]

zeros: Initializer = init.zeros_
ones: Initializer = init.ones_


def constant(value: float) -> Initializer:
    return partial(init.constant_, val=value)


def normal(mean: float = 0.0, std: float = 1.0) -> Initializer:
    return partial(init.normal_, mean=mean, std=std)


def uniform(low: float = 0.0, high: float = 1.0) -> Initializer:
    return partial(init.uniform_, a=low, b=high)


def truncated_normal(
    mean: float = 0.0, std: float = 1.0, low: float = -2.0, high: float = 2.0
) -> Initializer:
    """As in torch, `low` and `high` are values, not multiples of `std`."""
    return partial(init.trunc_normal_, mean=mean, std=std, a=low, b=high)


def xavier_uniform(gain: float = 1.0) -> Initializer:
    return partial(init.xavier_uniform_, gain=gain)


def xavier_normal(gain: float = 1.0) -> Initializer:
    return partial(init.xavier_normal_, gain=gain)


def kaiming_uniform(
    a: float = 0.0, mode: FanMode = "fan_in", nonlinearity: Nonlinearity = "leaky_relu"
) -> Initializer:
    """`a` is the negative slope of a leaky ReLU. torch's linear layers use `math.sqrt(5)`."""
    return partial(init.kaiming_uniform_, a=a, mode=mode, nonlinearity=nonlinearity)


def kaiming_normal(
    a: float = 0.0, mode: FanMode = "fan_in", nonlinearity: Nonlinearity = "leaky_relu"
) -> Initializer:
    return partial(init.kaiming_normal_, a=a, mode=mode, nonlinearity=nonlinearity)
