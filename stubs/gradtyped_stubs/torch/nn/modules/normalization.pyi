import torch
import torch.nn.functional as F
from gradtyped_stubs.nn import as_sizes, require_rank, share
from torch.nn import Module, Parameter

class LayerNorm(Module):
    def __init__(
        self,
        normalized_shape,
        eps=1e-5,
        elementwise_affine=True,
        bias=True,
        device=None,
        dtype=None,
    ):
        self.normalized_shape = as_sizes(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        values = torch.empty(self.normalized_shape, device=device, dtype=dtype)
        self.weight = Parameter(values) if elementwise_affine else None
        self.bias = Parameter(values) if elementwise_affine and bias else None

    def forward(self, input):
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias)

    def reset_parameters(self): ...

class RMSNorm(Module):
    def __init__(
        self, normalized_shape, eps=None, elementwise_affine=True, device=None, dtype=None
    ):
        self.normalized_shape = as_sizes(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        values = torch.empty(self.normalized_shape, device=device, dtype=dtype)
        self.weight = Parameter(values) if elementwise_affine else None

    def forward(self, x):
        return F.rms_norm(x, self.normalized_shape, self.weight)

    def reset_parameters(self): ...

class GroupNorm(Module):
    def __init__(
        self, num_groups, num_channels, eps=1e-5, affine=True, device=None, dtype=None, *, bias=True
    ):
        share(num_channels, num_groups, "num_channels", "num_groups")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        vector = torch.empty((num_channels,), device=device, dtype=dtype)
        self.weight = Parameter(vector) if affine else None
        self.bias = Parameter(vector) if affine and bias else None

    def forward(self, input):
        return F.group_norm(input, self.num_groups, self.weight, self.bias)

    def reset_parameters(self): ...

class LocalResponseNorm(Module):
    def __init__(self, size, alpha=1e-4, beta=0.75, k=1.0):
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k
    def forward(self, input):
        return F.local_response_norm(input, self.size)

class CrossMapLRN2d(Module):
    __init__ = LocalResponseNorm.__init__

    def forward(self, input):
        require_rank(input, 4)
        return F.local_response_norm(input, self.size)
