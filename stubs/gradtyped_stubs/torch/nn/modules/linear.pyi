import torch
import torch.nn.functional as F
from gradtyped_stubs.nn import some_size
from torch.nn import Module, Parameter

from .lazy import LazyModuleMixin

class Identity(Module):
    def __init__(self, *args, **kwargs):
        pass
    def forward(self, input):
        return input

class Linear(Module):
    def __init__(self, in_features, out_features, bias=True, device=None, dtype=None):
        self.in_features = in_features
        self.out_features = out_features
        self.weight = Parameter(torch.empty(out_features, in_features, device=device, dtype=dtype))
        self.bias = (
            Parameter(torch.empty((out_features,), device=device, dtype=dtype)) if bias else None
        )

    def forward(self, input):
        return F.linear(input, self.weight, self.bias)

    def reset_parameters(self): ...

class NonDynamicallyQuantizableLinear(Linear): ...

class LazyLinear(LazyModuleMixin, Linear):
    def __init__(self, out_features, bias=True, device=None, dtype=None):
        super().__init__(some_size(), out_features, bias, device, dtype)

    def initialize_parameters(self, input):
        self.in_features = input.shape[-1]
        self.weight.data = self.weight.new_empty(self.out_features, self.in_features)

class Bilinear(Module):
    def __init__(
        self, in1_features, in2_features, out_features, bias=True, device=None, dtype=None
    ):
        self.in1_features, self.in2_features = in1_features, in2_features
        self.out_features = out_features
        shape = out_features, in1_features, in2_features
        self.weight = Parameter(torch.empty(shape, device=device, dtype=dtype))
        self.bias = Parameter(torch.empty(shape[:1], device=device, dtype=dtype)) if bias else None

    def forward(self, input1, input2):
        return F.bilinear(input1, input2, self.weight, self.bias)

    def reset_parameters(self): ...
