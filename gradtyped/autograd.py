"""Gradients that have the structure of their inputs, and pointwise derivatives."""

import math
from collections.abc import Mapping
from typing import Any, TypedDict, TypeVar, Unpack, overload

import torch
from torch import Tensor
from torch.nn import Module

from gradtyped.runtime.annotations import Float, Inexact
from gradtyped.runtime.decorator import checked
from gradtyped.runtime.errors import TensorTypeError

K = TypeVar("K")
T = TypeVar("T", bound=Tensor)

_NO_GRAPH = (
    "y has no gradient: compute it from tensors that have one, outside torch.no_grad(), "
    "and with higher_order=True if it is itself a gradient"
)


class GradOptions(TypedDict, total=False):
    keep_graph: bool
    higher_order: bool
    allow_unused: bool


@checked
def independent(x: Inexact[Tensor, "*shape"]) -> Inexact[Tensor, "*shape"]:
    """A copy of `x` with no history, with respect to which one can differentiate."""
    return x.detach().clone().requires_grad_()


@overload
def grad(y: Tensor, xs: Tensor, **options: Unpack[GradOptions]) -> Tensor: ...
@overload
def grad(y: Tensor, xs: list[T], **options: Unpack[GradOptions]) -> list[Tensor]: ...
@overload
def grad(
    y: Tensor, xs: tuple[Tensor, ...], **options: Unpack[GradOptions]
) -> tuple[Tensor, ...]: ...
@overload
def grad(y: Tensor, xs: Mapping[K, Tensor], **options: Unpack[GradOptions]) -> dict[K, Tensor]: ...
@overload
def grad(y: Tensor, xs: Module, **options: Unpack[GradOptions]) -> dict[str, Tensor]: ...
def grad(
    y: Tensor,
    xs: object,
    *,
    keep_graph: bool = False,
    higher_order: bool = False,
    allow_unused: bool = False,
) -> object:
    """The gradients of the scalar `y`, in the structure and shapes of `xs`. `.grad` is left alone.

    >>> x = independent(torch.tensor([1.0, 2.0]))
    >>> grad((x**2).sum(), x)
    tensor([2., 4.])

    For a model they come under the names of its trainable parameters.

    Args:
        keep_graph: Keep the graph of `y`, so that it can be differentiated again.
        higher_order: Give the gradients a graph of their own. This keeps the graph of `y` too.
        allow_unused: Give zeros for an input that `y` does not depend on, instead of an error.
    """
    inputs = _by_key(xs)
    labels = [f"xs[{key!r}]" for key in inputs] if not isinstance(xs, Tensor) else ["xs"]
    for label, x in zip(labels, inputs.values(), strict=True):
        _require_gradient(label, x)
    if y.numel() != 1:
        raise TensorTypeError(
            f"y has the shape {tuple(y.shape)}, and must be a scalar: sum it, or use derivative"
        )
    if not y.requires_grad:
        raise TensorTypeError(_NO_GRAPH)
    found: tuple[Tensor | None, ...] = ()
    if inputs:
        keep = keep_graph or higher_order
        found = torch.autograd.grad(y, [*inputs.values()], None, keep, higher_order, True, True)
    unused = [label for label, gradient in zip(labels, found, strict=True) if gradient is None]
    if unused and not allow_unused:
        raise ValueError(f"y does not depend on {', '.join(unused)}: allow_unused=True gives zeros")
    gradients = [
        torch.zeros_like(x) if gradient is None else gradient
        for x, gradient in zip(inputs.values(), found, strict=True)
    ]
    if isinstance(xs, Tensor):
        return gradients[0]
    if isinstance(xs, list | tuple):
        return gradients if isinstance(xs, list) else tuple(gradients)
    return dict(zip(inputs, gradients, strict=True))


