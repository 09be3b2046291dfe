from jaxtyping import Float

from gradtyped import Model
from gradtyped.sparse.grid import Grid, resized
from gradtyped.sparse.spatial import coarse_size, fine_size, per_axis, size_of

class _WindowPool(Model):
    def __init__(self, dims, kernel_size, stride=None, *, drop_channels=0):
        self.dims, self.drop_channels = dims, drop_channels
        self._kernel_size = per_axis(kernel_size, dims)
        self._stride = self._kernel_size if stride is None else per_axis(stride, dims)

    def _resize(self, size):
        return coarse_size(size, self._kernel_size, self._stride)

    def forward(self, x: Float[Grid, "_ _ ..."]):
        size = self._resize(size_of(x, self.dims))
        return x._like(resized(x.__dense__, (x.batch_size, x.channels - self.drop_channels, *size)))

class MaxPool(_WindowPool): ...
class RandomStrideMaxPool(MaxPool): ...
class AvgPool(_WindowPool): ...

class Unpool(_WindowPool):
    def _resize(self, size):
        return fine_size(size, self._kernel_size, self._stride)

class ActivePool(Model):
    def __init__(self, reduction="mean"):
        self.reduction = reduction

    def forward(self, x: Float[Grid, "_ _ ..."]):
        return resized(x.__dense__, (x.batch_size, x.channels))
