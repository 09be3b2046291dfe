from jaxtyping import Shaped
from torch import Tensor

from gradtyped.sparse.grid import Grid, resized

def _some_size() -> int: ...
def _same_points(
    coordinates: Shaped[Tensor, "*points _"], features: Shaped[Tensor, "*points _"]
) -> None: ...
def from_points(coordinates, features: Tensor, size, *, batch_size=0, duplicates="sum"):
    if isinstance(coordinates, Tensor):
        _same_points(coordinates, features)
    batch = features.shape[0] if features.ndim == 3 and batch_size == 0 else _some_size()
    grid = Grid(resized(features, (batch, features.shape[-1], *size)))
    grid._points = features.shape[:-1]
    return grid
