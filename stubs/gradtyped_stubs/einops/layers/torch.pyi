import torch
from einops import rearrange, reduce
from einops.layers._einmix import mix, weight_sizes
from gradtyped_stubs import part_of
from torch import Tensor
from torch.nn import Module, Parameter

class Rearrange(Module):
    def __init__(self, pattern, **axes_lengths):
        self.pattern = pattern
        self.axes_lengths = axes_lengths

    def forward(self, input: Tensor):
        return rearrange(input, self.pattern, **self.axes_lengths)

class Reduce(Module):
    def __init__(self, pattern, reduction, **axes_lengths):
        self.pattern = pattern
        self.reduction = reduction
        self.axes_lengths = axes_lengths

    def forward(self, input: Tensor):
        return reduce(input, self.pattern, self.reduction, **self.axes_lengths)

class EinMix(Module):
    def __init__(self, pattern, weight_shape, bias_shape=None, **axes_lengths):
        self.pattern = pattern
        self.axes_lengths = axes_lengths
        self.weight_shape = weight_shape
        self.weight = Parameter(torch.empty(weight_sizes(weight_shape, **axes_lengths)))
        self.bias = None if bias_shape is None else Parameter(torch.empty(part_of(self)))

    def forward(self, input):
        return mix(input, self.weight, self.pattern, self.weight_shape, **self.axes_lengths)