def _by_key(xs: object) -> dict[Any, Any]:
    if isinstance(xs, Tensor):
        return {0: xs}
    if isinstance(xs, list | tuple):
        return dict(enumerate(xs))
    if isinstance(xs, Mapping):
        return dict(xs)
    if not isinstance(xs, Module):
        raise TypeError(f"xs must be a tensor, list, tuple, dict or model, not {type(xs).__name__}")
    trainable = {name: one for name, one in xs.named_parameters() if one.requires_grad}
    if not trainable:
        raise TensorTypeError(f"this {type(xs).__name__} has no parameter with a gradient")
    return trainable


def _require_gradient(label: str, x: object) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{label} must be a tensor, not {type(x).__name__}")
    if not x.requires_grad:
        raise TensorTypeError(f"{label} has no gradient: compute y from independent(...) of it")


@checked
def derivative(
    y: Float[Tensor, "..."], x: Float[Tensor, "..."], order: int = 1, *, allow_unused: bool = False
) -> Float[Tensor, "..."]:
    """The derivative of each output by each coordinate, at each point. It can be differentiated.

    >>> x = independent(torch.tensor([1.0, 2.0]))
    >>> derivative(x**3, x, order=2).detach()
    tensor([ 6., 12.])

    The first dim counts the points, and `y[i]` must depend on no point but `x[i]`. If `x` is a
    scalar, `(n,)` or `(n, 1)`, the result is shaped like `y`. Otherwise, if `y` is `(n,)` or
    `(n, 1)`, it is shaped like `x`. Otherwise it is `(*y.shape, *x.shape[1:])`.
    """
    if order < 1:
        raise ValueError(f"order={order} must be at least 1")
    _require_gradient("x", x)
    if x.ndim > 0 and y.shape[:1] != x.shape[:1]:
        raise TensorTypeError(
            f"y has the shape {tuple(y.shape)} and x has {tuple(x.shape)}, but their first dims "
            "must count the same points"
        )
    if not y.requires_grad and not (allow_unused and torch.is_grad_enabled()):
        raise TensorTypeError(_NO_GRAPH)
    with torch.enable_grad():
        if x.shape[1:] in ((), (1,)):
            # Only the first derivative can tell a mistake from a function that has run out of x.
            for done in range(order):
                y = _by_one_coordinate(y, x, allow_unused or done > 0)
            return y
        outputs = y.reshape(len(y), math.prod(y.shape[1:])).unbind(1)
        rows = [_by_each_coordinate(output, x, order, allow_unused) for output in outputs]
        shape = x.shape if y.shape[1:] in ((), (1,)) else y.shape + x.shape[1:]
        return torch.stack(rows, dim=1).reshape(shape)


def _by_one_coordinate(y: Tensor, x: Tensor, allow_unused: bool) -> Tensor:
    if y.numel() == x.numel():
        return _pulled_back(y, x, torch.ones_like(y), allow_unused).reshape(y.shape)
    # A pull-back sums over the outputs. It is linear in its weights, so a second one parts them.
    weights = torch.zeros_like(y, requires_grad=True)
    summed = _pulled_back(y, x, weights, allow_unused)
    return _pulled_back(summed, weights, torch.ones_like(x), allow_unused=True)


def _by_each_coordinate(y: Tensor, x: Tensor, order: int, allow_unused: bool) -> Tensor:
    ones = torch.ones_like(y)
    found = _pulled_back(y, x, ones, allow_unused).flatten(1)
    for _ in range(order - 1):
        columns = enumerate(found.unbind(1))
        again = [_pulled_back(one, x, ones, True).flatten(1)[:, at] for at, one in columns]
        found = torch.stack(again, dim=1)
    return found


def _pulled_back(y: Tensor, x: Tensor, weights: Tensor, allow_unused: bool) -> Tensor:
    found: Tensor | None = None
    if y.requires_grad:
        (found,) = torch.autograd.grad(y, x, weights, create_graph=True, allow_unused=True)
    if found is None and not allow_unused:
        raise ValueError(
            "y does not depend on x. Pass the very tensor that y was computed from, not a slice "
            "or a copy made afterwards; allow_unused=True gives zeros"
        )
    return torch.zeros_like(x) if found is None else found
