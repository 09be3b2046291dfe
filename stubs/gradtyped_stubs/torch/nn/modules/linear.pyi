import torch
import torch.nn.functional as F
from torch.nn import Module, Parameter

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
