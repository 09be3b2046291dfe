import torch.nn.functional as F
from gradtyped_stubs.nn import spread
from torch.nn import Module

class _MaxPoolNd(Module):
    def __init__(
        self, kernel_size, stride=None, padding=0, dilation=1, return_indices=False, ceil_mode=False
    ):
        self.kernel_size, self.padding, self.dilation = kernel_size, padding, dilation
        self.stride = kernel_size if stride is None else stride
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def forward(self, input):
        return self._pool(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )

class _MaxUnpoolNd(Module):
    def __init__(self, kernel_size, stride=None, padding=0):
        self.kernel_size = spread(kernel_size, self._spatial_dims)
        self.stride = spread(kernel_size if stride is None else stride, self._spatial_dims)
        self.padding = spread(padding, self._spatial_dims)

    def forward(self, input, indices, output_size=None):
        return self._unpool(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )

class _AvgPoolNd(Module):
    def __init__(
        self,
        kernel_size,
        stride=None,
        padding=0,
        ceil_mode=False,
        count_include_pad=True,
        divisor_override=None,
    ):
        self.kernel_size, self.padding, self.ceil_mode = kernel_size, padding, ceil_mode
        self.stride = kernel_size if stride is None else stride
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input):
        return self._pool(input, self.kernel_size, self.stride, self.padding, self.ceil_mode)

class _FractionalMaxPoolNd(Module):
    def __init__(
        self,
        kernel_size,
        output_size=None,
        output_ratio=None,
        return_indices=False,
        _random_samples=None,
    ):
        n = self._spatial_dims
        self.kernel_size, self.return_indices = spread(kernel_size, n), return_indices
        self.output_size = None if output_size is None else spread(output_size, n)
        self.output_ratio = None if output_ratio is None else spread(output_ratio, n)

    def forward(self, input):
        return self._pool(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices
        )

class _LPPoolNd(Module):
    def __init__(self, norm_type, kernel_size, stride=None, ceil_mode=False):
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.ceil_mode = stride, ceil_mode

    def forward(self, input):
        return self._pool(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)

class _AdaptiveMaxPoolNd(Module):
    def __init__(self, output_size, return_indices=False):
        self.output_size, self.return_indices = output_size, return_indices
    def forward(self, input):
        return self._pool(input, self.output_size, self.return_indices)

class _AdaptiveAvgPoolNd(Module):
    def __init__(self, output_size):
        self.output_size = output_size
    def forward(self, input):
        return self._pool(input, self.output_size)

class MaxPool1d(_MaxPoolNd):
    _pool = staticmethod(F.max_pool1d)

class MaxPool2d(_MaxPoolNd):
    _pool = staticmethod(F.max_pool2d)

class MaxPool3d(_MaxPoolNd):
    _pool = staticmethod(F.max_pool3d)

class AvgPool1d(_AvgPoolNd):
    _pool = staticmethod(F.avg_pool1d)

    def __init__(
        self, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True
    ):
        stride = spread(kernel_size if stride is None else stride, 1)
        super().__init__(
            spread(kernel_size, 1), stride, spread(padding, 1), ceil_mode, count_include_pad
        )

class AvgPool2d(_AvgPoolNd):
    _pool = staticmethod(F.avg_pool2d)

class AvgPool3d(_AvgPoolNd):
    _pool = staticmethod(F.avg_pool3d)

class LPPool1d(_LPPoolNd):
    _pool = staticmethod(F.lp_pool1d)

class LPPool2d(_LPPoolNd):
    _pool = staticmethod(F.lp_pool2d)

class LPPool3d(_LPPoolNd):
    _pool = staticmethod(F.lp_pool3d)

class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    _pool = staticmethod(F.adaptive_max_pool1d)

class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    _pool = staticmethod(F.adaptive_max_pool2d)

class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    _pool = staticmethod(F.adaptive_max_pool3d)

class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    _pool = staticmethod(F.adaptive_avg_pool1d)

class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    _pool = staticmethod(F.adaptive_avg_pool2d)

class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    _pool = staticmethod(F.adaptive_avg_pool3d)

class MaxUnpool1d(_MaxUnpoolNd):
    _spatial_dims, _unpool = 1, staticmethod(F.max_unpool1d)

class MaxUnpool2d(_MaxUnpoolNd):
    _spatial_dims, _unpool = 2, staticmethod(F.max_unpool2d)

class MaxUnpool3d(_MaxUnpoolNd):
    _spatial_dims, _unpool = 3, staticmethod(F.max_unpool3d)

class FractionalMaxPool2d(_FractionalMaxPoolNd):
    _spatial_dims, _pool = 2, staticmethod(F.fractional_max_pool2d)

class FractionalMaxPool3d(_FractionalMaxPoolNd):
    _spatial_dims, _pool = 3, staticmethod(F.fractional_max_pool3d)
