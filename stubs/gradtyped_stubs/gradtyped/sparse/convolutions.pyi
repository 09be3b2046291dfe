import math

import torch
from gradtyped_stubs import same_dtype
from jaxtyping import Float, Shaped
from torch import Tensor
from torch.nn import Parameter

from gradtyped import Model
from gradtyped.sparse.grid import Grid
from gradtyped.sparse.spatial import coarse_size, fine_size, per_axis, size_of

@same_dtype
def _convolved(x: Tensor, weight: Tensor, shape) -> Shaped[Tensor, "{shape}"]: ...

class _Convolution(Model):
    def __init__(self, dims, in_channels, out_channels, taps, groups, bias):
        assert in_channels % groups == 0, f"cannot split {in_channels} channels in {groups} groups"
        assert out_channels % groups == 0, (
            f"cannot split {out_channels} channels in {groups} groups"
        )
        self.dims, self.groups = dims, groups
        self.in_channels, self.out_channels = in_channels, out_channels
        shape = (taps, groups, in_channels // groups, out_channels // groups)
        self.weight = Parameter(torch.empty(shape))
        self.bias = Parameter(torch.empty((out_channels,))) if bias else None

    def _resize(self, size):
        return size

    def forward(self, x: Float[Grid, "_ _ ..."]):
        size = size_of(x, self.dims)
        assert x.channels == self.in_channels, (
            f"expects {self.in_channels} channels, got {x.channels}"
        )
        shape = (x.batch_size, self.out_channels, *self._resize(size))
        return x._like(_convolved(x.__dense__, self.weight, shape))

class SubmanifoldConv(_Convolution):
    def __init__(self, dims, in_channels, out_channels, kernel_size, *, groups=1, bias=True):
        self.kernel_size = per_axis(kernel_size, dims)
        super().__init__(dims, in_channels, out_channels, math.prod(self.kernel_size), groups, bias)

class PermutohedralConv(_Convolution):
    def __init__(self, dims, in_channels, out_channels, *, groups=1, bias=True):
        super().__init__(dims, in_channels, out_channels, dims * dims + dims + 1, groups, bias)

class _StridedConvolution(_Convolution):
    def __init__(
        self, dims, in_channels, out_channels, kernel_size, stride=1, *, groups=1, bias=True
    ):
        self.kernel_size, self.stride = per_axis(kernel_size, dims), per_axis(stride, dims)
        super().__init__(dims, in_channels, out_channels, math.prod(self.kernel_size), groups, bias)

class Conv(_StridedConvolution):
    def _resize(self, size):
        return coarse_size(size, self.kernel_size, self.stride)

class FullConv(_StridedConvolution):
    def _resize(self, size):
        return fine_size(size, self.kernel_size, self.stride)

class RandomStrideConv(Conv): ...
class Deconv(FullConv): ...
