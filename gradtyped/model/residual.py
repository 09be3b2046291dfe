"""`gt.Residual`: a skip connection."""

from typing import Any, TypeVar

from gradtyped.model import routing
from gradtyped.model.container import Container
from gradtyped.model.named import Part

T = TypeVar("T")


class Residual(Container):
    """Adds its input to the result of its layers, which run and are keyed as in a `Stack`.

    >>> import torch, gradtyped as gt
    >>> gt.Residual(gt.nn.ReLU())(torch.tensor([-1.0, 2.0]))
    tensor([-1.,  4.])
    """

    def __init__(self, *layers: Part) -> None:
        super().__init__(layers)

    def forward(self, x: T, /, **side: Any) -> T:
        if isinstance(x, tuple):
            raise TypeError("gt.Residual adds to one input, and got a tuple")
        result: T = x + routing.run_in_order(self, self._layers(), (x,), side)
        return result
