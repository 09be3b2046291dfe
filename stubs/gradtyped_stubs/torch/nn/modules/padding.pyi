import torch.nn.functional as F
from gradtyped_stubs.nn import spread_sizes
from torch.nn import Module

class _PadNd(Module):
    def __init__(self, padding):
        self.padding = spread_sizes(padding, 2 * self._spatial_dims)
    def forward(self, input):
        return F.pad(input, self.padding, self._pad_mode)

class _ConstantPadNd(_PadNd):
    _pad_mode = "constant"

    def __init__(self, padding, value):
        super().__init__(padding)
        self.value = value

class _ZeroPadNd:
    def __init__(self, padding):
        super().__init__(padding, 0.0)

class _CircularPadNd(_PadNd):
    _pad_mode = "circular"

class _ReflectionPadNd(_PadNd):
    _pad_mode = "reflect"

class _ReplicationPadNd(_PadNd):
    _pad_mode = "replicate"

class ConstantPad1d(_ConstantPadNd):
    _spatial_dims = 1

class ConstantPad2d(_ConstantPadNd):
    _spatial_dims = 2

class ConstantPad3d(_ConstantPadNd):
    _spatial_dims = 3

class CircularPad1d(_CircularPadNd):
    _spatial_dims = 1

class CircularPad2d(_CircularPadNd):
    _spatial_dims = 2

class CircularPad3d(_CircularPadNd):
    _spatial_dims = 3

class ReflectionPad1d(_ReflectionPadNd):
    _spatial_dims = 1

class ReflectionPad2d(_ReflectionPadNd):
    _spatial_dims = 2

class ReflectionPad3d(_ReflectionPadNd):
    _spatial_dims = 3

class ReplicationPad1d(_ReplicationPadNd):
    _spatial_dims = 1

class ReplicationPad2d(_ReplicationPadNd):
    _spatial_dims = 2

class ReplicationPad3d(_ReplicationPadNd):
    _spatial_dims = 3

class ZeroPad1d(_ZeroPadNd, ConstantPad1d): ...
class ZeroPad2d(_ZeroPadNd, ConstantPad2d): ...
class ZeroPad3d(_ZeroPadNd, ConstantPad3d): ...
