from gradtyped_stubs.nn import instance_norm

from .batchnorm import _LazyNormBase, _NormBase

class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features,
        eps=1e-5,
        momentum=0.1,
        affine=False,
        track_running_stats=False,
        device=None,
        dtype=None,
        *,
        bias=True,
    ):
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input):
        return instance_norm(input, self._get_no_batch_dim() - 1, self.weight, self.running_mean)

    def _check_input_dim(self, input): ...

class InstanceNorm1d(_InstanceNorm):
    def _get_no_batch_dim(self):
        return 2

class InstanceNorm2d(_InstanceNorm):
    def _get_no_batch_dim(self):
        return 3

class InstanceNorm3d(_InstanceNorm):
    def _get_no_batch_dim(self):
        return 4

class LazyInstanceNorm1d(_LazyNormBase, InstanceNorm1d): ...
class LazyInstanceNorm2d(_LazyNormBase, InstanceNorm2d): ...
class LazyInstanceNorm3d(_LazyNormBase, InstanceNorm3d): ...
