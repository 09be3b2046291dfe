import torch
import torch.nn.functional as F
from gradtyped_stubs.nn import padding_to_reach, share, some_size, spread, spread_sizes
from torch.nn import Module, Parameter

from .lazy import LazyModuleMixin

def _weight_shape(conv):
    inputs = share(conv.in_channels, conv.groups, "in_channels", "groups")
    outputs = share(conv.out_channels, conv.groups, "out_channels", "groups")
    if conv.transposed:
        return conv.in_channels, outputs, *conv.kernel_size
    return conv.out_channels, inputs, *conv.kernel_size

class _ConvNd(Module):
    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride,
        padding,
        dilation,
        transposed,
        output_padding,
        groups,
        bias,
        padding_mode,
        device=None,
        dtype=None,
    ):
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding, self.padding_mode = padding, padding_mode
        self.transposed, self.output_padding = transposed, output_padding
        self.weight = Parameter(torch.empty(_weight_shape(self), device=device, dtype=dtype))
        self.bias = (
            Parameter(torch.empty((out_channels,), device=device, dtype=dtype)) if bias else None
        )

    def reset_parameters(self): ...

class _Conv(_ConvNd):
    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        padding=0,
        dilation=1,
        groups=1,
        bias=True,
        padding_mode="zeros",
        device=None,
        dtype=None,
    ):
        n = self._spatial_dims
        _ConvNd.__init__(
            self,
            in_channels,
            out_channels,
            spread(kernel_size, n),
            spread(stride, n),
            spread_sizes(padding, n),
            spread(dilation, n),
            False,
            spread(0, n),
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def forward(self, input):
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input, weight, bias):
        return self._convolve(
            input, weight, bias, self.stride, self.padding, self.dilation, self.groups
        )

class _ConvTransposeNd(_ConvNd):
    def _output_padding(
        self, input, output_size, stride, padding, kernel_size, num_spatial_dims, dilation=None
    ):
        if output_size is None:
            return self.output_padding
        return padding_to_reach(
            input, output_size, stride, padding, kernel_size, num_spatial_dims, dilation
        )

class _ConvTranspose(_ConvTransposeNd):
    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        padding=0,
        output_padding=0,
        groups=1,
        bias=True,
        dilation=1,
        padding_mode="zeros",
        device=None,
        dtype=None,
    ):
        n = self._spatial_dims
        _ConvNd.__init__(
            self,
            in_channels,
            out_channels,
            spread(kernel_size, n),
            spread(stride, n),
            spread(padding, n),
            spread(dilation, n),
            True,
            spread(output_padding, n),
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def forward(self, input, output_size=None):
        stride, padding, dilation = self.stride, self.padding, self.dilation
        extra = self._output_padding(
            input, output_size, stride, padding, self.kernel_size, self._spatial_dims, dilation
        )
        return self._convolve(
            input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )

class _LazyConvXdMixin(LazyModuleMixin):
    def __init__(self, out_channels, *args, **kwargs):
        super().__init__(some_size(), out_channels, *args, **kwargs)

    def initialize_parameters(self, input, *args, **kwargs):
        self.in_channels = input.shape[-1 - self._spatial_dims]
        self.weight.data = self.weight.new_empty(_weight_shape(self))

class Conv1d(_Conv):
    _spatial_dims, _convolve = 1, staticmethod(F.conv1d)

class Conv2d(_Conv):
    _spatial_dims, _convolve = 2, staticmethod(F.conv2d)

class Conv3d(_Conv):
    _spatial_dims, _convolve = 3, staticmethod(F.conv3d)

class ConvTranspose1d(_ConvTranspose):
    _spatial_dims, _convolve = 1, staticmethod(F.conv_transpose1d)

class ConvTranspose2d(_ConvTranspose):
    _spatial_dims, _convolve = 2, staticmethod(F.conv_transpose2d)

class ConvTranspose3d(_ConvTranspose):
    _spatial_dims, _convolve = 3, staticmethod(F.conv_transpose3d)

class LazyConv1d(_LazyConvXdMixin, Conv1d): ...
class LazyConv2d(_LazyConvXdMixin, Conv2d): ...
class LazyConv3d(_LazyConvXdMixin, Conv3d): ...
class LazyConvTranspose1d(_LazyConvXdMixin, ConvTranspose1d): ...
class LazyConvTranspose2d(_LazyConvXdMixin, ConvTranspose2d): ...
class LazyConvTranspose3d(_LazyConvXdMixin, ConvTranspose3d): ...
