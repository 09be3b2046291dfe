from typing import NamedTuple

from jaxtyping import Bool, Int64, Shaped
from torch import Tensor

from gradtyped.sparse.grid import Grid

class Comparison(NamedTuple):
    shared_left: Tensor
    shared_right: Tensor
    left_only: Tensor
    right_only: Tensor

_Sites = Shaped[Grid, "_ _ *spatial"]
_Features = Shaped[Grid, "_ channels *spatial"]

def _row_numbers() -> Int64[Tensor, "_"]: ...
def find_rows(grid: _Sites, reference: _Sites) -> Int64[Tensor, "_"]: ...
def isin(grid: _Sites, reference: _Sites) -> Bool[Tensor, "_"]: ...
def compare(left: _Sites, right: _Sites):
    shared = _row_numbers()
    return Comparison(shared, shared, _row_numbers(), _row_numbers())

def copy_features(
    target: Shaped[Grid, "batch channels *spatial"], source: _Features
) -> Shaped[Grid, "batch channels *spatial"]: ...
