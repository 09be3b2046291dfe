import torch
from jaxtyping import Inexact
from torch import Tensor

def independent(x: Inexact[Tensor, "..."]):
    return x.detach().clone().requires_grad_()

def grad(y, xs, *, keep_graph=False, higher_order=False, allow_unused=False):
    if isinstance(xs, torch.nn.Module):
        y.backward()
        return _by_name()
    if isinstance(xs, dict):
        return {key: grad(y, x, higher_order=higher_order) for key, x in xs.items()}
    found = torch.autograd.grad(y, xs, create_graph=higher_order)
    if isinstance(xs, Tensor):
        return found[0]
    return list(found) if isinstance(xs, list) else found

def _by_name(): ...
def derivative(y, x, order=1, *, allow_unused=False):
    if allow_unused:
        (like_x,) = torch.autograd.grad(x.sum(), x, create_graph=True)
    else:
        (like_x,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    if x.ndim == 0:
        return like_x.expand(y.shape)
    assert y.shape[0] == x.shape[0], f"needs the same number of points in {y} and {x}"
    if _is_one_column(x):
        return like_x.sum().expand(y.shape)
    if _is_one_column(y):
        return like_x
    return like_x.sum().expand((*y.shape, *x.shape[1:]))

def _is_one_column(tensor):
    return tensor.ndim == 1 or (tensor.ndim == 2 and tensor.shape[1] == 1)
