import torch
from gradtyped_stubs import declared_dtype, same_dtype
from jaxtyping import Bool, Int64, Shaped
from torch import Tensor

@same_dtype
def resized(x: Tensor, shape) -> Shaped[Tensor, "{shape}"]: ...
@same_dtype
def _rows(dense: Shaped[Tensor, "_ channels ..."]) -> Shaped[Tensor, "_ channels"]: ...
@declared_dtype
def _coordinates(dense: Tensor, width) -> Int64[Tensor, "_ {width}"]: ...
@same_dtype
def _point_rows(dense: Shaped[Tensor, "_ channels ..."]) -> Shaped[Tensor, "... channels"]: ...

class Grid:
    __dense__: Tensor
    # The leading dims of the points that it was made from, if they are known.
    _points = None

    def __init__(self, dense):
        self.__dense__ = dense

    def _like(self, dense):
        grid = Grid(dense)
        grid._points = self._points
        return grid

    @property
    def features(self):
        return _rows(self.__dense__)

    @property
    def coordinates(self):
        return _coordinates(self.__dense__.detach(), self.ndim - 1)

    @property
    def batch_size(self):
        return self.shape[0]

    @property
    def channels(self):
        return self.shape[1]

    @property
    def spatial_size(self):
        return tuple(self.shape[2:])

    @property
    def shape(self):
        return self.__dense__.shape

    @property
    def ndim(self):
        return self.__dense__.ndim

    @property
    def dtype(self):
        return self.__dense__.dtype

    @property
    def device(self):
        return self.__dense__.device

    @property
    def layout(self):
        return self.__dense__.layout

    @property
    def requires_grad(self):
        return self.__dense__.requires_grad

    def with_features(self, features: Shaped[Tensor, "_ _"]):
        shape = (self.batch_size, features.shape[1], *self.shape[2:])
        return self._like(resized(features, shape))

    def keep(self, flags: Bool[Tensor, "_"]):
        return self._like(self.__dense__)

    def to(self, *args, **kwargs):
        return self._like(self.__dense__.to(*args, **kwargs))

    def detach(self):
        return self._like(self.__dense__.detach())

    def to_dense(self):
        return resized(self.__dense__, self.shape)

    def to_coo(self):
        return resized(
            self.__dense__, (self.batch_size, *self.shape[2:], self.channels)
        ).to_sparse()

    def to_points(self):
        if self._points is None:
            return _point_rows(self.__dense__)
        return resized(self.__dense__, (*self._points, self.channels))

    def __add__(self, other):
        if isinstance(other, int):
            return self
        assert self.shape == other.shape, f"cannot combine grids of {self.shape} and {other.shape}"
        return self._like(self.__dense__ + other.__dense__)

    __radd__ = __sub__ = __add__

    def __neg__(self):
        return self._like(self.__dense__)

    def __mul__(self, other):
        if isinstance(other, Grid):
            return Grid(self.__dense__ * other.__dense__)
        return self._like(resized(self.__dense__ * other, self.shape))

    __rmul__ = __mul__

    def __truediv__(self, other):
        return self._like(resized(self.__dense__ / other, self.shape))

def cat(grids, dim=0):
    return Grid(torch.cat([grid.__dense__ for grid in grids], dim))
